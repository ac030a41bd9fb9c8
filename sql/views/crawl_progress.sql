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
