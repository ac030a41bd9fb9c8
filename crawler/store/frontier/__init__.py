"""The queue and each host's schedule: who may request what, and when."""
