"""Cut SQL text into statements, and join them again, by the rules of the `mysql` client."""

import re
from collections.abc import Iterable, Iterator

_DELIMITER = re.compile(r"\s*delimiter[ \t]+(\S+)\s*$", re.IGNORECASE)
_CLOSERS = {
    "'": re.compile(r"(?:[^'\\]|\\.)*+'", re.DOTALL),
    '"': re.compile(r'(?:[^"\\]|\\.)*+"', re.DOTALL),
    "`": re.compile(r"[^`]*`"),
    "/*": re.compile(r".*?\*/", re.DOTALL),
}


class StatementReader:
    """Takes one line at a time, so that it serves a prompt and a dump of any size alike."""

    def __init__(self) -> None:
        self._set_delimiter(";")
        self.discard()

    @property
    def is_mid_statement(self) -> bool:
        return self._has_code or self._open is not None

    def discard(self) -> None:
        self._parts: list[str] = []
        self._has_code = False  # anything but blanks and comments
        self._open: str | None = None  # the quote or comment that the last line ended in

    def feed(self, line: str) -> Iterator[str]:
        """The statements that end on this line, which comes with its line break."""
        if not self.is_mid_statement and (command := _DELIMITER.match(line)):
            self._set_delimiter(command[1])
            return
        start = position = 0
        while position < len(line):
            if self._open:
                closer = _CLOSERS[self._open].match(line, position)
                if not closer:
                    break
                self._open, position = None, closer.end()
                continue
            token = self._token.search(line, position)
            self._has_code |= bool(line[position : token.start() if token else None].strip())
            if not token:
                break
            position = token.end()
            if token["end"]:
                self._parts.append(line[start : token.start()])
                start = position
                yield from self.finish()
            elif token["open"]:
                self._open = token["open"]
                self._has_code |= self._open != "/*" or line.startswith(("!", "M!"), position)
        self._parts.append(line[start:])

    def finish(self) -> Iterator[str]:
        """The last statement needs no delimiter."""
        statement, is_statement = "".join(self._parts).strip(), self.is_mid_statement
        self.discard()
        if is_statement:
            yield statement

    def _set_delimiter(self, delimiter: str) -> None:
        self._token = re.compile(
            rf"""(?P<end>{re.escape(delimiter)})|(?P<open>['"`]|/\*)|(?:#|--(?=\s|$))[^\n]*"""
        )


def split_statements(lines: Iterable[str]) -> Iterator[str]:
    reader = StatementReader()
    for line in lines:
        yield from reader.feed(line)
    yield from reader.finish()


def join_statements(statements: Iterable[str]) -> str:
    """A script for the `mysql` client. A statement with statements inside gets a delimiter of its own."""
    blocks = []
    for statement in statements:
        if list(split_statements(f"{statement};".splitlines(keepends=True))) == [statement]:
            blocks.append(f"{statement};\n")
        else:
            blocks.append(f"DELIMITER //\n{statement}\n//\nDELIMITER ;\n")
    return "\n".join(blocks)
