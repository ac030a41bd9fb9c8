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
