"""What programs were written against: flags, Python names, and the migrations that made their tables."""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from tests.support.release import RELEASES, ROOT, git, installed

pytestmark = pytest.mark.parametrize("commit", RELEASES.values(), ids=RELEASES)


@cache
def interface_of(python):
    script = Path(__file__).with_name("describe_interface.py")
    return json.loads(subprocess.check_output([python, "-I", script]))


@pytest.mark.parametrize(
    ("part", "example"),
    [("flags", "run --engine curl"), ("python_names", "crawler.run_crawl(max_depth=…)")],
)
def test_released_names_remain(commit, part, example):
    released = interface_of(installed(commit) / "python")[part]
    assert example in released
    assert sorted({*released} - {*interface_of(sys.executable)[part]}) == []


def test_released_migrations_are_unchanged(commit):
    paths = git("ls-tree", "--name-only", commit, "migrations/versions/").decode().split()
    assert paths
    assert [path for path in paths if (ROOT / path).read_bytes() != git("show", f"{commit}:{path}")] == []
