"""Which parser a stored hash came from, so that a better parser makes no page look changed."""

from alembic import op

revision = "0008"
down_revision = "0007"

# MySQL has no ADD COLUMN IF NOT EXISTS.
STATEMENTS = (
    """
SET @statement = IF(
  EXISTS (SELECT 1 FROM information_schema.columns
          WHERE table_schema = DATABASE() AND table_name = 'document' AND column_name = 'hash_version'),
  'DO 0',
  'ALTER TABLE document ADD hash_version TINYINT NOT NULL DEFAULT 1
     COMMENT ''How content_hash was made: 1 from the tree of lxml, 2 from that of a browser''')
""",
    "PREPARE statement FROM @statement",
    "EXECUTE statement",
    "DEALLOCATE PREPARE statement",
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement.strip())
