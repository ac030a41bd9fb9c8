"""Policy: what users tell the workers."""

from alembic import context, op

revision = "0001"
down_revision = None

STATEMENTS = (
    """
CREATE TABLE IF NOT EXISTS setting (
  id TINYINT NOT NULL DEFAULT 1 PRIMARY KEY COMMENT 'Always 1',
  delay DOUBLE NOT NULL DEFAULT 1 COMMENT 'Seconds between request starts on one host; a longer Crawl-delay wins',
  host_concurrency INT NOT NULL DEFAULT 1 COMMENT 'Requests in flight to one host, over all workers and machines',
  max_retries INT NOT NULL DEFAULT 5 COMMENT 'Further attempts after a network error, 5xx, 408 or 429',
  retry_interval DOUBLE NOT NULL DEFAULT 10 COMMENT 'Seconds before the first retry; doubles each time, with jitter',
  timeout DOUBLE NOT NULL DEFAULT 30 COMMENT 'Seconds for the whole request of a page, or for one silence in a download',
  max_bytes BIGINT NOT NULL DEFAULT 16777216 COMMENT 'Largest decoded size of a page; the rest is cut off',
  max_file_bytes BIGINT NOT NULL DEFAULT 2147483648 COMMENT 'Largest size of a download',
  paused BOOL NOT NULL DEFAULT 0 COMMENT '1 stops all fetching',
  user_agent VARCHAR(255) NOT NULL DEFAULT 'mysql-crawler/0.1' COMMENT 'User-Agent header; its product name selects the robots.txt rules',
  max_retry_after DOUBLE NOT NULL DEFAULT 3600 COMMENT 'Longest pause, in seconds, that a Retry-After header can ask for',
  ip_concurrency INT COMMENT 'Requests in flight to one IP address; NULL is 8 or the concurrency of the host if greater, and no limit on loopback',
  domain_share INT NOT NULL DEFAULT 1 COMMENT 'In scope any: hosts of one registered domain fetched at a time, before links from other domains raise it',
  fetch_log_days DOUBLE COMMENT 'Days that fetch_log rows are kept; NULL is for ever',
  lease_seconds DOUBLE NOT NULL DEFAULT 15 COMMENT 'Seconds of silence after which a worker counts as dead and its work is handed on',
  CONSTRAINT setting_has_one_row CHECK (id = 1),
  CONSTRAINT setting_delay_is_0_to_86400 CHECK (delay BETWEEN 0 AND 86400),
  CONSTRAINT setting_host_concurrency_is_positive CHECK (host_concurrency >= 1),
  CONSTRAINT setting_max_retries_is_not_negative CHECK (max_retries >= 0),
  CONSTRAINT setting_retry_interval_is_0_to_86400 CHECK (retry_interval BETWEEN 0 AND 86400),
  CONSTRAINT setting_timeout_is_above_0_to_86400 CHECK (timeout > 0 AND timeout <= 86400),
  CONSTRAINT setting_max_bytes_is_positive CHECK (max_bytes > 0),
  CONSTRAINT setting_max_file_bytes_is_positive CHECK (max_file_bytes > 0),
  CONSTRAINT setting_paused_is_0_or_1 CHECK (paused IN (0, 1)),
  CONSTRAINT setting_user_agent_is_printable_ascii CHECK (user_agent <> '' AND LENGTH(user_agent) = CHAR_LENGTH(user_agent) AND user_agent NOT REGEXP '[^ -~]'),
  CONSTRAINT setting_max_retry_after_is_0_to_604800 CHECK (max_retry_after BETWEEN 0 AND 604800),
  CONSTRAINT setting_ip_concurrency_is_positive CHECK (ip_concurrency >= 1),
  CONSTRAINT setting_domain_share_is_positive CHECK (domain_share >= 1),
  CONSTRAINT setting_fetch_log_days_is_0_to_36500 CHECK (fetch_log_days BETWEEN 0 AND 36500),
  CONSTRAINT setting_lease_seconds_is_2_to_3600 CHECK (lease_seconds BETWEEN 2 AND 3600)
) {options} COMMENT 'One row: the policy that all workers share'
""",
    "INSERT IGNORE INTO setting (id) VALUES (1)",
    """
CREATE TABLE IF NOT EXISTS crawl (
  name VARCHAR(64) {exact} NOT NULL DEFAULT 'default' PRIMARY KEY COMMENT 'Named in url.crawl; an unknown name there adds a row with these defaults',
  scope ENUM('page', 'prefix', 'host', 'domain', 'any') NOT NULL DEFAULT 'host' COMMENT 'Which links are followed, measured from the inserted URL',
  max_depth INT COMMENT 'Most links between an inserted URL and a page; NULL is no limit',
  max_pages BIGINT COMMENT 'Most discovered URLs per host; NULL is no limit',
  recrawl_after DOUBLE COMMENT 'Seconds after which a URL is fetched again; NULL is never',
  recrawl_adaptive BOOL NOT NULL DEFAULT 0 COMMENT '1 shortens the interval of pages that change and lengthens that of pages that do not',
  check_external BOOL NOT NULL DEFAULT 0 COMMENT '1 fetches outside targets and assets, without following their links',
  archive BOOL NOT NULL DEFAULT 0 COMMENT '1 writes every exchange to WARC files and captures the assets of pages',
  render TINYINT NOT NULL DEFAULT 0 COMMENT 'Run pages in a browser: 0 never, 1 always, 2 when they look like an empty application shell',
  paused BOOL NOT NULL DEFAULT 0 COMMENT '1 stops fetching the URLs of this crawl',
  download VARCHAR(1000) COMMENT 'Patterns of files to store, such as *.mp3 or audio/*, separated by commas',
  store_text BOOL NOT NULL DEFAULT 0 COMMENT '1 keeps the text of pages in page_text, for full-text search',
  obey_nofollow BOOL NOT NULL DEFAULT 1 COMMENT '0 also follows links that are marked nofollow',
  detect_traps BOOL NOT NULL DEFAULT 1 COMMENT '0 also fetches URLs that look like a crawler trap',
  submit_forms BOOL NOT NULL DEFAULT 0 COMMENT '1 fills in GET forms from their options and from form_keyword',
  max_form_urls INT NOT NULL DEFAULT 1000 COMMENT 'Most URLs made from one form',
  CONSTRAINT crawl_max_depth_is_not_negative CHECK (max_depth >= 0),
  CONSTRAINT crawl_max_pages_is_not_negative CHECK (max_pages >= 0),
  CONSTRAINT crawl_recrawl_after_is_above_0_to_1e9 CHECK (recrawl_after > 0 AND recrawl_after <= 1000000000),
  CONSTRAINT crawl_render_is_0_1_or_2 CHECK (render IN (0, 1, 2)),
  CONSTRAINT crawl_switches_are_0_or_1 CHECK (
    (recrawl_adaptive | check_external | archive | paused | store_text | obey_nofollow | detect_traps | submit_forms) IN (0, 1)),
  CONSTRAINT crawl_max_form_urls_is_1_to_100000 CHECK (max_form_urls BETWEEN 1 AND 100000)
) {options} COMMENT 'One row per job: what to follow and what to keep'
""",
    "INSERT IGNORE INTO crawl (name) VALUES ('default')",
    """
CREATE TABLE IF NOT EXISTS host (
  name VARCHAR(260) {exact} NOT NULL PRIMARY KEY COMMENT 'As in the URL: lower case, with a port that is not the default',
  delay DOUBLE COMMENT 'Overrides setting.delay',
  concurrency INT COMMENT 'Overrides setting.host_concurrency',
  paused BOOL COMMENT '1 stops fetching from this host',
  CONSTRAINT host_name_is_lower_case_without_scheme_or_path CHECK (name = LOWER(name) AND LOCATE('/', name) = 0),
  CONSTRAINT host_delay_is_0_to_86400 CHECK (delay BETWEEN 0 AND 86400),
  CONSTRAINT host_concurrency_is_positive CHECK (concurrency >= 1),
  CONSTRAINT host_paused_is_0_or_1 CHECK (paused IN (0, 1))
) {options} COMMENT 'One row per host, with its exceptions to setting; workers add the rows that are missing'
""",
    """
CREATE TABLE IF NOT EXISTS url_rule (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number',
  crawl VARCHAR(64) {exact} COMMENT 'The crawl that it applies to; NULL is all',
  action ENUM('exclude', 'include') NOT NULL DEFAULT 'exclude' COMMENT 'exclude wins; once a crawl has include rules, only what matches one is followed',
  url_pattern VARCHAR(2000) {exact} NOT NULL COMMENT 'A LIKE pattern for the whole URL'
) {options} COMMENT 'Include and exclude patterns for discovered URLs'
""",
    """
CREATE TABLE IF NOT EXISTS extractor (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number',
  name VARCHAR(64) {exact} NOT NULL COMMENT 'Becomes extracted.name; extractors for different sites may share one',
  url_pattern VARCHAR(2000) {exact} NOT NULL DEFAULT '%' COMMENT 'A LIKE pattern for the URLs that it applies to',
  kind ENUM('css', 'xpath', 'jsonpath', 'regex') NOT NULL COMMENT 'The language of the expression',
  expression TEXT {exact} NOT NULL COMMENT 'Selects the values',
  action ENUM('store', 'follow', 'download') NOT NULL DEFAULT 'store' COMMENT 'store fills extracted; follow and download take the values as URLs',
  error TEXT COMMENT 'Why workers have set it aside; cleared when the expression changes'
) {options} COMMENT 'Rules that take values out of pages'
""",
    """
CREATE TABLE IF NOT EXISTS form_keyword (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number',
  crawl VARCHAR(64) {exact} COMMENT 'The crawl that it applies to; NULL is all',
  keyword VARCHAR(255) NOT NULL COMMENT 'Text to type into a search field'
) {options} COMMENT 'Words for the forms of crawls with submit_forms'
""",
)


def upgrade() -> None:
    exact = f"CHARACTER SET utf8mb4 COLLATE {context.config.attributes['collation']}"
    options = "ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci"
    for statement in STATEMENTS:
        op.execute(statement.format(exact=exact, options=options).strip())
