"""Who the crawler is to a site: cookies and credentials."""
