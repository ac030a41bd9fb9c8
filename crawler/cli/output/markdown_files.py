"""Rows as a folder of Markdown files with front matter, laid out as their URLs are."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

from crawler.model.errors import CrawlerError, InvalidUrl
from crawler.rules.cells import UNSAFE, as_text
from crawler.rules.keys import url_hash
from crawler.rules.urls import canonical_typed, host_of, path_of
from crawler.store.mysql.query import Rows

_ODD = re.compile(r"[^\w.-]+|^[.-]")
_PAGE_ENDING = re.compile(r"\.(?:x?html?|php|aspx?|md)$", re.I)
_LONGEST_PART, _MOST_FOLDERS = 80, 9  # so that a path has under 1,024 bytes


def write_markdown_files(result: Rows, folder: Path) -> int:
    """Every column but `markdown` goes into the front matter."""
    names = [column.name for column in result.columns]
    if not {"url", "markdown"} <= {*names}:
        raise CrawlerError("Markdown files need the columns url and markdown.")
    taken: set[str] = set()
    for row in result.rows:
        values = dict(zip(names, row, strict=True))
        name = _name_for(url := str(values["url"]))
        while name.casefold() in taken:  # some file systems ignore case
            name += f"-{url_hash(url).hex()[:8]}"
        taken.add(name.casefold())
        markdown = as_text(values.pop("markdown") or "")
        front = "".join(f"{key}: {_scalar(value)}\n" for key, value in values.items() if value is not None)
        (path := folder / f"{name}.md").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"---\n{front}---\n\n{markdown}\n", encoding="utf-8", newline="")
    return len(taken)


def _name_for(text: str) -> str:
    try:
        url = canonical_typed(text)
    except InvalidUrl as error:
        raise CrawlerError(f"The column url must hold URLs. {error}") from None
    path, mark, query = path_of(url).partition("?")
    *folders, file = path.split("/")
    file = (_PAGE_ENDING.sub("", file) or "index") + mark + query
    folders = [host_of(url), *filter(None, folders)][:_MOST_FOLDERS]
    # No folder may have the name of a file.
    return "/".join([*(re.sub(r"(?i)\.(md)$", r"_\1", _safe(each)) for each in folders), _safe(file)])


def _safe(part: str) -> str:
    return _ODD.sub("_", unquote(part)).encode()[:_LONGEST_PART].decode(errors="ignore")


def _scalar(value: object) -> str:
    """YAML reads JSON's strings."""
    if isinstance(value, int):
        return str(value)
    quoted = json.dumps(as_text(value), ensure_ascii=False)
    return UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", quoted)
