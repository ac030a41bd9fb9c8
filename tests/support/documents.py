"""Parse a body as a worker would."""

from crawler.model.document import Source
from crawler.model.http import Headers
from crawler.parse.documents import parse_document
from crawler.parse.media import sniff


def source(body, content_type="text/html", url="http://h/dir/page", headers=(), **options):
    body = body.encode() if isinstance(body, str) else body
    fields = Headers([*([("Content-Type", content_type)] if content_type else []), *headers])
    return Source(url, fields, body, sniff(fields, body), **options)


def parse(body, content_type="text/html", **options):
    return parse_document(source(body, content_type, **options))


def targets(document):
    return [link.url.removeprefix("http://h") for link in document.links]


def kinds(document):
    return {link.url.rpartition("/")[2]: link.kind for link in document.links}
