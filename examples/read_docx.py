"""Give Word documents a title and searchable text.

crawler --plugin examples/read_docx.py --store-text https://intranet.example/
"""

import io
import zipfile

from lxml import etree

from crawler.plugins import Document, Source, hookimpl

DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


@hookimpl
def reads_media_type(media_type: str) -> bool | None:
    return media_type == DOCX or None


@hookimpl
def parse_document(source: Source) -> Document | None:
    if source.media_type != DOCX:
        return None
    with zipfile.ZipFile(io.BytesIO(source.body)).open("word/document.xml") as part:
        root = etree.fromstring(part.read(20_000_000))  # bounded, since a small zip can hold gigabytes
    lines = ["".join(paragraph.itertext("{*}t")) for paragraph in root.iter("{*}p")]
    return Document(title=next(filter(None, lines), None), text="\n".join(lines))
