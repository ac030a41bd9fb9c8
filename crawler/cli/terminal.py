"""Text from pages on its way to a terminal."""

import re

import click

# C0 and C1 controls, line separators, the overrides that reorder a line, and lone surrogates.
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters (`\\n`, `\\x1b`), except those in `keep`."""
    return UNSAFE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def note(message: str) -> None:
    """A line for the user that is no part of a command's output."""
    click.echo(printable(message), err=True)
