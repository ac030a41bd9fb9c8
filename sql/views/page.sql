-- Each fetched document once, without other spellings and redirects.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW page AS
SELECT u.id, u.url, u.title, u.http_status, d.description, d.meta, u.crawl, u.host, u.depth, u.content_type,
       d.h1, d.language, d.canonical, d.robots, d.word_count, d.bytes, d.duration_ms, d.rendered, d.truncated,
       d.content_hash, u.fetched_at, u.changed_at
FROM url u
JOIN document d ON d.id = u.id;
