"""What workers coordinate through. Users never lock these rows, so they cannot hold up a crawl."""

from alembic import context, op

revision = "0004"
down_revision = "0003"

STATEMENTS = (
    """
CREATE TABLE IF NOT EXISTS frontier (
  id BIGINT NOT NULL PRIMARY KEY COMMENT 'First 63 bits of the SHA-256 of host',
  host VARCHAR(260) {exact} NOT NULL COMMENT 'The host.name',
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
) {options} COMMENT 'Internal: the schedule and the leases of each host'
""",
    """
CREATE TABLE IF NOT EXISTS shared_limit (
  name VARCHAR(270) {exact} NOT NULL PRIMARY KEY COMMENT 'ip or domain, a space, and the address or registered domain',
  slots INT NOT NULL DEFAULT 0 COMMENT 'Requests that leases may have in flight',
  next_start_at DATETIME(3) COMMENT 'When its share allows the next turn (UTC)',
  put_off_until DATETIME(3) COMMENT 'The end of the line of hosts that were put off (UTC)',
  linking_domains INT NOT NULL DEFAULT 0 COMMENT 'Other domains that link to this domain'
) {options} COMMENT 'Internal: limits that the hosts of one IP address or one registered domain share'
""",
    """
CREATE TABLE IF NOT EXISTS domain_link (
  dst_domain VARCHAR(260) {exact} NOT NULL COMMENT 'The registered domain that is linked to',
  src_domain VARCHAR(260) {exact} NOT NULL COMMENT 'The registered domain that links to it',
  PRIMARY KEY (dst_domain, src_domain)
) {options} COMMENT 'Links between registered domains, in crawls of scope any'
""",
    """
CREATE TABLE IF NOT EXISTS robots (
  host_id BIGINT NOT NULL COMMENT 'The frontier.id',
  origin VARCHAR(270) {exact} NOT NULL COMMENT 'Scheme and host',
  http_status SMALLINT COMMENT 'Status of the last answer',
  body MEDIUMBLOB COMMENT 'The file; empty when there is none',
  crawl_delay DOUBLE COMMENT 'Its Crawl-delay for us',
  sitemaps MEDIUMTEXT {exact} COMMENT 'The URLs of its Sitemap lines, one per line',
  fetched_at DATETIME(3) COMMENT 'When the last attempt ended (UTC)',
  expires_at DATETIME(3) COMMENT 'When it may be fetched again (UTC)',
  error_code VARCHAR(32) COMMENT 'Why the last attempt failed',
  error TEXT COMMENT 'The same as a sentence',
  failures INT NOT NULL DEFAULT 0 COMMENT 'Failed attempts in a row',
  next_url TEXT {exact} COMMENT 'While it is being fetched: the URL to ask next',
  next_host_id BIGINT COMMENT 'The frontier.id of that URL, on whose turn it is asked',
  hops SMALLINT NOT NULL DEFAULT 0 COMMENT 'Redirects followed so far',
  PRIMARY KEY (host_id, origin),
  KEY robots_by_next_host (next_host_id)
) {options} COMMENT 'The robots.txt of each origin, shared by all workers for up to 24 hours'
""",
    """
CREATE TABLE IF NOT EXISTS cookie_jar (
  domain VARCHAR(260) {exact} NOT NULL PRIMARY KEY COMMENT 'The registered domain',
  cookies JSON NOT NULL COMMENT 'What its servers have set'
) {options} COMMENT 'Internal: cookies of anonymous visits; sites with credentials are never stored here'
""",
    """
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
) {options} COMMENT 'One row per running crawler command'
""",
    """
CREATE TABLE IF NOT EXISTS worker (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'Named in frontier.leases',
  node_id BIGINT NOT NULL COMMENT 'The node.id',
  machine VARCHAR(255) NOT NULL COMMENT 'Workers with the same value can see whether each other is running',
  pid INT NOT NULL COMMENT 'Process id',
  fetches BOOL NOT NULL COMMENT '1 if it has the fetch role',
  has_browser BOOL NOT NULL DEFAULT 0 COMMENT '1 if it can render pages',
  problem TEXT COMMENT 'What it lacks, such as room in its storage',
  lease_until DATETIME(3) NOT NULL COMMENT 'Its turns are handed on after this time (UTC)'
) {options} COMMENT 'One row per worker process; its leases last as long as this row'
""",
    """
CREATE TABLE IF NOT EXISTS crawler_state (
  name VARCHAR(32) NOT NULL PRIMARY KEY COMMENT 'deletions: times that URLs were deleted, which empties the caches of workers',
  value BIGINT NOT NULL COMMENT 'The count'
) {options} COMMENT 'Internal: counters that all workers watch'
""",
)


def upgrade() -> None:
    exact = f"CHARACTER SET utf8mb4 COLLATE {context.config.attributes['collation']}"
    options = "ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci"
    for statement in STATEMENTS:
        op.execute(statement.format(exact=exact, options=options).strip())
