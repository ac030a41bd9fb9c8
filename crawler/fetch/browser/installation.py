"""Which browser this machine has, and how it is to be run. Playwright is not imported for that."""

import importlib
import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from crawler.model.errors import CrawlerError

# The headless shell paints no tabs and toolbars, which is most of what a small page costs.
_COMMANDS = (
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome-stable",
    "google-chrome",
)
_APPLICATIONS = tuple(
    f"/Applications/{name}.app/Contents/MacOS/{name}" for name in ("Chromium", "Google Chrome")
)


@dataclass(frozen=True, slots=True)
class Installation:
    executable: str | None  # None is the one that Playwright has downloaded
    sandbox: bool


def pool_size(environ: Mapping[str, str]) -> int:
    text = environ.get("CRAWLER_BROWSERS") or "2"
    if not (text.isascii() and text.isdigit() and len(text) <= 2):
        raise CrawlerError(f"CRAWLER_BROWSERS takes a number from 0 to 99, not {text!r}.")
    return int(text)


def find_installation(environ: Mapping[str, str]) -> Installation | str:
    """Or what is missing."""
    importlib.invalidate_caches()  # the extra may have been installed since the last look
    if not all(map(find_spec, ("playwright", "websockets"))):
        return "the extra `browser` is not installed (pip install '.[browser]')"
    # Chromium refuses to start its sandbox as root.
    sandbox = os.geteuid() != 0 and environ.get("CRAWLER_BROWSER_SANDBOX") != "0"
    named = environ.get("CRAWLER_CHROMIUM")
    for command in [named] if named else (*_COMMANDS, *_APPLICATIONS):
        if executable := shutil.which(command, path=environ.get("PATH")):
            return Installation(executable, sandbox)
    if named:
        return f"CRAWLER_CHROMIUM names {named!r}, which is not a program"
    if any(_downloads(environ).glob("chromium*/INSTALLATION_COMPLETE")):
        return Installation(None, sandbox)
    return "Chromium is not installed (apt install chromium, or playwright install chromium)"


def _downloads(environ: Mapping[str, str]) -> Path:
    if chosen := environ.get("PLAYWRIGHT_BROWSERS_PATH"):
        return Path(chosen)
    cache = "~/Library/Caches" if sys.platform == "darwin" else environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(cache), "ms-playwright")  # noqa: PTH111  # pathlib's raises without a home
