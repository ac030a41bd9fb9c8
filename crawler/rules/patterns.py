"""Patterns that users and sites write. None of them backtracks, whatever the number of wildcards."""

import re
from collections.abc import Callable, Sequence
from fnmatch import translate
from functools import lru_cache
from urllib.parse import quote, unquote

from crawler.rules.urls import path_of, resolve

_LIKE_TOKEN = re.compile(r"\\.|.", re.S)
_PLAIN_PERCENT = re.compile(r"^%|%(?![0-9A-F]{2})")  # one that is no part of an escape such as %20
_ORIGIN = re.compile(r"https?://[^/*]+/", re.I)
_NEVER_STORED = re.compile(r'[^!-~]|["<>]')
_MEDIA_TYPE_GLOB = re.compile(r"(?:application|audio|font|image|model|text|video|\*(?=/\*$))/[^/]+")
# Missing from the table that some versions of Python ship.
_EXTRA_TYPES = {
    "flac": "audio/flac",
    "m4a": "audio/mp4",
    "oga": "audio/ogg",
    "ogg": "audio/ogg",
    "m4v": "video/mp4",
    "mkv": "video/x-matroska",
    "ogv": "video/ogg",
    "webp": "image/webp",
    "woff": "font/woff",
    "woff2": "font/woff2",
    "ttf": "font/ttf",
    "otf": "font/otf",
    "epub": "application/epub+zip",
    "gz": "application/gzip",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
}


@lru_cache(maxsize=1024)
def like(pattern: str) -> Callable[[str], bool]:
    """SQL's LIKE under a binary collation: `%`, `_`, and a backslash to escape them."""
    parts = [""]
    for token in _LIKE_TOKEN.findall(pattern):
        if token == "%":
            parts.append("")
        else:
            parts[-1] += "." if token == "_" else re.escape(token[-1])
    # The earliest match of each middle part is always the best, so an atomic group may commit to it.
    middle = "".join(f"(?>.*?{part})" for part in parts[1:-1])
    match = re.compile(parts[0] + middle + (f".*{parts[-1]}" if len(parts) > 1 else ""), re.S).fullmatch
    return lambda text: match(text) is not None


def as_like_pattern(typed: str) -> str:
    """From a flag: a LIKE pattern as it is; else a glob with `*`, or text that a URL must hold."""
    if _PLAIN_PERCENT.search(typed):
        return _escaped_as_stored(typed)
    if (origin := _ORIGIN.match(typed)) and (stored := resolve(origin[0], "/")):
        typed = stored + typed[origin.end() :]
    pattern = _escaped_as_stored(re.sub(r"[\\%_]", r"\\\g<0>", typed).replace("*", "%"))
    start = "" if typed.startswith(("http://", "https://", "*")) else "%"
    return start + pattern + ("" if "*" in typed else "%")


def _escaped_as_stored(pattern: str) -> str:
    return _NEVER_STORED.sub(lambda found: quote(found[0], errors="replace").replace("%", r"\%"), pattern)


def type_by_extension(url: str) -> str | None:
    _, dot, extension = path_of(url).partition("?")[0].rpartition("/")[2].lower().rpartition(".")
    return _types_by_extension().get(extension) if dot else None


@lru_cache(maxsize=1)
def _types_by_extension() -> dict[str, str]:
    import mimetypes

    # A new instance holds Python's own table, not this machine's, so that all workers agree.
    return {suffix[1:]: name for suffix, name in mimetypes.MimeTypes().types_map[True].items()} | _EXTRA_TYPES


class DownloadPatterns:
    """The globs of `crawl.download`: for a media type, or for a URL, its path or its file name."""

    def __init__(self, text: str | None) -> None:
        globs = [glob.strip("'\"") for glob in (text or "").lower().replace(",", " ").split()]
        self._type = _any_glob([glob for glob in globs if _MEDIA_TYPE_GLOB.fullmatch(glob)])
        url_globs = [glob for glob in globs if glob and not _MEDIA_TYPE_GLOB.fullmatch(glob)]
        self._url = _any_glob([f"*{glob}" if glob.startswith(".") else glob for glob in url_globs])

    def __bool__(self) -> bool:
        return bool(self._type or self._url)

    def matches(self, url: str, media_type: str | None) -> bool:
        """Without a media type, or with one that says nothing, the extension stands in for it."""
        if self._url:
            address = unquote(url.partition("?")[0]).lower()
            names = (address, unquote(path_of(url).partition("?")[0]).lower(), address.rpartition("/")[2])
            if any(map(self._url.match, names)):
                return True
        if not self._type:
            return False
        media_type = (media_type or "").partition(";")[0].strip().lower()
        if media_type and self._type.match(media_type):
            return True
        if media_type in ("", "application/octet-stream", "binary/octet-stream"):
            return bool((guess := type_by_extension(url)) and self._type.match(guess))
        return False


def _any_glob(globs: Sequence[str]) -> re.Pattern[str] | None:
    return re.compile("|".join(map(translate, globs))) if globs else None
