"""Installs, starts and stops the bundled MySQL."""
