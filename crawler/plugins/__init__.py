"""Hook specifications and loading. A plugin imports what it needs from here."""

import pluggy

from crawler.model.document import Document, Link, LinkKind, Source
from crawler.plugins.specs import Page

__all__ = ["Document", "Link", "LinkKind", "Page", "Source", "hookimpl"]

hookimpl = pluggy.HookimplMarker("crawler")
