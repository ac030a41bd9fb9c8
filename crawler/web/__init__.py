"""The dashboard and the replay pages."""
