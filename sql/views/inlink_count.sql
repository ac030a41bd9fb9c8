-- For each URL, the other pages that link to it or embed it, in whichever crawl they were fetched.
CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW inlink_count AS
SELECT c.crawl, u.host, u.url, u.http_status,
       (SELECT COUNT(DISTINCT l.src_id) FROM document_link l WHERE l.dst_hash = u.url_hash AND l.src_id <> u.id) AS inlinks,
       u.id AS url_id
FROM crawl_url c
JOIN url u ON u.id = c.url_id
WHERE u.host IS NOT NULL
  AND (u.final_id = u.id OR NOT EXISTS (SELECT 1 FROM hop h WHERE h.src_id = u.id AND h.kind = 'spelling'));
