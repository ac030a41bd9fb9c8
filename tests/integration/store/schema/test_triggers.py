"""MySQL shares a trigger's compiled form between sessions, with what it assumed of their variables."""

import random

from crawler.store.schema.migrate import migrate


def test_triggers_serve_users_after_workers_have_run_them(empty_database):
    database, chance = empty_database, random.Random(1)
    migrate(database.engine)
    by_users = []
    for number in range(1, 101):
        is_worker = number <= 20 or chance.random() < 0.5
        with database.connect(autocommit=True) as connection, connection.cursor() as cursor:
            if is_worker:
                cursor.execute("SET @crawler_worker = 1")
            cursor.execute("INSERT INTO url (id, url) VALUES (%s, %s)", (number, f"http://a.test/{number}"))
            cursor.execute("UPDATE url SET state = 'queued' WHERE id = %s", (number,))
        if not is_worker:
            by_users.append((number, 1))

    assert database.rows("SELECT id, version FROM crawler_queue ORDER BY id") == by_users
    assert database.value("SELECT COUNT(*) FROM crawler_inbox WHERE kind = 'submitted'") == len(by_users)
