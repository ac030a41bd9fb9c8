"""Where a request may go: DNS, the address guard and proxies."""
