"""Finding the new URLs that fall into a gap of an index that a client's transaction has locked.

An insert cannot skip a lock, and no query shows a gap lock without a grant, so each URL is tried alone.
"""

import time
from collections.abc import Sequence

from crawler.rules.urls import host_of
from crawler.store.links.candidate import Candidate
from crawler.store.mysql.errors import LOCK_WAIT_TIMEOUT, mysql_errno
from crawler.store.transaction import Transaction

_LONGEST_WAIT = 0.5  # MariaDB can refuse at once, but each refusal costs MySQL a second
_REMEMBERED_SECONDS = 5.0


def find_gapped(tx: Transaction, new: Sequence[Candidate]) -> set[bytes]:
    """The hashes of those that cannot be inserted now. It tries none until a lock wait has run out."""
    now = time.monotonic()
    gapped = {hash: at for hash, at in tx.cache.gapped.items() if now < at + _REMEMBERED_SECONDS}
    tx.cache.gapped = gapped
    if not new or not (tx.conflicts or gapped):
        return set()
    held, waited = {each.hash for each in new}, 0.0
    due = [each for each in new if gapped.get(each.hash, 0) <= now]
    tx.run("SAVEPOINT trial")
    for each in sorted(due, key=lambda each: (gapped.get(each.hash, 0), each.hash)):
        started_at = time.monotonic()
        if _can_insert(tx, each.url):
            held.remove(each.hash)
            gapped.pop(each.hash, None)
            continue
        gapped[each.hash] = now
        waited += time.monotonic() - started_at
        if waited > _LONGEST_WAIT:
            break
    tx.run("ROLLBACK TO SAVEPOINT trial")
    if waited:  # waiting stays a small part of the worker's time
        gapped |= dict.fromkeys(held & gapped.keys(), time.monotonic() + 4 * waited)
    return held


def _can_insert(tx: Transaction, url: str) -> bool:
    try:
        tx.run(
            "/*M! SET STATEMENT innodb_lock_wait_timeout = 0 FOR */ "
            "INSERT IGNORE INTO url (url, host) VALUES (:url, :host)",
            url=url,
            host=host_of(url),
        )
    except Exception as error:
        if mysql_errno(error) != LOCK_WAIT_TIMEOUT or tx.column("SELECT @@innodb_rollback_on_timeout")[0]:
            raise
        return False
    return True
