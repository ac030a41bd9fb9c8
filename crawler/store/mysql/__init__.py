"""Talking to MySQL and MariaDB. Nothing here knows the crawler's tables."""
