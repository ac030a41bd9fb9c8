import csv
import io
import json
from decimal import Decimal

import pytest

from crawler.cli.output.formats import write_csv, write_jsonl
from crawler.cli.output.table import write_table
from crawler.cli.output.terminal import printable
from crawler.store.mysql.query import Column, Kind, Rows

HOSTILE = "a\x1b]0;x\x07\x9b2J\r\x7f\u202eb"


class Terminal(io.BytesIO):
    def isatty(self):
        return True


def written(writer, rows, names="t", output=None, **options):
    output = output or io.BytesIO()
    assert writer(Rows([Column(name, Kind.TEXT) for name in names], rows), output, **options) == len(rows)
    return output.getvalue().decode()


def test_printable_spells_out_controls_and_keeps_text():
    assert printable("é\x1b[0m\n日本\u202e") == "é\\x1b[0m\\n日本\\u202e"
    assert printable("a\nb\t", keep="\n") == "a\nb\\t"


@pytest.mark.parametrize("title", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "＝1"])
def test_csv_keeps_a_formula_as_text(title):
    assert list(csv.reader(io.StringIO(written(write_csv, [(title,)]))))[1] == ["'" + title]


def test_csv_leaves_numbers_alone_and_tells_null_from_empty():
    row = (-5, "-1.50", Decimal("0E-8"), None, "", b"\x00\xff", 'x;=1,"y"\nz')
    assert written(write_csv, [row], "abcdefg").partition("\n")[2] == (
        '-5,-1.50,0.00000000,,"",00ff,"x;=1,""y""\nz"\n'
    )


def test_raw_csv_is_exact():
    text = written(write_csv, [("=" + HOSTILE,)], raw=True)
    assert list(csv.reader(io.StringIO(text, newline="")))[1] == ["=" + HOSTILE]


@pytest.mark.parametrize("writer", [write_csv, write_jsonl, write_table])
def test_no_control_character_comes_out(writer):
    assert not set(written(writer, [(HOSTILE,)])) & set("\x1b\x07\x9b\r\x7f")
    assert written(writer, [(HOSTILE,)], output=Terminal()).replace("\n", "").isprintable()


def test_jsonl_loses_nothing():
    text = written(write_jsonl, [(HOSTILE, Decimal("1.10"), None)], ["a", "a", "a_2"])
    assert json.loads(text, parse_float=str) == {"a": HOSTILE, "a_3": "1.10", "a_2": None}


def test_table_aligns_wide_characters():
    assert written(write_table, [("日本", None), ("abc", "x")], "tu").splitlines() == [
        "t     u",
        "----  ----",
        "日本  NULL",
        "abc   x",
    ]


def test_table_fits_a_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    long = "x" * 100
    assert written(write_table, [("a", long)] * 2, "tu", Terminal()).splitlines()[2] == f"a  {long[:36]}…"
    assert written(write_table, [("a", long)], "tu", Terminal()) == f"t: a\nu: {long}\n"
    assert long in written(write_table, [("a", long)] * 2, "tu")
