"""Filling an outcome in from a body: decoded, parsed, rendered and extracted, or stored as a file."""

from collections.abc import Sequence
from dataclasses import replace

from xxhash import xxh3_128_digest

from crawler.fetch.decoding import decode
from crawler.model.document import Document, Link, LinkKind, Source
from crawler.model.errors import BadDownload, ErrorCode, StorageUnavailable
from crawler.model.extraction import Extraction, Extractor
from crawler.model.http import BodyPlan, Exchange, Failure, Response
from crawler.model.work import Hold, Outcome
from crawler.parse.documents import header_links
from crawler.parse.media import is_html, sniff
from crawler.rules.forms import submissions
from crawler.rules.hosts.robots import product_token
from crawler.rules.policy import Treatment
from crawler.rules.retry import REDIRECTS
from crawler.worker.turns.client import Context, Steps

CUTS = {
    ErrorCode.TOO_LARGE: "The body is too large. Raise setting.max_bytes, or max_file_bytes for a download.",
    ErrorCode.TIMEOUT: "The body did not arrive in time. Raise setting.timeout if the server is merely slow.",
    ErrorCode.TRUNCATED: "The server closed the connection before the end of the body. Queue it again later.",
    ErrorCode.BAD_ENCODING: "The compressed body is damaged, so only its start could be read.",
    ErrorCode.TOO_MANY_LINKS: "The page has more links than are kept, so the last ones were left out.",
    ErrorCode.TOO_DEEP: "The document is nested too deeply to be read in full.",
    ErrorCode.BAD_DOCUMENT: "The document is malformed, so only a part could be read.",
    ErrorCode.BAD_REDIRECT: "The Location header is not an http or https URL, so the redirect ends here.",
}
_LINK_KINDS = {"follow": LinkKind.EXTRACTED, "download": LinkKind.DOWNLOAD}


def read_body(
    context: Context,
    outcome: Outcome,
    exchange: Exchange,
    treatment: Treatment,
    extractors: Sequence[Extractor],
) -> Steps[Failure | Hold | None]:
    tools, response = context.tools, exchange.response
    if response.plan is BodyPlan.SKIP:
        outcome.document = _unread(response)
        return None
    body, cut = decode(response, context.policy.settings.max_bytes)
    if tools.credentials:
        body = tools.credentials.redact(body)
    agent = product_token(context.policy.settings.user_agent)
    source = Source(response.url, response.headers, body, sniff(response.headers, body), agent)
    outcome.content_type = source.media_type if body else outcome.content_type
    document = tools.plugins.parse(source) or Document(
        links=header_links(response.url, response.headers, agent)
    )
    if 200 <= response.status < 300:
        if treatment.render and is_html(source.media_type) and outcome.claim.is_page:
            seen = yield from tools.renderer.render(context, outcome, exchange, source, document)
            if not isinstance(seen, tuple):
                return seen
            source, document = seen
        outcome.extractions = tools.extractors.run(source, extractors) if extractors else ()
        links = [*document.links, *_asked_for(outcome.extractions, document, treatment)]
    else:  # an error page has a title, but its links are not the site's
        links, document = [], replace(document, sitemap=(), forms=())
        if response.status in REDIRECTS and response.headers.get("location"):
            cut = ErrorCode.BAD_REDIRECT
    if tools.plugins.uses("record_page") or (outcome.rendered and treatment.archive):
        outcome.source = source
    targets = [link.url for link in links] + [entry.url for entry in document.sitemap]
    outcome.verdicts = tools.plugins.judge_links(source.url, targets)
    outcome.document = replace(
        document,
        links=links,
        text=document.text if treatment.store_text or outcome.source else None,
        content_hash=(document.content_hash or xxh3_128_digest(source.body))[:16],
    )
    outcome.keeps_text = treatment.store_text
    _mark(outcome, response.cut or cut or document.cut)
    return None


def take_spool(
    context: Context, outcome: Outcome, exchange: Exchange, as_file: bool, as_capture: bool
) -> Steps[Hold | None]:
    response, keeper = exchange.response, context.tools.keeper
    outcome.bytes = response.spool.stat().st_size if response.spool else 0
    outcome.document = _unread(response)
    _mark(outcome, response.cut)
    try:
        future = keeper.take_spool(exchange, as_file and not response.cut, as_capture)
        yield future
        outcome.file = future.result()
    except BadDownload as error:
        _mark(outcome, error.code)
    except StorageUnavailable as error:
        keeper.note_problem(str(error))
        return Hold.STORAGE
    if outcome.file:
        outcome.document = replace(outcome.document, content_hash=bytes.fromhex(outcome.file.sha256)[:16])
    return None


def _unread(response: Response) -> Document:
    """Without the body, its headers are all that can show a change."""
    marks = [response.headers.get(name) for name in ("etag", "last-modified", "content-length")]
    return Document(
        links=header_links(response.url, response.headers) if response.status < 300 else (),
        content_hash=xxh3_128_digest(ascii((response.url, response.status, marks)).encode()),
    )


def _asked_for(extractions: Sequence[Extraction], document: Document, treatment: Treatment) -> list[Link]:
    """The links that the user's extractors and the crawl's forms add."""
    links = [
        Link(url, _LINK_KINDS[each.extractor.action], each.extractor.name)
        for each in extractions
        if each.extractor.action in _LINK_KINDS
        for url in each.values
    ]
    for form in document.forms if treatment.max_form_urls else ():
        links += [
            Link(url, LinkKind.FORM) for url in submissions(form, treatment.keywords, treatment.max_form_urls)
        ]
    return list({(link.url, link.kind): link for link in links}.values())


def _mark(outcome: Outcome, cut: ErrorCode | None) -> None:
    if cut:
        outcome.error_code, outcome.error = cut, CUTS.get(cut, "Only a part of the document could be read.")
