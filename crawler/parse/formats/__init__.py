"""A parser for each other format. `crawler.parse.documents` chooses among them."""
