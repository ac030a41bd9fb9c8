"""Which trap each skipped URL is in, so that allowing one does not depend on the wording of `url.error`."""

from alembic import context, op

revision = "0007"
down_revision = "0006"

STATEMENTS = (
    """
CREATE TABLE IF NOT EXISTS trapped_url (
  url_id BIGINT NOT NULL PRIMARY KEY COMMENT 'The url.id',
  pattern VARCHAR(255) {exact} NOT NULL COMMENT 'The trap.pattern, on the host of the URL',
  CONSTRAINT trapped_url_url FOREIGN KEY (url_id) REFERENCES url (id) ON DELETE CASCADE
) {options} COMMENT 'Internal: the trap for which a URL was skipped'
""",
    """
INSERT IGNORE INTO trapped_url (url_id, pattern)
SELECT u.id, t.pattern FROM trap t STRAIGHT_JOIN url u ON u.host = t.host
WHERE u.state = 'skipped' AND u.error_code = 'trap'
  AND LOCATE(CAST(CONCAT('(', t.pattern, ')') AS BINARY), CAST(u.error AS BINARY))
""",
    "DROP TRIGGER IF EXISTS note_allowed_trap",
    """
CREATE TRIGGER note_allowed_trap AFTER UPDATE ON trap FOR EACH ROW
IF NEW.allowed AND NOT OLD.allowed THEN
  UPDATE url u JOIN trapped_url t ON t.url_id = u.id SET u.state = 'queued'
  WHERE u.host = NEW.host AND t.pattern = NEW.pattern AND u.state = 'skipped' AND u.error_code = 'trap';
END IF
""",
)


def upgrade() -> None:
    exact = f"CHARACTER SET utf8mb4 COLLATE {context.config.attributes['collation']}"
    options = "ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_520_ci"
    for statement in STATEMENTS:
        op.execute(statement.format(exact=exact, options=options).strip())
