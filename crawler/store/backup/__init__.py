"""Backups: what mysqldump writes, and reading that back."""
