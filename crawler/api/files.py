"""Writing a file for the user."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from crawler.model.errors import CrawlerError


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """An earlier file is replaced only once the new one is whole, and keeps its permissions."""
    if path.is_symlink() or (path.exists() and not path.is_file()):  # such as /dev/stdout or a pipe
        with path.open("wb") as file:
            yield file
        return
    draft = path.with_name(f".{path.name[:50]}.{os.getpid()}.part")
    try:
        draft.touch(mode)
        with draft.open("wb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield file
        draft.replace(path)
    except OSError as error:
        raise CrawlerError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()
