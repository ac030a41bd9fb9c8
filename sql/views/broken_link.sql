-- Links whose target, after its redirects, answers with an error or not at all. host is that of the source.
-- Broken URLs are few and links are many, so the join starts from the targets.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW broken_link AS
SELECT c.crawl, src.host, src.url AS src_url, dst.url AS dst_url, l.anchor, final.http_status, dst.error_code,
       l.kind, final.url AS final_url, dst.host AS dst_host, src.id AS src_id, dst.id AS dst_id
FROM url dst
STRAIGHT_JOIN url final ON final.id = COALESCE(dst.final_id, dst.id)
STRAIGHT_JOIN document_link l ON l.dst_hash = dst.url_hash
STRAIGHT_JOIN url src ON src.id = l.src_id
STRAIGHT_JOIN crawl_url c ON c.url_id = src.id AND c.role <> 'check'
WHERE (dst.http_status >= 300 OR dst.state = 'failed')
  AND CASE
    WHEN final.state = 'failed'
      THEN (final.error_code IN ('plugin', 'render', 'storage', 'proxy', 'worker_crash', 'internal', 'no_result')) IS NOT TRUE
    WHEN final.state = 'queued' AND final.fail_cnt > 0 THEN FALSE
    ELSE final.http_status >= 400 OR final.error_code = 'bad_redirect'
  END;
