-- Pages by their distance from the start, in clicks.
SELECT c.depth, COUNT(*) AS pages
FROM crawl_url c JOIN page p ON p.id = c.url_id
WHERE c.crawl = 'shop' AND c.role = 'page'
GROUP BY c.depth ORDER BY c.depth;

-- Pages by the first segment of their path.
SELECT host, SUBSTRING_INDEX(SUBSTRING_INDEX(SUBSTRING_INDEX(url, '?', 1), '/', 4), '/', -1) AS section, COUNT(*) AS pages
FROM page
GROUP BY 1, 2 ORDER BY pages DESC LIMIT 20;

-- The other hosts that pages link to most.
SELECT SUBSTRING_INDEX(SUBSTRING_INDEX(l.dst_url, '/', 3), '/', -1) AS target, COUNT(*) AS links
FROM link l JOIN url src ON src.id = l.src_id
WHERE l.kind = 'a' AND SUBSTRING_INDEX(SUBSTRING_INDEX(l.dst_url, '/', 3), '/', -1) <> src.host
GROUP BY 1 ORDER BY links DESC LIMIT 20;
