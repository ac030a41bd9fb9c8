"""Tokens that make one page look new on every visit, and that `without_session` does not know."""

import re
from zlib import crc32

from crawler.rules.traps.shape import IDENTIFIER, MAX_PATTERN_CHARS, PAGING, THING, Shape, Suspicion

SPELLINGS_OF_A_PAGE = 10
NEIGHBOURS_OF_A_THING = 25
NUMBERED_SESSIONS = 200  # `?session=12` may as well be a talk at a conference

_NONCE = re.compile(r"_|rand(?:om)?|rnd|cb|cache_?bust(?:er)?|nocache|.*(?:nonce|csrf|xsrf).*")
_SESSION = re.compile(r"[a-z_-]*(?<!as)(?<!pos)sess(?:ion)?[_-]?(?:id|key|token)?|visit(?:or)?[_-]?(?:id)?")
_TOKEN = re.compile(r".*(?:token|ticket)|tok|auth.*|state|[a-z]?sid|.*[_-]sid|(?:track\w*|click|req\w*)_?id")
_RANDOM = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|0\.\d{8,}|(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{8,}"
    r"|(?=(?:[a-z]*+\d++[a-z]){2})[a-z0-9]{12,}|(?=(?:\D*+\d++[a-z]){3})[\w+/=.-]{20,}",
    re.I | re.A,
)
_OPAQUE = re.compile(r"\d{9,}|(?=.*[A-Z0-9])(?=.*[A-Za-z])[\w+/=.-]{8,}", re.A)
_TOKEN_IN_PATH = re.compile(
    r"(/(?:sess(?:ion)?(?:id)?[/_=-]|sid[/_=-]|(?:s|t|token)[/_=-](?=[^/]+/[^/]))|^/(?=[^/]+/[^/]))([\w-]{8,})",
    re.I | re.A,
)
_ONE_THING = re.compile(rf"(?:{THING}|view|get)s?(?:\.\w+)?/?$", re.I)
_PART_OF_A_THING = re.compile(rf"/(?:{THING}|view|index)s?\b", re.I)


def session(shape: Shape) -> Suspicion | None:
    """Hide the tokens. The rest stays in the pattern, so each real page has an allowance of its own."""
    allowances, doubtful = [], []
    for index, (name, value) in enumerate(shape.parameters):
        if allowance := _allowance(name, value, shape.path):
            shape.parameters[index] = (name, "{token}")
            allowances.append(allowance)
            if not (_NONCE.fullmatch(name) or _SESSION.fullmatch(name) or _TOKEN.fullmatch(name)):
                doubtful.append((name, value))
    found = _TOKEN_IN_PATH.search(shape.path)
    if found and _RANDOM.fullmatch(found[2]):
        before, after = shape.path[: found.start(2)], shape.path[found.end() :]
        if before != "/" or not ("-" in found[2] or _PART_OF_A_THING.match(after)):
            shape.path = before + "{token}" + after
            allowances.append(SPELLINGS_OF_A_PAGE)
    if not allowances:
        return None
    reason, is_doubtful = "The same URL comes with ever new tokens", len(doubtful) == len(allowances)
    return Suspicion("session", shape.pattern(), max(allowances), reason, is_doubtful, tuple(doubtful))


def token_or_id(link: Suspicion, source: Suspicion | None, *content: object) -> Suspicion | None:
    """Judges a random value under an unknown name by the page that links to it.

    Tokens go on for ever only where a page with one hands out another. Ids differ from tokens in that their
    pages differ, so there each different `content` gets an allowance of its own.
    """
    if not source or not source.tokens or set(link.tokens) <= set(source.tokens):
        return None
    if link.pattern != source.pattern and dict(link.tokens).keys() & dict(source.tokens).keys():
        return link  # one name all over the site
    text = ascii(content)
    for _, value in source.tokens:
        text = text.replace(value, "")
    note = f" from {crc32(text.encode()):08x}"
    pattern = link.pattern[len(note) - MAX_PATTERN_CHARS :] + note
    return link._replace(pattern=pattern, allowance=NEIGHBOURS_OF_A_THING)


def _allowance(name: str, value: str, path: str) -> int:
    """0 if the parameter is no token."""
    if _NONCE.fullmatch(name):
        return SPELLINGS_OF_A_PAGE
    if _SESSION.fullmatch(name):
        return SPELLINGS_OF_A_PAGE if _OPAQUE.fullmatch(value) else NUMBERED_SESSIONS
    if len(value) < 8 or PAGING.fullmatch(name):
        return 0
    if _TOKEN.fullmatch(name):
        is_token = _RANDOM.fullmatch(value) or (_OPAQUE.fullmatch(value) and not name.endswith("id"))
        return SPELLINGS_OF_A_PAGE if is_token else 0
    if IDENTIFIER.fullmatch(name) or _ONE_THING.search(path) or (len(name) > 2 and name in path.lower()):
        return 0
    return SPELLINGS_OF_A_PAGE if _RANDOM.fullmatch(value) else 0
