"""The main content of pages as Markdown, and what a link to a page shows."""

from alembic import op

revision = "0009"
down_revision = "0008"

# The first column of each tells whether the statement has run.
NEW_COLUMNS = {
    ("crawl", "markdown"): """
ADD markdown BOOL NOT NULL DEFAULT 0 COMMENT '1 keeps the main content of pages in page_content',
ADD content_selector VARCHAR(1000) COMMENT 'A CSS selector for the main content; NULL lets the crawler find it',
ADD CONSTRAINT crawl_markdown_is_0_or_1 CHECK (markdown IN (0, 1))""",
    ("document", "preview"): """
ADD preview JSON COMMENT 'What the page offers for a link to it; the view link_preview fills the gaps'""",
}
PAGE_CONTENT = """
CREATE TABLE IF NOT EXISTS page_content (
  id BIGINT NOT NULL PRIMARY KEY COMMENT 'The page.id',
  markdown MEDIUMTEXT NOT NULL COMMENT 'The main content, without navigation, footers and banners',
  content_hash CHAR(32) CHARACTER SET ascii NOT NULL COMMENT 'Hash of markdown, so a change of the template leaves it',
  author VARCHAR(1000) COMMENT 'As the page states it; several are separated by commas',
  published_at DATETIME COMMENT 'As the page states it (UTC, if it names a time zone)',
  note VARCHAR(1000) COMMENT 'Why content_selector was not used, or why markdown is cut or empty',
  CONSTRAINT page_content_url FOREIGN KEY (id) REFERENCES url (id) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci COMMENT 'The main content of pages in crawls with markdown'
"""


def upgrade() -> None:
    op.execute(PAGE_CONTENT.strip())
    for (table, column), additions in NEW_COLUMNS.items():  # MySQL has no ADD COLUMN IF NOT EXISTS
        statement = f"ALTER TABLE {table}{additions}".replace("'", "''")
        op.execute(
            "SET @statement = IF(\n  EXISTS (SELECT 1 FROM information_schema.columns\n"
            f"          WHERE table_schema = DATABASE() AND table_name = '{table}' AND column_name = '{column}'),\n"
            f"  'DO 0',\n  '{statement}')"
        )
        for step in (
            "PREPARE statement FROM @statement",
            "EXECUTE statement",
            "DEALLOCATE PREPARE statement",
        ):
            op.execute(step)
