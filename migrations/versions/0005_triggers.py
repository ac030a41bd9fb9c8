"""Triggers. They run inside the user's transaction, so they only leave notes for the workers.

Workers set @crawler_worker and keep the queue themselves, a batch at a time. The test for it is not IS NULL:
in a trigger that a worker has run, MySQL 8.4 no longer takes an undefined variable for NULL.
"""

from alembic import op

revision = "0005"
down_revision = "0004"

TRIGGERS = {
    "update_crawler_queue": """AFTER INSERT ON url FOR EACH ROW
IF NOT (@crawler_worker <=> 1) AND NEW.state = 'queued' THEN
  INSERT INTO crawler_queue (id, urgency) VALUES (NEW.id, 2 * NEW.priority + 1);
END IF""",
    # Unlike an AFTER trigger, this one also sees INSERT IGNORE and upserts of a known URL.
    "note_submitted_url": """BEFORE INSERT ON url FOR EACH ROW
IF NOT (@crawler_worker <=> 1) THEN
  INSERT INTO crawler_inbox (kind, url_hash, crawl)
  VALUES ('submitted', UNHEX(LEFT(SHA2(NEW.url, 256), 32)), NEW.crawl);
END IF""",
    # Setting a queued row to 'queued' changes nothing, yet must outlast a fetch that is under way.
    "steer_crawler_queue": """AFTER UPDATE ON url FOR EACH ROW
IF NOT (@crawler_worker <=> 1) THEN
  IF NEW.state <> 'queued' THEN
    IF OLD.state = 'queued' THEN
      DELETE FROM crawler_queue WHERE id = NEW.id;
      INSERT INTO crawler_inbox (kind, url_id) VALUES ('settle', NEW.id);
    END IF;
  ELSEIF OLD.state = 'queued' AND NEW.priority <> OLD.priority THEN
    UPDATE crawler_queue SET stage = 'new', host_id = 0, due_at = NULL, urgency = 2 * NEW.priority
    WHERE id = NEW.id;
  ELSEIF OLD.state <> 'queued' OR NEW.next_fetch_at <=> OLD.next_fetch_at THEN
    INSERT INTO crawler_queue (id, version, urgency) VALUES (NEW.id, 1, 2 * NEW.priority)
    ON DUPLICATE KEY UPDATE version = version + 1, stage = 'new', host_id = 0, due_at = NULL,
      fail_cnt = 0, failed_at = NULL, hops = 0, crashes = 0, queued_at = UTC_TIMESTAMP(3);
  END IF;
  IF NEW.url <> OLD.url THEN
    INSERT INTO crawler_inbox (kind, url_id, host) VALUES ('deleted', OLD.id, OLD.host);
  END IF;
  IF NEW.crawl <> OLD.crawl THEN
    INSERT INTO crawler_inbox (kind, url_id, crawl) VALUES ('submitted', NEW.id, NEW.crawl);
  END IF;
END IF""",
    # Before the cascade, so that seed_id can name the row that a deleted spelling was waiting for.
    "note_deleted_url": """BEFORE DELETE ON url FOR EACH ROW
INSERT INTO crawler_inbox (kind, url_id, host, seed_id) VALUES ('deleted', OLD.id, OLD.host,
  IF(OLD.state = 'queued', (SELECT dst_id FROM hop WHERE src_id = OLD.id AND kind = 'spelling'), NULL))""",
    "note_changed_crawl": """AFTER UPDATE ON crawl FOR EACH ROW
BEGIN
  IF NEW.scope + 0 > OLD.scope + 0 OR COALESCE(NEW.max_depth, 1e30) > OLD.max_depth
      OR COALESCE(NEW.max_pages, 1e30) > OLD.max_pages OR NEW.check_external > OLD.check_external
      OR NEW.obey_nofollow < OLD.obey_nofollow OR NEW.download <> COALESCE(OLD.download, '') THEN
    INSERT INTO crawler_inbox (kind, crawl) VALUES ('widened', NEW.name);
  END IF;
  IF NOT NEW.recrawl_after <=> OLD.recrawl_after THEN
    INSERT INTO crawler_inbox (kind, crawl) VALUES ('recrawl', NEW.name);
  END IF;
  IF NEW.max_pages IS NOT NULL AND OLD.max_pages IS NULL THEN
    DELETE FROM quota WHERE kind = 'pages' AND name = NEW.name;
  END IF;
END""",
    "note_deleted_url_rule": """AFTER DELETE ON url_rule FOR EACH ROW
INSERT INTO crawler_inbox (kind, crawl) VALUES ('widened', OLD.crawl)""",
    "note_changed_setting": """AFTER UPDATE ON setting FOR EACH ROW
IF NEW.delay < OLD.delay OR NEW.host_concurrency > OLD.host_concurrency
    OR NOT NEW.ip_concurrency <=> OLD.ip_concurrency OR NEW.domain_share > OLD.domain_share THEN
  INSERT INTO crawler_inbox (kind) VALUES ('politeness');
END IF""",
    "note_changed_host": """AFTER UPDATE ON host FOR EACH ROW
INSERT INTO crawler_inbox (kind, host) VALUES ('politeness', NEW.name)""",
    "note_added_host": """AFTER INSERT ON host FOR EACH ROW
IF NOT (@crawler_worker <=> 1) THEN
  INSERT INTO crawler_inbox (kind, host) VALUES ('politeness', NEW.name);
END IF""",
    "note_deleted_host": """AFTER DELETE ON host FOR EACH ROW
INSERT INTO crawler_inbox (kind, host) VALUES ('politeness', OLD.name)""",
    "note_allowed_trap": """AFTER UPDATE ON trap FOR EACH ROW
IF NEW.allowed AND NOT OLD.allowed THEN
  UPDATE url SET state = 'queued'
  WHERE host = NEW.host AND state = 'skipped' AND error_code = 'trap'
    AND LOCATE(CAST(CONCAT('(', NEW.pattern, ')') AS BINARY), CAST(error AS BINARY));
END IF""",
    "retry_changed_extractor": """BEFORE UPDATE ON extractor FOR EACH ROW
IF NEW.expression <> OLD.expression OR NEW.kind <> OLD.kind THEN
  SET NEW.error = NULL;
END IF""",
}


def upgrade() -> None:
    for name, definition in TRIGGERS.items():
        op.execute(f"DROP TRIGGER IF EXISTS {name}")
        op.execute(f"CREATE TRIGGER {name} {definition}")
