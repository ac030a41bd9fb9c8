"""Reading a list of URLs as people save it."""
