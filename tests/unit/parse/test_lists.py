import gzip
import io

import pytest

from crawler.model.errors import CrawlerError
from crawler.parse.lists.reader import ListOptions, read_url_list

A, B = "https://a.test/café", "http://b.test/x"


def read(content, **options):
    data = content.encode() if isinstance(content, str) else content
    return list(read_url_list(io.BytesIO(data), ListOptions(**options), lambda note: None))


def urls(content, **options):
    entries = read(content, **options)
    assert [entry for entry in entries if entry.problem] == []
    return [entry.url for entry in entries]


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{B}",
        f"\r\n  {A} \r\n\r\n\t{B}\xa0\r\n\x1a",
        f"{A}\r{B}\r",
        f"# mine\n{A}\n# {A}2\n{B}\n",
        f'url\n"{A}"\nurl\n{B}\n',
        f"url,\n{A},\n{B},\n",
        f"My links, December\n\n{A}\n{B}\n",
        f'name,URL\n"x, ""y""\nz",{A}\n,,\nw,{B}\n',
        f"Broken URLs; all sites\nSource;https://tool.test/\n\nid;Address;note\n1;{A};a,b\n2;{B};\n",
        f"sep=|\nPage URL|n\n{A}|1\n{B}|2\n",
        f"Adresse\tTitel\n{A}\tEins, zwei\n{B}\tDrei\n",
        f"Seite,Besuche\n{A},1\n{B},2\n",
        f"1,{A}\n2,{B}\n",
        f"{A},Home page\n{B},Other\n",
        f"url,image\n{A},https://c.test/1.png\n{B},https://c.test/2.png\n",
        f"file,link\nreport.pdf,{A}\nnotes.doc,{B}\n",
        f"title      url\nOne page   {A}\nTwo        {B}\n",
        f"| url | n |\n|---|---|\n| {A} | 1 |\n| {B} | 2 |\n",
        f'title\turl\n"Big sale\t{A}\nA "good" one\t{B}\n',
    ],
)
def test_layouts(text):
    assert urls(text) == [A, B]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(encoding):
    assert urls(f"url\tname\r\n{A}\tCafé\r\n{B}\tB\r\n".encode(encoding)) == [A, B]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
def test_an_encoding_that_cannot_be_guessed_must_be_named(encoding):
    data = f"{A}\n{B}\n".encode(encoding)
    with pytest.raises(CrawlerError, match="--encoding"):
        read(data)
    assert urls(data, encoding=encoding) == [A, B]


def test_the_guess_goes_by_more_than_the_first_line():
    lines = ["https://a.test/œuvre", "https://a.test/crème"]
    assert urls("\n".join([*lines, ""]).encode("cp1252")) == lines


def test_named_encoding_and_gzip():
    assert urls(gzip.compress("http://a.test/日本\n".encode("shift_jis")), encoding="shift_jis") == [
        "http://a.test/日本"
    ]


@pytest.mark.parametrize(
    "lines",
    [
        ["http://a.test/x,y;z|w"],
        ["http://a.test/1,2", "http://a.test/my file.pdf", "http://a.test/plain", "b.test"],
    ],
)
def test_separators_inside_urls_stay(lines):
    assert urls("\n".join(lines)) == lines
    assert urls("\n".join(["url", *lines])) == lines


def test_a_named_column_wins_over_one_with_schemes():
    assert urls("url,logo\na.test,https://c.test/a.png\n") == ["a.test"]


def test_rejected_lines_keep_their_numbers():
    entries = read(f'title,url\n"two\nlines",{A}\n\nx,ftp://a.test/\ny,N/A\nz,\nv,{B},2\nw,{B}\n')
    assert [(entry.line, bool(entry.problem)) for entry in entries] == [
        (2, False),
        *((line, True) for line in (5, 6, 7, 8)),
        (9, False),
    ]


def test_a_bad_first_line_is_no_title():
    assert [bool(entry.problem) for entry in read(f"htp://a.test/\n{B}\n")] == [True, False]


def test_ambiguity_stops_and_options_settle_it():
    maps = "http://a.test/@1,2\nhttp://a.test/@3,4\n"
    with pytest.raises(CrawlerError, match="--separator none"):
        read(maps)
    assert urls(maps, separator="none") == maps.split()
    assert urls(maps, column="1") == ["http://a.test/@1", "http://a.test/@3"]
    pairs = f"from,to\n{A},{B}\n"
    with pytest.raises(CrawlerError, match="--column"):
        read(pairs)
    assert urls(pairs, column="TO") == urls(pairs, column="2") == [B]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"PK\x03\x04rest", {}, "save the list as CSV"),
        (b"\x7fELF" + bytes(100), {}, "not a text file"),
        (gzip.compress(B.encode() * 100, mtime=0)[:-9], {}, "cut short"),
        (f"url\n{B}\n", {"column": "address"}, "No header names"),
        (f"url\n{B}\n", {"column": "3"}, "no column 3"),
    ],
)
def test_unreadable_lists_name_the_cause(content, options, cause):
    with pytest.raises(CrawlerError, match=cause):
        read(content, **options)


def test_reads_no_further_than_it_must():
    stream = io.BytesIO(b"http://a.test/page\n" * 100_000)
    next(read_url_list(stream, ListOptions(), print))
    assert stream.tell() < 300_000
