"""Writing downloads and WARC files to the storage, and extracting from them later."""
