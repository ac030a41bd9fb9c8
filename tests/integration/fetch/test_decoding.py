import gzip
import tracemalloc

from crawler.fetch.decoding import decode_file
from crawler.model.errors import ErrorCode
from crawler.model.http import Headers

GZIP = Headers([("Content-Encoding", "gzip")])


def test_nothing_to_undo(tmp_path):
    path = tmp_path / "body"
    path.write_bytes(gzip.compress(b"an archive, to be kept as it is"))
    assert decode_file(path, Headers(), 999) == (path, None)


def test_streams_and_leaves_one_file(tmp_path):
    path = tmp_path / "body"
    path.write_bytes(gzip.compress(bytes(2**25), 1))
    tracemalloc.start()
    try:
        decoded, problem = decode_file(path, GZIP, 2**25)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()
    assert (problem, decoded.read_bytes() == bytes(2**25), list(tmp_path.iterdir())) == (
        None,
        True,
        [decoded],
    )


def test_is_capped(tmp_path):
    path = tmp_path / "body"
    path.write_bytes(gzip.compress(b"0123456789"))
    decoded, problem = decode_file(path, GZIP, 4)
    assert (decoded.read_bytes(), problem) == (b"0123", ErrorCode.TOO_LARGE)
