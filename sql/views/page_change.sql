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
