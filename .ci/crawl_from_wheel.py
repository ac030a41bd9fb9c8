"""Crawl a small loopback site with the `crawler` beside this Python, as a new user would."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PAGES = {
    "/": '<title>Home</title><a href="/a">a</a>',
    "/a": '<title>Café</title><a href="/b">b</a>',
    "/b": '<title>Last</title><a href="/">home</a>',
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = PAGES.get(self.path, "").encode()
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def crawler(*arguments):
    command = [Path(sys.executable).with_name("crawler"), *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8", timeout=300).stdout


assert os.geteuid() != 0, "this check is about a user who is not root"
with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
    threading.Thread(target=site.serve_forever, daemon=True).start()
    print(crawler(f"http://127.0.0.1:{site.server_port}/"))
    site.shutdown()
titles = crawler("export", "SELECT title FROM page WHERE http_status = 200 ORDER BY url").split()
assert titles == ["title", "Home", "Café", "Last"], titles
print("The installed wheel crawled the site.")
