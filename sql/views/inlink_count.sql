-- For each URL, the other pages that link to it or embed it, in whichever crawl they were fetched.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW inlink_count AS
SELECT c.crawl, u.host, u.url, u.http_status,
       (SELECT COUNT(DISTINCT l.src_id) FROM document_link l WHERE l.dst_hash = u.url_hash AND l.src_id <> u.id) AS inlinks,
       c.depth, u.id AS url_id
FROM crawl_url c
JOIN url u ON u.id = c.url_id
LEFT JOIN hop h ON h.src_id = u.id
WHERE NOT h.kind <=> 'spelling' AND u.host IS NOT NULL;
