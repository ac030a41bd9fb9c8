"""A site that a test edits between runs. It sends validators, as a real server does."""

from hashlib import sha1

from tests.support.servers.site import Reply, page


class ChangingSite:
    def __init__(self, site, links=None):
        """`links` has the links of each page, by path."""
        self.site, self.url = site, site.url
        self.replies = {}
        self.outage = None  # a Reply for everything
        self.bodies = []  # the paths whose body was sent
        site.fallback(self._answer)
        site.handle("/robots.txt", self._answer)
        for path, targets in (links or {}).items():
            self.page(path, targets)

    def page(self, path, links=(), body="", **options):
        self.replies[path] = page(f"Page {path}", links, body, **options)

    def redirect(self, path, target, status=301):
        self.replies[path] = Reply(status, {"Location": target})

    def robots(self, text):
        self.replies["/robots.txt"] = Reply(200, {"Content-Type": "text/plain"}, text)

    def sitemap(self, paths, at="/sitemap.xml"):
        entries = "".join(f"<url><loc>{self.url(path)}</loc></url>" for path in paths)
        body = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'
        self.replies[at] = Reply(200, {"Content-Type": "application/xml"}, body)
        self.robots(f"Sitemap: {self.url(at)}")

    def requested(self):
        """The paths since the last call, sorted, without robots.txt."""
        targets = sorted(target for target in self.site.targets() if target != "/robots.txt")
        self.site.log.clear()
        return targets

    def _answer(self, hit):
        reply = self.outage or self.replies.get(hit.target)
        if not reply or reply.status != 200:
            return reply
        etag = f'"{sha1(str(reply.body).encode()).hexdigest()}"'
        if hit.headers.get("if-none-match") == etag:
            return Reply(304)
        self.bodies.append(hit.target)
        return Reply(200, {**dict(reply.headers), "ETag": etag}, reply.body, reply.delay)
