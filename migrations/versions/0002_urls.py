"""URLs and their queue."""

from alembic import context, op

revision = "0002"
down_revision = "0001"

STATEMENTS = (
    """
CREATE TABLE IF NOT EXISTS url (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number; has gaps',
  url TEXT {exact} NOT NULL COMMENT 'As typed, or as found in canonical form; up to 8,000 characters',
  title VARCHAR(1000) COMMENT 'Title of the page that the URL leads to',
  crawl VARCHAR(64) {exact} NOT NULL DEFAULT 'default' COMMENT 'The first crawl that reached it; crawl_url has all',
  state ENUM('queued', 'done', 'failed', 'skipped') NOT NULL DEFAULT 'queued' COMMENT 'done has a final HTTP answer, failed used up its retries, skipped was never requested; set queued to fetch again',
  http_status SMALLINT COMMENT 'Status of the last answer to this URL itself',
  error_code VARCHAR(32) COMMENT 'Stable name of what went wrong',
  error TEXT COMMENT 'What went wrong and what to do',
  fail_cnt INT NOT NULL DEFAULT 0 COMMENT 'Failed attempts since it was last queued',
  depth INT NOT NULL DEFAULT 0 COMMENT 'Fewest links from an inserted URL of its crawl',
  priority INT NOT NULL DEFAULT 0 COMMENT 'Higher goes first',
  content_type VARCHAR(255) COMMENT 'Media type of the last answer, without parameters',
  redirect_to TEXT {exact} COMMENT 'Where this URL itself redirects',
  final_id BIGINT COMMENT 'The row that holds the document: itself, or the end of its respelling and redirects',
  created_at DATETIME(3) NOT NULL DEFAULT (UTC_TIMESTAMP(3)) COMMENT 'When the row was inserted (UTC)',
  fetched_at DATETIME(3) COMMENT 'When it was last attempted (UTC)',
  changed_at DATETIME(3) COMMENT 'When its present content was first seen (UTC)',
  next_fetch_at DATETIME(3) COMMENT 'When it is to be queued again (UTC)',
  host VARCHAR(260) {exact} COMMENT 'Its host.name; filled in by a worker',
  download BOOL NOT NULL DEFAULT 0 COMMENT '1 stores the body as a file, whatever crawl.download says',
  url_hash BINARY(16) AS (UNHEX(LEFT(SHA2(url, 256), 32))) STORED INVISIBLE COMMENT 'First half of the SHA-256 of url, for the unique key',
  UNIQUE KEY url_is_unique (url_hash),
  KEY url_by_text (url(160)),
  KEY url_by_host (host),
  KEY url_by_next_fetch (next_fetch_at)
) {options} COMMENT 'One row per URL that is or was to be crawled; INSERT one to start'
""",
    """
CREATE TABLE IF NOT EXISTS crawler_queue (
  id BIGINT NOT NULL PRIMARY KEY COMMENT 'The url.id',
  fail_cnt INT NOT NULL DEFAULT 0 COMMENT 'Failed attempts so far',
  failed_at DATETIME(3) COMMENT 'When the last attempt failed (UTC)',
  stage ENUM('new', 'ready', 'chain', 'paused', 'browser', 'storage') NOT NULL DEFAULT 'new' COMMENT 'new awaits admission and ready its host; the others wait for a redirect target, a paused crawl, a browser or storage',
  host_id BIGINT NOT NULL DEFAULT 0 COMMENT 'The frontier.id while the stage is ready',
  due_at DATETIME(3) COMMENT 'Not before this time (UTC); NULL is at once',
  urgency BIGINT NOT NULL DEFAULT 0 COMMENT 'Twice url.priority, plus 1 for an inserted URL',
  queued_at DATETIME(3) NOT NULL DEFAULT (UTC_TIMESTAMP(3)) COMMENT 'When it was queued (UTC)',
  version INT NOT NULL DEFAULT 0 COMMENT 'Times queued again; a fetch dequeues only the version that it claimed',
  hops SMALLINT NOT NULL DEFAULT 0 COMMENT 'Redirects that led here',
  crashes SMALLINT NOT NULL DEFAULT 0 COMMENT 'Workers that died while holding it',
  KEY queue_in_order (stage, host_id, due_at, urgency DESC, id),
  CONSTRAINT crawler_queue_url FOREIGN KEY (id) REFERENCES url (id) ON DELETE CASCADE
) {options} COMMENT 'One row per queued URL, filled by the trigger update_crawler_queue; empty when the crawl is done'
""",
    """
CREATE TABLE IF NOT EXISTS crawler_inbox (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number',
  kind ENUM('submitted', 'reached', 'settle', 'deleted', 'widened', 'recrawl', 'politeness') NOT NULL COMMENT 'What happened',
  due_at DATETIME(3) COMMENT 'Not before this time (UTC); NULL is a note from a trigger that no worker has seen',
  url_id BIGINT COMMENT 'The url.id',
  url_hash BINARY(16) COMMENT 'The url.url_hash, where the id is not known',
  host VARCHAR(260) {exact} COMMENT 'The host.name',
  crawl VARCHAR(64) {exact} COMMENT 'The crawl.name',
  depth INT COMMENT 'As in crawl_url',
  seed_id BIGINT COMMENT 'As in crawl_url',
  role ENUM('check', 'asset', 'page') COMMENT 'As in crawl_url',
  download BOOL NOT NULL DEFAULT 0 COMMENT 'As in url',
  KEY inbox_in_order (due_at)
) {options} COMMENT 'Internal: changes that a worker has yet to act on'
""",
    """
CREATE TABLE IF NOT EXISTS crawl_url (
  url_id BIGINT NOT NULL COMMENT 'The url.id',
  crawl VARCHAR(64) {exact} NOT NULL COMMENT 'The crawl.name',
  depth INT NOT NULL COMMENT 'Fewest links from an inserted URL of this crawl',
  seed_id BIGINT NOT NULL COMMENT 'The url.id of the inserted URL that led here',
  role ENUM('check', 'asset', 'page') NOT NULL COMMENT 'Links are followed from a page, only assets from an asset, and nothing from a check',
  PRIMARY KEY (url_id, crawl),
  KEY crawl_url_by_crawl (crawl, role),
  CONSTRAINT crawl_url_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE
) {options} COMMENT 'One row for each crawl that has reached a URL'
""",
    """
CREATE TABLE IF NOT EXISTS hop (
  src_id BIGINT NOT NULL PRIMARY KEY COMMENT 'The url.id that leads elsewhere',
  dst_id BIGINT NOT NULL COMMENT 'The url.id that it leads to directly',
  kind ENUM('spelling', 'redirect') NOT NULL COMMENT 'spelling: the same URL, typed another way',
  KEY hop_by_target (dst_id),
  CONSTRAINT hop_url FOREIGN KEY (src_id) REFERENCES url (id) ON DELETE CASCADE
) {options} COMMENT 'One step from a URL to its canonical spelling or its redirect target'
""",
    """
CREATE TABLE IF NOT EXISTS trap (
  host VARCHAR(260) {exact} NOT NULL COMMENT 'The host.name',
  pattern VARCHAR(255) {exact} NOT NULL COMMENT 'The shape that its URLs share',
  kind VARCHAR(24) NOT NULL COMMENT 'Which rule decided',
  reason TEXT NOT NULL COMMENT 'Why it looks endless',
  allowed BOOL NOT NULL DEFAULT 0 COMMENT 'Set 1 to reverse the verdict: its skipped URLs are queued, and later ones are fetched',
  found_at DATETIME(3) NOT NULL DEFAULT (UTC_TIMESTAMP(3)) COMMENT 'When the first URL was skipped (UTC)',
  PRIMARY KEY (host, pattern)
) {options} COMMENT 'Families of URLs that look endless; their rows in url have error_code trap'
""",
    """
CREATE TABLE IF NOT EXISTS quota (
  host VARCHAR(260) {exact} NOT NULL COMMENT 'The host.name',
  kind ENUM('pages', 'trap', 'form') NOT NULL COMMENT 'Counts towards max_pages, the allowance of a suspected trap, or max_form_urls',
  name VARCHAR(255) {exact} NOT NULL COMMENT 'The crawl, pattern or form',
  used BIGINT COMMENT 'URLs admitted; NULL until counted',
  PRIMARY KEY (host, kind, name)
) {options} COMMENT 'Internal: counts of discovered URLs'
""",
)


def upgrade() -> None:
    exact = f"CHARACTER SET utf8mb4 COLLATE {context.config.attributes['collation']}"
    options = "ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci"
    for statement in STATEMENTS:
        op.execute(statement.format(exact=exact, options=options).strip())
