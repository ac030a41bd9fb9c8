"""Cookies of anonymous visits, shared so that a redirect works whichever worker takes its next hop."""

from collections.abc import Sequence

import orjson

from crawler.model.turn import Turn, TurnReport
from crawler.rules.urls import domain_of
from crawler.store.mysql.sql import Sql


def load_cookies(sql: Sql, turns: Sequence[Turn]) -> None:
    domains = {domain_of(turn.host.host) for turn in turns}
    jars = dict(sql.rows("SELECT domain, cookies FROM cookie_jar WHERE domain IN :d", d=domains))
    for turn in turns:
        if cookies := jars.get(domain_of(turn.host.host)):
            turn.cookies = orjson.loads(cookies)


def save_changes(sql: Sql, reports: Sequence[TurnReport]) -> None:
    patches = [
        (domain_of(each.turn.host.host), orjson.dumps(each.cookies).decode())
        for each in reports
        if each.cookies
    ]
    for domain, patch in sorted(patches):
        sql.run(
            "INSERT INTO cookie_jar (domain, cookies) "
            "VALUES (:domain, JSON_MERGE_PATCH(JSON_OBJECT(), :patch)) "
            "ON DUPLICATE KEY UPDATE cookies = JSON_MERGE_PATCH(cookies, :patch)",
            domain=domain,
            patch=patch,
        )
