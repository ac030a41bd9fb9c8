"""The CPU for reading a page without Markdown, against the last release, and whether the results agree.

python -m benchmarks.parse_cost
"""

import pickle
import statistics
import subprocess
import sys

from benchmarks.harness import report
from benchmarks.harness.labelled_pages import pages
from benchmarks.harness.manuals import FOLDERS
from tests.support.release import RELEASES, installed

# Runs under either version, and answers each page with its CPU, title and links.
_READER = """
import gc, pickle, sys, time
from crawler.model.document import Source
from crawler.model.http import Headers
from crawler.parse.documents import parse_document
gc.freeze()
gc.set_threshold(20_000, 20, 100)
while page := pickle.load(sys.stdin.buffer):
    source = Source(page[0], Headers([("Content-Type", "text/html")]), page[1], "text/html")
    start = time.process_time()
    document = parse_document(source)
    seconds = time.process_time() - start
    links = {(link.url, link.kind.value) for link in document.links}
    pickle.dump((seconds, document.title, links), sys.stdout.buffer)
    sys.stdout.flush()
"""


def compare(bodies):
    """The versions take turns page by page, so that a drift of the machine's speed hits both."""
    pythons = sys.executable, installed([*RELEASES.values()][-1]) / "python"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    readers = [subprocess.Popen([python, "-P", "-c", _READER], **pipes) for python in pythons]
    pairs = [[_ask(reader, page) for reader in readers] for page in bodies]
    for reader in readers:
        reader.communicate(pickle.dumps(None))
    ours, theirs = (sum(pair[side][0] for pair in pairs) / len(pairs) for side in (0, 1))
    titles, links = (sum(new[part] != old[part] for new, old in pairs) for part in (1, 2))
    return ours, theirs, ours / theirs, titles, links


def _ask(reader, page):
    pickle.dump(page, reader.stdin)
    reader.stdin.flush()
    return pickle.load(reader.stdout)


def main():
    options = report.new_parser(__doc__).parse_args()
    sets = {"Real pages (WCXB)": [(page.source.url, page.source.body) for page in pages()]}
    for folder in FOLDERS.values():
        files = sorted(folder.rglob("*.html"))
        sets[folder.parent.name] = [(f"http://manual.test{path}", path.read_bytes()) for path in files]
    rows = []
    for name, bodies in sets.items():
        runs = [compare(bodies) for _ in range(options.runs)]
        ours, theirs, ratio, titles, links = map(statistics.median, zip(*runs, strict=True))
        rows.append(
            [name, len(bodies), f"{ours * 1e6:,.0f}", f"{theirs * 1e6:,.0f}", f"{ratio:.3f}", titles, links]
        )
    header = ["Set", "Pages", "µs a page", "Last release", "Ratio", "Other title", "Other links"]
    report.publish("parse-cost", report.table(header, rows), options.write)


if __name__ == "__main__":
    main()
