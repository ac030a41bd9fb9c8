-- Pages that have the same title as another page of their crawl on their host.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW duplicate_title AS
WITH titled AS (
  SELECT c.crawl, c.depth, u.host, u.id, COUNT(*) OVER (PARTITION BY c.crawl, u.host, UNHEX(SHA2(u.title, 256))) AS pages
  FROM crawl_url c
  JOIN url u ON u.id = c.url_id
  WHERE c.role = 'page' AND u.http_status BETWEEN 200 AND 299 AND u.final_id = u.id AND u.title <> ''
    AND NOT COALESCE(u.content_type, '') IN ('application/rss+xml', 'application/atom+xml', 'application/rdf+xml',
                                             'application/xml', 'text/xml')
),
-- A page that is only embedded in others is none of its own. That is slow to find out, so it is asked last.
own AS (
  SELECT p.crawl, p.host, p.id, COUNT(*) OVER (PARTITION BY p.crawl, p.host, UNHEX(SHA2(u.title, 256))) AS pages
  FROM titled p
  STRAIGHT_JOIN url u ON u.id = p.id
  WHERE p.pages > 1 AND CASE
    WHEN p.depth = 0 THEN TRUE
    -- For the join, see orphan_page.
    WHEN (SELECT 1 FROM document_link t STRAIGHT_JOIN document_link l ON l.src_id = t.src_id AND l.position = t.position
          WHERE t.dst_hash = u.url_hash AND t.src_id <> u.id AND l.kind IN ('a', 'area') LIMIT 1) THEN TRUE
    ELSE (SELECT 1 FROM document_link l WHERE l.dst_hash = u.url_hash AND l.kind = 'iframe' LIMIT 1) IS NULL
  END
)
SELECT own.crawl, own.host, u.title, u.url, own.pages, d.canonical, u.id AS url_id
FROM own
STRAIGHT_JOIN url u ON u.id = own.id
STRAIGHT_JOIN document d ON d.id = own.id
WHERE own.pages > 1;
