"""Hook specifications and loading."""
