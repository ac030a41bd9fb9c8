-- The links of each page. dst_id is NULL while the target is not in url.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW link AS
SELECT l.src_id, l.dst_url, u.id AS dst_id, l.kind, l.anchor, l.rel, l.nofollow, l.position
FROM document_link l
LEFT JOIN url u ON u.url_hash = l.dst_hash;
