"""Keep the security headers of each page in a table of your own. Create it first:

    CREATE TABLE page_header (
      url_id BIGINT, name VARCHAR(64), value TEXT, PRIMARY KEY (url_id, name),
      FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE) CHARSET utf8mb4;

crawler --plugin examples/record_headers.py https://shop.example/
"""

from sqlalchemy import Connection, text

from crawler.plugins import Page, hookimpl

NAMES = ("content-security-policy", "strict-transport-security", "x-frame-options")
WRITE = text("REPLACE INTO page_header (url_id, name, value) VALUES (:id, :name, LEFT(:value, 10000))")


@hookimpl
def record_page(connection: Connection, page: Page) -> None:
    if page.source:
        headers = page.source.headers
        connection.execute(WRITE, [{"id": page.id, "name": n, "value": headers.get(n)} for n in NAMES])
