"""One worker process. Read `loop`, `admit`, `claim`, `visit` and `record`, in that order."""
