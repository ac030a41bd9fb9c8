"""Writing what a fetch gave."""
