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
