"""A site with one planted case of every fault that the views report, and near misses that they must not."""

import random
import socket
import string

from tests.support.servers.site import page

LONG_TITLE, LONG_DESCRIPTION, LONG_H1 = "Kettles " * 7 + "& tea", "Tea. " * 32 + "!", "Teapot " * 10 + "!"
XML = {"Content-Type": "application/xml"}


def prose(seed, words=600):
    chance = random.Random(seed)
    return " ".join(
        "".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 8))) for _ in range(words)
    )


def sound(name, links=(), *, text=None, head="", body="", **parts):
    """A page without any fault but those in `parts`: title, description, h1, or an argument of Reply."""
    title, h1 = parts.pop("title", name), parts.pop("h1", name)
    description = parts.pop("description", f"About {name}")
    head += f'<meta name="description" content="{description}">' if description else ""
    body += (f"<h1>{h1}</h1>" if h1 else "") + f"<p>{text or prose(name)}</p>"
    return page(title, links, body, head, **parts)


def canonical(url):
    return f'<link rel="canonical" href="{url}">'


class FaultyShop:
    """`outside` is another host, which the shop links to."""

    def __init__(self, site, outside):
        self.site, self.outside = site, outside
        self._unlistening = socket.socket()  # holds the port, so that nobody else can answer there
        self._unlistening.bind((outside.address, 0))
        self.dead = f"http://{outside.host.partition(':')[0]}:{self._unlistening.getsockname()[1]}/"
        self.pages = {}
        site.fallback(lambda hit: self.pages.get(hit.target) or page("Not found", ["/from-404"], status=404))
        self._plant_pages()
        self._plant_links()
        self._plant_sitemap()

    def close(self):
        self._unlistening.close()

    def change(self):
        """What happens between two crawls."""
        self.pages["/offers"] = sound("Winter offers")
        del self.pages["/seasonal"]

    def _plant_pages(self):
        manual = prose("manual")
        self.pages |= {
            "/no-title": sound("No title", title=None),
            "/long-title": sound("Long title", title=LONG_TITLE),
            "/no-description": sound("No description", description=None),
            "/long-description": sound("Long description", description=LONG_DESCRIPTION),
            "/no-h1": sound("No h1", h1=None),
            "/long-h1": sound("Long h1", h1=LONG_H1),
            "/at-the-limits": sound("Limits", title="é" * 60, description="é" * 160, h1="é" * 70),
            "/hidden": sound("Hidden", head='<meta name="robots" content="NOINDEX, follow">'),
            "/hidden-by-header": sound("Hidden by header", headers={"X-Robots-Tag": "none"}),
            "/no-image-index": sound("No image index", head='<meta name="robots" content="noimageindex">'),
            "/tea": sound("Tea", ["/tea", "/gone"], head=canonical("/tea")),
            "/tea?sort=price": sound("Tea by price", head=canonical("/tea")),
            "/to-gone": sound("To gone", head=canonical("/gone")),
            "/to-moved": sound("To moved", head=canonical("/old")),
            "/to-hidden": sound("To hidden", head=canonical("/hidden")),
            "/to-chain": sound("To chain", head=canonical("/tea?sort=price")),
            "/mug-red": sound("Red mug", title="Mug"),
            "/mug-blue": sound("Blue mug", title="Mug"),
            "/terms": sound("Terms"),
            "/terms-print": sound("Terms"),
            "/manual": sound("Manual", text=manual),
            "/manual-v2": sound("Manual 2", text=manual.replace(manual.split()[300], "revised")),
            "/slow": sound("Slow", delay=1.0),
            "/offers": sound("Summer offers"),
            "/seasonal": sound("Seasonal"),
        }

    def _plant_links(self):
        site, outside = self.site, self.outside
        redirects = {
            "/older": "/old",
            "/old": "/new",
            "/loop-a": "/loop-b",
            "/loop-b": "/loop-a",
            "/moved-away": "/lost",
        }
        for path, target in redirects.items():
            site.redirect(path, target, 301)
        site.route("/error", 500)
        site.route("/logo.png", headers={"Content-Type": "image/png"}, body=b"\x89PNG\r\n\x1a\n")
        outside.page("/", "Mug", ["/deeper"])
        links = [*self.pages, "/older", "/loop-a", "/moved-away", "/error", "/private/x", self.dead]
        links += [outside.url("/"), outside.url("/gone")]
        body = '<a href="/gone">Spring sale</a><img src="/logo.png"><img src="/missing.png" alt="Our shop">'
        self.pages["/"] = sound("Home", links, body=body)
        self.pages["/new"] = sound("Linked only through redirects")

    def _plant_sitemap(self):
        site = self.site
        self.pages["/forgotten"] = sound("Forgotten", ["/forgotten"])
        robots = f"User-agent: *\nDisallow: /private/\nSitemap: {site.url('/sitemap.xml')}"
        site.route("/robots.txt", headers={"Content-Type": "text/plain"}, body=robots)
        listed = "".join(
            f"<url><loc>{site.url(p)}</loc></url>" for p in ("/", "/tea", "/new", "/forgotten", "/seasonal")
        )
        site.route("/sitemap.xml", headers=XML, body=f"<urlset>{listed}</urlset>")
