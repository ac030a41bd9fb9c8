"""What the links of a page would cost mysqld in other layouts of `document_link`.

Each layout is at its best: one writer, who knows every link that is stored.
"""

from dataclasses import replace
from struct import pack
from zlib import crc32

from benchmarks.harness import labelled_pages, report
from benchmarks.harness.database import running_server
from benchmarks.harness.manuals import FOLDERS
from benchmarks.harness.processes import run_main
from benchmarks.parsing import sources
from crawler.parse.documents import parse_document
from crawler.store.mysql.connection import open_engine
from crawler.store.mysql.sql import Sql, batched
from crawler.store.record.links import replace_links

_PAGES_AT_ONCE = 50
_MEAN_STRETCH = 8
_SET_UP = (
    "SET foreign_key_checks = 0",  # as in a worker
    "CREATE TABLE link_use (src_id BIGINT, at MEDIUMINT, id BIGINT, PRIMARY KEY (src_id, at), KEY (id))",
    "CREATE TABLE link_list (src_id BIGINT PRIMARY KEY, ids MEDIUMBLOB)",
)


def row_for_each(sql, pages, known):
    replace_links(sql, pages, ())


def distinct_links(sql, pages, known):
    insert_uses(sql, store_once(sql, pages, known, lambda link: True))


def distinct_stretches(sql, pages, known):
    """A link decides by itself whether it ends a stretch, so that all pages cut their template alike."""
    insert_uses(sql, store_once(sql, pages, known, lambda link: not crc32(link.url.encode()) % _MEAN_STRETCH))


def list_for_each(sql, pages, known):
    lists = store_once(sql, pages, known, lambda link: True).items()
    sql.insert("INSERT INTO link_list", [(id, pack(f"{len(ids)}I", *ids)) for id, ids in lists])


def store_once(sql, pages, known, is_last):
    """Writes the stretches of links that are new, and returns each page's as numbers."""
    new, numbers = {}, {id: [] for id in pages}
    for id, links in pages.items():
        ends = [at for at, link in enumerate(links, 1) if is_last(link) or at == len(links)]
        for start, end in zip([0, *ends], ends, strict=False):
            if (stretch := tuple(links[start:end])) not in known:
                known[stretch] = len(known) + 1
                new[known[stretch]] = stretch
            numbers[id].append(known[stretch])
    replace_links(sql, new, ())
    return numbers


def insert_uses(sql, numbers):
    sql.run_on_json(
        """INSERT INTO link_use SELECT * FROM JSON_TABLE(:rows, '$[*]' COLUMNS (src_id BIGINT PATH '$[0]',
           NESTED PATH '$[1][*]' COLUMNS (at FOR ORDINALITY, id BIGINT PATH '$'))) v""",
        [each for each in numbers.items() if each[1]],
    )


LAYOUTS = {
    "A row for each link, as now": row_for_each,
    "Distinct links once, and a row for each use": distinct_links,
    "Distinct stretches of links once, and a row for each use": distinct_stretches,
    "Distinct links once, and a list: no way to ask what links here": list_for_each,
}


def links_of(pages, hosts):
    """Of each page on each host. `pages` are sources by path."""
    return [
        parse_document(replace(source, url=f"http://127.1.0.{host}:12345/{path}")).links
        for path, source in pages.items()
        for host in range(hosts)
    ]


def microseconds_a_page(server, layout, pages):
    with server.fresh() as database, open_engine(database.address).connect() as connection:
        sql, known = Sql(connection), {}
        for statement in _SET_UP:
            sql.run(statement)
        before = server.cpu_seconds()
        for batch in batched(list(enumerate(pages, 1)), _PAGES_AT_ONCE):
            layout(sql, dict(batch), known)
            connection.commit()
        return (server.cpu_seconds() - before) / len(pages) * 1e6


def main():
    options = report.new_parser(__doc__).parse_args()
    real = {f"{number}.html": page.source for number, page in enumerate(labelled_pages.pages())}
    sets = {"Real pages, once": links_of(real, 1), "On 8 hosts": links_of(real, 8)}
    for name, folder in FOLDERS.items():
        sets[f"`{name}` manual"] = links_of({page.url.split("/", 3)[3]: page for page in sources(folder)}, 4)
    with running_server() as server:
        runs = [
            {
                (label, name): microseconds_a_page(server, layout, pages)
                for name, pages in sets.items()
                for label, layout in LAYOUTS.items()
            }
            for _ in range(options.runs)
        ]
    middle = report.medians(runs)
    rows = [[label, *(f"{middle[label, name]:,.0f}" for name in sets)] for label in LAYOUTS]
    report.publish("link-layouts", report.table(["Layout", *sets], rows), options.write, [server.version])


if __name__ == "__main__":
    run_main(main)
