"""The value of --proxy."""

import base64
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlsplit

from crawler.model.errors import CrawlerError

_DEFAULT_PORTS = {"http": 80, "socks5": 1080, "socks5h": 1080}


@dataclass(frozen=True, slots=True)
class Proxy:
    scheme: str
    hostname: str
    port: int
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)

    @property
    def resolves_names(self) -> bool:
        """Whether the proxy is given a name, and so chooses the address itself."""
        return self.scheme != "socks5"

    @property
    def url(self) -> str:
        """Without user and password."""
        hostname = f"[{self.hostname}]" if ":" in self.hostname else self.hostname
        return f"{self.scheme}://{hostname}:{self.port}"

    @property
    def url_with_login(self) -> str:
        login = f"{quote(self.user, safe='')}:{quote(self.password, safe='')}@" if self.user else ""
        return self.url.replace("://", f"://{login}")

    @property
    def headers(self) -> dict[str, str]:
        """For an HTTP proxy."""
        token = base64.b64encode(f"{self.user}:{self.password}".encode()).decode()
        return {"Proxy-Authorization": f"Basic {token}"} if self.user else {}


def parse_proxy(text: str) -> Proxy:
    try:
        parts = urlsplit(text if "://" in text else f"http://{text}")
        if parts.hostname and parts.scheme in _DEFAULT_PORTS and parts.path in ("", "/"):
            port = parts.port or _DEFAULT_PORTS[parts.scheme]
            user, password = unquote(parts.username or ""), unquote(parts.password or "")
            return Proxy(parts.scheme, parts.hostname, port, user, password)
    except ValueError:
        pass
    # The text is not repeated, because it may hold a password.
    raise CrawlerError("--proxy takes http://, socks5:// or socks5h://, then [user:password@]host:port.")
