-- Each URL that redirects, with the way to its end. A loop ends at the first URL that comes up again.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW redirect_chain AS
WITH RECURSIVE walk (start_id, last_id, next_id, hops, seen, path) AS (
  SELECT u.id, u.id, h.dst_id, 1, CAST(u.id AS CHAR(500)), CONCAT(u.url, ' -> ', u.redirect_to)
  FROM url u
  LEFT JOIN hop h ON h.src_id = u.id
  WHERE u.redirect_to IS NOT NULL AND NOT h.kind <=> 'spelling'
  UNION ALL
  SELECT w.start_id, u.id, h.dst_id, w.hops + 1, CONCAT(w.seen, ',', u.id), CONCAT(w.path, ' -> ', u.redirect_to)
  FROM walk w
  STRAIGHT_JOIN url u ON u.id = w.next_id AND u.redirect_to IS NOT NULL
  LEFT JOIN hop h ON h.src_id = u.id
  WHERE w.hops <= 20 AND NOT FIND_IN_SET(u.id, w.seen)
)
SELECT c.crawl, u.host, u.url, u.http_status, w.hops, last.redirect_to AS final_url,
       final.http_status AS final_status, COALESCE(FIND_IN_SET(w.next_id, w.seen), 0) > 0 AS is_loop,
       u.error_code, w.path, u.id AS url_id
FROM walk w
STRAIGHT_JOIN url u ON u.id = w.start_id
STRAIGHT_JOIN crawl_url c ON c.url_id = u.id
STRAIGHT_JOIN url last ON last.id = w.last_id
LEFT JOIN url final ON final.id = w.next_id
WHERE final.redirect_to IS NULL OR w.hops > 20 OR FIND_IN_SET(w.next_id, w.seen);
