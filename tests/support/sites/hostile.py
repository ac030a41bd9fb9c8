"""Answers that are made to exhaust a crawler, and how each must end."""

import gzip
import itertools
import zlib
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import brotli
import zstandard

from tests.support.servers.site import Raw, Reply

START = b"<title>Start</title><a href=/first>1</a>"
MEGABYTE = b" " * 2**20
XML = {"Content-Type": "text/xml"}


class Size(NamedTuple):
    answer: Callable  # of the Site
    codes: str  # any of these
    state: str = "done"
    title: str | None = "Start"


def check(size, row, page):
    assert (row.state, row.title) == (size.state, size.title)
    assert row.error_code in size.codes.split()
    assert row.error
    if size.state == "done":
        assert page.truncated


def endless(first, piece):
    return itertools.chain([first], itertools.repeat(piece))


def trickle(site, first):
    yield first
    while not site.closed.wait(1):
        yield b"x"


@cache
def bomb(coding, first=START, megabytes=400):
    if coding == "gzip":
        return gzip.compress(first) + gzip.compress(MEGABYTE) * megabytes
    if coding == "zstd":
        return zstandard.compress(first) + zstandard.compress(MEGABYTE * 40) * (megabytes // 40)
    if coding == "gzip, gzip":
        return zlib.compress(bomb("gzip", first, 10 * megabytes), wbits=31)
    packer = brotli.Compressor(quality=1)
    return b"".join(map(packer.process, [first, *[MEGABYTE] * megabytes])) + packer.finish()


def coded(coding):
    return Size(lambda site: Reply(headers={"Content-Encoding": coding}, body=bomb(coding)), "too_large")


def million_links():
    yield START
    for thousand in range(1000):
        yield b"".join(b"<a href=%d>" % (1000 * thousand + number) for number in range(1000))


def entities():
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    return f'<!DOCTYPE urlset [<!ENTITY e0 "ha">{levels}]><urlset><url><loc>&e12;</loc></url></urlset>'


HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
SIZES = {
    "endless_body": Size(lambda site: Reply(body=endless(START, b"<p>more words</p>" * 9999)), "too_large"),
    "byte_a_second": Size(lambda site: Reply(body=trickle(site, START)), "timeout"),
    "slow_headers": Size(lambda site: Raw(trickle(site, HEAD + b"X: ")), "timeout", "failed", None),
    "endless_headers": Size(
        lambda site: Raw(endless(HEAD, b"X: y\r\n" * 999)), "bad_response", "failed", None
    ),
    "gzip_bomb": coded("gzip"),
    "gzip_bomb_in_gzip": coded("gzip, gzip"),
    "brotli_bomb": coded("br"),
    "zstd_bomb": coded("zstd"),
    "sitemap_bomb": Size(lambda site: Reply(200, XML, bomb("gzip", b"<urlset>")), "too_large", title=None),
    "entity_bomb": Size(lambda site: Reply(200, XML, entities()), "bad_document", title=None),
    "million_links": Size(lambda site: Reply(body=million_links()), "too_many_links too_large"),
    "deep_html": Size(lambda site: Reply(body=START + b"<div>" * 100_000), "too_deep"),
    "deep_xml": Size(lambda site: Reply(200, XML, b"<urlset>" + b"<a>" * 100_000), "too_deep", title=None),
}
