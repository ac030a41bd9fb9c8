-- Pages whose body took a second or more to fetch.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW slow_page AS
SELECT c.crawl, u.host, u.url, d.duration_ms, d.bytes, u.http_status, u.content_type, u.fetched_at, u.id AS url_id
FROM crawl_url c
JOIN url u ON u.id = c.url_id
JOIN document d ON d.id = u.id
WHERE c.role = 'page' AND d.duration_ms >= 1000;
