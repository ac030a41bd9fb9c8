"""Read-only queries for `crawler status`, progress lines and the dashboard."""
