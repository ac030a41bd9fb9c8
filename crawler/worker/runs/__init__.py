"""The closing pass of a run, which has a process of its own."""
