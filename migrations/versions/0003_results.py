"""What fetches bring back."""

from alembic import context, op

revision = "0003"
down_revision = "0002"

STATEMENTS = (
    """
CREATE TABLE IF NOT EXISTS document (
  id BIGINT NOT NULL PRIMARY KEY COMMENT 'The url.id',
  description TEXT COMMENT 'The meta description',
  h1 VARCHAR(1000) COMMENT 'The first h1',
  language VARCHAR(35) COMMENT 'The declared language',
  canonical TEXT {exact} COMMENT 'The declared canonical URL',
  robots VARCHAR(255) COMMENT 'Directives of meta robots and X-Robots-Tag, separated by commas',
  word_count INT COMMENT 'Words of visible text',
  meta JSON COMMENT 'OpenGraph, JSON-LD and the like',
  bytes BIGINT NOT NULL COMMENT 'Size of the body as sent',
  duration_ms INT NOT NULL COMMENT 'Milliseconds that the request for the body took',
  rendered BOOL NOT NULL COMMENT '1 if a browser ran the page',
  truncated BOOL NOT NULL COMMENT '1 if only a part was read; url.error_code says why',
  content_hash CHAR(32) CHARACTER SET ascii COMMENT 'Hash of the content; for HTML, of what a reader gets',
  signature BINARY(32) COMMENT 'Eight bands of four bytes; near duplicates share several',
  etag VARCHAR(255) COMMENT 'The ETag header',
  last_modified VARCHAR(64) COMMENT 'The Last-Modified header',
  recipe BIGINT NOT NULL COMMENT 'Hash of the extractors and options in force; when it differs, the body is fetched even if unchanged',
  recrawl_interval DOUBLE COMMENT 'Seconds between fetches, as adapted to this page',
  CONSTRAINT document_url FOREIGN KEY (id) REFERENCES url (id) ON DELETE CASCADE
) {options} COMMENT 'What the last final answer held; the view page adds URL, title and status'
""",
    """
CREATE TABLE IF NOT EXISTS document_link (
  src_id BIGINT NOT NULL COMMENT 'The url.id of the page that holds the link',
  position MEDIUMINT NOT NULL COMMENT 'Its place among the links of the page, from 1',
  dst_hash BINARY(16) NOT NULL COMMENT 'Matches url.url_hash of the target',
  dst_url TEXT {exact} NOT NULL COMMENT 'The target, absolute and without fragment',
  kind ENUM('a', 'area', 'frame', 'iframe', 'link', 'refresh', 'header', 'feed', 'json', 'form', 'extracted', 'download', 'image', 'script', 'style', 'font', 'media') NOT NULL COMMENT 'Where the link stood, or what it embeds',
  anchor VARCHAR(255) COMMENT 'The text of the link',
  rel VARCHAR(100) COMMENT 'The rel attribute',
  nofollow BOOL NOT NULL COMMENT '1 if the link, its page or a header says nofollow',
  PRIMARY KEY (src_id, position),
  KEY link_by_target (dst_hash),
  CONSTRAINT document_link_url FOREIGN KEY (src_id) REFERENCES url (id) ON DELETE CASCADE
) {options} COMMENT 'One row per page, target and kind; the view link adds the id of the target'
""",
    """
CREATE TABLE IF NOT EXISTS sitemap_entry (
  sitemap_id BIGINT NOT NULL COMMENT 'The url.id of the sitemap',
  position MEDIUMINT NOT NULL COMMENT 'Its place in the sitemap, from 1',
  url_hash BINARY(16) NOT NULL COMMENT 'Matches url.url_hash',
  url TEXT {exact} NOT NULL COMMENT 'The listed URL',
  is_sitemap BOOL NOT NULL COMMENT '1 if an index lists it as a further sitemap',
  lastmod DATETIME(3) COMMENT 'When the sitemap says that it changed (UTC)',
  PRIMARY KEY (sitemap_id, position),
  KEY sitemap_entry_by_url (url_hash),
  CONSTRAINT sitemap_entry_url FOREIGN KEY (sitemap_id) REFERENCES url (id) ON DELETE CASCADE
) {options} COMMENT 'What sitemaps list, kept apart from links'
""",
    """
CREATE TABLE IF NOT EXISTS form (
  url_id BIGINT NOT NULL COMMENT 'The url.id of the page',
  position SMALLINT NOT NULL COMMENT 'Its place among the forms of the page, from 1',
  action TEXT {exact} NOT NULL COMMENT 'The URL that it is sent to',
  method VARCHAR(8) NOT NULL COMMENT 'get or post',
  fields JSON NOT NULL COMMENT 'Name, type and options of each field',
  PRIMARY KEY (url_id, position),
  CONSTRAINT form_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE
) {options} COMMENT 'The forms found on pages'
""",
    """
CREATE TABLE IF NOT EXISTS page_text (
  id BIGINT NOT NULL PRIMARY KEY COMMENT 'The url.id',
  text MEDIUMTEXT NOT NULL COMMENT 'The visible text; search it with MATCH (text) AGAINST',
  FULLTEXT KEY page_text_words (text),
  CONSTRAINT page_text_url FOREIGN KEY (id) REFERENCES url (id) ON DELETE CASCADE
) {options} COMMENT 'The text of pages in crawls with store_text'
""",
    """
CREATE TABLE IF NOT EXISTS fetch_log (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number, roughly in order of time',
  url_id BIGINT NOT NULL COMMENT 'The url.id',
  fetched_at DATETIME(3) NOT NULL COMMENT 'When the attempt ended (UTC)',
  http_status SMALLINT COMMENT 'Status of the answer, if one came',
  error_code VARCHAR(32) COMMENT 'Stable name of what went wrong',
  duration_ms INT NOT NULL COMMENT 'Milliseconds that the request took',
  bytes BIGINT NOT NULL COMMENT 'Bytes of body received',
  content_hash CHAR(32) CHARACTER SET ascii COMMENT 'Hash of the content at that time',
  title VARCHAR(1000) COMMENT 'Title at that time',
  changed BOOL NOT NULL DEFAULT 0 COMMENT '1 if the content differs from that of an earlier fetch',
  KEY fetch_log_by_url (url_id),
  CONSTRAINT fetch_log_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE
) {options} COMMENT 'One row per attempt; setting.fetch_log_days limits its age'
""",
    """
CREATE TABLE IF NOT EXISTS extracted (
  url_id BIGINT NOT NULL COMMENT 'The url.id of the page',
  name VARCHAR(64) {exact} NOT NULL COMMENT 'The extractor.name',
  position INT NOT NULL COMMENT 'Its place among the values of that name on the page, from 1',
  value MEDIUMTEXT NOT NULL COMMENT 'The value, as text',
  PRIMARY KEY (url_id, name, position),
  KEY extracted_by_name (name),
  CONSTRAINT extracted_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE
) {options} COMMENT 'The current values that extractors took from pages'
""",
    """
CREATE TABLE IF NOT EXISTS extracted_history (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number',
  url_id BIGINT NOT NULL COMMENT 'The url.id of the page',
  name VARCHAR(64) {exact} NOT NULL COMMENT 'The extractor.name',
  position INT NOT NULL COMMENT 'Its place among the values of that name on the page, from 1',
  value MEDIUMTEXT COMMENT 'The new value; NULL when it vanished',
  changed_at DATETIME(3) NOT NULL COMMENT 'When the value was first seen (UTC)',
  KEY extracted_history_by_url (url_id, name, changed_at),
  CONSTRAINT extracted_history_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE
) {options} COMMENT 'Every first value and every change of one in extracted'
""",
    """
CREATE TABLE IF NOT EXISTS file (
  url_id BIGINT NOT NULL PRIMARY KEY COMMENT 'The url.id',
  sha256 CHAR(64) CHARACTER SET ascii NOT NULL COMMENT 'SHA-256 of the content, in hexadecimal',
  path VARCHAR(2000) {exact} NOT NULL COMMENT 'Where it is stored: an absolute path or an s3 URL',
  bytes BIGINT NOT NULL COMMENT 'Its size',
  CONSTRAINT file_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE
) {options} COMMENT 'One row per download'
""",
)


def upgrade() -> None:
    exact = f"CHARACTER SET utf8mb4 COLLATE {context.config.attributes['collation']}"
    options = "ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci"
    for statement in STATEMENTS:
        op.execute(statement.format(exact=exact, options=options).strip())
