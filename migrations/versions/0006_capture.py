"""The index of the archive."""

from alembic import context, op

revision = "0006"
down_revision = "0005"

STATEMENT = """
CREATE TABLE IF NOT EXISTS capture (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number',
  url_id BIGINT COMMENT 'The url.id; NULL once that row is deleted, and for what a browser loaded for a page',
  url TEXT {exact} NOT NULL COMMENT 'The URL that was requested',
  captured_at DATETIME(3) NOT NULL COMMENT 'The date of its WARC record (UTC)',
  digest CHAR(64) CHARACTER SET ascii NOT NULL COMMENT 'SHA-256 of the body as archived, in hexadecimal; for a 304, of the body that it confirmed',
  http_status SMALLINT NOT NULL COMMENT 'Status of the answer',
  content_type VARCHAR(255) COMMENT 'Declared media type of the body, without parameters',
  bytes BIGINT NOT NULL COMMENT 'Size of that body',
  truncated BOOL NOT NULL COMMENT '1 if only the start of the body was archived',
  revisit BOOL AS (original_warc IS NOT NULL) VIRTUAL COMMENT '1 if the body was unchanged, so that an earlier record holds it',
  fetched_at DATETIME(3) COMMENT 'The fetch_log.fetched_at of the same fetch; NULL for what a browser loaded for a page',
  warc VARCHAR(2000) {exact} NOT NULL COMMENT 'The WARC file: an absolute path or an s3 URL',
  warc_offset BIGINT NOT NULL COMMENT 'Where the record starts in it',
  warc_length BIGINT NOT NULL COMMENT 'Compressed size of the record',
  original_warc VARCHAR(2000) {exact} COMMENT 'For a revisit, the WARC file that holds the body',
  original_offset BIGINT COMMENT 'Where that record starts',
  original_length BIGINT COMMENT 'Compressed size of that record',
  original_at DATETIME(3) COMMENT 'The date of that record (UTC)',
  rendered_offset BIGINT COMMENT 'For a rendered page, where the document that the browser built starts in warc',
  rendered_length BIGINT COMMENT 'Compressed size of that record',
  url_hash BINARY(16) AS (UNHEX(LEFT(SHA2(url, 256), 32))) STORED INVISIBLE COMMENT 'As in url',
  KEY capture_in_time (url_hash, captured_at),
  KEY capture_by_text (url(160)),
  KEY capture_by_url (url_id),
  CONSTRAINT capture_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE SET NULL
) {options} COMMENT 'One row per archived answer; it outlives its row in url'
"""


def upgrade() -> None:
    exact = f"CHARACTER SET utf8mb4 COLLATE {context.config.attributes['collation']}"
    options = "ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci"
    op.execute(STATEMENT.format(exact=exact, options=options).strip())
