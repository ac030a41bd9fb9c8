"""Counts that end a crawl: `max_pages`, the allowance of a suspected trap, and `max_form_urls`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from crawler.model.work import Role
from crawler.rules.keys import host_id
from crawler.rules.traps import suspect
from crawler.rules.urls import host_of, path_of
from crawler.store.links.candidate import Candidate
from crawler.store.links.trap_evidence import known_urls, weigh_suspicions
from crawler.store.mysql.sql import fit
from crawler.store.transaction import Transaction

Key = tuple[str, str, str]  # host, kind, name


def note_suspicion(tx: Transaction, candidate: Candidate) -> bool:
    """Notes any suspicion. Returns whether the candidate counts towards a quota."""
    candidate.may_be_trap &= bool(tx.policy.crawl_of(candidate.membership).detect_traps)
    if candidate.may_be_trap:
        candidate.suspicion = suspect(candidate.url, tx.now.date())
    return bool(_limits(tx, candidate))


def within_quotas(tx: Transaction, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Of new URLs, the ones that get a row. Those in a trap get one too, with their verdict."""
    weigh_suspicions(tx, [candidate for candidate in candidates if candidate.may_be_trap])
    limits = [_limits(tx, candidate) for candidate in candidates]
    keys = sorted({key for each in limits for key in each})
    if not keys:
        return list(candidates)
    used = lock_counts(tx, keys)
    select = "SELECT host, 'trap', pattern, allowed FROM trap WHERE (host, pattern) IN :keys"
    verdicts = read_by_key(tx, select, [key for key in keys if key[1] == "trap"])
    # Whoever held the counts may have inserted the same URLs, which must not be counted twice.
    known = known_urls(tx, [candidate.url for candidate, own in zip(candidates, limits, strict=True) if own])
    admitted, new_traps = [], {}
    for candidate, own in zip(candidates, limits, strict=True):
        if candidate.url in known:
            admitted.append(candidate)
            continue
        spent = [key for key, limit in own.items() if used[key] >= limit and not verdicts.get(key)]
        if any(kind != "trap" for _, kind, _ in spent):
            continue
        if spent and (suspicion := candidate.suspicion):
            candidate.trap = (
                f"{suspicion.reason.rstrip('.')}. To crawl it, set allowed = 1 in its row of the table trap "
                f"({suspicion.pattern})."
            )
            if spent[0] not in verdicts:
                new_traps[spent[0]] = (spent[0][0], suspicion.pattern, suspicion.kind, suspicion.reason)
        else:
            for key in own:
                used[key] += 1
        admitted.append(candidate)
    save_counts(tx, used)
    tx.insert("INSERT IGNORE INTO trap (host, pattern, kind, reason)", new_traps.values())
    return admitted


def _limits(tx: Transaction, candidate: Candidate) -> dict[Key, int]:
    crawl, limits = tx.policy.crawl_of(candidate.membership), {}
    if crawl.max_pages is not None and candidate.membership.role is Role.PAGE and candidate.membership.depth:
        limits[host_of(candidate.url), "pages", crawl.name] = crawl.max_pages
    if candidate.suspicion:
        limits[host_of(candidate.url), "trap", candidate.suspicion.pattern] = candidate.suspicion.allowance
    if candidate.is_form:
        action = fit(f"{crawl.name} {path_of(candidate.url).partition('?')[0]}", 255) or ""
        limits[host_of(candidate.url), "form", action] = crawl.max_form_urls
    return limits


def lock_counts(tx: Transaction, keys: Sequence[Key]) -> dict[Key, int]:
    tx.insert("INSERT INTO quota (host, kind, name)", keys, "ON DUPLICATE KEY UPDATE used = used")
    select = "SELECT host, kind, name, used FROM quota WHERE (host, name) IN :keys"
    used = read_by_key(tx, select, keys)
    return {key: _count_anew(tx, *key) if used[key] is None else used[key] for key in keys}


def save_counts(tx: Transaction, used: Mapping[Key, int]) -> None:
    tx.upsert(
        "quota", ("host", "kind", "name", "used"), [(*key, count) for key, count in used.items()], keys=3
    )


def _count_anew(tx: Transaction, host: str, kind: str, name: str) -> int:
    if kind != "pages":
        return 0
    return int(
        tx.column(
            """SELECT STRAIGHT_JOIN COUNT(*) FROM url u JOIN crawl_url c ON c.url_id = u.id
               WHERE u.host = :host AND c.crawl = :crawl AND c.depth > 0 AND c.role = 'page'
                 AND NOT u.error_code <=> 'trap'""",
            host=host,
            crawl=name,
        )[0]
    )


def read_by_key(tx: Transaction, select: str, keys: Sequence[Key]) -> dict[Key, Any]:
    """`select` gives a key and a value. Its `:keys` are each host with its name."""
    rows = tx.rows_for({(host, name) for host, _, name in keys}, select)
    return {(host, kind, name): value for host, kind, name, value in rows}


def lower_page_counts(tx: Transaction, crawl: str, counts: Mapping[int, int]) -> bool:
    """`counts` are by host id. Returns whether a host that was at the page limit now has room."""
    limit = tx.policy.for_crawl(crawl).crawl.max_pages or 0
    select = "SELECT host FROM quota WHERE kind = 'pages' AND name = :crawl AND used >= :limit ORDER BY host"
    lowered = {
        (host, "pages", crawl): used
        for host in tx.column(select, crawl=crawl, limit=limit)
        if (used := counts.get(host_id(host), limit)) < limit
    }
    save_counts(tx, lowered)
    return bool(lowered)


def forget_counts(tx: Transaction, hosts: Collection[str]) -> None:
    """After a user has deleted URLs of these hosts."""
    for table in ("quota", "suspect_words"):
        tx.run(f"DELETE FROM {table} WHERE host IN :hosts", hosts=hosts)
