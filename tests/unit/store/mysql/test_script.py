import pytest

from crawler.store.mysql.script import join_statements, split_statements


def split(text):
    return list(split_statements(text.splitlines(keepends=True)))


@pytest.mark.parametrize(
    ("text", "statements"),
    [
        ("a; b;c", ["a", "b", "c"]),
        (" ;;\n", []),
        ("a ';' \";\" `;`; b", ["a ';' \";\" `;`", "b"]),
        ("a 'it''s;\n\\';'; b", ["a 'it''s;\n\\';'", "b"]),
        ("a '\\\\'; b", ["a '\\\\'", "b"]),
        ("a -- it's; so\n1; b # ;\n", ["a -- it's; so\n1", "b # ;"]),
        ("a 1--1; b", ["a 1--1", "b"]),
        ("a /* ;\n' */ 1; /* only */; -- this", ["a /* ;\n' */ 1"]),
        ("/*!40101 SET x = 1 */;", ["/*!40101 SET x = 1 */"]),
        ("DELIMITER //\nBEGIN a; END//\ndelimiter ;\nb;", ["BEGIN a; END", "b"]),
        ("SELECT a,\ndelimiter x\nFROM t", ["SELECT a,\ndelimiter x\nFROM t"]),
        ("a 'never closed; b", ["a 'never closed; b"]),
    ],
)
def test_split(text, statements):
    assert split(text) == statements


def test_a_joined_script_splits_into_the_same_statements():
    statements = ["a ';'", "IF x THEN\n  y;\nEND IF", "b -- remark", "c"]
    assert split(join_statements(statements)) == statements
