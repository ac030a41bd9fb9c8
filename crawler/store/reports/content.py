"""The pages that have Markdown."""

# Streamed by the driver, which binds the crawl's name twice. NULL stands for all crawls.
PAGES_WITH_MARKDOWN = """
SELECT p.url, p.title, p.description, p.language, c.author, c.published_at, p.fetched_at,
       c.content_hash, c.note, c.markdown
FROM page_content c STRAIGHT_JOIN page p ON p.id = c.id
WHERE %s IS NULL OR EXISTS (SELECT 1 FROM crawl_url m WHERE m.url_id = c.id AND m.crawl = %s)
ORDER BY c.id"""
