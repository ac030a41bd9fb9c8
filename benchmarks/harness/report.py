"""Tables for the terminal, and the same between a section's markers in docs/benchmarks.md."""

import argparse
import os
import platform
import re
import shlex
import statistics
import sys
from pathlib import Path

import psutil

from benchmarks.harness.processes import ROOT

DOCUMENT = ROOT / "docs" / "benchmarks.md"


def positive(text):
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def names_from(choices):
    """An argument type for names that are separated by commas."""

    def names(text):
        if unknown := set(text.split(",")) - set(choices):
            raise argparse.ArgumentTypeError(f"'{min(unknown)}' is not one of {', '.join(choices)}")
        return text.split(",")

    return names


def new_parser(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=_Formatter)
    parser.add_argument("--runs", type=positive, default=3, help="the median of these is reported")
    parser.add_argument("--write", action="store_true", help="put the results in docs/benchmarks.md")
    return parser


class _Formatter(argparse.RawDescriptionHelpFormatter, argparse.ArgumentDefaultsHelpFormatter):
    pass


def note(text):
    print(text, file=sys.stderr, flush=True)


def medians(runs):
    """Of each figure in a list of dictionaries."""
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}


def table(header, rows):
    """Markdown that also reads well in a terminal. All columns but the first are aligned right."""
    cells = [[str(cell) for cell in row] for row in [header, *rows]]
    first, *others = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in others)])
    return "\n".join(
        "| " + " | ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]) + " |" for row in cells
    )


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Python {platform.python_version()}"
    )


def publish(section, text, write, versions=(), brief=None, document=DOCUMENT):
    """Prints `text` with its command, hardware and versions.

    `write` also puts it in the document, or in its place `brief`, which stands within a line.
    """
    module = sys.modules["__main__"].__spec__
    arguments = [argument for argument in sys.argv[1:] if argument != "--write"]
    command = shlex.join(["python", "-m", module.name if module else "benchmarks", *arguments])
    print(f"\n{text}\n\n`{command}` on {', '.join([machine(), *versions])}.\n", flush=True)
    if not write:
        return
    if unnamed := [each for each in (machine(), *versions) if each not in document.read_text()]:
        sys.exit(f"{document} says that its figures are from elsewhere: it does not name {unnamed[0]}.")
    replace_section(document, section, f"{brief} `{command}`" if brief else f"\n{text}\n\n`{command}` ")


def replace_section(document, section, text):
    start, end = f"<!-- {section} -->", f"<!-- /{section} -->"
    before, has_start, rest = document.read_text().partition(start)
    _, has_end, after = rest.partition(end)
    if not (has_start and has_end):
        sys.exit(f"{document} needs the markers {start} and {end}.")
    document.write_text(f"{before}{start}{text}{end}{after}")
