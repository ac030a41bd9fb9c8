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
