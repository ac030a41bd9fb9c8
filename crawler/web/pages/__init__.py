"""The pages of the dashboard: a blueprint in each module."""
