"""A page's content hash as it comes out on lxml's tree, which differs from a browser's on broken markup.

Rows with `document.hash_version` 1 hold such a hash. A page that still gives it has not changed.
"""

import re
from dataclasses import replace

from crawler.model.document import Source
from crawler.parse.charset import as_utf8
from crawler.parse.extractors.tree import lxml_tree
from crawler.parse.html.document import read_tree
from crawler.parse.html.tree import Element, Text, Tree, html_encoding

_ODD_IN_NAMES = re.compile(r"[^\w:-]")  # libxml2 takes names that no element may be given


def lxml_content_hash(source: Source) -> bytes | None:
    encoding = html_encoding(source)
    holder = Element("div")
    to_copy = [(lxml_tree(as_utf8(source.body, encoding))[0], holder)]
    while to_copy:
        original, parent = to_copy.pop()
        tag = "div" if original.tag == "template" and original.get("shadowrootmode") else str(original.tag)
        if tag != "template":
            attributes = {name: value for name, value in original.items() if not _ODD_IN_NAMES.search(name)}
            parent.append(copy := Element(_ODD_IN_NAMES.sub("_", tag), attributes))
            copy.append(Text(original.text or ""))
            to_copy += [(child, copy) for child in reversed(original)]
        parent.append(Text(original.tail or ""))
    return read_tree(
        replace(source, markdown=False), Tree(next(holder.iter_elements("html")), encoding, None)
    ).content_hash
