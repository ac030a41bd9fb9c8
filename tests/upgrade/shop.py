"""A site with one of everything that a crawl stores."""

import gzip
import hashlib
from pathlib import Path

from tests.support.servers.site import Reply, page

REAL_PAGES = sorted(Path("/usr/share/doc/postgresql-doc-15/html").glob("tutorial-*.html"))
# A browser's tree gives each of these another text, or other links, than lxml's.
BROKEN = [
    "<table><tr><td>cell</td></tr>stray words<a href=/kettle>link</a></table>",
    "<p>one</p>two</p>three</br>four",
    "<svg><desc><image href=/logo.png /></desc></svg>Logo",
]
SONG = bytes(range(256)) * 40


class Shop:
    def __init__(self, site):
        self.site, self.price = site, "10.00"
        odd_ones = {
            "/latin": ("text/html; charset=latin-1", "<title>Café</title><p>Crème brûlée".encode("latin-1")),
            "/table": ("text/html", "<title>T</title><table><tr><td>one<td>two</table><p>a<b>b<p>c</b>"),
            **{f"/broken/{number}": ("text/html", body) for number, body in enumerate(BROKEN)},
            "/stock.json": ("application/json", '{"items": [{"name": "Kettle", "left": 3}]}'),
            "/feed.xml": ("application/rss+xml", "<rss><channel><title>News</title></channel></rss>"),
            "/notes.txt": ("text/plain", "Plain words"),
            "/song.mp3": ("audio/mpeg", SONG),
            **{f"/manual/{path.name}": ("text/html", path.read_bytes()) for path in REAL_PAGES},
        }
        for path, (media_type, body) in odd_ones.items():  # without validators, so each fetch reads them
            site.route(path, headers={"Content-Type": media_type}, body=body)
        links = [*odd_ones, "/kettle", "/zipped", "/old", "/gone", "/secret", "/a/a/a/a/a/a/a/"]
        site.page(
            "/",
            "Shop",
            links,
            '<img src="/logo.png"><form action="/search"><input name="q"></form>',
            '<link rel="stylesheet" href="/style.css"><meta property="og:title" content="The shop">',
            headers={"Set-Cookie": "visitor=1"},
        )
        site.handle("/kettle", self._kettle)
        site.route("/zipped", headers={"Content-Encoding": "gzip"}, body=gzip.compress(b"<title>Zip</title>"))
        site.redirect("/old", "/kettle", 301)
        site.route("/logo.png", headers={"Content-Type": "image/png"}, body=b"\x89PNG\r\n\x1a\n")
        site.route("/style.css", headers={"Content-Type": "text/css"}, body="p { background: url(logo.png) }")
        site.route("/robots.txt", body=f"User-agent: *\nDisallow: /secret\nSitemap: {site.url('/map.xml')}")
        entry = f"<urlset><url><loc>{site.page('/orphan', 'Orphan')}</loc></url></urlset>"
        site.route("/map.xml", headers={"Content-Type": "application/xml"}, body=entry)

    def _kettle(self, hit):
        tag = f'"{hashlib.sha256(self.price.encode()).hexdigest()[:8]}"'
        if hit.headers.get("if-none-match") == tag:
            return Reply(304)
        return page("Kettle", ["/"], f'<p class="price">{self.price}</p>', headers={"ETag": tag})
