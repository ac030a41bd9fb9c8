SET NAMES utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */;

SET time_zone = '+00:00', sql_mode = 'ONLY_FULL_GROUP_BY,STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_ZERO_DATE,ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION';

CREATE TABLE IF NOT EXISTS crawler_schema (
  version_num VARCHAR(32) NOT NULL COMMENT 'The last revision that was applied',
  PRIMARY KEY (version_num)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COMMENT='Internal: the revision of the crawler schema';

CREATE TABLE IF NOT EXISTS crawler_view (
  name VARCHAR(64) NOT NULL COMMENT 'A view that the crawler made, or * for all of them',
  digest CHAR(64) NULL COMMENT 'For *: SHA-256 of the view files; NULL while a migration is unfinished',
  PRIMARY KEY (name)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COMMENT='Internal: the views that the crawler may replace';

REPLACE INTO crawler_view (name, digest) VALUES ('*', NULL);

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
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'One row: the policy that all workers share';

INSERT IGNORE INTO setting (id) VALUES (1);

CREATE TABLE IF NOT EXISTS crawl (
  name VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL DEFAULT 'default' PRIMARY KEY COMMENT 'Named in url.crawl; an unknown name there adds a row with these defaults',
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
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'One row per job: what to follow and what to keep';

INSERT IGNORE INTO crawl (name) VALUES ('default');

CREATE TABLE IF NOT EXISTS host (
  name VARCHAR(260) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL PRIMARY KEY COMMENT 'As in the URL: lower case, with a port that is not the default',
  delay DOUBLE COMMENT 'Overrides setting.delay',
  concurrency INT COMMENT 'Overrides setting.host_concurrency',
  paused BOOL COMMENT '1 stops fetching from this host',
  CONSTRAINT host_name_is_lower_case_without_scheme_or_path CHECK (name = LOWER(name) AND LOCATE('/', name) = 0),
  CONSTRAINT host_delay_is_0_to_86400 CHECK (delay BETWEEN 0 AND 86400),
  CONSTRAINT host_concurrency_is_positive CHECK (concurrency >= 1),
  CONSTRAINT host_paused_is_0_or_1 CHECK (paused IN (0, 1))
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'One row per host, with its exceptions to setting; workers add the rows that are missing';

CREATE TABLE IF NOT EXISTS url_rule (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number',
  crawl VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'The crawl that it applies to; NULL is all',
  action ENUM('exclude', 'include') NOT NULL DEFAULT 'exclude' COMMENT 'exclude wins; once a crawl has include rules, only what matches one is followed',
  url_pattern VARCHAR(2000) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'A LIKE pattern for the whole URL'
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Include and exclude patterns for discovered URLs';

CREATE TABLE IF NOT EXISTS extractor (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number',
  name VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'Becomes extracted.name; extractors for different sites may share one',
  url_pattern VARCHAR(2000) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL DEFAULT '%' COMMENT 'A LIKE pattern for the URLs that it applies to',
  kind ENUM('css', 'xpath', 'jsonpath', 'regex') NOT NULL COMMENT 'The language of the expression',
  expression TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'Selects the values',
  action ENUM('store', 'follow', 'download') NOT NULL DEFAULT 'store' COMMENT 'store fills extracted; follow and download take the values as URLs',
  error TEXT COMMENT 'Why workers have set it aside; cleared when the expression changes'
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Rules that take values out of pages';

CREATE TABLE IF NOT EXISTS form_keyword (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number',
  crawl VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'The crawl that it applies to; NULL is all',
  keyword VARCHAR(255) NOT NULL COMMENT 'Text to type into a search field'
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Words for the forms of crawls with submit_forms';

INSERT INTO crawler_schema (version_num) VALUES ('0001');

CREATE TABLE IF NOT EXISTS url (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number; has gaps',
  url TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'As typed, or as found in canonical form; up to 8,000 characters',
  title VARCHAR(1000) COMMENT 'Title of the page that the URL leads to',
  crawl VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL DEFAULT 'default' COMMENT 'The first crawl that reached it; crawl_url has all',
  state ENUM('queued', 'done', 'failed', 'skipped') NOT NULL DEFAULT 'queued' COMMENT 'done has a final HTTP answer, failed used up its retries, skipped was never requested; set queued to fetch again',
  http_status SMALLINT COMMENT 'Status of the last answer to this URL itself',
  error_code VARCHAR(32) COMMENT 'Stable name of what went wrong',
  error TEXT COMMENT 'What went wrong and what to do',
  fail_cnt INT NOT NULL DEFAULT 0 COMMENT 'Failed attempts since it was last queued',
  depth INT NOT NULL DEFAULT 0 COMMENT 'Fewest links from an inserted URL of its crawl',
  priority INT NOT NULL DEFAULT 0 COMMENT 'Higher goes first',
  content_type VARCHAR(255) COMMENT 'Media type of the last answer, without parameters',
  redirect_to TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'Where this URL itself redirects',
  final_id BIGINT COMMENT 'The row that holds the document: itself, or the end of its respelling and redirects',
  created_at DATETIME(3) NOT NULL DEFAULT (UTC_TIMESTAMP(3)) COMMENT 'When the row was inserted (UTC)',
  fetched_at DATETIME(3) COMMENT 'When it was last attempted (UTC)',
  changed_at DATETIME(3) COMMENT 'When its present content was first seen (UTC)',
  next_fetch_at DATETIME(3) COMMENT 'When it is to be queued again (UTC)',
  host VARCHAR(260) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'Its host.name; filled in by a worker',
  download BOOL NOT NULL DEFAULT 0 COMMENT '1 stores the body as a file, whatever crawl.download says',
  url_hash BINARY(16) AS (UNHEX(LEFT(SHA2(url, 256), 32))) STORED INVISIBLE COMMENT 'First half of the SHA-256 of url, for the unique key',
  UNIQUE KEY url_is_unique (url_hash),
  KEY url_by_text (url(160)),
  KEY url_by_host (host),
  KEY url_by_next_fetch (next_fetch_at)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'One row per URL that is or was to be crawled; INSERT one to start';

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
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'One row per queued URL, filled by the trigger update_crawler_queue; empty when the crawl is done';

CREATE TABLE IF NOT EXISTS crawler_inbox (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number',
  kind ENUM('submitted', 'reached', 'settle', 'deleted', 'widened', 'recrawl', 'politeness') NOT NULL COMMENT 'What happened',
  due_at DATETIME(3) COMMENT 'Not before this time (UTC); NULL is a note from a trigger that no worker has seen',
  url_id BIGINT COMMENT 'The url.id',
  url_hash BINARY(16) COMMENT 'The url.url_hash, where the id is not known',
  host VARCHAR(260) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'The host.name',
  crawl VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'The crawl.name',
  depth INT COMMENT 'As in crawl_url',
  seed_id BIGINT COMMENT 'As in crawl_url',
  role ENUM('check', 'asset', 'page') COMMENT 'As in crawl_url',
  download BOOL NOT NULL DEFAULT 0 COMMENT 'As in url',
  KEY inbox_in_order (due_at)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: changes that a worker has yet to act on';

CREATE TABLE IF NOT EXISTS crawl_url (
  url_id BIGINT NOT NULL COMMENT 'The url.id',
  crawl VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The crawl.name',
  depth INT NOT NULL COMMENT 'Fewest links from an inserted URL of this crawl',
  seed_id BIGINT NOT NULL COMMENT 'The url.id of the inserted URL that led here',
  role ENUM('check', 'asset', 'page') NOT NULL COMMENT 'Links are followed from a page, only assets from an asset, and nothing from a check',
  PRIMARY KEY (url_id, crawl),
  KEY crawl_url_by_crawl (crawl, role),
  CONSTRAINT crawl_url_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'One row for each crawl that has reached a URL';

CREATE TABLE IF NOT EXISTS hop (
  src_id BIGINT NOT NULL PRIMARY KEY COMMENT 'The url.id that leads elsewhere',
  dst_id BIGINT NOT NULL COMMENT 'The url.id that it leads to directly',
  kind ENUM('spelling', 'redirect') NOT NULL COMMENT 'spelling: the same URL, typed another way',
  KEY hop_by_target (dst_id),
  CONSTRAINT hop_url FOREIGN KEY (src_id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'One step from a URL to its canonical spelling or its redirect target';

CREATE TABLE IF NOT EXISTS trap (
  host VARCHAR(260) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The host.name',
  pattern VARCHAR(255) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The shape that its URLs share',
  kind VARCHAR(24) NOT NULL COMMENT 'Which rule decided',
  reason TEXT NOT NULL COMMENT 'Why it looks endless',
  allowed BOOL NOT NULL DEFAULT 0 COMMENT 'Set 1 to reverse the verdict: its skipped URLs are queued, and later ones are fetched',
  found_at DATETIME(3) NOT NULL DEFAULT (UTC_TIMESTAMP(3)) COMMENT 'When the first URL was skipped (UTC)',
  PRIMARY KEY (host, pattern)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Families of URLs that look endless; their rows in url have error_code trap';

CREATE TABLE IF NOT EXISTS quota (
  host VARCHAR(260) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The host.name',
  kind ENUM('pages', 'trap', 'form') NOT NULL COMMENT 'Counts towards max_pages, the allowance of a suspected trap, or max_form_urls',
  name VARCHAR(255) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The crawl, pattern or form',
  used BIGINT COMMENT 'URLs admitted; NULL until counted',
  PRIMARY KEY (host, kind, name)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: counts of discovered URLs';

UPDATE crawler_schema SET version_num='0002' WHERE crawler_schema.version_num = '0001';

CREATE TABLE IF NOT EXISTS document (
  id BIGINT NOT NULL PRIMARY KEY COMMENT 'The url.id',
  description TEXT COMMENT 'The meta description',
  h1 VARCHAR(1000) COMMENT 'The first h1',
  language VARCHAR(35) COMMENT 'The declared language',
  canonical TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'The declared canonical URL',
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
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'What the last final answer held; the view page adds URL, title and status';

CREATE TABLE IF NOT EXISTS document_link (
  src_id BIGINT NOT NULL COMMENT 'The url.id of the page that holds the link',
  position MEDIUMINT NOT NULL COMMENT 'Its place among the links of the page, from 1',
  dst_hash BINARY(16) NOT NULL COMMENT 'Matches url.url_hash of the target',
  dst_url TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The target, absolute and without fragment',
  kind ENUM('a', 'area', 'frame', 'iframe', 'link', 'refresh', 'header', 'feed', 'json', 'form', 'extracted', 'download', 'image', 'script', 'style', 'font', 'media') NOT NULL COMMENT 'Where the link stood, or what it embeds',
  anchor VARCHAR(255) COMMENT 'The text of the link',
  rel VARCHAR(100) COMMENT 'The rel attribute',
  nofollow BOOL NOT NULL COMMENT '1 if the link, its page or a header says nofollow',
  PRIMARY KEY (src_id, position),
  KEY link_by_target (dst_hash),
  CONSTRAINT document_link_url FOREIGN KEY (src_id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'One row per page, target and kind; the view link adds the id of the target';

CREATE TABLE IF NOT EXISTS sitemap_entry (
  sitemap_id BIGINT NOT NULL COMMENT 'The url.id of the sitemap',
  position MEDIUMINT NOT NULL COMMENT 'Its place in the sitemap, from 1',
  url_hash BINARY(16) NOT NULL COMMENT 'Matches url.url_hash',
  url TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The listed URL',
  is_sitemap BOOL NOT NULL COMMENT '1 if an index lists it as a further sitemap',
  lastmod DATETIME(3) COMMENT 'When the sitemap says that it changed (UTC)',
  PRIMARY KEY (sitemap_id, position),
  KEY sitemap_entry_by_url (url_hash),
  CONSTRAINT sitemap_entry_url FOREIGN KEY (sitemap_id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'What sitemaps list, kept apart from links';

CREATE TABLE IF NOT EXISTS form (
  url_id BIGINT NOT NULL COMMENT 'The url.id of the page',
  position SMALLINT NOT NULL COMMENT 'Its place among the forms of the page, from 1',
  action TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The URL that it is sent to',
  method VARCHAR(8) NOT NULL COMMENT 'get or post',
  fields JSON NOT NULL COMMENT 'Name, type and options of each field',
  PRIMARY KEY (url_id, position),
  CONSTRAINT form_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'The forms found on pages';

CREATE TABLE IF NOT EXISTS page_text (
  id BIGINT NOT NULL PRIMARY KEY COMMENT 'The url.id',
  text MEDIUMTEXT NOT NULL COMMENT 'The visible text; search it with MATCH (text) AGAINST',
  FULLTEXT KEY page_text_words (text),
  CONSTRAINT page_text_url FOREIGN KEY (id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'The text of pages in crawls with store_text';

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
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'One row per attempt; setting.fetch_log_days limits its age';

CREATE TABLE IF NOT EXISTS extracted (
  url_id BIGINT NOT NULL COMMENT 'The url.id of the page',
  name VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The extractor.name',
  position INT NOT NULL COMMENT 'Its place among the values of that name on the page, from 1',
  value MEDIUMTEXT NOT NULL COMMENT 'The value, as text',
  PRIMARY KEY (url_id, name, position),
  KEY extracted_by_name (name),
  CONSTRAINT extracted_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'The current values that extractors took from pages';

CREATE TABLE IF NOT EXISTS extracted_history (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number',
  url_id BIGINT NOT NULL COMMENT 'The url.id of the page',
  name VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The extractor.name',
  position INT NOT NULL COMMENT 'Its place among the values of that name on the page, from 1',
  value MEDIUMTEXT COMMENT 'The new value; NULL when it vanished',
  changed_at DATETIME(3) NOT NULL COMMENT 'When the value was first seen (UTC)',
  KEY extracted_history_by_url (url_id, name, changed_at),
  CONSTRAINT extracted_history_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Every first value and every change of one in extracted';

CREATE TABLE IF NOT EXISTS file (
  url_id BIGINT NOT NULL PRIMARY KEY COMMENT 'The url.id',
  sha256 CHAR(64) CHARACTER SET ascii NOT NULL COMMENT 'SHA-256 of the content, in hexadecimal',
  path VARCHAR(2000) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'Where it is stored: an absolute path or an s3 URL',
  bytes BIGINT NOT NULL COMMENT 'Its size',
  CONSTRAINT file_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'One row per download';

UPDATE crawler_schema SET version_num='0003' WHERE crawler_schema.version_num = '0002';

CREATE TABLE IF NOT EXISTS frontier (
  id BIGINT NOT NULL PRIMARY KEY COMMENT 'First 63 bits of the SHA-256 of host',
  host VARCHAR(260) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The host.name',
  due_at DATETIME(3) COMMENT 'When a worker should look at it (UTC); NULL while it is idle or fully leased',
  urgency BIGINT COMMENT 'Highest crawler_queue.urgency that waits',
  retry_at DATETIME(3) COMMENT 'When its first row in back-off is due (UTC)',
  leases MEDIUMTEXT CHARACTER SET ascii COMMENT 'JSON list of the turns under way: worker, slots and URLs',
  last_start_at DATETIME(3) COMMENT 'When the last request was sent (UTC)',
  wait_until DATETIME(3) COMMENT 'No request before this time (UTC)',
  wait_reason VARCHAR(16) COMMENT 'Why: retry_after, failing, slow, robots, ip_limit or domain_budget',
  delay DOUBLE NOT NULL DEFAULT 0 COMMENT 'The delay of its last turn, Crawl-delay included',
  concurrency INT NOT NULL DEFAULT 1 COMMENT 'The concurrency of its last turn',
  failures INT NOT NULL DEFAULT 0 COMMENT 'URLs in a row whose first attempt failed',
  latency DOUBLE COMMENT 'Seconds that recent requests took',
  usual_latency DOUBLE COMMENT 'The same over a longer time',
  addresses VARCHAR(400) CHARACTER SET ascii COMMENT 'Its IP addresses, separated by commas; NULL until looked up',
  resolved_until DATETIME(3) COMMENT 'When those addresses expire (UTC)',
  budgeted BOOL NOT NULL DEFAULT 0 COMMENT '1 if a crawl of scope any found it, so that the share of its domain applies',
  needs ENUM('browser', 'storage') COMMENT 'What a worker should have to take it',
  renders_paid INT NOT NULL DEFAULT 0 COMMENT 'Pages to which a browser added something',
  renders_wasted INT NOT NULL DEFAULT 0 COMMENT 'Pages to which a browser added nothing',
  KEY frontier_by_due (due_at),
  KEY frontier_by_urgency (urgency DESC, due_at)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: the schedule and the leases of each host';

CREATE TABLE IF NOT EXISTS shared_limit (
  name VARCHAR(270) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL PRIMARY KEY COMMENT 'ip or domain, a space, and the address or registered domain',
  slots INT NOT NULL DEFAULT 0 COMMENT 'Requests that leases may have in flight',
  next_start_at DATETIME(3) COMMENT 'When its share allows the next turn (UTC)',
  put_off_until DATETIME(3) COMMENT 'The end of the line of hosts that were put off (UTC)',
  linking_domains INT NOT NULL DEFAULT 0 COMMENT 'Other domains that link to this domain'
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: limits that the hosts of one IP address or one registered domain share';

CREATE TABLE IF NOT EXISTS domain_link (
  dst_domain VARCHAR(260) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The registered domain that is linked to',
  src_domain VARCHAR(260) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The registered domain that links to it',
  PRIMARY KEY (dst_domain, src_domain)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Links between registered domains, in crawls of scope any';

CREATE TABLE IF NOT EXISTS robots (
  host_id BIGINT NOT NULL COMMENT 'The frontier.id',
  origin VARCHAR(270) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'Scheme and host',
  http_status SMALLINT COMMENT 'Status of the last answer',
  body MEDIUMBLOB COMMENT 'The file; empty when there is none',
  crawl_delay DOUBLE COMMENT 'Its Crawl-delay for us',
  sitemaps MEDIUMTEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'The URLs of its Sitemap lines, one per line',
  fetched_at DATETIME(3) COMMENT 'When the last attempt ended (UTC)',
  expires_at DATETIME(3) COMMENT 'When it may be fetched again (UTC)',
  error_code VARCHAR(32) COMMENT 'Why the last attempt failed',
  error TEXT COMMENT 'The same as a sentence',
  failures INT NOT NULL DEFAULT 0 COMMENT 'Failed attempts in a row',
  next_url TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'While it is being fetched: the URL to ask next',
  next_host_id BIGINT COMMENT 'The frontier.id of that URL, on whose turn it is asked',
  hops SMALLINT NOT NULL DEFAULT 0 COMMENT 'Redirects followed so far',
  PRIMARY KEY (host_id, origin),
  KEY robots_by_next_host (next_host_id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'The robots.txt of each origin, shared by all workers for up to 24 hours';

CREATE TABLE IF NOT EXISTS cookie_jar (
  domain VARCHAR(260) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL PRIMARY KEY COMMENT 'The registered domain',
  cookies JSON NOT NULL COMMENT 'What its servers have set'
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: cookies of anonymous visits; sites with credentials are never stored here';

CREATE TABLE IF NOT EXISTS node (
  id BIGINT NOT NULL PRIMARY KEY COMMENT 'Random number, chosen at start',
  name VARCHAR(255) NOT NULL COMMENT 'Name of the machine',
  pid INT NOT NULL COMMENT 'Process id of the supervisor',
  roles SET('resolve', 'fetch', 'upkeep') NOT NULL COMMENT 'What it does',
  engine VARCHAR(16) NOT NULL COMMENT 'requests or curl',
  workers INT NOT NULL COMMENT 'Worker processes',
  started_at DATETIME(3) NOT NULL COMMENT 'When it started (UTC)',
  heartbeat_at DATETIME(3) NOT NULL COMMENT 'When it last reported (UTC)',
  pages_per_second DOUBLE NOT NULL COMMENT 'Its recent rate',
  fetches BIGINT NOT NULL COMMENT 'Attempts that it has recorded',
  seen_cache_hits BIGINT NOT NULL COMMENT 'Look-ups saved by the exact cache of seen URLs',
  seen_bloom_skips BIGINT NOT NULL COMMENT 'Look-ups saved by the Bloom filter',
  seen_lookups BIGINT NOT NULL COMMENT 'URLs that had to be looked up before an insert'
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'One row per running crawler command';

CREATE TABLE IF NOT EXISTS worker (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Named in frontier.leases',
  node_id BIGINT NOT NULL COMMENT 'The node.id',
  machine VARCHAR(255) NOT NULL COMMENT 'Workers with the same value can see whether each other is running',
  pid INT NOT NULL COMMENT 'Process id',
  fetches BOOL NOT NULL COMMENT '1 if it has the fetch role',
  has_browser BOOL NOT NULL DEFAULT 0 COMMENT '1 if it can render pages',
  problem TEXT COMMENT 'What it lacks, such as room in its storage',
  lease_until DATETIME(3) NOT NULL COMMENT 'Its turns are handed on after this time (UTC)'
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'One row per worker process; its leases last as long as this row';

CREATE TABLE IF NOT EXISTS crawler_state (
  name VARCHAR(32) NOT NULL PRIMARY KEY COMMENT 'deletions: times that URLs were deleted, which empties the caches of workers',
  value BIGINT NOT NULL COMMENT 'The count'
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: counters that all workers watch';

UPDATE crawler_schema SET version_num='0004' WHERE crawler_schema.version_num = '0003';

DROP TRIGGER IF EXISTS update_crawler_queue;

DELIMITER //
CREATE TRIGGER update_crawler_queue AFTER INSERT ON url FOR EACH ROW
IF NOT (@crawler_worker <=> 1) AND NEW.state = 'queued' THEN
  INSERT INTO crawler_queue (id, urgency) VALUES (NEW.id, 2 * NEW.priority + 1);
END IF
//
DELIMITER ;

DROP TRIGGER IF EXISTS note_submitted_url;

DELIMITER //
CREATE TRIGGER note_submitted_url BEFORE INSERT ON url FOR EACH ROW
IF NOT (@crawler_worker <=> 1) THEN
  INSERT INTO crawler_inbox (kind, url_hash, crawl)
  VALUES ('submitted', UNHEX(LEFT(SHA2(NEW.url, 256), 32)), NEW.crawl);
END IF
//
DELIMITER ;

DROP TRIGGER IF EXISTS steer_crawler_queue;

DELIMITER //
CREATE TRIGGER steer_crawler_queue AFTER UPDATE ON url FOR EACH ROW
IF NOT (@crawler_worker <=> 1) THEN
  IF NEW.state <> 'queued' THEN
    IF OLD.state = 'queued' THEN
      DELETE FROM crawler_queue WHERE id = NEW.id;
      INSERT INTO crawler_inbox (kind, url_id) VALUES ('settle', NEW.id);
    END IF;
  ELSEIF OLD.state = 'queued' AND NEW.priority <> OLD.priority THEN
    UPDATE crawler_queue SET stage = 'new', host_id = 0, due_at = NULL, urgency = 2 * NEW.priority
    WHERE id = NEW.id;
  ELSEIF OLD.state <> 'queued' OR NEW.next_fetch_at <=> OLD.next_fetch_at THEN
    INSERT INTO crawler_queue (id, version, urgency) VALUES (NEW.id, 1, 2 * NEW.priority)
    ON DUPLICATE KEY UPDATE version = version + 1, stage = 'new', host_id = 0, due_at = NULL,
      fail_cnt = 0, failed_at = NULL, hops = 0, crashes = 0, queued_at = UTC_TIMESTAMP(3);
  END IF;
  IF NEW.url <> OLD.url THEN
    INSERT INTO crawler_inbox (kind, url_id, host) VALUES ('deleted', OLD.id, OLD.host);
  END IF;
  IF NEW.crawl <> OLD.crawl THEN
    INSERT INTO crawler_inbox (kind, url_id, crawl) VALUES ('submitted', NEW.id, NEW.crawl);
  END IF;
END IF
//
DELIMITER ;

DROP TRIGGER IF EXISTS note_deleted_url;

CREATE TRIGGER note_deleted_url BEFORE DELETE ON url FOR EACH ROW
INSERT INTO crawler_inbox (kind, url_id, host, seed_id) VALUES ('deleted', OLD.id, OLD.host,
  IF(OLD.state = 'queued', (SELECT dst_id FROM hop WHERE src_id = OLD.id AND kind = 'spelling'), NULL));

DROP TRIGGER IF EXISTS note_changed_crawl;

DELIMITER //
CREATE TRIGGER note_changed_crawl AFTER UPDATE ON crawl FOR EACH ROW
BEGIN
  IF NEW.scope + 0 > OLD.scope + 0 OR COALESCE(NEW.max_depth, 1e30) > OLD.max_depth
      OR COALESCE(NEW.max_pages, 1e30) > OLD.max_pages OR NEW.check_external > OLD.check_external
      OR NEW.obey_nofollow < OLD.obey_nofollow OR NEW.download <> COALESCE(OLD.download, '') THEN
    INSERT INTO crawler_inbox (kind, crawl) VALUES ('widened', NEW.name);
  END IF;
  IF NOT NEW.recrawl_after <=> OLD.recrawl_after THEN
    INSERT INTO crawler_inbox (kind, crawl) VALUES ('recrawl', NEW.name);
  END IF;
  IF NEW.max_pages IS NOT NULL AND OLD.max_pages IS NULL THEN
    DELETE FROM quota WHERE kind = 'pages' AND name = NEW.name;
  END IF;
END
//
DELIMITER ;

DROP TRIGGER IF EXISTS note_deleted_url_rule;

CREATE TRIGGER note_deleted_url_rule AFTER DELETE ON url_rule FOR EACH ROW
INSERT INTO crawler_inbox (kind, crawl) VALUES ('widened', OLD.crawl);

DROP TRIGGER IF EXISTS note_changed_setting;

DELIMITER //
CREATE TRIGGER note_changed_setting AFTER UPDATE ON setting FOR EACH ROW
IF NEW.delay < OLD.delay OR NEW.host_concurrency > OLD.host_concurrency
    OR NOT NEW.ip_concurrency <=> OLD.ip_concurrency OR NEW.domain_share > OLD.domain_share THEN
  INSERT INTO crawler_inbox (kind) VALUES ('politeness');
END IF
//
DELIMITER ;

DROP TRIGGER IF EXISTS note_changed_host;

CREATE TRIGGER note_changed_host AFTER UPDATE ON host FOR EACH ROW
INSERT INTO crawler_inbox (kind, host) VALUES ('politeness', NEW.name);

DROP TRIGGER IF EXISTS note_added_host;

DELIMITER //
CREATE TRIGGER note_added_host AFTER INSERT ON host FOR EACH ROW
IF NOT (@crawler_worker <=> 1) THEN
  INSERT INTO crawler_inbox (kind, host) VALUES ('politeness', NEW.name);
END IF
//
DELIMITER ;

DROP TRIGGER IF EXISTS note_deleted_host;

CREATE TRIGGER note_deleted_host AFTER DELETE ON host FOR EACH ROW
INSERT INTO crawler_inbox (kind, host) VALUES ('politeness', OLD.name);

DROP TRIGGER IF EXISTS note_allowed_trap;

DELIMITER //
CREATE TRIGGER note_allowed_trap AFTER UPDATE ON trap FOR EACH ROW
IF NEW.allowed AND NOT OLD.allowed THEN
  UPDATE url SET state = 'queued'
  WHERE host = NEW.host AND state = 'skipped' AND error_code = 'trap'
    AND LOCATE(CAST(CONCAT('(', NEW.pattern, ')') AS BINARY), CAST(error AS BINARY));
END IF
//
DELIMITER ;

DROP TRIGGER IF EXISTS retry_changed_extractor;

DELIMITER //
CREATE TRIGGER retry_changed_extractor BEFORE UPDATE ON extractor FOR EACH ROW
IF NEW.expression <> OLD.expression OR NEW.kind <> OLD.kind THEN
  SET NEW.error = NULL;
END IF
//
DELIMITER ;

UPDATE crawler_schema SET version_num='0005' WHERE crawler_schema.version_num = '0004';

CREATE TABLE IF NOT EXISTS capture (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number',
  url_id BIGINT COMMENT 'The url.id; NULL once that row is deleted, and for what a browser loaded for a page',
  url TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The URL that was requested',
  captured_at DATETIME(3) NOT NULL COMMENT 'The date of its WARC record (UTC)',
  digest CHAR(64) CHARACTER SET ascii NOT NULL COMMENT 'SHA-256 of the body as archived, in hexadecimal; for a 304, of the body that it confirmed',
  http_status SMALLINT NOT NULL COMMENT 'Status of the answer',
  content_type VARCHAR(255) COMMENT 'Declared media type of the body, without parameters',
  bytes BIGINT NOT NULL COMMENT 'Size of that body',
  truncated BOOL NOT NULL COMMENT '1 if only the start of the body was archived',
  revisit BOOL AS (original_warc IS NOT NULL) VIRTUAL COMMENT '1 if the body was unchanged, so that an earlier record holds it',
  fetched_at DATETIME(3) COMMENT 'The fetch_log.fetched_at of the same fetch; NULL for what a browser loaded for a page',
  warc VARCHAR(2000) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The WARC file: an absolute path or an s3 URL',
  warc_offset BIGINT NOT NULL COMMENT 'Where the record starts in it',
  warc_length BIGINT NOT NULL COMMENT 'Compressed size of the record',
  original_warc VARCHAR(2000) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'For a revisit, the WARC file that holds the body',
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
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'One row per archived answer; it outlives its row in url';

UPDATE crawler_schema SET version_num='0006' WHERE crawler_schema.version_num = '0005';

CREATE TABLE IF NOT EXISTS trapped_url (
  url_id BIGINT NOT NULL PRIMARY KEY COMMENT 'The url.id',
  pattern VARCHAR(255) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The trap.pattern, on the host of the URL',
  CONSTRAINT trapped_url_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: the trap for which a URL was skipped';

INSERT IGNORE INTO trapped_url (url_id, pattern)
SELECT u.id, t.pattern FROM trap t STRAIGHT_JOIN url u ON u.host = t.host
WHERE u.state = 'skipped' AND u.error_code = 'trap'
  AND LOCATE(CAST(CONCAT('(', t.pattern, ')') AS BINARY), CAST(u.error AS BINARY));

DROP TRIGGER IF EXISTS note_allowed_trap;

DELIMITER //
CREATE TRIGGER note_allowed_trap AFTER UPDATE ON trap FOR EACH ROW
IF NEW.allowed AND NOT OLD.allowed THEN
  UPDATE url u JOIN trapped_url t ON t.url_id = u.id SET u.state = 'queued'
  WHERE u.host = NEW.host AND t.pattern = NEW.pattern AND u.state = 'skipped' AND u.error_code = 'trap';
END IF
//
DELIMITER ;

UPDATE crawler_schema SET version_num='0007' WHERE crawler_schema.version_num = '0006';

SET @statement = IF(
  EXISTS (SELECT 1 FROM information_schema.columns
          WHERE table_schema = DATABASE() AND table_name = 'document' AND column_name = 'hash_version'),
  'DO 0',
  'ALTER TABLE document ADD hash_version TINYINT NOT NULL DEFAULT 1
     COMMENT ''How content_hash was made: 1 from the tree of lxml, 2 from that of a browser''');

PREPARE statement FROM @statement;

EXECUTE statement;

DEALLOCATE PREPARE statement;

UPDATE crawler_schema SET version_num='0008' WHERE crawler_schema.version_num = '0007';

CREATE TABLE IF NOT EXISTS page_content (
  id BIGINT NOT NULL PRIMARY KEY COMMENT 'The page.id',
  markdown MEDIUMTEXT NOT NULL COMMENT 'The main content, without navigation, footers and banners',
  content_hash CHAR(32) CHARACTER SET ascii NOT NULL COMMENT 'Hash of markdown, so a change of the template leaves it',
  author VARCHAR(1000) COMMENT 'As the page states it; several are separated by commas',
  published_at DATETIME COMMENT 'As the page states it (UTC, if it names a time zone)',
  note VARCHAR(1000) COMMENT 'Why content_selector was not used, or why markdown is cut or empty',
  CONSTRAINT page_content_url FOREIGN KEY (id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'The main content of pages in crawls with markdown';

SET @statement = IF(
  EXISTS (SELECT 1 FROM information_schema.columns
          WHERE table_schema = DATABASE() AND table_name = 'crawl' AND column_name = 'markdown'),
  'DO 0',
  'ALTER TABLE crawl
ADD markdown BOOL NOT NULL DEFAULT 0 COMMENT ''1 keeps the main content of pages in page_content'',
ADD content_selector VARCHAR(1000) COMMENT ''A CSS selector for the main content; NULL lets the crawler find it'',
ADD CONSTRAINT crawl_markdown_is_0_or_1 CHECK (markdown IN (0, 1))');

PREPARE statement FROM @statement;

EXECUTE statement;

DEALLOCATE PREPARE statement;

SET @statement = IF(
  EXISTS (SELECT 1 FROM information_schema.columns
          WHERE table_schema = DATABASE() AND table_name = 'document' AND column_name = 'preview'),
  'DO 0',
  'ALTER TABLE document
ADD preview JSON COMMENT ''What the page offers for a link to it; the view link_preview fills the gaps''');

PREPARE statement FROM @statement;

EXECUTE statement;

DEALLOCATE PREPARE statement;

UPDATE crawler_schema SET version_num='0009' WHERE crawler_schema.version_num = '0008';

CREATE TABLE IF NOT EXISTS run (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number',
  crawl VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL DEFAULT 'default' COMMENT 'The crawl.name',
  state ENUM('running', 'complete', 'incomplete') NOT NULL DEFAULT 'running' COMMENT 'complete has seen the whole site; set incomplete to give a run up',
  reason TEXT COMMENT 'Why it is incomplete',
  started_at DATETIME(3) NOT NULL DEFAULT (UTC_TIMESTAMP(3)) COMMENT 'When it started (UTC)',
  ended_at DATETIME(3) COMMENT 'When it ended (UTC)',
  pages BIGINT COMMENT 'Its rows in site_page; if it is incomplete, the pages that answered. NULL while it runs, as are the other counts',
  failed BIGINT COMMENT 'Pages that it could reach, but that gave no usable answer',
  not_found BIGINT COMMENT 'Pages that it could reach, but that answered 404 or 410',
  cut BIGINT COMMENT 'Pages of which only a part could be read',
  trapped BIGINT COMMENT 'URLs that it could reach, but skipped because they look like a trap',
  new_pages BIGINT COMMENT 'Pages that the last complete run did not have',
  changed_pages BIGINT COMMENT 'Pages that have changed since the last complete run',
  removed_pages BIGINT COMMENT 'Pages of the last complete run that have left the site',
  refetch BOOL NOT NULL DEFAULT 1 COMMENT '0 keeps the answers that the crawl has already, and fetches only what it lacks',
  queued_to BIGINT DEFAULT 0 COMMENT 'For workers: the url.id up to which pages have been queued; NULL once all are',
  worker_id BIGINT COMMENT 'For workers: the worker.id that makes the closing pass',
  crashes SMALLINT NOT NULL DEFAULT 0 COMMENT 'For workers: closing passes that were cut short',
  running_crawl VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ AS (IF(state = 'running', crawl, NULL)) STORED INVISIBLE COMMENT 'For the unique key',
  UNIQUE KEY crawl_has_one_running_run (running_crawl),
  KEY run_by_crawl (crawl, state)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'One row per pass over a crawl; INSERT its crawl to start one';

CREATE TABLE IF NOT EXISTS run_url (
  run_id BIGINT NOT NULL COMMENT 'The run.id',
  url_id BIGINT NOT NULL COMMENT 'The url.id',
  answer ENUM('page', 'sitemap', 'alias', 'not_found', 'error', 'failed', 'barred', 'cancelled') NOT NULL COMMENT 'What the URL was when the run ended',
  is_inside BOOL NOT NULL COMMENT '1 if the run could reach it as a part of the site, and not only to check it',
  is_page BOOL NOT NULL COMMENT '1 if it is in site_page',
  is_dropped BOOL NOT NULL COMMENT '1 if nothing leads to it any more, so that later runs leave it alone',
  is_cut BOOL NOT NULL COMMENT '1 if some of its links may not have been read',
  clicks INT COMMENT 'As in site_page',
  pagerank DOUBLE COMMENT 'As in site_page',
  leads_to BIGINT NOT NULL COMMENT 'The url.id of its next hop, or 0',
  body_hash BIGINT NOT NULL COMMENT 'As in announced_page',
  content_hash BIGINT NOT NULL COMMENT 'As in announced_page',
  values_hash BIGINT NOT NULL COMMENT 'As in announced_page',
  PRIMARY KEY (run_id, url_id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: what the closing pass of a run found for each URL of its crawl';

CREATE TABLE IF NOT EXISTS run_change (
  run_id BIGINT NOT NULL COMMENT 'The run.id',
  kind ENUM('new_pages', 'changed_pages', 'removed_pages', 'failed', 'not_found', 'cut', 'trapped') NOT NULL COMMENT 'The column of run that counts them',
  url_ids JSON NOT NULL COMMENT 'The url.id of the first of those pages',
  PRIMARY KEY (run_id, kind),
  CONSTRAINT run_change_run FOREIGN KEY (run_id) REFERENCES run (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: the pages that the dashboard lists for a run';

CREATE TABLE IF NOT EXISTS change_feed (
  seq BIGINT NOT NULL PRIMARY KEY COMMENT 'Rises in the order of commits, so WHERE seq > last misses nothing',
  crawl VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The crawl.name',
  url_id BIGINT NOT NULL COMMENT 'The url.id',
  url TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The URL of the page',
  kind ENUM('new', 'changed', 'removed') NOT NULL COMMENT 'A page that comes back is new',
  changed_at DATETIME(3) NOT NULL COMMENT 'When the change was recorded (UTC)',
  KEY change_feed_by_crawl (crawl)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'One row per change of a page in crawls with change_feed; setting.change_feed_days limits its age';

CREATE TABLE IF NOT EXISTS announced_page (
  url_id BIGINT NOT NULL COMMENT 'The url.id',
  crawl VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The crawl.name',
  presence ENUM('present', 'absent', 'unlinked') NOT NULL COMMENT 'An unlinked page comes back only through a run',
  body_hash BIGINT NOT NULL COMMENT 'The start of document.content_hash',
  content_hash BIGINT NOT NULL COMMENT 'The start of page_content.content_hash, or 0',
  values_hash BIGINT NOT NULL COMMENT 'A hash of its rows in extracted',
  PRIMARY KEY (url_id, crawl),
  CONSTRAINT announced_page_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: each page as readers of change_feed last heard of it';

CREATE TABLE IF NOT EXISTS crawl_access (
  crawl VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The crawl.name',
  kind ENUM('host', 'network', 'login') NOT NULL COMMENT 'A typed host, a range of --allow-private, or a host with credentials',
  name VARCHAR(260) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The host.name, or the range',
  PRIMARY KEY (kind, name, crawl)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'What the command that started a run could reach. It allows nothing: during a run, workers that lack it leave those hosts to others';

SET @statement = IF(
  EXISTS (SELECT 1 FROM information_schema.columns
          WHERE table_schema = DATABASE() AND table_name = 'crawl' AND column_name = 'run_every'),
  'DO 0',
  'ALTER TABLE crawl
ADD run_every DOUBLE COMMENT ''Seconds from the start of one run to that of the next; NULL starts none'',
ADD max_failed_share DOUBLE NOT NULL DEFAULT 0.2 COMMENT ''A run is incomplete if a greater share of its pages fails'',
ADD keep_runs INT DEFAULT 100 COMMENT ''Newest runs that are kept, besides the one that the newest was compared with; NULL is all'',
ADD change_feed BOOL NOT NULL DEFAULT 0 COMMENT ''1 lists new, changed and removed pages in change_feed'',
ADD dropping BOOL NOT NULL DEFAULT 0 COMMENT ''1 has workers delete the crawl, with the URLs that no other crawl has reached'',
ADD CONSTRAINT crawl_run_every_is_1_to_1e9 CHECK (run_every BETWEEN 1 AND 1000000000),
ADD CONSTRAINT crawl_max_failed_share_is_0_to_1 CHECK (max_failed_share BETWEEN 0 AND 1),
ADD CONSTRAINT crawl_keep_runs_is_positive CHECK (keep_runs >= 1),
ADD CONSTRAINT crawl_change_feed_and_dropping_are_0_or_1 CHECK ((change_feed | dropping) IN (0, 1))');

PREPARE statement FROM @statement;

EXECUTE statement;

DEALLOCATE PREPARE statement;

SET @statement = IF(
  EXISTS (SELECT 1 FROM information_schema.columns
          WHERE table_schema = DATABASE() AND table_name = 'setting' AND column_name = 'change_feed_days'),
  'DO 0',
  'ALTER TABLE setting
ADD change_feed_days DOUBLE COMMENT ''Days that change_feed rows are kept; NULL is for ever'',
ADD CONSTRAINT setting_change_feed_days_is_0_to_36500 CHECK (change_feed_days BETWEEN 0 AND 36500)');

PREPARE statement FROM @statement;

EXECUTE statement;

DEALLOCATE PREPARE statement;

SET @statement = IF(
  EXISTS (SELECT 1 FROM information_schema.columns
          WHERE table_schema = DATABASE() AND table_name = 'extractor' AND column_name = 'crawl'),
  'DO 0',
  'ALTER TABLE extractor ADD crawl VARCHAR(64)');

PREPARE statement FROM @statement;

EXECUTE statement;

DEALLOCATE PREPARE statement;

ALTER TABLE extractor MODIFY crawl VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'The crawl that it applies to; NULL is all';

DROP TRIGGER IF EXISTS give_up_run;

DELIMITER //
CREATE TRIGGER give_up_run BEFORE UPDATE ON run FOR EACH ROW
IF NOT (@crawler_worker <=> 1) AND NEW.state <> OLD.state THEN
  IF OLD.state <> 'running' OR NEW.state <> 'incomplete' THEN
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'Only a running run can be changed, and only to incomplete. To start one, INSERT a row.';
  END IF;
  SET NEW.ended_at = UTC_TIMESTAMP(3), NEW.reason = COALESCE(NEW.reason, 'It was cancelled.');
END IF
//
DELIMITER ;

DROP TRIGGER IF EXISTS note_added_url_rule;

DELIMITER //
CREATE TRIGGER note_added_url_rule AFTER INSERT ON url_rule FOR EACH ROW
IF NEW.action = 'include' THEN
  INSERT INTO crawler_inbox (kind, crawl) VALUES ('widened', NEW.crawl);
END IF
//
DELIMITER ;

DROP TRIGGER IF EXISTS note_changed_url_rule;

CREATE TRIGGER note_changed_url_rule AFTER UPDATE ON url_rule FOR EACH ROW
INSERT INTO crawler_inbox (kind, crawl) VALUES ('widened', IF(NEW.crawl = OLD.crawl, NEW.crawl, NULL));

UPDATE crawler_schema SET version_num='0010' WHERE crawler_schema.version_num = '0009';

CREATE TABLE IF NOT EXISTS page_facts (
  id BIGINT NOT NULL PRIMARY KEY COMMENT 'The url.id',
  size BIGINT COMMENT 'Bytes of the decoded body, or its Content-Length if it was not read',
  h1_count INT COMMENT 'Its h1 elements that are not hidden; NULL unless it is HTML',
  has_scripts BOOL NOT NULL COMMENT '1 if it is HTML and runs a script',
  has_all_anchors BOOL NOT NULL COMMENT '1 if page_anchor has every place that a fragment can name',
  missing_headers SET('Strict-Transport-Security', 'Content-Security-Policy', 'X-Content-Type-Options', 'X-Frame-Options') NOT NULL COMMENT 'Security headers that an HTML page lacks',
  headers JSON NOT NULL COMMENT 'The response headers by their names in lower case, but for cookies, tokens and the like',
  CONSTRAINT page_facts_url FOREIGN KEY (id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'What an audit notes of each answer with a status of 2xx';

CREATE TABLE IF NOT EXISTS page_anchor (
  url_id BIGINT NOT NULL COMMENT 'The url.id of the page',
  name VARCHAR(255) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'An id, or the name of an a element, with percent escapes decoded',
  PRIMARY KEY (url_id, name),
  CONSTRAINT page_anchor_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'The places in audited pages that a fragment can name';

CREATE TABLE IF NOT EXISTS page_mark (
  url_id BIGINT NOT NULL COMMENT 'The url.id of the page',
  kind VARCHAR(24) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'fragment and hreflang are links to look up; the others are faults, named like their rules',
  position MEDIUMINT NOT NULL COMMENT 'Its place among the marks of the page, from 1',
  target TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'The URL that it is about, with its fragment; an invalid one as it is written',
  target_hash BINARY(16) COMMENT 'Of a fragment or hreflang: matches url.url_hash of the target',
  value VARCHAR(255) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'The page_anchor.name of a fragment, the language of an hreflang, or else what is wrong',
  PRIMARY KEY (kind, url_id, position),
  KEY page_mark_by_page (url_id),
  CONSTRAINT page_mark_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'What an audit notes in the markup of a page';

CREATE TABLE IF NOT EXISTS certificate (
  host VARCHAR(260) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL PRIMARY KEY COMMENT 'The host.name',
  expires_at DATETIME NOT NULL COMMENT 'The end of its validity (UTC)',
  seen_at DATETIME(3) NOT NULL COMMENT 'When the host last showed it (UTC)'
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'The TLS certificates of hosts that audits have asked';

CREATE TABLE IF NOT EXISTS audit_rule (
  name VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL PRIMARY KEY COMMENT 'Becomes finding.rule',
  severity ENUM('error', 'warning', 'notice') NOT NULL DEFAULT 'warning' COMMENT 'Of its findings',
  query TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'A SELECT with the column url, and perhaps target, detail and is_unknown',
  advice VARCHAR(1000) NOT NULL DEFAULT '' COMMENT 'What to do about a finding',
  enabled BOOL NOT NULL DEFAULT 1 COMMENT '0 switches it off',
  crawl VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'The crawl that it applies to; NULL is all',
  timeout DOUBLE COMMENT 'Seconds that the query may take; NULL is 20, and 1 more for each 1,000 URLs of the crawl',
  shipped_hash CHAR(64) CHARACTER SET ascii COMMENT 'Of a built-in rule: an upgrade replaces query and advice while they have this hash',
  CONSTRAINT audit_rule_severity_is_error_warning_or_notice CHECK (severity <> ''),
  CONSTRAINT audit_rule_enabled_is_0_or_1 CHECK (enabled IN (0, 1)),
  CONSTRAINT audit_rule_timeout_is_0_01_to_86400 CHECK (timeout BETWEEN 0.01 AND 86400),
  CONSTRAINT audit_rule_name_is_not_empty_or_rule_failed CHECK (name NOT IN ('', 'rule_failed'))
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'The rules of audits, built in and your own';

CREATE TABLE IF NOT EXISTS accepted_finding (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number',
  crawl VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'The finding.crawl; NULL is any',
  rule VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The finding.rule',
  url TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'The finding.url; NULL is any',
  target TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'The finding.target; NULL is any',
  reason VARCHAR(1000) NOT NULL COMMENT 'Why it may stay',
  accepted_at DATETIME(3) NOT NULL DEFAULT (UTC_TIMESTAMP(3)) COMMENT 'When the row was inserted (UTC)',
  KEY accepted_finding_by_rule (rule, url(160), target(160)),
  CONSTRAINT accepted_finding_has_a_reason CHECK (reason <> '')
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Findings that may stay: current_finding and the exit status leave them out, in later runs too';

CREATE TABLE IF NOT EXISTS run_audit (
  run_id BIGINT NOT NULL PRIMARY KEY COMMENT 'The run.id',
  url_id BIGINT COMMENT 'The url.id of its first seed',
  reason TEXT COMMENT 'The run.reason',
  compared_with BIGINT COMMENT 'The run.id of the last complete audit before it',
  outside ENUM('checked', 'left_out', 'unreachable') NOT NULL COMMENT 'What became of outside targets',
  ignored_robots BOOL NOT NULL COMMENT '1 if crawl.ignore_robots was set',
  counts JSON COMMENT 'What the report says of its URLs',
  connection_id BIGINT UNSIGNED COMMENT 'The connection that runs its rules, and alone sees it; NULL once the run has ended'
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: the runs that are audits';

CREATE TABLE IF NOT EXISTS run_target (
  run_id BIGINT NOT NULL COMMENT 'The run.id',
  url_id BIGINT NOT NULL COMMENT 'The url.id',
  verdict VARCHAR(8) NOT NULL COMMENT 'ok, broken or unknown',
  reason VARCHAR(100) COMMENT 'Why it is not ok',
  http_status SMALLINT COMMENT 'At the end of its redirects',
  error_code VARCHAR(32) COMMENT 'At the end of its redirects',
  content_type VARCHAR(255) COMMENT 'At the end of its redirects',
  size BIGINT COMMENT 'The page_facts.size at the end of its redirects',
  redirects BOOL NOT NULL COMMENT '1 if it redirects',
  final_id BIGINT NOT NULL COMMENT 'The url.id at the end of its redirects, or its own',
  is_own BOOL NOT NULL COMMENT 'As in run_url',
  is_inside BOOL NOT NULL COMMENT 'As in run_url',
  is_page BOOL NOT NULL COMMENT 'As in run_url',
  is_left_out BOOL NOT NULL COMMENT '1 if the run has not asked for it, although a link leads there',
  clicks INT COMMENT 'As in site_page',
  PRIMARY KEY (run_id, url_id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: the rows behind the view audit_url';

CREATE TABLE IF NOT EXISTS run_page (
  run_id BIGINT NOT NULL COMMENT 'The run.id',
  url_id BIGINT NOT NULL COMMENT 'The url.id',
  url TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'As in url',
  host VARCHAR(260) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'As in url',
  title VARCHAR(1000) COMMENT 'As in url',
  description VARCHAR(4000) COMMENT 'As in document',
  h1 VARCHAR(1000) COMMENT 'As in document',
  h1_count INT COMMENT 'As in page_facts',
  language VARCHAR(35) COMMENT 'As in document',
  canonical TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'As in document',
  robots VARCHAR(255) COMMENT 'As in document',
  is_noindex BOOL NOT NULL COMMENT '1 if robots says noindex or none',
  is_canonical BOOL NOT NULL COMMENT '1 unless it names another canonical URL',
  word_count INT NOT NULL COMMENT 'As in document',
  size BIGINT COMMENT 'As in page_facts',
  duration_ms INT NOT NULL COMMENT 'As in document',
  rendered BOOL NOT NULL COMMENT 'As in document',
  content_hash CHAR(32) CHARACTER SET ascii COMMENT 'As in document',
  missing_headers VARCHAR(100) COMMENT 'As in page_facts',
  clicks INT COMMENT 'As in site_page',
  pagerank DOUBLE COMMENT 'As in site_page',
  is_linked BOOL NOT NULL COMMENT '1 if another page has a link to it that a person can click',
  PRIMARY KEY (run_id, url_id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: the rows behind the view audit_page';

CREATE TABLE IF NOT EXISTS run_rule (
  run_id BIGINT NOT NULL COMMENT 'The run.id',
  rule VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The audit_rule.name',
  advice VARCHAR(1000) NOT NULL COMMENT 'The audit_rule.advice at that time',
  seconds DOUBLE COMMENT 'What it took; NULL if it was switched off',
  PRIMARY KEY (run_id, rule)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: the rules of each audit';

CREATE TABLE IF NOT EXISTS run_finding (
  run_id BIGINT NOT NULL COMMENT 'The run.id',
  rule VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The audit_rule.name',
  url_id BIGINT NOT NULL COMMENT 'The url.id',
  target_key BIGINT NOT NULL COMMENT 'A hash of target',
  severity ENUM('error', 'warning', 'notice') NOT NULL COMMENT 'As in finding',
  status ENUM('new', 'still', 'fixed') NOT NULL COMMENT 'As in finding',
  url TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'As in finding',
  target TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'As in finding',
  detail VARCHAR(1000) COMMENT 'As in finding',
  PRIMARY KEY (run_id, rule, url_id, target_key)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: the rows behind the view finding';

SET @statement = IF(
  EXISTS (SELECT 1 FROM information_schema.columns
          WHERE table_schema = DATABASE() AND table_name = 'crawl' AND column_name = 'audit'),
  'DO 0',
  'ALTER TABLE crawl
ADD audit BOOL NOT NULL DEFAULT 0 COMMENT ''1 checks assets, fragments and outside targets, and ends each run with findings'',
ADD audit_external BOOL NOT NULL DEFAULT 1 COMMENT ''0 leaves outside targets out of an audit'',
ADD ignore_robots BOOL NOT NULL DEFAULT 0 COMMENT ''For the owner of a site: 1 lets an audit fetch what robots.txt forbids, on the hosts of its inserted URLs'',
ADD CONSTRAINT crawl_audit_switches_are_0_or_1 CHECK ((audit | audit_external | ignore_robots) IN (0, 1))');

PREPARE statement FROM @statement;

EXECUTE statement;

DEALLOCATE PREPARE statement;

SET @statement = IF(
  EXISTS (SELECT 1 FROM information_schema.columns
          WHERE table_schema = DATABASE() AND table_name = 'run_url' AND column_name = 'is_own'),
  'DO 0',
  'ALTER TABLE run_url
ADD is_own BOOL COMMENT ''In an audit: 1 if it, or the end of its redirects, is on a host of the site'',
ADD linked_by ENUM(''nothing'', ''other'', ''iframe'', ''link'') COMMENT ''In an audit: the best way in which another page of the site leads to it''');

PREPARE statement FROM @statement;

EXECUTE statement;

DEALLOCATE PREPARE statement;

SET @statement = IF(
  EXISTS (SELECT 1 FROM information_schema.columns
          WHERE table_schema = DATABASE() AND table_name = 'setting' AND column_name = 'add_crawls'),
  'DO 0',
  'ALTER TABLE setting
ADD add_crawls BOOL NOT NULL DEFAULT 1 COMMENT ''0 skips a URL that is inserted for a crawl which has no row in crawl'',
ADD CONSTRAINT setting_add_crawls_is_0_or_1 CHECK (add_crawls IN (0, 1))');

PREPARE statement FROM @statement;

EXECUTE statement;

DEALLOCATE PREPARE statement;

DROP TRIGGER IF EXISTS note_audited_crawl;

DELIMITER //
CREATE TRIGGER note_audited_crawl AFTER UPDATE ON crawl FOR EACH ROW
IF NEW.audit AND (NOT OLD.audit OR NEW.audit_external > OLD.audit_external) THEN
  INSERT INTO crawler_inbox (kind, crawl) VALUES ('widened', NEW.name);
END IF
//
DELIMITER ;

DROP TRIGGER IF EXISTS clear_submitted_url;

DELIMITER //
CREATE TRIGGER clear_submitted_url BEFORE INSERT ON url FOR EACH ROW
IF NOT (@crawler_worker <=> 1) AND NEW.state = 'queued' THEN
  SET NEW.host = NULL, NEW.redirect_to = NULL, NEW.final_id = NULL;
END IF
//
DELIMITER ;

UPDATE crawler_schema SET version_num='0011' WHERE crawler_schema.version_num = '0010';

CREATE TABLE IF NOT EXISTS record_type (
  name VARCHAR(57) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL PRIMARY KEY COMMENT 'Letters, digits and underscores; its view is <name>_record',
  crawl VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'The crawl that it applies to; NULL is all',
  url_pattern VARCHAR(2000) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'A LIKE pattern for the URLs that it applies to; NULL is all',
  kind ENUM('css', 'xpath', 'jsonpath') NOT NULL COMMENT 'The language of its expression, and of those of its fields',
  expression TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'Selects the things on a page',
  locale VARCHAR(35) COMMENT 'Decides ambiguous numbers and dates, such as en_US or de; NULL is the language of the page',
  error TEXT COMMENT 'Why workers have set it aside; cleared when the expression changes',
  view_error TEXT COMMENT 'Why its view is missing or out of date; records are stored all the same',
  CONSTRAINT record_type_kind_is_css_xpath_or_jsonpath CHECK (kind <> ''),
  CONSTRAINT record_type_name_has_only_letters_digits_and_underscores CHECK (name REGEXP '^[A-Za-z]' AND name NOT REGEXP '[^A-Za-z0-9_]')
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Kinds of things to find on pages';

CREATE TABLE IF NOT EXISTS record_field (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number; orders the columns of the view',
  record_type VARCHAR(57) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The record_type.name',
  name VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'Letters, digits and underscores; becomes a column of the view',
  expression TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'Selects the value inside the thing',
  type ENUM('text', 'html', 'integer', 'decimal', 'boolean', 'datetime', 'url', 'json') NOT NULL DEFAULT 'text' COMMENT 'What the value is read as',
  is_key BOOL NOT NULL DEFAULT 0 COMMENT '1 if it tells one thing from another, alone or with other fields',
  is_list BOOL NOT NULL DEFAULT 0 COMMENT '1 takes all matches as a JSON array; 0 takes the first',
  from_page BOOL NOT NULL DEFAULT 0 COMMENT '1 applies the expression to the whole page',
  kind ENUM('css', 'xpath', 'jsonpath', 'regex') COMMENT 'The language of the expression; NULL is that of the type',
  pattern VARCHAR(1000) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'A regular expression whose first group, or else whole match, is the part of the text to read',
  locale VARCHAR(35) COMMENT 'In place of record_type.locale',
  error TEXT COMMENT 'Why workers have set it aside; cleared when the row changes',
  UNIQUE KEY record_field_is_unique (record_type, name),
  CONSTRAINT record_field_needs_its_record_type FOREIGN KEY (record_type) REFERENCES record_type (name) ON DELETE CASCADE ON UPDATE CASCADE,
  CONSTRAINT record_field_name_has_only_letters_digits_and_underscores CHECK (name <> '' AND name NOT REGEXP '[^A-Za-z0-9_]'),
  CONSTRAINT record_field_name_is_not_a_column_that_every_view_has CHECK (LOWER(name) NOT IN ('record_key', 'source_url', 'source_position', 'first_seen_at', 'last_changed_at', 'last_seen_at', 'problems')),
  CONSTRAINT record_field_type_and_kind_are_known CHECK (type <> '' AND kind <> ''),
  CONSTRAINT record_field_switches_are_0_or_1 CHECK ((is_key | is_list | from_page) IN (0, 1)),
  CONSTRAINT record_field_key_is_not_a_list CHECK (NOT (is_key AND is_list))
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'The fields of each record type';

CREATE TABLE IF NOT EXISTS record (
  record_type VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The record_type.name',
  record_key VARCHAR(600) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The value of the key; a JSON array of several; without a key, the URL, # and the position',
  key_integer BIGINT COMMENT 'The key if it is one integer that fits; without a key, the position',
  url_id BIGINT NOT NULL COMMENT 'The url.id of a page that shows it, or of the last that did',
  state ENUM('present', 'missing', 'gone') NOT NULL COMMENT 'missing: no page shows it, but a run or a pull has yet to confirm that',
  fields JSON NOT NULL COMMENT 'For each field with a value, its type and the value as text',
  problems JSON COMMENT 'For each field that could not be read whole, the raw text and the reason',
  first_seen_at DATETIME(3) NOT NULL COMMENT 'When a page first showed it (UTC)',
  last_changed_at DATETIME(3) NOT NULL COMMENT 'Its latest record_history.changed_at',
  last_seen_at DATETIME(3) COMMENT 'When a page last showed it (UTC); NULL while it is present',
  sources LONGTEXT NOT NULL COMMENT 'JSON pairs, the last to change last: the url.id of a page that shows it, and the fields of which that says something else',
  PRIMARY KEY (record_type, record_key),
  KEY record_by_integer (key_integer, first_seen_at)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'The rows behind the views of record types, and those that are gone';

CREATE TABLE IF NOT EXISTS record_change (
  record_type VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The record_type.name',
  record_key VARCHAR(600) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'As in record',
  changed_at DATETIME(3) NOT NULL COMMENT 'When the values were first seen (UTC)',
  changes LONGTEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'A JSON array with an array for each field that changed: its name, and its value unless that is lost',
  PRIMARY KEY (record_type, record_key, changed_at)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'The rows behind the view record_history; delete here to shorten it';

CREATE TABLE IF NOT EXISTS record_page (
  url_id BIGINT NOT NULL COMMENT 'The url.id',
  record_type VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The record_type.name',
  records INT NOT NULL COMMENT 'How many it has',
  note VARCHAR(1000) COMMENT 'Which things were left out, and why',
  empty_fields JSON NOT NULL COMMENT 'For each field, how many records lack a value, and how many could not be read whole',
  digest BIGINT NOT NULL COMMENT 'A hash of its records',
  read_at DATETIME(3) NOT NULL COMMENT 'When the page last gave or confirmed them (UTC)',
  PRIMARY KEY (url_id, record_type),
  KEY record_page_by_type (record_type),
  CONSTRAINT record_page_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'What each record type found on each page';

CREATE TABLE IF NOT EXISTS record_source (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number',
  url_id BIGINT NOT NULL COMMENT 'The url.id; the row outlives that until a worker has seen to its records',
  record_type VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The record_type.name',
  is_missing BOOL NOT NULL COMMENT '1 if the page has lost these records, and no verdict on them has come',
  digests LONGTEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'A JSON object: for some keys, a hash of the record as this page has it',
  KEY record_source_by_url (url_id, is_missing),
  KEY record_source_by_type (record_type)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: the records of each page';

CREATE TABLE IF NOT EXISTS record_view (
  record_type VARCHAR(57) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL PRIMARY KEY COMMENT 'The record_type.name',
  digits JSON NOT NULL COMMENT 'For each field, the most digits after the point of a decimal, or of an integer that is too large for BIGINT',
  digest CHAR(64) CHARACTER SET ascii COMMENT 'SHA-256 of the statement that made the view; NULL if the crawler has made none'
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: the views of record types';

CREATE TABLE IF NOT EXISTS paged_url (
  url_id BIGINT NOT NULL PRIMARY KEY COMMENT 'The url.id',
  first_id BIGINT NOT NULL COMMENT 'The url.id of the first page of its list',
  pulled_at DATETIME(3) NOT NULL COMMENT 'The start of the last pull that reached it (UTC)',
  state ENUM('waiting', 'read', 'superseded') NOT NULL COMMENT 'Whether that pull has had its answer; superseded once a later pull has ended without it',
  is_counted BOOL NOT NULL COMMENT '1 if its URL was made by counting, so that it may lie past the end',
  digest BIGINT COMMENT 'A hash of its values and records',
  digest_before BIGINT COMMENT 'The digest of the page before it',
  KEY paged_url_by_first (first_id, state),
  CONSTRAINT paged_url_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE,
  CONSTRAINT paged_url_first FOREIGN KEY (first_id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: the pages of lists that extractors page through';

CREATE TABLE IF NOT EXISTS request_rule (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Row number; of several rules that match, the lowest counts',
  crawl VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'The crawl that it applies to; NULL is all',
  url_pattern VARCHAR(2000) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'A LIKE pattern for the URLs that it applies to, if they were inserted or an extractor follows them',
  method ENUM('GET', 'POST') COMMENT 'NULL is POST if there is a body, and else GET',
  headers TEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'A JSON object, or a line of Name: value for each header',
  body MEDIUMTEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT 'What is sent; a name in braces takes that parameter from the query of the URL',
  CONSTRAINT request_rule_method_is_get_or_post CHECK (method <> ''),
  CONSTRAINT request_rule_with_a_body_needs_post CHECK (NOT (method <=> 'GET' AND body <> '')),
  CONSTRAINT request_rule_headers_are_a_json_object_or_lines CHECK (headers = '' OR IF(JSON_VALID(headers), JSON_TYPE(headers) = 'OBJECT', headers REGEXP '^[[:space:]]*[-A-Za-z0-9_]+ *:')),
  CONSTRAINT request_rule_secrets_belong_in_the_credentials_file CHECK (LOWER(headers) NOT REGEXP '(^|["[:space:]])((proxy-)?authorization|cookie)"? *:')
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Methods, headers and bodies for the requests to APIs';

SET @statement = IF(
  EXISTS (SELECT 1 FROM information_schema.columns
          WHERE table_schema = DATABASE() AND table_name = 'extractor' AND column_name = 'template'),
  'DO 0',
  'ALTER TABLE extractor
ADD template VARCHAR(2000) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ COMMENT ''For follow and download: makes a URL of each value, such as ?cursor={value} or ?page={page+1}'',
ADD CONSTRAINT extractor_template_needs_action_follow_or_download CHECK (template IS NULL OR action <> ''store'')');

PREPARE statement FROM @statement;

EXECUTE statement;

DEALLOCATE PREPARE statement;

DROP TRIGGER IF EXISTS retry_changed_template;

DELIMITER //
CREATE TRIGGER retry_changed_template BEFORE UPDATE ON extractor FOR EACH ROW
IF NOT NEW.template <=> OLD.template THEN
  SET NEW.error = NULL;
END IF
//
DELIMITER ;

DROP TRIGGER IF EXISTS retry_changed_record_type;

DELIMITER //
CREATE TRIGGER retry_changed_record_type BEFORE UPDATE ON record_type FOR EACH ROW
IF NOT (NEW.expression, NEW.kind, NEW.locale) <=> (OLD.expression, OLD.kind, OLD.locale) THEN
  SET NEW.error = NULL;
END IF
//
DELIMITER ;

DROP TRIGGER IF EXISTS retry_changed_record_field;

DELIMITER //
CREATE TRIGGER retry_changed_record_field BEFORE UPDATE ON record_field FOR EACH ROW
IF NOT (NEW.name, NEW.expression, NEW.type, NEW.kind, NEW.pattern, NEW.locale, NEW.from_page)
    <=> (OLD.name, OLD.expression, OLD.type, OLD.kind, OLD.pattern, OLD.locale, OLD.from_page) THEN
  SET NEW.error = NULL;
END IF
//
DELIMITER ;

DROP TRIGGER IF EXISTS retry_fields_of_changed_type;

DELIMITER //
CREATE TRIGGER retry_fields_of_changed_type AFTER UPDATE ON record_type FOR EACH ROW
IF NEW.kind <> OLD.kind THEN
  UPDATE record_field SET error = NULL WHERE record_type = NEW.name;
END IF
//
DELIMITER ;

UPDATE crawler_schema SET version_num='0012' WHERE crawler_schema.version_num = '0011';

CREATE TABLE IF NOT EXISTS suspect_url (
  url_id BIGINT NOT NULL PRIMARY KEY COMMENT 'The url.id',
  host_id BIGINT NOT NULL COMMENT 'The frontier.id',
  pattern VARCHAR(255) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'Of its family, as in trap',
  kind VARCHAR(24) NOT NULL COMMENT 'As in trap',
  allowance INT NOT NULL COMMENT 'How many of the family may bring nothing new',
  is_skipped BOOL NOT NULL COMMENT '1 while the allowance does not reach it',
  KEY suspect_url_by_family (host_id, pattern, is_skipped),
  CONSTRAINT suspect_url_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: URLs that look like part of a trap, and whose pages may clear that';

CREATE TABLE IF NOT EXISTS suspect_words (
  host VARCHAR(260) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The host.name',
  pattern VARCHAR(255) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'Of the family, as in trap',
  hashes BLOB NOT NULL COMMENT 'Four bytes for each word',
  PRIMARY KEY (host, pattern)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: the words that the pages of a suspected trap have had';

CREATE TABLE IF NOT EXISTS cookie_wall (
  url_id BIGINT NOT NULL COMMENT 'The url.id',
  domain VARCHAR(260) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ NOT NULL COMMENT 'The cookie_jar.domain that gets the cookie',
  PRIMARY KEY (url_id, domain),
  CONSTRAINT cookie_wall_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'Internal: URLs that hand out a cookie and lead on, or that redirect to such a one';

UPDATE crawl SET scope = 'host' WHERE scope = '';

DELETE FROM url_rule WHERE action = '';

UPDATE extractor SET kind = IF(kind = '', 'css', kind), action = IF(action = '', 'store', action)
WHERE kind = '' OR action = '';

SET @statement = IF(
  EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'worker' AND column_name = 'does_chores'),
  'DO 0',
  'ALTER TABLE worker ADD does_chores BOOL NOT NULL DEFAULT 1 COMMENT ''0 for a process that only closes a run or drops a crawl''');

PREPARE statement FROM @statement;

EXECUTE statement;

DEALLOCATE PREPARE statement;

SET @statement = IF(
  EXISTS (SELECT 1 FROM information_schema.statistics WHERE table_schema = DATABASE() AND table_name = 'crawler_inbox' AND index_name = 'inbox_by_kind'),
  'DO 0',
  'ALTER TABLE crawler_inbox ADD KEY inbox_by_kind (kind)');

PREPARE statement FROM @statement;

EXECUTE statement;

DEALLOCATE PREPARE statement;

SET @statement = IF(
  EXISTS (SELECT 1 FROM information_schema.table_constraints WHERE table_schema = DATABASE() AND table_name = 'crawl' AND constraint_name = 'crawl_scope_is_known'),
  'DO 0',
  'ALTER TABLE crawl ADD CONSTRAINT crawl_scope_is_known CHECK (scope <> '''')');

PREPARE statement FROM @statement;

EXECUTE statement;

DEALLOCATE PREPARE statement;

SET @statement = IF(
  EXISTS (SELECT 1 FROM information_schema.table_constraints WHERE table_schema = DATABASE() AND table_name = 'url_rule' AND constraint_name = 'url_rule_action_is_known'),
  'DO 0',
  'ALTER TABLE url_rule ADD CONSTRAINT url_rule_action_is_known CHECK (action <> '''')');

PREPARE statement FROM @statement;

EXECUTE statement;

DEALLOCATE PREPARE statement;

SET @statement = IF(
  EXISTS (SELECT 1 FROM information_schema.table_constraints WHERE table_schema = DATABASE() AND table_name = 'extractor' AND constraint_name = 'extractor_kind_and_action_are_known'),
  'DO 0',
  'ALTER TABLE extractor ADD CONSTRAINT extractor_kind_and_action_are_known CHECK (kind <> '''' AND action <> '''')');

PREPARE statement FROM @statement;

EXECUTE statement;

DEALLOCATE PREPARE statement;

UPDATE crawler_schema SET version_num='0013' WHERE crawler_schema.version_num = '0012';

REPLACE INTO crawler_view (name) VALUES
  ('audit_link'),
  ('audit_page'),
  ('audit_run'),
  ('audit_url'),
  ('broken_link'),
  ('crawl_progress'),
  ('current_finding'),
  ('duplicate_content'),
  ('duplicate_title'),
  ('error_summary'),
  ('finding'),
  ('host_summary'),
  ('host_wait'),
  ('inlink_count'),
  ('link'),
  ('link_preview'),
  ('orphan_page'),
  ('page'),
  ('page_change'),
  ('page_issue'),
  ('record_fill_rate'),
  ('record_history'),
  ('redirect_chain'),
  ('site_page'),
  ('slow_page'),
  ('unchecked_link'),
  ('url_check');

-- The last audit of each crawl. url is the page at which it starts.
-- The connection that runs the rules of an audit sees that one alone, here and in the views that read this.
CREATE OR REPLACE ALGORITHM = TEMPTABLE SQL SECURITY INVOKER VIEW audit_run AS
SELECT r.crawl, u.host, u.url, r.id AS run_id, a.reason IS NULL AS is_complete, LEFT(a.reason, 500) AS reason,
       r.started_at, r.ended_at, a.compared_with, a.outside, a.ignored_robots
FROM (
  SELECT MAX(r.id) AS id
  FROM run_audit a
  JOIN run r ON r.id = a.run_id
  WHERE a.connection_id <=> (SELECT MAX(own.connection_id) FROM run_audit own JOIN run ON run.id = own.run_id
                             WHERE own.connection_id = CONNECTION_ID() AND run.state = 'running')
  GROUP BY r.crawl
) newest
JOIN run r ON r.id = newest.id
JOIN run_audit a ON a.run_id = r.id
LEFT JOIN url u ON u.id = a.url_id;

-- Links whose target, after its redirects, answers with an error or not at all. host is that of the source.
-- Broken URLs are few and links are many, so the join starts from the targets. It agrees with url_check, and does
-- not read it, so that an account with grants on these three tables is enough.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW broken_link AS
SELECT c.crawl, src.host, src.url AS src_url, dst.url AS dst_url, l.anchor, final.http_status, dst.error_code,
       l.kind, final.url AS final_url, dst.host AS dst_host, src.id AS src_id, dst.id AS dst_id
FROM url dst
STRAIGHT_JOIN url final ON final.id = COALESCE(dst.final_id, dst.id)
STRAIGHT_JOIN document_link l ON l.dst_hash = dst.url_hash
STRAIGHT_JOIN url src ON src.id = l.src_id
STRAIGHT_JOIN crawl_url c ON c.url_id = src.id AND c.role <> 'check'
WHERE (dst.http_status >= 300 OR dst.state = 'failed')
  AND CASE
    WHEN final.state = 'skipped' OR (final.state = 'queued' AND final.fail_cnt > 0) THEN FALSE
    WHEN final.http_status IN (401, 407, 429, 999) THEN FALSE
    WHEN final.error_code IN ('bot_wall', 'asked_to_wait', 'robots_unavailable', 'plugin', 'render', 'storage', 'proxy',
                              'worker_crash', 'internal', 'no_result') THEN FALSE
    ELSE final.state = 'failed' OR final.http_status >= 400 OR final.error_code = 'bad_redirect'
  END
  AND (final.http_status IN (404, 410) OR (final.http_status BETWEEN 500 AND 599 AND final.http_status <> 503)
    OR final.error_code IN ('dns', 'connect', 'tls', 'bad_redirect', 'redirect_loop', 'too_many_redirects')
    OR final.host = src.host
    OR (SELECT own.role FROM crawl_url own WHERE own.url_id = final.id AND own.crawl = c.crawl) = 'page');

-- How far each crawl is. Another spelling of a URL is not counted again.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW crawl_progress AS
SELECT crawl, COUNT(*) AS urls,
       COUNT(IF(state = 'queued', 1, NULL)) AS queued,
       COUNT(IF(state = 'done', 1, NULL)) AS done,
       COUNT(IF(state = 'failed', 1, NULL)) AS failed,
       COUNT(IF(state = 'skipped', 1, NULL)) AS skipped,
       TRUNCATE(100 * COUNT(IF(state <> 'queued', 1, NULL)) / COUNT(*), 1) AS percent_ended,
       COUNT(IF(fetched_at > UTC_TIMESTAMP(3) - INTERVAL 1 MINUTE, 1, NULL)) AS fetched_last_minute,
       MIN(created_at) AS started_at, MAX(fetched_at) AS last_fetched_at, MIN(next_fetch_at) AS next_fetch_at
FROM (
  SELECT c.crawl, u.state, u.created_at, u.fetched_at, u.next_fetch_at
  FROM crawl_url c
  JOIN url u ON u.id = c.url_id
  LEFT JOIN hop h ON h.src_id = u.id
  WHERE NOT h.kind <=> 'spelling'
  UNION ALL
  -- Rows that no worker has seen yet.
  SELECT u.crawl, u.state, u.created_at, u.fetched_at, u.next_fetch_at
  FROM url u
  LEFT JOIN crawl_url c ON c.url_id = u.id
  WHERE u.host IS NULL AND c.url_id IS NULL
) m
GROUP BY crawl;

-- The findings of all audits. url is the page to edit, and status compares with the last complete audit before.
-- accepted is the reason from accepted_finding, if there is one.
CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW finding AS
SELECT f.run_id, r.crawl, f.rule, f.severity, f.url, f.target, f.detail, f.status,
       (SELECT MAX(ok.reason) FROM accepted_finding ok
        WHERE ok.rule = f.rule AND (ok.url = f.url OR ok.url IS NULL) AND (ok.target = f.target OR ok.target IS NULL)
          AND (ok.crawl = r.crawl OR ok.crawl IS NULL)) AS accepted,
       SUBSTRING_INDEX(SUBSTRING_INDEX(SUBSTRING_INDEX(f.url, '/', 3), '/', -1), '@', -1) AS host, f.url_id
FROM run r
JOIN run_audit a ON a.run_id = r.id AND a.connection_id IS NULL
STRAIGHT_JOIN run_finding f ON f.run_id = r.id;

-- Pages that repeat an earlier page of their crawl: exactly, or nearly, with 2 of the 8 bands of signature equal.
-- No two pages are compared. Pages are grouped by each pair of bands, and only those that share a band with some
-- document get that far. Of two equal bands, one is among the first seven. CRC32 makes four bytes a number, one to
-- one, and SQL_BIG_RESULT groups by sorting: both are quicker. The pair of band 1 with itself stands for content_hash.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW duplicate_content AS
WITH band (at) AS (
  SELECT 1 UNION ALL SELECT 5 UNION ALL SELECT 9 UNION ALL SELECT 13
  UNION ALL SELECT 17 UNION ALL SELECT 21 UNION ALL SELECT 25 UNION ALL SELECT 29
),
candidate AS (
  SELECT DISTINCT d.id, d.signature, UNHEX(d.content_hash) AS content
  FROM document d
  WHERE CRC32(SUBSTRING(d.signature, 1, 4)) IN (SELECT band FROM (
       SELECT SQL_BIG_RESULT CRC32(SUBSTRING(signature, 1, 4)) AS band FROM document
       WHERE signature IS NOT NULL GROUP BY band HAVING COUNT(*) > 1) shared)
     OR CRC32(SUBSTRING(d.signature, 5, 4)) IN (SELECT band FROM (
       SELECT SQL_BIG_RESULT CRC32(SUBSTRING(signature, 5, 4)) AS band FROM document
       WHERE signature IS NOT NULL GROUP BY band HAVING COUNT(*) > 1) shared)
     OR CRC32(SUBSTRING(d.signature, 9, 4)) IN (SELECT band FROM (
       SELECT SQL_BIG_RESULT CRC32(SUBSTRING(signature, 9, 4)) AS band FROM document
       WHERE signature IS NOT NULL GROUP BY band HAVING COUNT(*) > 1) shared)
     OR CRC32(SUBSTRING(d.signature, 13, 4)) IN (SELECT band FROM (
       SELECT SQL_BIG_RESULT CRC32(SUBSTRING(signature, 13, 4)) AS band FROM document
       WHERE signature IS NOT NULL GROUP BY band HAVING COUNT(*) > 1) shared)
     OR CRC32(SUBSTRING(d.signature, 17, 4)) IN (SELECT band FROM (
       SELECT SQL_BIG_RESULT CRC32(SUBSTRING(signature, 17, 4)) AS band FROM document
       WHERE signature IS NOT NULL GROUP BY band HAVING COUNT(*) > 1) shared)
     OR CRC32(SUBSTRING(d.signature, 21, 4)) IN (SELECT band FROM (
       SELECT SQL_BIG_RESULT CRC32(SUBSTRING(signature, 21, 4)) AS band FROM document
       WHERE signature IS NOT NULL GROUP BY band HAVING COUNT(*) > 1) shared)
     OR CRC32(SUBSTRING(d.signature, 25, 4)) IN (SELECT band FROM (
       SELECT SQL_BIG_RESULT CRC32(SUBSTRING(signature, 25, 4)) AS band FROM document
       WHERE signature IS NOT NULL GROUP BY band HAVING COUNT(*) > 1) shared)
     OR (d.signature IS NULL AND d.content_hash IN (
       SELECT content_hash FROM document WHERE signature IS NULL GROUP BY content_hash HAVING COUNT(*) > 1))
),
matched AS (
  SELECT c.crawl, d.id, a.at = b.at AS is_exact,
         MIN(d.id) OVER (PARTITION BY c.crawl, a.at, b.at,
           IF(a.at = b.at, d.content, CONCAT(SUBSTRING(d.signature, a.at, 4), SUBSTRING(d.signature, b.at, 4)))
           ORDER BY d.id ROWS UNBOUNDED PRECEDING) AS first_id
  FROM candidate d
  STRAIGHT_JOIN url u ON u.id = d.id AND u.http_status BETWEEN 200 AND 299
  STRAIGHT_JOIN crawl_url c ON c.url_id = d.id AND c.role = 'page'
  STRAIGHT_JOIN band a
  STRAIGHT_JOIN band b ON b.at = 1 AND a.at = 1 OR a.at < b.at AND d.signature IS NOT NULL
),
copy AS (
  SELECT crawl, id, MAX(is_exact) AS is_exact, COALESCE(MIN(IF(is_exact, first_id, NULL)), MIN(first_id)) AS first_id
  FROM matched
  WHERE first_id < id
  GROUP BY crawl, id
)
SELECT copy.crawl, u.host, u.url, original.url AS duplicate_of, IF(copy.is_exact, 'exact', 'near') AS kind,
       d.canonical, u.id AS url_id, original.id AS duplicate_of_id
FROM copy
STRAIGHT_JOIN url u ON u.id = copy.id
STRAIGHT_JOIN document d ON d.id = copy.id
STRAIGHT_JOIN url original ON original.id = copy.first_id;

-- Pages that have the same title as another page of their crawl on their host.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW duplicate_title AS
WITH titled AS (
  SELECT c.crawl, c.depth, u.host, u.id, COUNT(*) OVER (PARTITION BY c.crawl, u.host, UNHEX(SHA2(u.title, 256))) AS pages
  FROM crawl_url c
  JOIN url u ON u.id = c.url_id
  WHERE c.role = 'page' AND u.http_status BETWEEN 200 AND 299 AND u.final_id = u.id AND u.title <> ''
    AND NOT COALESCE(u.content_type, '') IN ('application/rss+xml', 'application/atom+xml', 'application/rdf+xml',
                                             'application/xml', 'text/xml')
),
-- A page that is only embedded in others is none of its own. That is slow to find out, so it is asked last.
own AS (
  SELECT p.crawl, p.host, p.id, COUNT(*) OVER (PARTITION BY p.crawl, p.host, UNHEX(SHA2(u.title, 256))) AS pages
  FROM titled p
  STRAIGHT_JOIN url u ON u.id = p.id
  WHERE p.pages > 1 AND CASE
    WHEN p.depth = 0 THEN TRUE
    -- For the join, see orphan_page.
    WHEN (SELECT 1 FROM document_link t STRAIGHT_JOIN document_link l ON l.src_id = t.src_id AND l.position = t.position
          WHERE t.dst_hash = u.url_hash AND t.src_id <> u.id AND l.kind IN ('a', 'area') LIMIT 1) THEN TRUE
    ELSE (SELECT 1 FROM document_link l WHERE l.dst_hash = u.url_hash AND l.kind = 'iframe' LIMIT 1) IS NULL
  END
)
SELECT own.crawl, own.host, u.title, u.url, own.pages, d.canonical, u.id AS url_id
FROM own
STRAIGHT_JOIN url u ON u.id = own.id
STRAIGHT_JOIN document d ON d.id = own.id
WHERE own.pages > 1;

-- What went wrong, and how often. An error counts where it happened, not again for what redirects there.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW error_summary AS
SELECT e.crawl, e.host, e.state, e.error_code, e.http_status, e.urls, example.url AS example_url,
       example.error AS example_error, e.last_fetched_at
FROM (
  SELECT c.crawl, u.host, u.state, u.error_code, u.http_status, COUNT(*) AS urls, MIN(u.id) AS example_id,
         MAX(u.fetched_at) AS last_fetched_at
  FROM crawl_url c
  JOIN url u ON u.id = c.url_id
  LEFT JOIN hop h ON h.src_id = u.id
  WHERE (u.error_code IS NOT NULL OR u.http_status >= 400)
    AND (h.src_id IS NULL OR (h.kind = 'redirect' AND u.final_id IS NULL))
  GROUP BY c.crawl, u.host, u.state, u.error_code, u.http_status
) e
STRAIGHT_JOIN url example ON example.id = e.example_id;

-- The URLs of each crawl on each host, by state and by status. Another spelling of a URL is not counted again.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW host_summary AS
SELECT c.crawl, u.host, COUNT(*) AS urls,
       COUNT(IF(u.state = 'queued', 1, NULL)) AS queued,
       COUNT(IF(u.state = 'done', 1, NULL)) AS done,
       COUNT(IF(u.state = 'failed', 1, NULL)) AS failed,
       COUNT(IF(u.state = 'skipped', 1, NULL)) AS skipped,
       COUNT(IF(u.http_status DIV 100 = 2, 1, NULL)) AS status_2xx,
       COUNT(IF(u.http_status DIV 100 = 3, 1, NULL)) AS status_3xx,
       COUNT(IF(u.http_status DIV 100 = 4, 1, NULL)) AS status_4xx,
       COUNT(IF(u.http_status DIV 100 = 5, 1, NULL)) AS status_5xx,
       CAST(COALESCE(SUM(d.bytes), 0) AS SIGNED) AS bytes,
       CAST(AVG(d.duration_ms) AS SIGNED) AS avg_duration_ms,
       MAX(u.fetched_at) AS last_fetched_at
FROM crawl_url c
JOIN url u ON u.id = c.url_id
LEFT JOIN hop h ON h.src_id = u.id
LEFT JOIN document d ON d.id = u.id
WHERE NOT h.kind <=> 'spelling' AND u.host IS NOT NULL
GROUP BY c.crawl, u.host;

-- Why the queued URLs of each crawl on each host are not being fetched right now. host is NULL for rows that no
-- worker has seen yet. It leaves crawler_queue alone, so that a statement which changes url may read it.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW host_wait AS
SELECT crawl, host, queued, reason,
       CASE reason
         WHEN 'paused' THEN 'Everything is paused: UPDATE setting SET paused = 0.'
         WHEN 'crawl_paused' THEN 'The crawl is paused: set crawl.paused = 0.'
         WHEN 'host_paused' THEN 'The host is paused: set host.paused = 0.'
         WHEN 'no_worker' THEN 'No worker is running: start crawler.'
         WHEN 'new' THEN 'A worker is about to look at the new rows.'
         WHEN 'retry_after' THEN 'The server asked for a pause with Retry-After.'
         WHEN 'failing' THEN CONCAT('Backing off after ', failures, ' failed URLs in a row.')
         WHEN 'slow' THEN 'Backing off, because the server has slowed down.'
         WHEN 'robots' THEN 'Waiting for robots.txt.'
         WHEN 'ip_limit' THEN CONCAT('Its IP address has ', ip_requests, ' requests in flight; see setting.ip_concurrency.')
         WHEN 'domain_budget' THEN 'Its domain has used its share; see setting.domain_share.'
         WHEN 'fetching' THEN 'A worker is fetching from it; see host.concurrency.'
         WHEN 'retry' THEN 'Its URLs have failed, and wait for their next attempt.'
         WHEN 'redirect' THEN 'Its URLs wait for the targets of their redirects.'
         WHEN 'browser' THEN 'Its URLs wait for a worker that has a browser.'
         WHEN 'storage' THEN 'Its URLs wait for a worker that has storage; see worker.problem.'
         WHEN 'login' THEN 'Its URLs wait for a worker that has the credentials of their run.'
         WHEN 'private' THEN 'Its URLs wait for a worker that may reach its address; see --allow-private.'
         WHEN 'crawl_delay' THEN CONCAT('robots.txt asks for ', delay, ' s between requests.')
         WHEN 'delay' THEN CONCAT(delay, ' s between requests; see host.delay and setting.delay.')
         ELSE 'It is due, and waits for a free worker.'
       END AS detail,
       CASE WHEN reason IN ('retry_after', 'failing', 'slow', 'robots', 'ip_limit', 'domain_budget') THEN wait_until
            WHEN reason IN ('crawl_delay', 'delay') THEN delay_until
            WHEN reason = 'retry' THEN retry_at
       END AS wait_until,
       delay, concurrency
FROM (
  SELECT q.crawl, q.host, q.queued, f.failures, f.wait_until, f.retry_at, COALESCE(ip.slots, 0) AS ip_requests,
         f.last_start_at + INTERVAL ROUND(f.delay * 1e6) MICROSECOND AS delay_until,
         GREATEST(COALESCE(h.delay, s.delay),
                  COALESCE((SELECT MAX(r.crawl_delay) FROM robots r WHERE r.host_id = f.id), 0)) AS delay,
         COALESCE(h.concurrency, s.host_concurrency) AS concurrency,
         CASE
           WHEN s.paused THEN 'paused'
           WHEN k.paused THEN 'crawl_paused'
           WHEN h.paused THEN 'host_paused'
           WHEN fleet.workers = 0 THEN 'no_worker'
           WHEN f.id IS NULL THEN 'new'
           WHEN f.wait_reason IN ('login', 'private') AND f.leases IS NULL THEN f.wait_reason
           WHEN f.wait_until > UTC_TIMESTAMP(3) THEN f.wait_reason
           WHEN f.leases IS NOT NULL THEN 'fetching'
           WHEN f.urgency IS NULL AND f.retry_at > UTC_TIMESTAMP(3) THEN 'retry'
           WHEN f.due_at IS NULL AND q.redirects = q.queued THEN 'redirect'
           WHEN (f.due_at IS NULL OR f.needs = 'browser') AND k.render > 0 AND fleet.browsers = 0 THEN 'browser'
           WHEN (f.due_at IS NULL OR f.needs = 'storage') AND fleet.problems > 0 THEN 'storage'
           WHEN f.due_at IS NULL THEN 'new'
           WHEN f.last_start_at + INTERVAL ROUND(f.delay * 1e6) MICROSECOND > UTC_TIMESTAMP(3)
             THEN IF((SELECT MAX(r.crawl_delay) FROM robots r WHERE r.host_id = f.id) > COALESCE(h.delay, s.delay),
                     'crawl_delay', 'delay')
           ELSE 'ready'
         END AS reason
  FROM (
    SELECT COALESCE(c.crawl, u.crawl) AS crawl, u.host, COUNT(*) AS queued, COUNT(hop.src_id) AS redirects
    FROM url u
    LEFT JOIN crawl_url c ON c.url_id = u.id
    LEFT JOIN hop ON hop.src_id = u.id
    WHERE u.state = 'queued' AND NOT hop.kind <=> 'spelling'
    GROUP BY COALESCE(c.crawl, u.crawl), u.host
  ) q
  JOIN setting s
  JOIN (
    SELECT COUNT(*) AS workers, COUNT(IF(has_browser, 1, NULL)) AS browsers, COUNT(problem) AS problems
    FROM worker
    WHERE fetches AND lease_until > UTC_TIMESTAMP(3)
  ) fleet
  LEFT JOIN crawl k ON k.name = q.crawl
  LEFT JOIN host h ON h.name = q.host
  LEFT JOIN frontier f ON f.id = CAST(CONV(LEFT(SHA2(q.host, 256), 16), 16, 10) AS UNSIGNED) >> 1
  LEFT JOIN shared_limit ip ON ip.name = CONCAT('ip ', SUBSTRING_INDEX(f.addresses, ',', 1))
) w;

-- For each URL, the other pages that link to it or embed it, in whichever crawl they were fetched.
CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW inlink_count AS
SELECT c.crawl, u.host, u.url, u.http_status,
       (SELECT COUNT(DISTINCT l.src_id) FROM document_link l WHERE l.dst_hash = u.url_hash AND l.src_id <> u.id) AS inlinks,
       u.id AS url_id
FROM crawl_url c
JOIN url u ON u.id = c.url_id
WHERE u.host IS NOT NULL
  AND (u.final_id = u.id OR NOT EXISTS (SELECT 1 FROM hop h WHERE h.src_id = u.id AND h.kind = 'spelling'));

-- The links of each page. dst_id is NULL while the target is not in url.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW link AS
SELECT l.src_id, l.dst_url, u.id AS dst_id, l.kind, l.anchor, l.rel, l.nofollow, l.position
FROM document_link l
LEFT JOIN url u ON u.url_hash = l.dst_hash;

-- What to show for a link: one row for each row of url, through other spellings and redirects.
-- An error page gives no preview. d.meta stands in for pages that were stored before there was d.preview.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW link_preview AS
SELECT u.id, u.url, u.state, f.url AS final_url,
       COALESCE(JSON_UNQUOTE(COALESCE(JSON_EXTRACT(d.preview, '$.title'), JSON_EXTRACT(d.meta, '$."og:title"'))),
                IF(d.id IS NULL, NULL, f.title) COLLATE utf8mb4_unicode_520_ci) AS title,
       COALESCE(JSON_UNQUOTE(COALESCE(JSON_EXTRACT(d.preview, '$.description'),
                                      JSON_EXTRACT(d.meta, '$."og:description"'))),
                d.description COLLATE utf8mb4_unicode_520_ci) AS description,
       JSON_UNQUOTE(COALESCE(
         JSON_EXTRACT(d.preview, '$.image'),
         IF(JSON_UNQUOTE(JSON_EXTRACT(d.meta, '$."og:image"')) COLLATE utf8mb4_bin REGEXP '^https?://',
            JSON_EXTRACT(d.meta, '$."og:image"'), NULL))) COLLATE utf8mb4_bin AS image,
       JSON_UNQUOTE(JSON_EXTRACT(d.preview, '$.icon')) COLLATE utf8mb4_bin AS icon,
       JSON_UNQUOTE(COALESCE(JSON_EXTRACT(d.preview, '$.site_name'), JSON_EXTRACT(d.meta, '$."og:site_name"')))
         COLLATE utf8mb4_unicode_520_ci AS site_name,
       CAST(JSON_EXTRACT(d.preview, '$.image_width') AS SIGNED) AS image_width,
       CAST(JSON_EXTRACT(d.preview, '$.image_height') AS SIGNED) AS image_height,
       f.http_status, u.error_code, u.crawl, u.host
FROM url u
LEFT JOIN url f ON f.id = u.final_id
LEFT JOIN document d ON d.id = f.id AND f.http_status BETWEEN 200 AND 299;

-- HTML pages to which no other page has a link that a person can click, directly or through redirects.
-- Inserted URLs and pages that are embedded in others are not counted.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW orphan_page AS
SELECT c.crawl, u.host, u.url, u.title,
       EXISTS (SELECT 1 FROM sitemap_entry e WHERE e.url_hash = u.url_hash) AS in_sitemap, u.id AS url_id
FROM crawl_url c
JOIN url u ON u.id = c.url_id
WHERE c.role = 'page' AND c.depth > 0 AND u.http_status BETWEEN 200 AND 299 AND u.final_id = u.id
  AND u.content_type IN ('text/html', 'application/xhtml+xml')
  -- A subquery with LIMIT stops at the first link; NOT EXISTS may be planned as a pass over all links.
  -- MySQL reads ahead all the same, and the join of the table with itself keeps that to the index.
  AND CASE
    WHEN (SELECT 1 FROM document_link t STRAIGHT_JOIN document_link l ON l.src_id = t.src_id AND l.position = t.position
          WHERE t.dst_hash = u.url_hash AND t.src_id <> u.id
            AND l.kind IN ('a', 'area', 'frame', 'iframe', 'refresh') LIMIT 1) THEN FALSE
    WHEN (SELECT d.word_count FROM document d WHERE d.id = u.id) IS NULL THEN FALSE
    ELSE u.id NOT IN (
      SELECT r.final_id
      FROM hop h
      STRAIGHT_JOIN url r ON r.id = h.src_id
      WHERE r.final_id IS NOT NULL
        AND (SELECT 1 FROM document_link l WHERE l.dst_hash = r.url_hash AND l.src_id <> r.final_id
             AND l.kind IN ('a', 'area', 'frame', 'iframe', 'refresh') LIMIT 1))
  END;

-- Each fetched document once, without other spellings and redirects.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW page AS
SELECT u.id, u.url, u.title, u.http_status, d.description, d.meta, u.crawl, u.host, u.depth, u.content_type,
       d.h1, d.language, d.canonical, d.robots, d.word_count, d.bytes, d.duration_ms, d.rendered, d.truncated,
       d.content_hash, u.fetched_at, u.changed_at
FROM url u
JOIN document d ON d.id = u.id;

-- One row for each fetch that found other content than the one before. It reaches as far back as fetch_log.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW page_change AS
SELECT c.crawl, u.host, u.url, f.fetched_at AS changed_at, f.http_status, f.title,
       IF(old.http_status = 304, 200, old.http_status) AS old_http_status, old.title AS old_title,
       old.fetched_at AS old_fetched_at, u.id AS url_id
FROM fetch_log f
JOIN url u ON u.id = f.url_id
JOIN crawl_url c ON c.url_id = u.id
LEFT JOIN fetch_log old ON old.id = (
  SELECT MAX(p.id) FROM fetch_log p
  WHERE p.url_id = f.url_id AND p.id < f.id AND (p.content_hash IS NOT NULL OR p.http_status BETWEEN 300 AND 399))
WHERE f.changed AND (c.role = 'page' OR u.download);

-- One row for each fault of an HTML page. value is the text at fault.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW page_issue AS
SELECT c.crawl, u.host, u.url,
       CASE part.n
         WHEN 1 THEN IF(u.title <> '', 'title_too_long', 'title_missing')
         WHEN 2 THEN IF(d.description <> '', 'description_too_long', 'description_missing')
         WHEN 3 THEN IF(d.h1 <> '', 'h1_too_long', 'h1_missing')
         WHEN 4 THEN 'noindex'
         ELSE CASE
           WHEN target.redirect_to IS NOT NULL THEN 'canonical_redirects'
           WHEN target.http_status >= 400 OR target.state = 'failed' THEN 'canonical_broken'
           WHEN FIND_IN_SET('noindex', target_page.robots) OR FIND_IN_SET('none', target_page.robots) THEN 'canonical_noindex'
           WHEN target_page.canonical <> target.url THEN 'canonical_chain'
           ELSE 'canonical_elsewhere'
         END
       END AS issue,
       CASE part.n
         WHEN 1 THEN u.title WHEN 2 THEN d.description WHEN 3 THEN d.h1 WHEN 4 THEN d.robots
         ELSE d.canonical COLLATE utf8mb4_unicode_520_ci
       END AS value,
       u.id AS url_id
FROM crawl_url c
JOIN url u ON u.id = c.url_id
JOIN document d ON d.id = u.id
STRAIGHT_JOIN (SELECT 1 AS n UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4 UNION ALL SELECT 5) part
  ON CASE
    WHEN CASE part.n
      WHEN 1 THEN COALESCE(CHAR_LENGTH(u.title), 0) NOT BETWEEN 1 AND 60
      WHEN 2 THEN COALESCE(CHAR_LENGTH(d.description), 0) NOT BETWEEN 1 AND 160
      WHEN 3 THEN COALESCE(CHAR_LENGTH(d.h1), 0) NOT BETWEEN 1 AND 70
      WHEN 4 THEN FIND_IN_SET('noindex', d.robots) OR FIND_IN_SET('none', d.robots)
      ELSE d.canonical <> u.url
    END IS NOT TRUE THEN FALSE
    -- A page that is only embedded in others is none of its own. For the join, see orphan_page.
    WHEN c.depth = 0 THEN TRUE
    WHEN (SELECT 1 FROM document_link t STRAIGHT_JOIN document_link l ON l.src_id = t.src_id AND l.position = t.position
          WHERE t.dst_hash = u.url_hash AND t.src_id <> u.id AND l.kind IN ('a', 'area') LIMIT 1) THEN TRUE
    ELSE (SELECT 1 FROM document_link l WHERE l.dst_hash = u.url_hash AND l.kind = 'iframe' LIMIT 1) IS NULL
  END
LEFT JOIN url target ON target.url_hash = IF(part.n = 5, UNHEX(LEFT(SHA2(d.canonical, 256), 32)), NULL)
LEFT JOIN document target_page ON target_page.id = target.id
WHERE c.role = 'page' AND u.http_status BETWEEN 200 AND 299
  AND u.content_type IN ('text/html', 'application/xhtml+xml') AND d.word_count IS NOT NULL;

-- How many records have a value in each field. A record counts once for each page that shows it.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW record_fill_rate AS
SELECT t.crawl, f.record_type, f.name AS field, c.records, c.records - c.lacking AS filled, c.unreadable,
       ROUND((c.records - c.lacking) / NULLIF(c.records, 0), 4) AS fill_rate, f.error
FROM (
  SELECT f.id, CAST(COALESCE(SUM(p.pages * p.records), 0) AS SIGNED) AS records,
         CAST(COALESCE(SUM(p.pages * COALESCE(
           CAST(JSON_EXTRACT(p.counts, CONCAT('$."', f.name, '"[0]')) AS SIGNED), p.records)), 0) AS SIGNED) AS lacking,
         CAST(COALESCE(SUM(p.pages *
           CAST(JSON_EXTRACT(p.counts, CONCAT('$."', f.name, '"[1]')) AS SIGNED)), 0) AS SIGNED) AS unreadable
  FROM record_field f
  LEFT JOIN (
    SELECT record_type, records, COUNT(*) AS pages, MAX(CAST(empty_fields AS CHAR)) AS counts
    FROM record_page
    GROUP BY record_type, records, SHA2(CAST(empty_fields AS CHAR), 256)
  ) p ON p.record_type = f.record_type
  GROUP BY f.id
) c
JOIN record_field f ON f.id = c.id
JOIN record_type t ON t.name = f.record_type;

-- Every first value and every change of a field of a record. The value is NULL when it was lost.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW record_history AS
SELECT c.record_type, c.record_key, v.field, v.value, c.changed_at
FROM record_change c
JOIN JSON_TABLE(c.changes, '$[*]' COLUMNS (
  field VARCHAR(64) CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ PATH '$[0]',
  value MEDIUMTEXT CHARACTER SET utf8mb4 COLLATE /*!80000 utf8mb4_0900_bin */ /*M! utf8mb4_nopad_bin */ PATH '$[1]'
)) v;

-- Each URL that redirects, with the way to its end. A loop ends at the first URL that comes up again.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW redirect_chain AS
WITH RECURSIVE walk (start_id, last_id, next_id, hops, seen, path) AS (
  SELECT u.id, u.id, h.dst_id, 1, CAST(u.id AS CHAR(500)), CONCAT(u.url, ' -> ', u.redirect_to)
  FROM url u
  LEFT JOIN hop h ON h.src_id = u.id
  WHERE u.redirect_to IS NOT NULL AND NOT h.kind <=> 'spelling'
  UNION ALL
  SELECT w.start_id, u.id, h.dst_id, w.hops + 1, CONCAT(w.seen, ',', u.id), CONCAT(w.path, ' -> ', u.redirect_to)
  FROM walk w
  STRAIGHT_JOIN url u ON u.id = w.next_id AND u.redirect_to IS NOT NULL
  LEFT JOIN hop h ON h.src_id = u.id
  WHERE w.hops <= 20 AND NOT FIND_IN_SET(u.id, w.seen)
)
SELECT c.crawl, u.host, u.url, u.http_status, w.hops, last.redirect_to AS final_url,
       final.http_status AS final_status, COALESCE(FIND_IN_SET(w.next_id, w.seen), 0) > 0 AS is_loop,
       u.error_code, w.path, u.id AS url_id
FROM walk w
STRAIGHT_JOIN url u ON u.id = w.start_id
STRAIGHT_JOIN crawl_url c ON c.url_id = u.id
STRAIGHT_JOIN url last ON last.id = w.last_id
LEFT JOIN url final ON final.id = w.next_id
WHERE final.redirect_to IS NULL OR w.hops > 20 OR FIND_IN_SET(w.next_id, w.seen);

-- The pages that each crawl's last complete run could reach from its seeds and sitemaps.
-- clicks is NULL where no click leads. The values of pagerank add up to 1 in each crawl.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW site_page AS
SELECT r.crawl, p.url_id, u.url, p.clicks, p.pagerank, u.host, u.title, p.run_id
FROM (
  SELECT crawl, MAX(id) AS id FROM run
  -- The rules of an audit see its run before it has ended.
  WHERE state = 'complete'
     OR (state = 'running' AND id IN (SELECT run_id FROM run_audit WHERE connection_id = CONNECTION_ID() AND reason IS NULL))
  GROUP BY crawl
) r
JOIN run_url p ON p.run_id = r.id AND p.is_page
JOIN url u ON u.id = p.url_id;

-- Pages whose body took a second or more to fetch.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW slow_page AS
SELECT c.crawl, u.host, u.url, d.duration_ms, d.bytes, u.http_status, u.content_type, u.fetched_at, u.id AS url_id
FROM crawl_url c
JOIN url u ON u.id = c.url_id
JOIN document d ON d.id = u.id
WHERE c.role = 'page' AND d.duration_ms >= 1000;

-- Whether each URL works, at the end of its redirects. The verdicts are ok, broken and unknown.
-- outside_verdict is for a link from another site: there, most refusals are aimed at crawlers and not at readers.
CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW url_check AS
SELECT u.crawl, u.host, u.url,
       CASE
         WHEN f.state = 'skipped' OR (f.state = 'queued' AND (f.fail_cnt > 0 OR f.http_status IS NULL)) THEN 'unknown'
         WHEN f.http_status IN (401, 407, 429, 999) THEN 'unknown'
         WHEN f.error_code IN ('bot_wall', 'asked_to_wait', 'robots_unavailable', 'plugin', 'storage', 'proxy',
                               'worker_crash', 'internal', 'no_result') THEN 'unknown'
         WHEN f.state = 'failed' THEN IF(f.error_code = 'render', 'unknown', 'broken')
         WHEN f.http_status >= 400 OR f.error_code = 'bad_redirect' THEN 'broken'
         WHEN f.redirect_to IS NOT NULL THEN 'unknown'
         ELSE 'ok'
       END AS verdict,
       CASE
         WHEN f.state = 'skipped' OR (f.state = 'queued' AND (f.fail_cnt > 0 OR f.http_status IS NULL)) THEN 'unknown'
         WHEN f.error_code IN ('bot_wall', 'asked_to_wait') THEN 'unknown'
         WHEN f.http_status IN (404, 410) OR (f.http_status BETWEEN 500 AND 599 AND f.http_status <> 503)
           OR f.error_code IN ('dns', 'connect', 'tls', 'bad_redirect', 'redirect_loop', 'too_many_redirects')
           THEN 'broken'
         WHEN f.state = 'failed' OR f.http_status >= 400 OR f.redirect_to IS NOT NULL THEN 'unknown'
         WHEN f.id = u.id THEN 'ok'
         WHEN LOWER(f.url) REGEXP '[/.-](log-?in|sign[-_]?in|sso|authwall|servicelogin)([/.?]|$)'
           AND LOWER(u.url) NOT REGEXP 'log-?in|sign[-_]?in' THEN 'unknown'
         ELSE 'ok'
       END AS outside_verdict,
       CASE
         WHEN f.state = 'queued' AND f.http_status IS NULL THEN 'Not fetched yet'
         WHEN f.error_code = 'robots' THEN 'robots.txt forbids it'
         WHEN f.error_code = 'robots_unavailable' THEN 'Its robots.txt cannot be read'
         WHEN f.error_code = 'bot_wall' THEN 'A bot wall answered'
         WHEN f.error_code = 'asked_to_wait' THEN 'The server asked for a long pause'
         WHEN f.error_code = 'private_address' THEN 'It has a private address'
         WHEN f.error_code = 'trap' THEN 'It looks like a crawler trap'
         WHEN f.state = 'skipped' THEN 'It was left out'
         WHEN f.http_status >= 400 THEN CONCAT('HTTP ', f.http_status,
           CASE WHEN f.http_status IN (401, 407) THEN ': it needs a login' WHEN f.http_status = 429 THEN ': a rate limit'
                WHEN f.http_status IN (404, 410) THEN ': not found' ELSE '' END)
         WHEN f.error_code = 'dns' THEN 'Its host name was not found'
         WHEN f.error_code = 'connect' THEN 'Its server accepts no connection'
         WHEN f.error_code = 'tls' THEN 'Its certificate or its TLS was not accepted'
         WHEN f.error_code = 'timeout' THEN 'No answer in time'
         WHEN f.error_code IN ('redirect_loop', 'too_many_redirects') THEN 'Its redirects do not end'
         WHEN f.error_code = 'bad_redirect' THEN 'It redirects to no web address'
         WHEN f.state = 'failed' THEN CONCAT('No usable answer: ', f.error_code)
         WHEN f.redirect_to IS NOT NULL THEN 'It redirects to a URL that was not fetched'
         WHEN f.id <> u.id AND LOWER(f.url) REGEXP '[/.-](log-?in|sign[-_]?in|sso|authwall|servicelogin)([/.?]|$)'
           THEN 'It redirects to a login'
       END AS reason,
       u.redirect_to, f.url AS final_url, f.host AS final_host, f.http_status, f.error_code, f.content_type,
       u.id AS url_id, f.id AS final_id
FROM url u
STRAIGHT_JOIN url f ON f.id = COALESCE(u.final_id, u.id);

-- The HTML pages of the last audit of each crawl, without those that are only embedded or only refresh.
-- A page that has failed this time stands here as it was. is_linked is 1 if another page has a link to click.
CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW audit_page AS
SELECT r.crawl, p.host, p.url, p.title, p.description, p.h1, p.h1_count, p.language, p.canonical, p.robots,
       p.is_noindex, p.is_canonical, p.word_count, p.size, p.duration_ms, p.rendered, p.content_hash,
       p.missing_headers, p.clicks, p.pagerank, p.is_linked, p.url_id, p.run_id
FROM audit_run r
JOIN run_page p ON p.run_id = r.run_id;

-- Each URL that the last audit of a crawl has reached, with its verdict: ok, broken or unknown.
-- has_failed is 1 if it gave no answer that says what it is: a 404 does.
CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW audit_url AS
SELECT r.crawl, u.host, u.url, t.verdict, t.reason, t.http_status, t.error_code, t.content_type, t.size, t.redirects,
       u.redirect_to, (SELECT f.url FROM url f WHERE f.id = t.final_id) AS final_url,
       t.verdict <> 'ok' AND COALESCE(t.http_status, 0) NOT IN (404, 410)
         AND COALESCE(t.error_code, '') NOT IN ('robots', 'trap') AS has_failed,
       t.is_own, t.is_inside, t.is_page, t.clicks, t.url_id, t.final_id, t.run_id
FROM audit_run r
STRAIGHT_JOIN run_target t ON t.run_id = r.run_id
STRAIGHT_JOIN url u ON u.id = t.url_id;

-- What is wrong now: the findings of the last audit of each crawl that are neither fixed nor accepted.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW current_finding AS
SELECT f.run_id, f.crawl, f.rule, f.severity, f.url, f.target, f.detail, f.status, f.host, f.url_id
FROM audit_run r
STRAIGHT_JOIN finding f ON f.run_id = r.run_id
WHERE f.status <> 'fixed' AND f.accepted IS NULL
UNION ALL
-- A run that was given up has run no rule, and one without a seed has no page to blame. Neither may pass a gate.
SELECT r.id, r.crawl, k.name, k.severity, a.url, NULL, LEFT(r.reason, 1000), 'new', a.host, NULL
FROM (SELECT MAX(id) AS id FROM run WHERE state <> 'running' GROUP BY crawl) newest
JOIN run r ON r.id = newest.id AND r.state = 'incomplete'
JOIN crawl c ON c.name = r.crawl AND c.audit
JOIN audit_rule k ON k.name = 'run_incomplete' AND k.enabled
LEFT JOIN audit_run a ON a.crawl = r.crawl
WHERE NOT (a.run_id <=> r.id AND EXISTS (SELECT 1 FROM run_finding WHERE run_id = r.id AND rule = k.name));

-- Links whose target could not be checked, as behind a bot wall, a rate limit, a login or robots.txt.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW unchecked_link AS
SELECT c.crawl, src.host, src.url AS src_url, dst.url AS dst_url, l.anchor, k.reason, k.http_status, k.error_code,
       l.kind, k.final_url, dst.host AS dst_host, src.id AS src_id, dst.id AS dst_id
FROM url dst
STRAIGHT_JOIN url_check k ON k.url_id = dst.id AND k.outside_verdict = 'unknown'
STRAIGHT_JOIN document_link l ON l.dst_hash = dst.url_hash
STRAIGHT_JOIN url src ON src.id = l.src_id
STRAIGHT_JOIN crawl_url c ON c.url_id = src.id AND c.role <> 'check'
WHERE dst.state <> 'queued' AND (dst.http_status >= 300 OR dst.state <> 'done' OR dst.error_code IS NOT NULL)
  AND (k.verdict = 'unknown' OR (k.final_host <> src.host
    AND NOT (SELECT own.role FROM crawl_url own WHERE own.url_id = k.final_id AND own.crawl = c.crawl) <=> 'page'));

-- The links and assets of the pages and style sheets of the last audit of each crawl, with their targets' verdicts.
-- The join starts from the targets, so a filter on those is quick. is_current is 0 if the source has failed this time.
CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW audit_link AS
SELECT t.crawl, src.host, src.url, t.url AS target, l.kind, l.anchor, l.rel, t.verdict, t.reason, t.http_status,
       t.has_failed, t.content_type, t.is_page, t.size, t.redirects, t.redirect_to, t.final_url, t.is_own,
       s.answer = 'page' AS is_current, src.id AS url_id, t.url_id AS target_id,
       t.final_id, t.run_id
FROM audit_url t
STRAIGHT_JOIN document_link l ON l.dst_hash = UNHEX(LEFT(SHA2(t.url, 256), 32))
STRAIGHT_JOIN run_url s ON s.run_id = t.run_id AND s.url_id = l.src_id AND NOT s.is_dropped AND s.is_own
  AND s.answer IN ('page', 'failed')
STRAIGHT_JOIN url src ON src.id = l.src_id
  AND (src.content_type = 'text/css' OR (s.is_page AND src.content_type IN ('text/html', 'application/xhtml+xml')));

INSERT INTO audit_rule (name, severity, advice, query, shipped_hash) VALUES
('broken_asset','error','Put the file back, or correct its address.','SELECT url, target, CONCAT(reason, '' ('', IF(rel LIKE ''%:image%'', rel, kind), '')'') AS detail,
       verdict = ''unknown'' OR NOT is_current AS is_unknown
FROM audit_link
WHERE verdict <> ''ok'' AND kind IN (''image'', ''script'', ''style'', ''font'', ''media'')
UNION ALL
-- A site that answers every path with a page.
SELECT url, target, CONCAT(''A web page answers instead of the '', kind), NOT is_current
FROM audit_link l
WHERE verdict = ''ok'' AND content_type = ''text/html'' AND NOT is_page AND is_own AND kind IN (''image'', ''script'', ''style'', ''font'')
  AND (SELECT title FROM url WHERE id = l.final_id) IS NOT NULL','b5ebb48046e09932a6ba50def8b249f87fc623a0552e5ceabdf644f39b2b2149'),
('broken_fragment','error','Link to an id that the page has, or give it that id.','-- The scripts of another site may add any id, or read the fragment themselves.
SELECT p.url, m.target, CONCAT(''The page has no element with the id '', m.value) AS detail,
       NOT a.verdict <=> ''ok'' OR NOT f.has_all_anchors OR (f.has_scripts AND NOT a.is_own) AS is_unknown
FROM audit_page p
STRAIGHT_JOIN page_mark m ON m.url_id = p.url_id AND m.kind = ''fragment''
STRAIGHT_JOIN url t ON t.url_hash = m.target_hash
  AND (SELECT 1 FROM page_anchor n WHERE n.url_id = t.final_id AND n.name = m.value) IS NULL
STRAIGHT_JOIN page_facts f ON f.id = t.final_id AND f.h1_count IS NOT NULL
LEFT JOIN audit_url a ON a.run_id = p.run_id AND a.url_id = t.final_id
WHERE (SELECT 1 FROM document_link l WHERE l.src_id = f.id AND l.kind = ''refresh'' LIMIT 1) IS NULL','10c096278ad570317c274ca04a79cc52a3b1442972cf5659a6e3a558f27767d8'),
('broken_link','error','Point the link at a page that exists, or take it out.','SELECT url, target, CONCAT_WS('''', reason, CONCAT('', after a redirect to '', NULLIF(final_url, target)),
                             CONCAT(''. Link text: '', anchor)) AS detail,
       verdict = ''unknown'' OR NOT is_current AS is_unknown
FROM audit_link
WHERE verdict <> ''ok'' AND kind IN (''a'', ''area'', ''frame'', ''iframe'', ''refresh'')','5bec56f79a93e66982159ac78593b3b573fc777af0bf6f8b34cd6111ec48784a'),
('broken_meta_link','warning','Correct the link element or Link header. Visitors do not see it, but search engines and feed readers follow it.','SELECT url, target, CONCAT_WS('''', reason, CONCAT('' (rel='', rel, '')'')) AS detail,
       verdict = ''unknown'' OR NOT is_current AS is_unknown
FROM audit_link
WHERE verdict <> ''ok'' AND kind IN (''link'', ''header'') AND NOT rel <=> ''canonical''','5162b577697449e2f19ee958643bd146f09813ad39a857745d7456fa8cbc19c8'),
('canonical_broken','warning','Name a canonical URL that works.','SELECT p.url, p.canonical AS target, t.reason AS detail, t.verdict = ''unknown'' AS is_unknown
FROM audit_page p
STRAIGHT_JOIN url u ON u.url_hash = UNHEX(LEFT(SHA2(p.canonical, 256), 32))
STRAIGHT_JOIN audit_url t ON t.run_id = p.run_id AND t.url_id = u.id
WHERE NOT p.is_canonical AND t.verdict <> ''ok''','6d0a9ed030774f6d82edc0464f93017a23c835ce7bdfd4f13f8a4e4fa3c4cc29'),
('canonical_chain','warning','Name the last page of the chain.','SELECT p.url, p.canonical AS target, CONCAT(''That page names '', d.canonical) AS detail, t.verdict <> ''ok'' AS is_unknown
FROM audit_page p
STRAIGHT_JOIN url u ON u.url_hash = UNHEX(LEFT(SHA2(p.canonical, 256), 32))
STRAIGHT_JOIN audit_url t ON t.run_id = p.run_id AND t.url_id = u.id AND (t.verdict <> ''broken'' OR t.has_failed)
STRAIGHT_JOIN document d ON d.id = u.id
WHERE NOT p.is_canonical AND d.canonical <> u.url','59f748777cd683ebb3c40899d42c91a5e4855f0df8572b367099a985cca4d132'),
('canonical_conflict','warning','Name one canonical URL. Search engines ignore those that contradict each other.','SELECT p.url, m.target, m.value AS detail
FROM page_mark m
JOIN audit_page p ON p.url_id = m.url_id
WHERE m.kind = ''canonical_conflict''','7ec68bfb2a69b3432beef429e673e092acfaf44d740bd9ebc7a79003035d96c3'),
('canonical_elsewhere','notice','Search engines will list the other page instead. Check that this is meant.','SELECT url, canonical AS target FROM audit_page WHERE NOT is_canonical','d6c29217793cb5fe51dfbd5ddb7ef0eaaabbf1c6ceb944e1c409aae15947233c'),
('canonical_invalid','warning','Name a full URL with the scheme under which the page is served.','SELECT p.url, m.target, m.value AS detail
FROM page_mark m
JOIN audit_page p ON p.url_id = m.url_id
WHERE m.kind = ''canonical_invalid''','2f90d31cfb8c1d5ac1ad367972bb715e8e5f24dd972f35d6b2fd977bb0a36d92'),
('canonical_noindex','warning','Name a page that may be indexed, or neither of the two will be.','SELECT p.url, p.canonical AS target, d.robots AS detail, t.verdict <> ''ok'' AS is_unknown
FROM audit_page p
STRAIGHT_JOIN url u ON u.url_hash = UNHEX(LEFT(SHA2(p.canonical, 256), 32))
STRAIGHT_JOIN audit_url t ON t.run_id = p.run_id AND t.url_id = u.id AND (t.verdict <> ''broken'' OR t.has_failed)
STRAIGHT_JOIN document d ON d.id = u.id
WHERE NOT p.is_canonical AND NOT p.is_noindex AND (FIND_IN_SET(''noindex'', d.robots) OR FIND_IN_SET(''none'', d.robots))','b262ead8a5cdd3f06c86f94b6712de2d22ffc14dda8a8a94a590ffb298b6f9fe'),
('canonical_redirects','warning','Name the address at which the redirects end.','SELECT p.url, p.canonical AS target, CONCAT(''It redirects to '', t.redirect_to) AS detail,
       NOT t.redirects AS is_unknown
FROM audit_page p
STRAIGHT_JOIN url u ON u.url_hash = UNHEX(LEFT(SHA2(p.canonical, 256), 32))
STRAIGHT_JOIN audit_url t ON t.run_id = p.run_id AND t.url_id = u.id
WHERE NOT p.is_canonical AND (t.redirects OR t.has_failed)','048db1d3aab1bb46854c7fc1de18894ee4e75ef683707429bd0ab8abe05a6403'),
('certificate_expiring','warning','Renew the certificate, or check that it renews itself.','SELECT u.url, CONCAT(''It expires on '', DATE(c.expires_at)) AS detail
FROM (SELECT host, MIN(url_id) AS id FROM audit_page WHERE url LIKE ''https:%'' GROUP BY run_id, host) first
STRAIGHT_JOIN certificate c ON c.host = first.host AND c.expires_at < UTC_TIMESTAMP() + INTERVAL 21 DAY
STRAIGHT_JOIN url u ON u.id = first.id','9c89e698e69f01136617f2bbf3c4066e2c0d6f86faf9d8b56bc031561db0b0b5'),
('content_duplicate','warning','Redirect the copies to one address, or name that as their canonical URL.','SELECT u.url, CONCAT(''One of '', same.pages, '' equal pages, such as '', first.url) AS detail
FROM (
  SELECT url_id, COUNT(*) OVER (PARTITION BY run_id, content_hash) AS pages, MIN(url_id) OVER (PARTITION BY run_id, content_hash) AS first_id
  FROM audit_page
  WHERE word_count > 0 AND is_canonical AND NOT is_noindex
) same
STRAIGHT_JOIN url u ON u.id = same.url_id
STRAIGHT_JOIN url first ON first.id = same.first_id
WHERE same.pages > 1','2c14d4c81a963fbdff44dcc9b0b9c90a015830a79489e6c57bde05958d7cff18'),
('content_similar','notice','Merge these pages, or make each say something of its own.','SELECT p.url, CONCAT(''Nearly the same text as '', first.url) AS detail
FROM duplicate_content d
STRAIGHT_JOIN audit_page p ON p.url_id = d.url_id AND p.crawl = d.crawl AND p.is_canonical AND NOT p.is_noindex
STRAIGHT_JOIN audit_page first ON first.url_id = d.duplicate_of_id AND first.run_id = p.run_id
  AND first.is_canonical AND NOT first.is_noindex
STRAIGHT_JOIN document a ON a.id = p.url_id
STRAIGHT_JOIN document b ON b.id = first.url_id
-- Five of the eight bands of the signature, since a large template alone can make two equal.
WHERE d.kind = ''near'' AND 5 <=
  (MID(a.signature, 1, 4) = MID(b.signature, 1, 4)) + (MID(a.signature, 5, 4) = MID(b.signature, 5, 4))
  + (MID(a.signature, 9, 4) = MID(b.signature, 9, 4)) + (MID(a.signature, 13, 4) = MID(b.signature, 13, 4))
  + (MID(a.signature, 17, 4) = MID(b.signature, 17, 4)) + (MID(a.signature, 21, 4) = MID(b.signature, 21, 4))
  + (MID(a.signature, 25, 4) = MID(b.signature, 25, 4)) + (MID(a.signature, 29, 4) = MID(b.signature, 29, 4))','e7f6ff5aaa183e39029c172a06e6668c601e4a320b8ef830020c1c217af9a0b4'),
('deep_page','notice','Link to the page from higher up, if it matters.','SELECT p.url, CONCAT(p.clicks, '' clicks from the start'') AS detail, NOT r.is_complete AS is_unknown
FROM audit_page p
STRAIGHT_JOIN audit_run r ON r.run_id = p.run_id
WHERE p.clicks > 3 AND p.is_canonical AND NOT p.is_noindex','a2076f4e1041d94b812643dffaa38d3cd528ad503b886461ff75eaf0c6072420'),
('description_duplicate','warning','Write a description for each page, or name one of them as the canonical URL.','SELECT u.url, d.description AS detail
FROM (
  SELECT url_id, COUNT(*) OVER (PARTITION BY run_id, UNHEX(SHA2(description, 256))) AS pages
  FROM audit_page
  WHERE description <> '''' AND is_canonical AND NOT is_noindex
) same
STRAIGHT_JOIN url u ON u.id = same.url_id
STRAIGHT_JOIN document d ON d.id = u.id
WHERE same.pages > 1','8d9dc9266748dd001943e65235636f8715734d37530aa7ad45cc99701f6a0f79'),
('description_missing','warning','Give the page a meta description. Search results show it under the title.','SELECT url FROM audit_page WHERE COALESCE(description, '''') = '''' AND NOT is_noindex','4ce1e293407ba6763b83f26da943b7bcf7bf843a7223ed9088d3b42b02650616'),
('description_too_long','notice','Shorten it to 160 characters. Search results cut off the rest.','SELECT url, CONCAT(CHAR_LENGTH(description), '' characters: '', description) AS detail
FROM audit_page
WHERE CHAR_LENGTH(description) > 160 AND NOT is_noindex','555077a61581c2883441d5326c1e8b0dbe040aa17ceecc7f9603dfac8100e1ba'),
('h1_missing','warning','Give the page a main heading in an h1 element.','SELECT url FROM audit_page WHERE COALESCE(h1, '''') = '''' AND NOT is_noindex','c536d98841416eee90590a60c7b9757965a280089ed5578ac3fdc79b40381ada'),
('h1_multiple','notice','Keep one h1 for the main heading, and use h2 for the others.','SELECT url, CONCAT(h1_count, '' h1 elements'') AS detail FROM audit_page WHERE h1_count > 1','33f0e57461f9020bef3037ec5372af51e3132756c0ac2b5a11dc479e421f237d'),
('h1_too_long','notice','Shorten it to 70 characters.','SELECT url, CONCAT(CHAR_LENGTH(h1), '' characters: '', h1) AS detail
FROM audit_page
WHERE CHAR_LENGTH(h1) > 70 AND NOT is_noindex','91d0501d9fa74ac9155899d2c0ee05f8d94db43db075503abc644746e284d45c'),
('heavy_asset','warning','Compress it, or serve a smaller version.','SELECT url, target, CONCAT(kind, '' of '', ROUND(size / 1000000, 1), '' MB'') AS detail,
       has_failed AS is_unknown
FROM audit_link
WHERE ((verdict = ''ok'' AND size > 1000000) OR has_failed)
  AND kind IN (''image'', ''script'', ''style'', ''font'') AND NOT COALESCE(rel, '''') LIKE ''%:image%''','a1d89ea22d0f345bfde88f1287b9dbe96482518f75ca1bcfa82342e486759092'),
('heavy_page','warning','Split the page, or move inline data and images into files.','SELECT url, CONCAT(ROUND(size / 1000000, 1), '' MB of HTML'') AS detail FROM audit_page WHERE size > 1000000','a36cc440f5bec96b5dba35c3f7e7c06cf0a48c5da254274cecf855f7d657b0cd'),
('hreflang_invalid','warning','Use a language code with an optional country, such as en or en-GB, and give each to one URL.','SELECT p.url, m.target, m.value AS detail
FROM page_mark m
JOIN audit_page p ON p.url_id = m.url_id
WHERE m.kind = ''hreflang_invalid''','692bec16abc71494b7b51c8f1ad7bbe534f18cfb2599a0bd3611a5e667746bd7'),
('hreflang_no_return','warning','Have the translation name this page too. Search engines ignore a pair that is declared on one side only.','SELECT p.url, m.target, CONCAT(''The page for '', m.value, '' does not link back'') AS detail, a.verdict <> ''ok'' AS is_unknown
FROM audit_page p
STRAIGHT_JOIN page_mark m ON m.url_id = p.url_id AND m.kind = ''hreflang'' AND m.target <> p.url
STRAIGHT_JOIN url t ON t.url_hash = m.target_hash AND t.final_id <> p.url_id
  AND (SELECT 1 FROM page_mark back STRAIGHT_JOIN url b ON b.url_hash = back.target_hash
       WHERE back.url_id = t.final_id AND back.kind = ''hreflang'' AND b.final_id = p.url_id LIMIT 1) IS NULL
STRAIGHT_JOIN page_facts f ON f.id = t.final_id AND f.h1_count IS NOT NULL
STRAIGHT_JOIN audit_url a ON a.run_id = p.run_id AND a.url_id = t.final_id
WHERE p.is_canonical','2a52d3c042677ab9c70aabb4adc2df19c5ea1f10f8e615c6b3ca2335f6c83fff'),
('image_alt_missing','warning','Describe the image in an alt attribute, or give it alt="" if it is decoration.','SELECT p.url, m.target, m.value AS detail
FROM page_mark m
JOIN audit_page p ON p.url_id = m.url_id
WHERE m.kind = ''image_alt_missing''','20e22ce49826dcc8078787f1a2729682c2751a70dfc574d128d4dc66ac618e39'),
('invalid_link','error','Correct the address. As it is written, a browser cannot open it.','SELECT p.url, m.target, m.value AS detail
FROM page_mark m
JOIN audit_page p ON p.url_id = m.url_id
WHERE m.kind = ''invalid_link''','78982602e737acb06bced9242c0f718f939c7539989a0598ce32871ae1fddb86'),
('json_ld_invalid','warning','Correct the JSON. Search engines ignore a block that they cannot read.','SELECT p.url, m.target, m.value AS detail
FROM page_mark m
JOIN audit_page p ON p.url_id = m.url_id
WHERE m.kind = ''json_ld_invalid''','214180deeba18cfae6eb7cd1ed8ac257dd4d4ce02bd4771ebec033595c690a2a'),
('link_redirects','notice','Link to the final address, which saves each visitor a request.','SELECT url, target, CONCAT(''It redirects to '', final_url) AS detail, has_failed AS is_unknown
FROM audit_link l
WHERE ((redirects AND verdict = ''ok'') OR has_failed) AND kind IN (''a'', ''area'')
  -- Another site''s temporary redirect is how it wants to be linked to.
  AND (is_own OR has_failed OR (SELECT u.http_status FROM url u WHERE u.id = l.target_id) IN (301, 308))','a0fdc7cf0388e44dc28b23c3ddcf4a8625f3d17515e563aec540ccee3a1d4473'),
('mixed_content','warning','Load it over https.','SELECT p.url, m.target, m.value AS detail
FROM page_mark m
JOIN audit_page p ON p.url_id = m.url_id
WHERE m.kind = ''mixed_content''','2e937cc0b6dc359a107848267a8fe38a70e18677c848683c7e6a81ff168c05c3'),
('noindex','notice','Search engines will leave this page out. Remove noindex unless that is meant.','SELECT url, robots AS detail FROM audit_page WHERE is_noindex','9c6c95257c87d2ee7776da4cd90ec758d177045391836b634570823e42402093'),
('noindex_in_sitemap','warning','Take the page out of the sitemap, or remove its noindex.','SELECT p.url, CONCAT(''It says '', p.robots, '', and is listed in '', sitemap.url) AS detail
FROM audit_page p
STRAIGHT_JOIN sitemap_entry e ON e.url_hash = UNHEX(LEFT(SHA2(p.url, 256), 32))
STRAIGHT_JOIN audit_url sitemap ON sitemap.run_id = p.run_id AND sitemap.url_id = e.sitemap_id AND sitemap.is_inside
WHERE p.is_noindex','cb45759e66a9de0246cf5ea4441a2b8c72cad4d0fe571f2ba974a6ebb54bc218'),
('orphan_page','warning','Link to the page from one that visitors reach, or take it down.','-- The link may be on a page that an incomplete run, or one with a depth limit, has not read.
SELECT p.url, ''No page has a link to it that a person can click'' AS detail,
       NOT r.is_complete OR c.max_depth IS NOT NULL OR NOT EXISTS (SELECT 1 FROM audit_page WHERE clicks = 0) AS is_unknown
FROM audit_page p
STRAIGHT_JOIN audit_run r ON r.run_id = p.run_id
STRAIGHT_JOIN crawl c ON c.name = p.crawl
WHERE p.clicks IS NULL AND NOT p.is_linked AND p.is_canonical
  AND (NOT p.is_noindex OR (SELECT 1 FROM sitemap_entry WHERE url_hash = UNHEX(LEFT(SHA2(p.url, 256), 32)) LIMIT 1))','14e2790fd0f668bceeb039a3ff0c56ec03b8ea3f00e06c8b71d801989c4bf46d'),
('page_failed','error','Look in the server''s log for why this page does not load.','SELECT url, reason AS detail, verdict = ''unknown'' AS is_unknown
FROM audit_url
WHERE is_inside AND is_own AND url_id = final_id AND verdict <> ''ok'' AND COALESCE(http_status, 0) NOT BETWEEN 400 AND 499','b6cb9259be0560157a19e3efdaa87cc5ba00745da8c8014ac1c4e0e943d52f25'),
('redirect_chain','warning','Link to the final address, and make the first redirect lead straight there.','SELECT url, target, CONCAT(''It redirects to '', redirect_to, '', and on to '', final_url) AS detail,
       has_failed AS is_unknown
FROM audit_link
WHERE is_own AND ((redirects AND redirect_to <> final_url AND verdict = ''ok'') OR has_failed)','e660c054796e67a8db71104dc4b96d26f805f8c054ef413f6ac2e9acaf96e647'),
('run_incomplete','error','Remove the cause and audit again. Until then, the site may have faults that are not listed.','SELECT url, reason AS detail FROM audit_run WHERE NOT is_complete AND url IS NOT NULL','e0bd37d6edee97d9ea5f6eea863637583b8b7006e970cecebaf4eb5cef32f80f'),
('security_header_missing','notice','Have the web server send this header with every page.','-- Once for each host, on the first of its pages that lack the header.
SELECT u.url, lack.header AS target, CONCAT(''Missing on '', lack.pages, IF(lack.pages = 1, '' page'', '' pages'')) AS detail
FROM (
  SELECT h.header, MIN(alike.first_id) AS first_id, SUM(alike.pages) AS pages
  FROM (
    SELECT run_id, host, missing_headers, MIN(url_id) AS first_id, COUNT(*) AS pages
    FROM audit_page
    GROUP BY run_id, host, missing_headers
  ) alike
  JOIN (SELECT ''Strict-Transport-Security'' AS header UNION SELECT ''Content-Security-Policy''
        UNION SELECT ''X-Content-Type-Options'' UNION SELECT ''X-Frame-Options'') h
    ON FIND_IN_SET(h.header, alike.missing_headers)
  GROUP BY alike.run_id, alike.host, h.header
) lack
STRAIGHT_JOIN url u ON u.id = lack.first_id','728bdb3ba4a5be1fa7e4003c1cec8a90d3a9fac39893bb7fb12581bad37970b2'),
('sitemap_broken','warning','Correct the Sitemap line in robots.txt, or bring the sitemap back.','SELECT t.url, t.reason AS detail, t.verdict = ''unknown'' AS is_unknown
FROM audit_url t
STRAIGHT_JOIN robots r ON r.host_id = CAST(CONV(LEFT(SHA2(t.host, 256), 16), 16, 10) AS UNSIGNED) >> 1
WHERE t.is_inside AND t.verdict <> ''ok'' AND FIND_IN_SET(t.url, REPLACE(r.sitemaps, CHAR(10 USING utf8mb4), '',''))','66df6b078329458d2722cddee7978d76aee2f15bf5fe2853876252e125c9e61c'),
('sitemap_entry_broken','warning','Take the entry out of the sitemap, or bring the page back.','SELECT sitemap.url, t.url AS target, t.reason AS detail, t.verdict = ''unknown'' AS is_unknown
FROM audit_url t
STRAIGHT_JOIN sitemap_entry e ON e.url_hash = UNHEX(LEFT(SHA2(t.url, 256), 32))
STRAIGHT_JOIN audit_url sitemap ON sitemap.run_id = t.run_id AND sitemap.url_id = e.sitemap_id AND sitemap.is_inside
WHERE t.verdict <> ''ok''','053e5607adbe47916a2367d6c883e2957d5d7a005b07ffad6d09a6a347558f00'),
('sitemap_entry_redirects','warning','List the address at which the redirects end.','SELECT sitemap.url, t.url AS target, CONCAT(''It redirects to '', t.redirect_to) AS detail, t.has_failed AS is_unknown
FROM audit_url t
STRAIGHT_JOIN sitemap_entry e ON e.url_hash = UNHEX(LEFT(SHA2(t.url, 256), 32))
STRAIGHT_JOIN audit_url sitemap ON sitemap.run_id = t.run_id AND sitemap.url_id = e.sitemap_id AND sitemap.is_inside
WHERE (t.redirects AND t.verdict <> ''broken'') OR t.has_failed','8f4a22dd6d5b22ff457bda542c1d5ddf190fb950e9d897c25312e320ada0d76a'),
('slow_page','warning','Cache the page, or find out what the server spends the time on.','SELECT url, CONCAT(ROUND(duration_ms / 1000, 1), '' s'') AS detail FROM audit_page WHERE duration_ms >= 1000 AND NOT rendered','8b101d7b5dba56edf450201249f783b1a6933f913646948b5fe64da4278fdc2d'),
('soft_404','warning','Answer with status 404 or 410, and take out the links to this page.','SELECT p.url, CONCAT(''It answers as if all were well, but says: '', m.value) AS detail
FROM page_mark m
JOIN audit_page p ON p.url_id = m.url_id
WHERE m.kind = ''soft_404''','54aa8df3674b1c5e1ad3f160a80878e448c000652a22056fbdd350bd3bd28972'),
('thin_page','notice','Add to the page, merge it with another, or mark it noindex.','SELECT url, CONCAT(''Words: '', word_count) AS detail FROM audit_page WHERE word_count < 100 AND is_canonical AND NOT is_noindex','9be7d09e680df1d28907b5cf87f9264ed3c60e473c148a3d286d90bd7e622374'),
('title_duplicate','warning','Give each page a title of its own, or name one of them as the canonical URL.','SELECT u.url, u.title AS detail
FROM (
  SELECT url_id, COUNT(*) OVER (PARTITION BY run_id, UNHEX(SHA2(title, 256))) AS pages
  FROM audit_page
  WHERE title <> '''' AND is_canonical AND NOT is_noindex
) same
STRAIGHT_JOIN url u ON u.id = same.url_id
WHERE same.pages > 1','9dae20d99c44cdd55c9aaad2bd9d06ef308525de37cd7f6c80162a99d8d8e5da'),
('title_missing','warning','Give the page a title that says what it is about.','SELECT url FROM audit_page WHERE COALESCE(title, '''') = ''''','d97a0f310ec5e7f8e64f7c3e0893f0d80ad7c6c4bdf3469ce813a879a43fb374'),
('title_too_long','notice','Shorten it to 60 characters. Search results cut off the rest.','SELECT url, CONCAT(CHAR_LENGTH(title), '' characters: '', title) AS detail
FROM audit_page
WHERE CHAR_LENGTH(title) > 60 AND NOT is_noindex','c78780b5486665b3267aea3a45dcaad80aa65fe2fa89bd1b2d344533c5306840'),
('unchecked_link','notice','These could not be checked, and may well work. Open them in a browser.','SELECT MIN(url) AS url, MIN(target) AS target,
       CONCAT(MIN(reason), IF(COUNT(DISTINCT url_id) > 1, CONCAT(''. On '', COUNT(DISTINCT url_id), '' pages''), '''')) AS detail
FROM audit_link
WHERE verdict = ''unknown'' AND is_current AND kind NOT IN (''link'', ''header'', ''json'', ''form'')
GROUP BY run_id, target_id','2ce4093bbf7d93e31c540ba82e778a3c44dbb18602816e3f840f7cbc8d2c88ec'),
('unreachable_page','notice','Link to this group of pages from the rest of the site.','-- The link may be on a page that an incomplete run, or one with a depth limit, has not read.
SELECT p.url, ''Only pages that no click leads to have a link to it'' AS detail,
       NOT r.is_complete OR c.max_depth IS NOT NULL OR NOT EXISTS (SELECT 1 FROM audit_page WHERE clicks = 0) AS is_unknown
FROM audit_page p
STRAIGHT_JOIN audit_run r ON r.run_id = p.run_id
STRAIGHT_JOIN crawl c ON c.name = p.crawl
WHERE p.clicks IS NULL AND p.is_linked AND p.is_canonical
  AND (NOT p.is_noindex OR (SELECT 1 FROM sitemap_entry WHERE url_hash = UNHEX(LEFT(SHA2(p.url, 256), 32)) LIMIT 1))','0fdcdfafa25d3b08dbd2349c2ebcaebfc0edfa0df93a2ba1b7c8f660d193d2ef')
ON DUPLICATE KEY UPDATE shipped_hash = IF(CAST(shipped_hash AS BINARY) = SHA2(CONCAT(CAST(query AS BINARY), CAST(advice AS BINARY)), 256), NULL, COALESCE(shipped_hash, '')),
  query = IF(shipped_hash IS NULL, VALUES(query), query),
  advice = IF(shipped_hash IS NULL, VALUES(advice), advice),
  shipped_hash = COALESCE(shipped_hash, VALUES(shipped_hash));

UPDATE crawler_view SET digest = 'f09c9d5c895a348b6cad7c3b023208358685da7d0fcf2e902e8e82dcab8b9f6d' WHERE name = '*';

COMMIT;
