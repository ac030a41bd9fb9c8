-- Why the queued URLs of each crawl on each host are not being fetched right now. host is NULL for rows that no
-- worker has seen yet. It leaves crawler_queue alone, so that a statement which changes url may read it.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW host_wait AS
SELECT crawl, host, queued, reason,
       CASE reason
         WHEN 'paused' THEN 'Everything is paused: UPDATE setting SET paused = 0.'
         WHEN 'crawl_paused' THEN 'The crawl is paused: set crawl.paused = 0.'
         WHEN 'host_paused' THEN 'The host is paused: set host.paused = 0.'
         WHEN 'no_worker' THEN 'No worker is running: start crawler.'
         WHEN 'new' THEN 'A worker is about to look at the new rows.'
         WHEN 'retry_after' THEN 'The server asked for a pause with Retry-After.'
         WHEN 'failing' THEN CONCAT('Backing off after ', failures, ' failed URLs in a row.')
         WHEN 'slow' THEN 'Backing off, because the server has slowed down.'
         WHEN 'robots' THEN 'Waiting for robots.txt.'
         WHEN 'ip_limit' THEN CONCAT('Its IP address has ', ip_requests, ' requests in flight; see setting.ip_concurrency.')
         WHEN 'domain_budget' THEN 'Its domain has used its share; see setting.domain_share.'
         WHEN 'fetching' THEN 'A worker is fetching from it; see host.concurrency.'
         WHEN 'retry' THEN 'Its URLs have failed, and wait for their next attempt.'
         WHEN 'redirect' THEN 'Its URLs wait for the targets of their redirects.'
         WHEN 'browser' THEN 'Its URLs wait for a worker that has a browser.'
         WHEN 'storage' THEN 'Its URLs wait for a worker that has storage; see worker.problem.'
         WHEN 'login' THEN 'Its URLs wait for a worker that has the credentials of their run.'
         WHEN 'private' THEN 'Its URLs wait for a worker that may reach its address; see --allow-private.'
         WHEN 'crawl_delay' THEN CONCAT('robots.txt asks for ', delay, ' s between requests.')
         WHEN 'delay' THEN CONCAT(delay, ' s between requests; see host.delay and setting.delay.')
         ELSE 'It is due, and waits for a free worker.'
       END AS detail,
       CASE WHEN reason IN ('retry_after', 'failing', 'slow', 'robots', 'ip_limit', 'domain_budget') THEN wait_until
            WHEN reason IN ('crawl_delay', 'delay') THEN delay_until
            WHEN reason = 'retry' THEN retry_at
       END AS wait_until,
       delay, concurrency
FROM (
  SELECT q.crawl, q.host, q.queued, f.failures, f.wait_until, f.retry_at, COALESCE(ip.slots, 0) AS ip_requests,
         f.last_start_at + INTERVAL ROUND(f.delay * 1e6) MICROSECOND AS delay_until,
         GREATEST(COALESCE(h.delay, s.delay),
                  COALESCE((SELECT MAX(r.crawl_delay) FROM robots r WHERE r.host_id = f.id), 0)) AS delay,
         COALESCE(h.concurrency, s.host_concurrency) AS concurrency,
         CASE
           WHEN s.paused THEN 'paused'
           WHEN k.paused THEN 'crawl_paused'
           WHEN h.paused THEN 'host_paused'
           WHEN fleet.workers = 0 THEN 'no_worker'
           WHEN f.id IS NULL THEN 'new'
           WHEN f.wait_reason IN ('login', 'private') AND f.leases IS NULL THEN f.wait_reason
           WHEN f.wait_until > UTC_TIMESTAMP(3) THEN f.wait_reason
           WHEN f.leases IS NOT NULL THEN 'fetching'
           WHEN f.urgency IS NULL AND f.retry_at > UTC_TIMESTAMP(3) THEN 'retry'
           WHEN f.due_at IS NULL AND q.redirects = q.queued THEN 'redirect'
           WHEN (f.due_at IS NULL OR f.needs = 'browser') AND k.render > 0 AND fleet.browsers = 0 THEN 'browser'
           WHEN (f.due_at IS NULL OR f.needs = 'storage') AND fleet.problems > 0 THEN 'storage'
           WHEN f.due_at IS NULL THEN 'new'
           WHEN f.last_start_at + INTERVAL ROUND(f.delay * 1e6) MICROSECOND > UTC_TIMESTAMP(3)
             THEN IF((SELECT MAX(r.crawl_delay) FROM robots r WHERE r.host_id = f.id) > COALESCE(h.delay, s.delay),
                     'crawl_delay', 'delay')
           ELSE 'ready'
         END AS reason
  FROM (
    SELECT COALESCE(c.crawl, u.crawl) AS crawl, u.host, COUNT(*) AS queued, COUNT(hop.src_id) AS redirects
    FROM url u
    LEFT JOIN crawl_url c ON c.url_id = u.id
    LEFT JOIN hop ON hop.src_id = u.id
    WHERE u.state = 'queued' AND NOT hop.kind <=> 'spelling'
    GROUP BY COALESCE(c.crawl, u.crawl), u.host
  ) q
  JOIN setting s
  JOIN (
    SELECT COUNT(*) AS workers, COUNT(IF(has_browser, 1, NULL)) AS browsers, COUNT(problem) AS problems
    FROM worker
    WHERE fetches AND lease_until > UTC_TIMESTAMP(3)
  ) fleet
  LEFT JOIN crawl k ON k.name = q.crawl
  LEFT JOIN host h ON h.name = q.host
  LEFT JOIN frontier f ON f.id = CAST(CONV(LEFT(SHA2(q.host, 256), 16), 16, 10) AS UNSIGNED) >> 1
  LEFT JOIN shared_limit ip ON ip.name = CONCAT('ip ', SUBSTRING_INDEX(f.addresses, ',', 1))
) w;
