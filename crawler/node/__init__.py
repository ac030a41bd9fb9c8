"""One machine's part of a crawl: a supervisor and its worker processes."""
