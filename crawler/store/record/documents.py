"""Writing what a page holds: its fields, sitemap entries, forms, text and file."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import orjson

from crawler.model.document import Content, Document, Preview
from crawler.model.work import Outcome
from crawler.rules.keys import url_hash
from crawler.store.mysql.sql import Sql, fit
from crawler.store.record import facts

MAX_TITLE_CHARS = 1000
MAX_TEXT_CHARS = 2_000_000
_MAX_JSON_BYTES = 500_000
_MAX_KEY_BYTES = 65_535  # of MySQL
_MAX_JSON_DEPTH = 24  # MariaDB refuses more than 31 levels
_PARTS = {
    "document": "id",
    "sitemap_entry": "sitemap_id",
    "form": "url_id",
    "page_text": "id",
    "page_content": "id",
    "file": "url_id",
}


def delete_documents(sql: Sql, ids: Collection[int]) -> None:
    for table, key in _PARTS.items():
        sql.delete(table, key, ids)
    facts.delete_facts(sql, ids)


def insert_documents(sql: Sql, outcomes: Sequence[Outcome]) -> None:
    pages = [(outcome.claim.id, outcome.document) for outcome in outcomes if outcome.document]
    sql.insert(
        "INSERT INTO document (id, description, h1, language, canonical, robots, word_count, meta, "
        "preview, signature, bytes, duration_ms, rendered, truncated, content_hash, etag, last_modified, "
        "recipe, recrawl_interval, hash_version)",
        (_document_row(outcome, outcome.document) for outcome in outcomes if outcome.document),
    )
    sql.insert(
        "INSERT INTO sitemap_entry (sitemap_id, position, url_hash, url, is_sitemap, lastmod)",
        (
            (id, position, url_hash(entry.url), *entry)
            for id, document in pages
            for position, entry in enumerate(document.sitemap, 1)
        ),
    )
    sql.insert(
        "INSERT INTO form (url_id, position, action, method, fields)",
        (
            (id, position, form.action, fit(form.method, 8), _json(form.fields) or "[]")
            for id, document in pages
            for position, form in enumerate(document.forms[:1000], 1)
        ),
    )
    sql.insert(
        "INSERT INTO page_text (id, text)",
        (
            (each.claim.id, fit(each.document.text or "", MAX_TEXT_CHARS))
            for each in outcomes
            if each.keeps_text and each.document and each.document.text
        ),
    )
    facts.insert_facts(sql, outcomes)
    insert_contents(sql, {id: document.content for id, document in pages if document.content})
    sql.insert(
        "INSERT INTO file (url_id, sha256, path, bytes)",
        ((outcome.claim.id, *outcome.file) for outcome in outcomes if outcome.file),
    )


def insert_contents(sql: Sql, contents: Mapping[int, Content]) -> None:
    sql.insert(
        "INSERT INTO page_content (id, markdown, content_hash, author, published_at, note)",
        (
            (
                id,
                fit(markdown, MAX_TEXT_CHARS) or "",
                hash[:16].hex(),
                fit(author, 1000),
                time,
                fit(note, 1000),
            )
            for id, (markdown, hash, author, time, note) in contents.items()
        ),
    )


def refresh_versions(sql: Sql, outcomes: Sequence[Outcome]) -> None:
    """For pages that answered 304."""
    text = "VARCHAR(255) CHARACTER SET utf8mb4"
    sql.update(
        "document",
        {"etag": text, "last_modified": text, "recrawl_interval": "DOUBLE"},
        [
            (outcome.claim.id, version.etag, version.last_modified, version.recrawl_interval)
            for outcome in outcomes
            if (version := outcome.version) and version != outcome.claim.previous
        ],
    )


def _document_row(outcome: Outcome, document: Document) -> tuple[Any, ...]:
    return (
        outcome.claim.id,
        fit(document.description, 4000),
        fit(document.h1, MAX_TITLE_CHARS),
        fit(document.language, 35),
        fit(document.canonical, 8000),
        fit(document.robots, 255),
        document.word_count,
        _json(document.meta) if document.meta else "{}",
        _preview_json(document.preview) if document.preview and any(document.preview) else None,
        document.signature,
        outcome.bytes,
        round(outcome.duration * 1000),
        outcome.rendered,
        outcome.error_code is not None,
        *(outcome.version or ()),
    )


def _preview_json(preview: Preview) -> str | None:
    return _json({name: value for name, value in preview._asdict().items() if value})


def _json(value: Any) -> str | None:
    """JSON that both servers accept. What is too deep or too large is left out."""
    try:
        encoded = orjson.dumps(value)
        if encoded.count(b"{") + encoded.count(b"[") <= _MAX_JSON_DEPTH and len(encoded) <= _MAX_KEY_BYTES:
            return encoded.decode()
    except orjson.JSONEncodeError:
        pass
    value = _tamed(value, _MAX_JSON_DEPTH)
    if isinstance(value, dict):  # keep the small members, such as OpenGraph beside a huge JSON-LD
        room = _MAX_JSON_BYTES // max(min(len(value), 10), 1)
        value = {key: member for key, member in value.items() if len(orjson.dumps(member)) <= room}
    encoded = orjson.dumps(value)
    return encoded.decode() if len(encoded) <= _MAX_JSON_BYTES else None


def _tamed(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return fit(value, _MAX_JSON_BYTES)
    if isinstance(value, int) and abs(value) >= 2**63:
        return str(value)
    if hasattr(value, "__dataclass_fields__"):
        value = {name: getattr(value, name) for name in value.__dataclass_fields__}
    if isinstance(value, dict):
        return (
            {fit(str(key), 1000): _tamed(each, depth - 1) for key, each in value.items()} if depth else None
        )
    if isinstance(value, list | tuple):
        return [_tamed(member, depth - 1) for member in value] if depth else None
    return value if isinstance(value, int | float | None) else fit(str(value), 1000)
