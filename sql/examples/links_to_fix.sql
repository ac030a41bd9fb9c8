-- Broken targets, those with the most links first.
SELECT dst_url, http_status, error_code, COUNT(*) AS links, MIN(src_url) AS example
FROM broken_link
WHERE crawl = 'shop'
GROUP BY dst_url, http_status, error_code ORDER BY links DESC;

-- Links that go through redirects, and where they could point instead.
SELECT src.url, l.dst_url, final.url AS better_url
FROM link l
JOIN url src ON src.id = l.src_id
JOIN url dst ON dst.id = l.dst_id AND dst.redirect_to IS NOT NULL
JOIN url final ON final.id = dst.final_id AND final.http_status = 200;

-- Sitemap entries that do not answer 200 themselves.
SELECT e.url, u.http_status, u.redirect_to
FROM sitemap_entry e JOIN url u ON u.url_hash = e.url_hash
WHERE u.state <> 'queued' AND NOT u.http_status <=> 200;
