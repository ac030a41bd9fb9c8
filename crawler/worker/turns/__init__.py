"""Running the turns that a worker has claimed, many at once on one thread."""
