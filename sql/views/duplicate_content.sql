-- Pages that repeat an earlier page of their crawl: exactly, or nearly, with 2 of the 8 bands of signature equal.
-- No two pages are compared. Pages are grouped by each pair of bands, and only those that share a band with some
-- document get that far. Of two equal bands, one is among the first seven. CRC32 makes four bytes a number, one to
-- one, and SQL_BIG_RESULT groups by sorting: both are quicker. The pair of band 1 with itself stands for content_hash.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW duplicate_content AS
WITH band (at) AS (
  SELECT 1 UNION ALL SELECT 5 UNION ALL SELECT 9 UNION ALL SELECT 13
  UNION ALL SELECT 17 UNION ALL SELECT 21 UNION ALL SELECT 25 UNION ALL SELECT 29
),
candidate AS (
  SELECT DISTINCT d.id, d.signature, UNHEX(d.content_hash) AS content
  FROM document d
  WHERE CRC32(SUBSTRING(d.signature, 1, 4)) IN (SELECT band FROM (
       SELECT SQL_BIG_RESULT CRC32(SUBSTRING(signature, 1, 4)) AS band FROM document
       WHERE signature IS NOT NULL GROUP BY band HAVING COUNT(*) > 1) shared)
     OR CRC32(SUBSTRING(d.signature, 5, 4)) IN (SELECT band FROM (
       SELECT SQL_BIG_RESULT CRC32(SUBSTRING(signature, 5, 4)) AS band FROM document
       WHERE signature IS NOT NULL GROUP BY band HAVING COUNT(*) > 1) shared)
     OR CRC32(SUBSTRING(d.signature, 9, 4)) IN (SELECT band FROM (
       SELECT SQL_BIG_RESULT CRC32(SUBSTRING(signature, 9, 4)) AS band FROM document
       WHERE signature IS NOT NULL GROUP BY band HAVING COUNT(*) > 1) shared)
     OR CRC32(SUBSTRING(d.signature, 13, 4)) IN (SELECT band FROM (
       SELECT SQL_BIG_RESULT CRC32(SUBSTRING(signature, 13, 4)) AS band FROM document
       WHERE signature IS NOT NULL GROUP BY band HAVING COUNT(*) > 1) shared)
     OR CRC32(SUBSTRING(d.signature, 17, 4)) IN (SELECT band FROM (
       SELECT SQL_BIG_RESULT CRC32(SUBSTRING(signature, 17, 4)) AS band FROM document
       WHERE signature IS NOT NULL GROUP BY band HAVING COUNT(*) > 1) shared)
     OR CRC32(SUBSTRING(d.signature, 21, 4)) IN (SELECT band FROM (
       SELECT SQL_BIG_RESULT CRC32(SUBSTRING(signature, 21, 4)) AS band FROM document
       WHERE signature IS NOT NULL GROUP BY band HAVING COUNT(*) > 1) shared)
     OR CRC32(SUBSTRING(d.signature, 25, 4)) IN (SELECT band FROM (
       SELECT SQL_BIG_RESULT CRC32(SUBSTRING(signature, 25, 4)) AS band FROM document
       WHERE signature IS NOT NULL GROUP BY band HAVING COUNT(*) > 1) shared)
     OR (d.signature IS NULL AND d.content_hash IN (
       SELECT content_hash FROM document WHERE signature IS NULL GROUP BY content_hash HAVING COUNT(*) > 1))
),
matched AS (
  SELECT c.crawl, d.id, a.at = b.at AS is_exact,
         MIN(d.id) OVER (PARTITION BY c.crawl, a.at, b.at,
           IF(a.at = b.at, d.content, CONCAT(SUBSTRING(d.signature, a.at, 4), SUBSTRING(d.signature, b.at, 4)))
           ORDER BY d.id ROWS UNBOUNDED PRECEDING) AS first_id
  FROM candidate d
  STRAIGHT_JOIN url u ON u.id = d.id AND u.http_status BETWEEN 200 AND 299
  STRAIGHT_JOIN crawl_url c ON c.url_id = d.id AND c.role = 'page'
  STRAIGHT_JOIN band a
  STRAIGHT_JOIN band b ON b.at = 1 AND a.at = 1 OR a.at < b.at AND d.signature IS NOT NULL
),
copy AS (
  SELECT crawl, id, MAX(is_exact) AS is_exact, COALESCE(MIN(IF(is_exact, first_id, NULL)), MIN(first_id)) AS first_id
  FROM matched
  WHERE first_id < id
  GROUP BY crawl, id
)
SELECT copy.crawl, u.host, u.url, original.url AS duplicate_of, IF(copy.is_exact, 'exact', 'near') AS kind,
       d.canonical, u.id AS url_id, original.id AS duplicate_of_id
FROM copy
STRAIGHT_JOIN url u ON u.id = copy.id
STRAIGHT_JOIN document d ON d.id = copy.id
STRAIGHT_JOIN url original ON original.id = copy.first_id;
