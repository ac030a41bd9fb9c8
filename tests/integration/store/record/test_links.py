"""Links come back from a real server as they went in, and are written only when they have changed."""

from itertools import cycle

import pytest

from crawler.model.document import Link, LinkKind
from crawler.rules.keys import url_hash
from crawler.store.mysql.sql import Sql, fit
from crawler.store.record.links import replace_links
from tests.support.sites.texts import texts

FIRST, SECOND = Link("http://h/1", LinkKind.A, "One", "next"), Link("http://h/2", LinkKind.IMAGE)
ODD = [
    Link(f"http://h/{number}?\\'%s{{}}", kind, anchor or None, rel or None, number % 3 > 0)
    for number, (anchor, rel, kind) in enumerate(
        zip([*texts(1), "😀" * 300, "a\ud800"], [*texts(2), "é" * 300, "0"], cycle(LinkKind), strict=False)
    )
]


@pytest.fixture
def sql(database):
    with database.engine.connect() as connection:
        sql = Sql(connection)
        sql.run("SET foreign_key_checks = 0")
        yield sql
        connection.invalidate()


def assert_stored(sql, pages):
    select = """SELECT src_id, position, dst_hash, dst_url, kind, anchor, rel, nofollow
                FROM document_link ORDER BY 1, 2"""
    assert sql.rows(select) == [
        (id, position, url_hash(url), url, kind, fit(anchor, 255), fit(rel, 100), not follow)
        for id, links in pages.items()
        for position, (url, kind, anchor, rel, follow) in enumerate(links, 1)
    ]


def writing_statements(sql):
    names = ["Com_insert", "Com_insert_select", "Com_delete", "Com_delete_multi"]
    return sum(int(count) for _, count in sql.rows("SHOW STATUS WHERE variable_name IN :names", names=names))


def test_any_text_is_stored_and_the_same_links_are_not_written_again(sql):
    pages = {1: ODD, 2: [], 3: [FIRST]}
    replace_links(sql, pages, [])
    assert_stored(sql, pages)
    assert writing_statements(sql) == 1
    replace_links(sql, pages, pages)
    assert writing_statements(sql) == 1


@pytest.mark.parametrize(
    "links",
    [
        [],
        [FIRST],
        [SECOND, FIRST],
        [FIRST, SECOND, FIRST._replace(url="http://h/3")],
        [FIRST._replace(url="http://H/1"), SECOND],
        [FIRST._replace(kind=LinkKind.AREA), SECOND],
        [FIRST._replace(anchor="one"), SECOND],
        [FIRST._replace(anchor="next", rel="One"), SECOND],
        [FIRST._replace(rel=None), SECOND],
        [FIRST._replace(follow=False), SECOND],
        [FIRST._replace(anchor=None), SECOND._replace(anchor="One")],
    ],
)
def test_any_change_is_written(sql, links):
    replace_links(sql, {1: [FIRST, SECOND], 2: [FIRST, SECOND], 3: []}, [])
    pages = {1: links, 2: [FIRST, SECOND], 3: links}
    replace_links(sql, pages, pages)
    assert_stored(sql, pages)


def test_a_swap_is_written_that_a_sum_of_crcs_would_miss(sql):
    links = [Link(f"http://127.0.0.1:18731/t/{id}", LinkKind.A, "Read faq-blog") for id in (263463, 978783)]
    replace_links(sql, {1: links}, [])
    replace_links(sql, {1: links[::-1]}, [1])
    assert_stored(sql, {1: links[::-1]})


def test_the_longest_links_fit_the_smallest_packet(sql):
    sql.connection.info["packet_limit"] = 2**18
    pages = {
        1: [Link(f"http://h/{n}?".ljust(8192, "\\"), LinkKind.A, "\1" * 255, "\1" * 100) for n in range(40)]
    }
    replace_links(sql, pages, [])
    assert_stored(sql, pages)
