"""Decisions about a host: its delay, its robots.txt, its addresses and its worker."""
