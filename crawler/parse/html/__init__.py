"""Reading an HTML page. `document` puts the parts together."""
