"""A visit's wait for the reading of its PDF."""

from dataclasses import replace
from pathlib import Path

from crawler.fetch.decoding import decode, is_encoded
from crawler.model.document import Document
from crawler.model.errors import ErrorCode
from crawler.model.http import Response
from crawler.model.work import Outcome
from crawler.parse.headers import allows_following, header_links, robots_directives
from crawler.parse.media import declared_type, is_pdf
from crawler.parse.pdf.runner import Job, PdfReader
from crawler.rules.hosts.robots import product_token
from crawler.rules.outcomes import CUTS
from crawler.worker.turns.client import HostClient
from crawler.worker.turns.running import Steps


def content_of_spool(response: Response, max_bytes: int) -> tuple[bytes | Path | None, ErrorCode | None]:
    """With the reason if it is only a part. No content if the file is no PDF."""
    assert response.spool
    is_packed = is_encoded(response.headers)
    with response.spool.open("rb") as file:
        start, cut = decode(replace(response, body=file.read(max_bytes if is_packed else 2048)), max_bytes)
    if not is_pdf(declared_type(response.headers)[0], start):
        return None, None
    if not is_packed:
        return response.spool, None
    return start, ErrorCode.TOO_LARGE if response.spool.stat().st_size > max_bytes else cut


def read_pdf(
    pdfs: PdfReader, client: HostClient, outcome: Outcome, response: Response, content: bytes | Path
) -> Steps[Document]:
    """Notes in the outcome why the PDF could not be read whole."""
    policy, agent = (
        client.policy.for_url(outcome.claim.memberships),
        product_token(client.settings.user_agent),
    )
    robots = robots_directives(response.headers, agent=agent)
    wants_text = policy.wants_pdf_text(outcome.claim)
    future = pdfs.read(Job(response.url, content, wants_text, policy.markdown, allows_following(robots)))
    try:
        yield future
    finally:
        future.cancel()  # if the visit was given up
    document, reason, _ = future.result()
    if document.cut:
        outcome.error_code, outcome.error = document.cut, reason or CUTS[document.cut]
    outcome.content_type = "application/pdf"
    links = [*document.links, *header_links(response.url, response.headers, agent)]
    canonical = next((link.url for link in links if "canonical" in (link.rel or "").split()), None)
    return replace(document, links=links, robots=robots, canonical=canonical)
