"""The two HTTP clients, requests and curl, behind the protocol `Fetcher`."""
