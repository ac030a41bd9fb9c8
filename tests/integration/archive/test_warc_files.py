"""WARC files in a folder: rotation, repair, and reading damaged ones."""

import gzip
import io
import random
import resource
import shutil
from datetime import datetime

import pytest

from crawler.archive.folder import FolderStorage
from crawler.archive.leftovers import repair_storage
from crawler.archive.reading import read_response
from crawler.archive.records import Payload, Writer, opening
from crawler.model.capture import Capture, Place
from crawler.model.errors import StorageUnavailable
from crawler.model.http import Exchange, Headers, Request, Response
from tests.support.archive import all_records, warcs

URL, DATE = "http://a.test/", datetime(2024, 1, 2)


def append(storage, body):
    exchange = Exchange(Request(URL, {}, 1, 1), Response(URL, 200, Headers([("A", "b\r\nC: d")]), body))
    _, length = Writer(out := io.BytesIO()).response(
        exchange, Payload(io.BytesIO(body), len(body), "0"), DATE
    )
    key, offset = storage.append_warc(out.getvalue(), opening)
    return Capture(URL, DATE, 200, None, "0", len(body), False, Place(key, offset, length))


def test_files_are_rotated_and_each_starts_with_warcinfo(tmp_path):
    storage, noise = FolderStorage(tmp_path, warc_bytes=25_000), random.Random(0).randbytes
    bodies = [noise(10_000) for _ in range(5)]
    captures = [append(storage, body) for body in bodies]
    storage.close()
    assert [read_response(storage, capture).body for capture in captures] == bodies
    assert read_response(storage, captures[0]).headers.fields == [("A", "b  C: d")]
    assert len(warcs(tmp_path)) == sum(each.type == "warcinfo" for each in all_records(tmp_path)) == 3


@pytest.mark.parametrize("hint", [b"", b"%020d" % 10**9, b"\0" * 20])
def test_a_file_that_was_cut_anywhere_is_repaired_but_not_while_it_is_open(tmp_path, hint):
    storage = FolderStorage(live := tmp_path / "live")
    first, second = append(storage, b"small"), append(storage, bytes(3_000_000))
    whole = (path := warcs(live)[0]).read_bytes()
    path.write_bytes(whole + b"\x1f\x8b")
    repair_storage(live)
    assert path.read_bytes() == whole + b"\x1f\x8b"

    ends = [0, *(end for _, at, size in (first.place, second.place) for end in (at, at + size)), len(whole)]
    for size in {max(end + step, 0) for end in ends for step in (-9, -1, 0, 1, 40)}:
        dead = shutil.copytree(live, tmp_path / str(size))
        warcs(dead)[0].write_bytes((whole + bytes(99))[:size])
        next(dead.glob("incoming/*")).write_bytes(hint)
        repair_storage(dead)
        end = max(end for end in ends if end <= size)
        assert [each.read_bytes() for each in warcs(dead)] == ([whole[:end]] if end else [])
        assert not list(dead.glob("incoming/*"))
    storage.close()


def test_a_write_that_fails_halfway_leaves_the_file_whole(tmp_path):
    storage, limits = FolderStorage(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    append(storage, b"before")
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(StorageUnavailable, match="File too large"):
            append(storage, random.Random(0).randbytes(10_000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    append(storage, b"after")
    storage.close()
    assert all(gzip.decompress(path.read_bytes()) for path in warcs(tmp_path))
    assert sorted(each.payload for each in all_records(tmp_path) if each.type == "response") == [
        b"after",
        b"before",
    ]


def test_a_damaged_record_is_reported_and_no_row_can_point_outside(tmp_path):
    storage = FolderStorage(tmp_path)
    capture = append(storage, random.Random(0).randbytes(100_000))
    storage.close()
    whole = (path := warcs(tmp_path)[0]).read_bytes()
    start = capture.place.offset
    for damaged in (whole[:start], whole[:50_000], whole[:50_000] + b"flipped" + whole[50_007:], whole[1:]):
        path.write_bytes(damaged)
        with pytest.raises(StorageUnavailable, match="is damaged"):
            read_response(storage, capture)
    assert Place("/x/../../secret", 0, 1).key == "warc/secret"
