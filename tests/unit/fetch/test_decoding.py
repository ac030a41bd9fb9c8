import gzip
import random
import tracemalloc
import zlib

import brotli
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.fetch.decoding import ACCEPT_ENCODING, decode
from crawler.model.errors import ErrorCode
from crawler.model.http import Headers, Response

TEXT = random.Random(0).randbytes(400_000).hex().encode()
ENCODERS = {
    "gzip": lambda data: gzip.compress(data, 1),
    "deflate": lambda data: zlib.compress(data, 1),
    "br": lambda data: brotli.compress(data, quality=2),
    "zstd": zstandard.compress,
}
each_coding = pytest.mark.parametrize("coding", ACCEPT_ENCODING.split(", "))


def run(body, *codings, max_bytes=2**24, cut=None):
    headers = Headers(("Content-Encoding", coding) for coding in codings)
    return decode(Response("http://a/", 200, headers, body, cut=cut), max_bytes)


@each_coding
@pytest.mark.parametrize("text", [b"", b"x", TEXT, bytes(2**20)], ids=len)
def test_round_trip_at_exactly_the_limit(coding, text):
    assert run(ENCODERS[coding](text), coding.upper(), max_bytes=len(text)) == (text, None)


def test_mislabelled_relatives_of_deflate():
    assert run(zlib.compress(TEXT, wbits=-15), "deflate") == (TEXT, None)
    assert run(gzip.compress(b"a"), "deflate") == run(zlib.compress(b"a"), "x-gzip") == (b"a", None)


def test_stacked_codings():
    body = ENCODERS["br"](ENCODERS["gzip"](TEXT))
    assert run(body, "gzip, br") == run(body, "gzip", "identity", "br") == (TEXT, None)
    assert run(body, "gzip," * 1000) == (b"", ErrorCode.BAD_ENCODING)


@pytest.mark.parametrize("coding", ["utf-8", "none", "identity", "", "binary, 8bit"])
def test_a_name_that_is_no_coding_is_ignored(coding):
    assert run(b"plain", coding) == (b"plain", None)


@each_coding
def test_an_empty_body_is_not_damaged(coding):
    assert run(b"", coding) == (b"", None)


@pytest.mark.parametrize("coding", ["gzip", "zstd"])
def test_several_members(coding):
    assert run(ENCODERS[coding](TEXT) + ENCODERS[coding](b"more"), coding) == (TEXT + b"more", None)


def test_bytes_after_a_gzip_stream_are_ignored():
    assert run(gzip.compress(b"text") + b"\r\n<!-- cached -->", "gzip") == (b"text", None)


def test_a_wrong_checksum_loses_no_text():
    assert run(gzip.compress(TEXT)[:-8] + bytes(8), "gzip") == (TEXT, ErrorCode.BAD_ENCODING)


@each_coding
def test_a_stream_that_stops_early_gives_its_start(coding):
    body = ENCODERS[coding](TEXT)[:-100]
    content, problem = run(body, coding)
    assert (problem, len(content) > len(TEXT) / 2) == (ErrorCode.BAD_ENCODING, True)
    assert TEXT.startswith(content)
    assert run(body, coding, cut=ErrorCode.TRUNCATED) == (content, None)


@each_coding
def test_a_bomb_is_stopped_while_inflating(coding):
    bomb = ENCODERS[coding](bytes(2**26))
    tracemalloc.start()
    try:
        assert run(bomb, coding, max_bytes=1000) == (bytes(1000), ErrorCode.TOO_LARGE)
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20
    finally:
        tracemalloc.stop()


def test_a_bomb_that_holds_no_content_is_stopped_too():
    assert run(gzip.compress(gzip.compress(b"") * 10**5), "gzip, gzip", max_bytes=9)[1] is ErrorCode.TOO_LARGE


@each_coding
@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 200), st.binary(max_size=50))
def test_no_damage_raises(coding, position, junk):
    body = ENCODERS[coding](TEXT[:300])
    content, problem = run(body[:position] + junk + body[position + 1 :], coding, max_bytes=500)
    assert len(content) <= 500
    assert problem in (None, ErrorCode.BAD_ENCODING, ErrorCode.TOO_LARGE)
