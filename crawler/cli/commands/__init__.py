"""One file for each command. `run` is the one without a name."""
