"""Chromium without a network of its own: the crawler carries out each request that a page makes."""
