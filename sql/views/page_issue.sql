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
