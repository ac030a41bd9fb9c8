"""Downloads, each named after its content, so that no server can choose a place or replace another file."""

import hashlib
import mimetypes
import re
from pathlib import Path

from crawler.archive.disk import writing_to
from crawler.archive.storage import Storage
from crawler.model.work import StoredFile
from crawler.rules.urls import path_of

_EXTENSION = re.compile(r"(?:\.tar)?\.[a-z0-9]{1,8}$")
# What a URL ends in when a program sends the file, and what a web server would run if it met it.
_PROGRAM = re.compile(r"\.(?:ph[pt]\w*|phar|as[hmp]x?|jspx?|cgi|cfm|do|action|shtml|htaccess)")


def store_download(storage: Storage, path: Path, url: str, media_type: str) -> StoredFile:
    """Takes the file away."""
    with writing_to(path.parent), path.open("rb") as file:
        sha256, size = hashlib.file_digest(file, "sha256").hexdigest(), file.tell()
    key = f"files/{sha256[:2]}/{sha256}{extension_for(url, media_type)}"
    storage.put_file(path, key)
    return StoredFile(sha256, f"{storage.location}/{key}", size)


def extension_for(url: str, media_type: str) -> str:
    found = _EXTENSION.search(path_of(url).partition("?")[0][-20:].lower())
    if found and not _PROGRAM.fullmatch(found[0].removeprefix(".tar")) and not found[0][1:].isdigit():
        return found[0]
    guessed = mimetypes.guess_extension(media_type) or ""
    return guessed if _EXTENSION.fullmatch(guessed) and not _PROGRAM.fullmatch(guessed) else ""
