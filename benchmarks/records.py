"""A million records from a paged API: the time to load them, the workers' memory, and look-ups by key."""

import json
import random
import tempfile
import time
from pathlib import Path

from benchmarks.harness import report
from benchmarks.harness.database import CACHE, running_server
from benchmarks.harness.nginx import nginx
from benchmarks.harness.processes import Invalid, run_main

_NO_CACHE = "etag off; if_modified_since off; open_file_cache off;"
_SET_UP = (
    "UPDATE crawl SET scope = 'page'",
    "INSERT INTO record_type (name, kind, expression) VALUES ('item', 'jsonpath', '$.items[*]')",
    """INSERT INTO record_field (record_type, name, expression, type, is_key) VALUES
       ('item', 'sku', '$.sku', 'text', 1), ('item', 'name', '$.name', 'text', 0),
       ('item', 'price', '$.price', 'decimal', 0), ('item', 'stock', '$.stock', 'integer', 0),
       ('item', 'added', '$.added', 'datetime', 0)""",
    """INSERT INTO extractor (name, kind, expression, action, template)
       VALUES ('next', 'jsonpath', '$.next', 'follow', '/{value}.json')""",
)


def write_api(folder, keys, size, pull):
    for start in range(0, len(keys), size):
        items = [
            {
                "sku": keys[n],
                "name": f"Thing number {n}",
                "price": f"${n / 100 + pull * (n % 100 == 0):,.2f}",
                "stock": n % 50,
                "added": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_700_000_000 + n)),
            }
            for n in range(start, min(start + size, len(keys)))
        ]
        answer = {"items": items, "next": f"{pull}-{start + size}" if start + size < len(keys) else None}
        (folder / (f"{pull}-{start}.json" if start else "first.json")).write_text(json.dumps(answer))


def slowest_look_up(database, keys):
    times = []
    for key in random.Random(2).sample(keys, 200):
        started_at = time.monotonic()
        if len(database.rows("SELECT * FROM item_record WHERE sku = %s", key)) != 1:
            raise Invalid(f"The view lacks {key}.")
        times.append(time.monotonic() - started_at)
    return max(times)


def main():
    parser = report.new_parser(__doc__)
    parser.add_argument("--records", type=report.positive, default=1_000_000)
    parser.add_argument("--page-size", type=report.positive, default=1000)
    options, chance, rows = parser.parse_args(), random.Random(1), []
    keys = [f"{chance.getrandbits(64):016x}" for _ in range(options.records)]
    with (
        running_server() as server,
        server.fresh() as database,
        tempfile.TemporaryDirectory(dir=CACHE) as name,
        nginx(
            f"root {name}; {_NO_CACHE} default_type application/json;",
            ["127.1.0.1"],
        ) as served,
    ):
        Path(name).chmod(0o755)
        for statement in _SET_UP:
            database.execute(statement)
        for pull, step in enumerate(("First pull", "Second pull")):
            write_api(Path(name), keys, options.page_size, pull)
            with database.crawler(
                "--num-workers=2", "--refetch", "--strict", f"{served.origins[0]}/first.json"
            ) as running:
                seconds = running.wait(3600)
            counts = [
                database.value(f"SELECT COUNT(*) FROM {table}") for table in ("item_record", "record_history")
            ]
            if counts != [len(keys), 5 * len(keys) + pull * len(keys[::100])]:
                raise Invalid(f"The view and the history have {counts} rows.")
            look_up = 1000 * slowest_look_up(database, keys)
            rows.append([step, f"{seconds:.0f}", f"{running.peak_child.rss:.0f}", f"{look_up:.1f}"])
        head = f"{options.records:,} records in pages of {options.page_size:,}."
        table = report.table(["", "Seconds", "Worker, MB", "Look-up, ms"], rows)
        brief = " ".join([head, *("{}: {} s, {} MB, look-up {} ms.".format(*row) for row in rows)])
        report.publish("records", f"{head}\n\n{table}", options.write, [server.version], brief)


if __name__ == "__main__":
    run_main(main)
