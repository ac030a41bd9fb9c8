"""Reading PDFs, through the process that does it."""

import random
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from crawler.parse.pdf.runner import Job, PdfReader
from tests.support.sites.pdfs import encrypted, line, memory_bomb, pdf, report, scan, time_bomb, write_plates

MANUAL = Path("/usr/share/doc/maint-guide/maint-guide.en.pdf")


@pytest.fixture(scope="module")
def read():
    with closing(PdfReader()) as reader:
        yield lambda body, text=True: reader.read(Job("http://h/d/a.pdf", body, text, text)).result()


def test_lines_become_headings_paragraphs_lists_and_code_without_running_titles(read):
    first = [
        line("Rye *bread*", 740, 20),
        line("Mix the flour with water, and leave the ferment-", 700) + line("ing dough", 688),
        line("overnight in a warm place.", 676),
        line("Tools", 640, 14),
        line("- a bowl", 620) + line("- an oven", 608),
        line("for loaf in oven:", 570, font="C") + line("bake(loaf)", 558, x=96, font="C"),
    ]
    pages = [b"".join(first), line("Let it cool.", 700), line("Cut it.", 700)]
    info = "/Author(A. Baker)/CreationDate(D:20240301120000+02'00')"
    footed = [page + line(f"Baking, page {number}", 30) for number, page in enumerate(pages, 1)]
    document = read(pdf(*footed, info=info, link="../b.html")).document
    assert document.content.markdown == (
        "# Rye \\*bread\\*\n\nMix the flour with water, and leave the fermenting dough "
        "overnight in a warm place.\n\n## Tools\n\n- a bowl\n- an oven\n\n"
        "```\nfor loaf in oven:\n    bake(loaf)\n```\n\nLet it cool.\n\nCut it."
    )
    assert (document.title, document.cut) == ("Rye *bread*", None)
    assert document.content[2:] == ("A. Baker", datetime(2024, 3, 1, 10), None)
    assert [link.url for link in document.links] == ["http://h/b.html"]


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize(
    "turn", [b"1 0 0 1 0 0", b"0 1 -1 0 792 0", b"-1 0 0 -1 612 792", b"0 -1 1 0 -200 612"]
)
def test_turned_pages_read_as_upright_ones(read, turn, rotate):
    page = line("Small", 740) + line("Rye", 700, 20) + line("It is a 32-", 650) + line("day dough", 638)
    page += line("for loaf in oven:", 570, font="C") + line("bake(loaf)", 558, x=96, font="C")
    document = read(pdf(turn + b" cm " + page, rotate=rotate)).document
    assert (document.title, document.content.markdown) == (
        "Rye",
        "Small\n\n# Rye\n\nIt is a 32-day dough\n\n```\nfor loaf in oven:\n    bake(loaf)\n```",
    )


def test_lines_that_differ_only_in_their_numbers_are_content(read):
    def invoice(number):
        rows = b"".join(line(f"{number + row} 7", 640 - 12 * row) for row in range(3))
        return line(f"Invoice {2001 + number}", 700) + rows + line(f"Total: {7 * number} EUR", 500)

    document = read(pdf(*map(invoice, range(4)))).document
    assert document.content.markdown.split() == document.text.split()
    rows = [line(f"{number} 1", 700) + line("2 2", 688) + line(f"3 {number}", 676) for number in range(4)]
    assert len(read(pdf(*rows)).document.content.markdown.split()) == 24


@pytest.mark.parametrize("text", [True, False])
@pytest.mark.parametrize("words", ["Late words", "12 34"])
def test_the_title_is_looked_for_on_every_page(read, words, text):
    document = read(scan(*[b""] * 4, line(words, 700)), text).document
    assert (document.title, document.cut) == (words, None)


@pytest.mark.parametrize(
    ("stated", "title"),
    [
        ("(Stated)", "Stated"),
        ("<FEFF004300E9D83DDE80>", "Cé🚀"),
        ("<FEFFD83D>", "Large words"),
        ("( )", "Large words"),
        ("(Microsoft Word - draft3.doc)", "Large words"),
    ],
)
def test_the_title_is_the_stated_one_or_the_largest_text(read, stated, title):
    page = line("A small header", 760) + line("Large", 700, 24) + line("words", 670, 24) + line("Body", 600)
    document = read(pdf(page, info=f"/Title{stated}"), text=False).document
    assert (document.title, document.text, document.content) == (title, None, None)


@pytest.mark.parametrize("text", [True, False])
@pytest.mark.parametrize(
    ("body", "code"),
    [(encrypted(), "encrypted"), (report()[:60], "bad_document"), (b"", "bad_document"), (scan(), "no_text")],
    ids=["encrypted", "cut", "empty", "scan"],
)
def test_what_cannot_be_read_gets_a_reason(read, body, code, text):
    reading = read(body, text)
    assert (reading.document.cut, reading.reason.startswith("The PDF ")) == (code, True)


def test_scanned_pages_among_others_are_counted(read):
    document = read(scan(line("Typed", 700))).document
    assert (document.text, document.cut) == ("Typed", None)
    assert document.content.note == "1 of the PDF's 2 pages are pictures, without text."


@pytest.mark.parametrize("bomb", [memory_bomb, time_bomb])
def test_a_bomb_costs_its_own_text_and_nothing_else(read, bomb):
    document = read(bomb()).document
    assert (document.title, document.cut, document.text) == ("Bomb", "too_large", None)
    assert read(report()).document.text == "Sales rose."


def test_a_slow_pdf_does_not_hold_up_another():
    with closing(PdfReader()) as reader:
        slow, quick = (reader.read(Job("http://h/", body, True)) for body in (time_bomb(), report()))
        assert (quick.result().document.text, slow.done()) == ("Sales rose.", False)


def test_a_file_larger_than_the_readers_memory(read, tmp_path):
    write_plates(path := tmp_path / "plates.pdf", 140)
    document = read(path).document
    assert (document.cut, document.word_count) == (None, 140)


def test_a_long_text_says_where_it_was_cut(read):
    page = b"".join(line("word " * 2000, y, 1) for y in range(100, 700, 6))
    reading = read(pdf(*[page] * 4))
    assert reading.reason == "The reading stopped after 2,000,000 characters, at page 3 of 4."
    assert len(reading.document.text) == 2_000_000


def test_any_damage_gives_text_or_a_reason(read):
    chance = random.Random(1)
    for _ in range(200):
        body = bytearray(report(link="/a"))
        for _ in range(chance.randint(1, 20)):
            body[chance.randrange(len(body))] = chance.randrange(256)
        reading = read(bytes(body))
        assert reading.document.text or reading.document.cut in ("bad_document", "no_text"), bytes(body)


def test_a_real_manual(read):
    if not MANUAL.exists():
        pytest.skip("needs Debian's maint-guide")
    document = read(MANUAL).document
    assert (document.title, document.cut) == ("Debian New Maintainers' Guide", None)
    assert "\n### 3.3 Installation of files to their destination\n" in document.content.markdown
    assert "```\n$ mkdir debian/patches\n$ dquilt new fix-gentoo-target.patch\n" in document.content.markdown
    assert "http://dep.debian.net/deps/dep3/" in [link.url for link in document.links]
