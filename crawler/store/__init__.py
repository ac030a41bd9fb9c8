"""All SQL access."""
