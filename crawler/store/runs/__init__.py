"""Runs, the change feed, and dropping a crawl."""
