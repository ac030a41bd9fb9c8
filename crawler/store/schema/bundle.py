"""The revisions and views that came with this version, read without importing alembic."""

import hashlib
import re
from graphlib import TopologicalSorter
from pathlib import Path

from crawler.store.mysql.script import split_statements

_PACKAGE = Path(__file__).resolve().parents[2]
ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent

_REVISION = re.compile(r"""^(revision|down_revision)\b[^=\n]*=\s*["'](\w+)["']""", re.MULTILINE)
_VIEW_NAME = re.compile(r"CREATE\s+OR\s+REPLACE\s[^(]*?\bVIEW\s+`?(\w+)", re.IGNORECASE)
_SOURCE = re.compile(r"\b(?:FROM|JOIN|STRAIGHT_JOIN)[\s(]+`?(\w+)", re.IGNORECASE)
_STRING_OR_COMMENT = re.compile(r"'(?:[^'\\]|\\.)*'|--\s[^\n]*|/\*.*?\*/", re.DOTALL)


def revisions() -> list[str]:
    """Oldest first."""
    parents: dict[str, list[str]] = {}
    for path in (ROOT / "migrations" / "versions").glob("*.py"):
        names = dict(_REVISION.findall(path.read_text(encoding="utf-8")))
        if "revision" in names:
            parents[names["revision"]] = [names["down_revision"]] if "down_revision" in names else []
    return list(TopologicalSorter(parents).static_order())


def views() -> dict[str, str]:
    """Each view's statement by name, after those of the views that it reads."""
    statements: dict[str, str] = {}
    sources: dict[str, list[str]] = {}
    for path in _view_files():
        (statement,) = split_statements(path.read_text(encoding="utf-8").splitlines(keepends=True))
        code = _STRING_OR_COMMENT.sub(" ", statement)
        (name,) = _VIEW_NAME.findall(code)
        statements[name], sources[name] = statement, _SOURCE.findall(code)
    graph = {name: sorted((set(read) & statements.keys()) - {name}) for name, read in sources.items()}
    return {name: statements[name] for name in TopologicalSorter(graph).static_order()}


def views_digest() -> str:
    text = "\0".join(path.read_text(encoding="utf-8") for path in _view_files())
    return hashlib.sha256(text.encode()).hexdigest()


def _view_files() -> list[Path]:
    return sorted((ROOT / "sql" / "views").glob("*.sql"))
