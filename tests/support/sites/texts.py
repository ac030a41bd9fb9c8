"""Text that is hard on SQL and JSON."""

import random

PIECES = [
    *"\\'\"`%_{}$:;?#\n\r\t\b\x1a\x7f \xa0\xbfé\u2028\ufeff\uffff😀\U0010ffff\0",
    *[
        "--",
        "/*",
        "*/",
        "/*!",
        "%s",
        "%(x)s",
        "{text}",
        ":name",
        "\\u0000",
        "\\0",
        "\\Z",
        "''",
        "NULL",
        "null",
    ],
]


def texts(seed, count=400):
    chance = random.Random(seed)

    def piece():
        code = chance.randrange(chance.choice([0x80, 0xD800]))
        return chance.choice(PIECES) if chance.random() < 0.7 else chr(code)

    return ["", *PIECES, *("".join(piece() for _ in range(chance.randrange(12))) for _ in range(count))]
