"""Pure decisions: no I/O, and time and randomness are arguments."""
