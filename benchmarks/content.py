"""Main content against trafilatura: word-level F1 on held-out pages of WCXB, and CPU.

uv pip install --group content
python -m benchmarks.content
"""

import argparse
import gc
import re
import time
from collections import Counter, defaultdict
from dataclasses import replace
from statistics import mean

import trafilatura

from benchmarks.harness import report
from benchmarks.harness.labelled_pages import f1, pages
from crawler.parse.documents import parse_document

_TARGET = r"\((?:<[^>]*>|(?:[^\s()]|\([^\s()]*\))*)\)"
_IMAGES_AND_TARGETS = re.compile(rf"!\[(?:[^\]\\]|\\.)*\]{_TARGET}|(?<=\]){_TARGET}|(?<=```)\w+|\\(?=_)")


def ours(source):
    return parse_document(replace(source, markdown=True)).content.markdown


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="put the results in docs/benchmarks.md")
    options = parser.parse_args()
    gc.set_threshold(20_000, 20, 100)  # as in a worker
    readers = {
        "crawler": ours,
        "trafilatura": lambda source: trafilatura.extract(source.body),
        "plain": lambda source: parse_document(source).text,
    }
    held_out, scores, seconds = [page for page in pages() if page.is_held_out], defaultdict(list), Counter()
    for read in readers.values():  # loads models and word lists
        read(held_out[0].source)
    for page in held_out:
        row = []
        for name, read in readers.items():
            start = time.process_time()
            text = read(page.source) or ""
            seconds[name] += time.process_time() - start
            row.append(
                f1(_IMAGES_AND_TARGETS.sub("", text) if read is ours else text, page.labels["main_content"])
            )
        scores[page.labels["type"]].append(row)
        scores["all"].append(row)
    rows = [
        [kind, len(found), *(f"{mean(column):.3f}" for column in zip(*found, strict=True))]
        for kind, found in sorted(scores.items(), key=lambda pair: (pair[0] == "all", pair[0]))
    ]
    rows.append(["CPU, ms a page", "", *(f"{1000 * seconds[name] / len(held_out):.1f}" for name in readers)])
    table = report.table(["F1", "Pages", "Markdown", "trafilatura", "All visible text"], rows)
    whole = seconds["crawler"] / seconds["trafilatura"]
    added = (seconds["crawler"] - seconds["plain"]) / seconds["trafilatura"]
    text = (
        f"{table}\n\nMarkdown adds {added:.1%} of trafilatura's CPU to the reading of a page. "
        f"The whole reading, with links and forms, takes {whole:.1%}."
    )
    scored = ", ".join(f"{kind} {own} ({theirs})" for kind, _, own, theirs, _ in rows[:-1])
    brief = f"On {len(held_out)} pages: {scored}. All visible text scores {rows[-2][-1]}."
    report.publish("content", text, options.write, [f"trafilatura {trafilatura.__version__}"], brief)


if __name__ == "__main__":
    main()
