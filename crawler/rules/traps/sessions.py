"""Tokens that make one page look new on every visit, and that `without_session` does not know."""

import re

from crawler.rules.traps.shape import IDENTIFIER, PAGING, THING, Shape, Suspicion

SPELLINGS_OF_A_PAGE = 10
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
    allowances = []
    for index, (name, value) in enumerate(shape.parameters):
        if allowance := _allowance(name, value, shape.path):
            shape.parameters[index] = (name, "{token}")
            allowances.append(allowance)
    found = _TOKEN_IN_PATH.search(shape.path)
    if found and _RANDOM.fullmatch(found[2]):
        before, after = shape.path[: found.start(2)], shape.path[found.end() :]
        if before != "/" or not ("-" in found[2] or _PART_OF_A_THING.match(after)):
            shape.path = before + "{token}" + after
            allowances.append(SPELLINGS_OF_A_PAGE)
    if not allowances:
        return None
    return Suspicion("session", shape.pattern(), max(allowances), "The same URL comes with ever new tokens")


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
