"""Everything that a data directory holds, read from outside."""

import hashlib
import urllib.error
import urllib.request
from collections import Counter
from dataclasses import dataclass

_LATER_ON = {"crawl_progress", "host_wait"}  # views whose values move with the clock


@dataclass
class Stored:
    """Tables and views whose comment begins with "Internal" are free to change."""

    columns: dict  # by table or view, in order: (name, type)
    rows: dict  # by table or view: a dict for each row
    files: dict  # the SHA-256 of each file in the storage

    @classmethod
    def read(cls, database, storage):
        columns = {}
        for table, name, kind in database.rows(
            """SELECT c.table_name, column_name, column_type FROM information_schema.columns c
               JOIN information_schema.tables t USING (table_schema, table_name)
               WHERE table_schema = DATABASE() AND table_comment NOT LIKE 'Internal%'
                 AND extra NOT LIKE '%INVISIBLE%' ORDER BY ordinal_position"""
        ):
            columns.setdefault(table, []).append((name, kind))
        rows = {table: database.dicts(f"SELECT * FROM `{table}`") for table in columns.keys() - _LATER_ON}
        files = {
            str(path.relative_to(storage)): hashlib.sha256(path.read_bytes()).hexdigest()
            for folder in ("warc", "files")
            for path in (storage / folder).rglob("*")
            if path.is_file()
        }
        return cls(columns, rows, files)

    def as_seen_by(self, earlier, table):
        """The rows of a table, with only the columns that `earlier` knows."""
        names = [name for name, _ in earlier.columns[table]]
        return Counter(tuple(row[name] for name in names) for row in self.rows[table])

    def by_url(self, table="url"):
        return {row["url"]: row for row in self.rows[table]}


def served(crawler, paths):
    """The status, media type and body of each path of `crawler serve`, after any redirects."""
    running = crawler.start("serve", "--port", 0)
    running.wait_for_output("Serving on ")
    origin = running.stdout.split()[2].rstrip("/")
    opener, answers = urllib.request.build_opener(urllib.request.ProxyHandler({})), {}
    for path in paths:
        try:
            answer = opener.open(origin + path, timeout=60)
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            answers[path] = answer.status, answer.headers.get_content_type(), answer.read()
    running.stop()
    return answers
