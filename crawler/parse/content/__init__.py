"""The main content of a page, without its template, as Markdown."""
