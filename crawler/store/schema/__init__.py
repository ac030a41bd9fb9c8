"""Creating and upgrading the tables, triggers and views."""
