SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;

-- Check the broken targets again. MySQL refuses such a view in a subquery of UPDATE url, but takes it in a join.
UPDATE url u
JOIN (SELECT DISTINCT dst_id FROM broken_link WHERE crawl = 'shop') broken ON broken.dst_id = u.id
SET u.state = 'queued';

-- Slow down on each host that has answered with errors of its own.
UPDATE host SET delay = 5 WHERE name IN (SELECT host FROM host_summary WHERE status_5xx > 0);

-- Crawl the sites that the shop links to, as a crawl of their own.
INSERT IGNORE INTO url (url, crawl)
SELECT DISTINCT l.dst_url, 'neighbours'
FROM link l JOIN page p ON p.id = l.src_id
WHERE p.crawl = 'shop' AND l.kind = 'a' AND SUBSTRING_INDEX(SUBSTRING_INDEX(l.dst_url, '/', 3), '/', -1) <> p.host;
