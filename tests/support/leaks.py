"""All that a crawl has left behind, as bytes in which to look for a secret."""

import gzip


def everything_kept(crawler, database):
    tables = database.column("SHOW FULL TABLES WHERE table_type = 'BASE TABLE'")
    values = (value for table in tables for row in database.rows(f"SELECT * FROM `{table}`") for value in row)
    files = [path for path in crawler.directory.rglob("*") if path.is_file()]
    archive = [path for path in files if ".warc" in path.name]
    return {
        "the database": b"\n".join(v if isinstance(v, bytes) else str(v).encode() for v in values),
        "the archive": b"".join(gzip.decompress(path.read_bytes()) for path in archive),
        "other files": b"".join(path.read_bytes() for path in files if path not in archive),
    }
