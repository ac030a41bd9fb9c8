"""Where the database is: the text of `--db` and `--dbi`. No error quotes it: it holds a password."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote, unquote

from crawler.model.errors import CrawlerError

DEFAULT_PORT = 3306
SSL_MODES = ("disabled", "preferred", "required", "verify_ca", "verify_identity")

_SCHEME = re.compile(r"(?:mysql|mariadb)(?:\+\w+)?://", re.IGNORECASE)
_LOCATION = re.compile(r"(?P<members>[^/?@]*)(?:/(?P<database>[^/?@]*)/?)?(?:\?(?P<options>.*))?", re.DOTALL)
_MEMBER = re.compile(r"(?:\[(?P<ipv6>[0-9a-fA-F:.]+)\]|(?P<name>[\w.-]*))(?::(?P<port>[0-9]{1,5}))?")
_DBI = re.compile(r"dbi:(?:mysql|mariadb):(.*)", re.IGNORECASE | re.DOTALL)
_FORM = "mysql://user:password@host:port/name"

_ALIASES = {
    "socket": "unix_socket",
    "sslmode": "ssl_mode",
    "ssl_ca_file": "ssl_ca",
    "ssl_client_cert": "ssl_cert",
    "ssl_client_key": "ssl_key",
    "ssl_check_hostname": "ssl_verify_identity",
    "ssl_verify_server_cert": "ssl_verify_identity",
    "hostname": "host",
    "db": "database",
    "dbname": "database",
    "username": "user",
}
# From the weakest demand to the strongest.
_SSL_SWITCHES = {
    "ssl_disabled": "disabled",
    "ssl": "required",
    "ssl_verify_cert": "verify_ca",
    "ssl_verify_identity": "verify_identity",
}
_VALUES = ("unix_socket", "ssl_mode", "ssl_ca", "ssl_cert", "ssl_key")
# Common in addresses copied from other programs. The connection is always utf8mb4.
_IGNORED = ("charset", "enable_utf8", "enable_utf8mb4")
_OPTIONS = frozenset({*_VALUES, *_SSL_SWITCHES, *_IGNORED, "user", "password"})


class Member(NamedTuple):
    host: str
    port: int = DEFAULT_PORT

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True, slots=True)
class Address:
    members: tuple[Member, ...]
    database: str
    user: str = ""  # empty for the name of the system's user
    password: str = field(default="", repr=False)
    unix_socket: str | None = None
    ssl_mode: str | None = None  # one of SSL_MODES; None leaves it to the connection
    ssl_ca: str | None = None
    ssl_cert: str | None = None
    ssl_key: str | None = None

    @property
    def url(self) -> str:
        """The whole address, with the password. `parse_address` reads it back."""
        return self._spell(_quote(self.password))

    @property
    def server(self) -> str:
        return self.unix_socket or ",".join(map(str, self.members))

    def __str__(self) -> str:
        return self._spell("***" if self.password else "")

    def _spell(self, password: str) -> str:
        account = _quote(self.user) + (f":{password}" if password else "")
        options = "&".join(
            f"{name}={_quote(value, '/')}" for name in _VALUES if (value := getattr(self, name))
        )
        location = f"{','.join(map(str, self.members))}/{_quote(self.database)}"
        return f"mysql://{account and account + '@'}{location}{options and '?' + options}"


def parse_address(text: str) -> Address:
    """Read a URL, or a DBI data source. A password may be percent-encoded or stand as it is."""
    text = text.strip()
    if _DBI.match(text):
        return parse_dbi(text)
    scheme = _SCHEME.match(text)
    if not scheme:
        raise CrawlerError(f"The database address must look like {_FORM}.")
    account, location = _split_account(text[scheme.end() :])
    user, _, password = account.partition(":")
    options = _read_options(location["options"] or "")
    if not options.keys() <= _OPTIONS:
        raise CrawlerError(f"The database address has an unknown option; it takes {', '.join(_VALUES)}.")
    options = {"user": _unquote(user), "password": _unquote(password)} | options
    return _build(location["members"], _unquote(location["database"] or ""), options)


def parse_dbi(text: str) -> Address:
    """Read Perl's `dbi:mysql:name;host=…;port=…;user=…;password=…`."""
    source = _DBI.fullmatch(text.strip())
    if not source:
        raise CrawlerError("A DBI data source must look like dbi:mysql:name;host=…;user=…;password=….")
    options: dict[str, str] = {}
    for position, part in enumerate(source[1].split(";")):
        name, equals, value = part.partition("=")
        if equals:
            options[_option_name(name)] = value
        elif position == 0:  # name, name:host, name:host:port or name@host:port
            options.update(
                zip(("database", "host", "port"), re.split("[:@]", part, maxsplit=2), strict=False)
            )
        elif part.strip():
            raise CrawlerError("A part of the DBI data source has no `=`; give a password with `;` by --db.")
    database, host, port = (options.pop(name, "") for name in ("database", "host", "port"))
    if not options.keys() <= _OPTIONS:
        raise CrawlerError(
            "The DBI data source has an unknown part; it takes database, host, port, user, password, "
            "mysql_socket and mysql_ssl options."
        )
    return _build(f"{host}:{port}" if port else host, database, options)


def _split_account(text: str) -> tuple[str, re.Match[str]]:
    """The account ends at the last `@`, unless that one stands in the value of an option."""
    cuts = [-1, *(at for at, character in enumerate(text) if character == "@")]
    for cut in cuts:
        location = _LOCATION.fullmatch(text, cut + 1)
        if location and (cut == cuts[-1] or _read_options(location["options"] or "").keys() <= _OPTIONS):
            return text[: max(cut, 0)], location
    raise CrawlerError(f"The database address must look like {_FORM}.")


def _read_options(query: str) -> dict[str, str]:
    pairs = (part.partition("=") for part in query.split("&") if part)
    return {_option_name(name): _unquote(value) for name, _, value in pairs}


def _option_name(name: str) -> str:
    name = name.strip().lower().replace("-", "_").removeprefix("mysql_").removeprefix("mariadb_")
    return _ALIASES.get(name, name)


def _build(members: str, database: str, options: dict[str, str]) -> Address:
    parsed = tuple(_read_member(member.strip()) for member in members.split(","))
    if not database:
        raise CrawlerError(f"The database address names no database; it must look like {_FORM}.")
    return Address(
        members=parsed,
        database=database,
        user=options.get("user", ""),
        password=options.get("password", ""),
        unix_socket=options.get("unix_socket") or None,
        ssl_mode=_read_ssl_mode(options),
        ssl_ca=options.get("ssl_ca") or None,
        ssl_cert=options.get("ssl_cert") or None,
        ssl_key=options.get("ssl_key") or None,
    )


def _read_member(text: str) -> Member:
    member = _MEMBER.fullmatch(text)
    if not member or not 0 < int(member["port"] or DEFAULT_PORT) < 65536:
        raise CrawlerError(f"The database address has a bad host or port; it must look like {_FORM}.")
    return Member(member["ipv6"] or member["name"] or "localhost", int(member["port"] or DEFAULT_PORT))


def _read_ssl_mode(options: dict[str, str]) -> str | None:
    if "ssl_mode" in options:
        mode = options["ssl_mode"].lower().replace("-", "_")
        if mode not in SSL_MODES:
            raise CrawlerError(f"The ssl_mode of the database address must be one of {', '.join(SSL_MODES)}.")
        return mode
    demands = [mode for switch, mode in _SSL_SWITCHES.items() if _is_on(switch, options.get(switch, "0"))]
    if "verify_identity" in demands or demands == ["disabled"]:
        return demands[-1]
    if options.get("ssl_ca"):
        return "verify_ca"
    if options.get("ssl_cert"):
        return "verify_ca" if "verify_ca" in demands else "required"
    return demands[-1] if demands else None


def _is_on(name: str, value: str) -> bool:
    if value.lower() not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise CrawlerError(f"The option {name} of the database address must be true or false.")
    return value.lower() in ("1", "true", "yes", "on")


def _quote(text: str, safe: str = "") -> str:
    return quote(text, safe=safe, errors="surrogateescape")


def _unquote(text: str) -> str:
    return unquote(text, errors="surrogateescape")
