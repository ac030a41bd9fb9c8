"""Bytes at rest: WARC files and downloads."""
