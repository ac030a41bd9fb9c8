"""A site is captured, changed, captured again and shut down; then it is browsed. One archive serves all."""

import gzip
import os
import random
import re
import select
import socket
import struct
import subprocess
import sys
import time
import zlib
from contextlib import ExitStack, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
from requests.utils import parse_header_links

from tests.support.archive import check_archive
from tests.support.command import Crawler
from tests.support.dashboard import get, serve, texts, tree_of
from tests.support.database import wait_until
from tests.support.servers.site import Reply, Site

CSS, JS = {"Content-Type": "text/css"}, {"Content-Type": "text/javascript"}
FILM = random.Random(0).randbytes(1_500_000)
ODD = "/a%0Ab//c|d?x=%2f&y=[1]|^&copy=1"
TOKEN = "a-token-for-the-tests"


def png(width):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    head = chunk(b"IHDR", struct.pack(">IIBBBBB", width, 1, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", zlib.compress(bytes(width + 1))) + chunk(b"IEND", b"")


def declare_version(site, cdn, version):
    for path in ("/logo.png", "/wide,1.png", "/back.png", "/inline.png"):
        cdn.route(path, headers={"Content-Type": "image/png"}, body=png(10 * version))
    cdn.route("/font.woff2", headers={"Content-Type": "font/woff2"}, body=b"wOF2")
    cdn.route("/css/main.css", headers=CSS, body='@import "more.css"; body { background: url(../back.png) }')
    more = f"h1 {{ color: rgb({version}, 0, 0); font-family: F }}"
    more += "@font-face { font-family: F; src: url(/font.woff2) }"
    cdn.route(
        "/css/more.css",
        headers=CSS | {"Content-Encoding": "gzip"},
        body=gzip.compress(more.encode(), mtime=0),
    )
    home = f"""<!doctype html><meta charset=windows-1252><title>Café {version}</title>
        <link rel=stylesheet href="{cdn.url("/css/main.css")}" integrity="sha256-AAAA" crossorigin>
        <h1 style="background: url('{cdn.url("/inline.png")}')">Lamps</h1>
        <p>A lamp costs {10 * version} € today. &lt;script&gt;alert({version})&lt;/script&gt;</p>
        <img id=logo src="//{cdn.host}/logo.png"><img id=wide srcset="{cdn.url("/wide,1.png")} 1x">
        <a id=about href="/moved#team" target=_blank>About</a> <a id=odd href="{ODD}">Odd</a>
        <a id=away href="{cdn.url("/not-captured")}">Away</a>
        <a href=app>App</a> <a href=/hostile>Hostile</a> <a href=/cached>Cached</a> <a href=/film.mp4>Film</a>
        <a href=/hostile.svg>Drawing</a> <a href=/flaky>Flaky</a> <a href=/to-odd>Odd</a>"""
    site.route("/", body=home.encode("cp1252"))
    site.page("/about", f"About {version}")
    site.page("/flaky", "Up", status=200 if version == 1 else 503)
    site.route("/data.json", headers={"Content-Type": "application/json"}, body=f'{{"price": {version}}}')


def declare_the_rest(site, cdn, outside):
    site.redirect("/moved", "/about", 301)
    site.redirect("/to-odd", ODD)
    site.page(ODD, "Odd")
    site.route("/film.mp4", headers={"Content-Type": "video/mp4"}, body=FILM)
    site.handle(
        "/cached",
        lambda hit: (
            Reply(304) if "if-none-match" in hit.headers else Reply(200, {"ETag": '"1"'}, "<p>Cached")
        ),
    )
    site.route("/js/app.js", headers=JS, body=APP.replace("CDN", cdn.origin))
    site.route("/js/lib.js", headers=JS, body="export const unit = '€'")
    cdn.route("/far.js", headers=JS, body="export const word = 'Price'")
    preloads = "".join(f"<link rel=modulepreload href={url}>" for url in ("/js/lib.js", cdn.url("/far.js")))
    body = "<div id=app></div><script type=module src=/js/app.js></script>"
    site.page("/app", "App", ["/data.json"], body, preloads)
    site.route("/hostile", body=HOSTILE.replace("OUTSIDE", outside))
    drawing = f"""<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"><script>alert(1)</script>
        <link xmlns="http://www.w3.org/1999/xhtml" rel="preconnect" href="http://{outside}/"/></svg>"""
    site.route("/hostile.svg", headers={"Content-Type": "image/svg+xml"}, body=drawing)


APP = """
import { unit } from "/js/lib.js";
import { word } from "CDN/far.js";
localStorage.setItem("seen", document.cookie);
history.replaceState({}, "", "/app");
const answer = await fetch("/data.json", { credentials: "include", headers: { "X-App": "1" } });
const { price } = await answer.json();
document.querySelector("#app").innerHTML = `<p>${word}: ${price} ${unit}</p><img src="CDN/logo.png">`;
"""

HOSTILE = """<!doctype html><title>Hostile</title>
<link rel=preconnect href="http://OUTSIDE/"><link rel="dns-prefetch PRECONNECT" href="//OUTSIDE/">
<svg><style><p><link rel=preconnect href="http://OUTSIDE/"></style></svg>
<iframe srcdoc="<link rel=preconnect href='http://OUTSIDE/'>"></iframe>
<img src="/static/icon.svg" id=icon><p id=log></p>
<script>
const tries = {};
const attempt = async (name, act) => { try { tries[name] = await act() } catch { tries[name] = "refused" } };
const add = (html) => document.body.insertAdjacentHTML("beforeend", html);
const root = location.protocol + "//" + location.host;
(async () => {
  // A worker has a fetch that no shim has touched.
  const fetchRaw = (url, mode) => new Promise((resolve, reject) => {
    const code = `fetch("${url}", {mode: "${mode}"}).then(r => r.text())
      .then(text => postMessage(text), () => postMessage(null))`;
    const worker = new Worker("data:text/javascript," + encodeURIComponent(code));
    worker.onmessage = (e) => e.data === null ? reject() : resolve(e.data);
  });
  await attempt("archive", async () => (await fetchRaw(location.href, "cors")).includes("Hostile"));
  await attempt("dashboard", () => fetchRaw(root + "/urls", "cors"));
  await attempt("blind", () => fetchRaw(root + "/urls", "no-cors"));
  await attempt("timeline", () => fetchRaw(location.href.replace(/web.\\w+/, "web/*"), "cors"));
  await attempt("live", () => fetchRaw("http://OUTSIDE/fetch", "no-cors"));
  await attempt("parent", () => parent.document.title);
  await attempt("popup", () => open(root + "/urls").document.title);
  await attempt("top", () => { top.location = "http://OUTSIDE/top" });
  try { new WebSocket("ws://OUTSIDE/socket") } catch {}
  navigator.sendBeacon("http://OUTSIDE/beacon");
  add(`<link rel=preconnect href="http://OUTSIDE/"><div style="background: url(http://OUTSIDE/style)">.</div>`);
  window.tries = tries;
})();
</script>"""

# In a frame of its own making, which no shim has touched.
WEBRTC = """outside => new Promise((resolve) => {
  onmessage = () => resolve();
  const frame = document.createElement("iframe");
  frame.srcdoc = `<script>new Promise(async (done) => {
    const peer = new RTCPeerConnection({ iceServers: [{ urls: "stun:${outside}" }] });
    setTimeout(done, 1500);
    peer.createDataChannel("x");
    await peer.setLocalDescription().catch(done);
  }).finally(() => parent.postMessage(1, "*"))</script>`;
  document.body.append(frame);
})"""


class Tripwire:
    """Stands for the live web: it notices a connection or a datagram, even one that carries no request."""

    def __init__(self, stack, address, port=0):
        self.tcp = stack.enter_context(socket.create_server((address, port)))
        self.udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self.udp.bind(self.tcp.getsockname())
        self.host = "{}:{}".format(*self.tcp.getsockname())

    def touched(self):
        return select.select([self.tcp, self.udp], [], [], 0)[0]


@pytest.fixture(scope="module")
def past(reused_schema, tmp_path_factory):
    database = reused_schema.database
    with ExitStack() as stack:
        stack.callback(reused_schema.reset)
        crawler = Crawler(tmp_path_factory.mktemp("crawler"), database.url)
        stack.callback(crawler.close)
        outside, times = Tripwire(stack, "127.0.0.3"), []
        database.execute("UPDATE setting SET delay = 0, max_retries = 0")
        with Site() as site, Site("127.0.0.2") as cdn:
            declare_the_rest(site, cdn, outside.host)
            for version in (1, 2):
                declare_version(site, cdn, version)
                flags = ["--refetch"] * (version - 1)
                crawler.run(
                    site.url(), "--archive", "--allow-private", "--num-workers", 1, *flags, check=True
                )
                times.append(
                    database.value("SELECT MAX(captured_at) FROM capture WHERE url = %s", site.url())
                )
                if version == 1:  # so that each asset is nearest to the page of its own crawl
                    last = database.value("SELECT MAX(captured_at) FROM capture")
                    time.sleep((last - times[0]).total_seconds() + 1)
        wait_until(lambda: not site.open_connections and not cdn.open_connections)
        yield SimpleNamespace(
            crawler=crawler,
            database=database,
            site=site,
            cdn=cdn,
            wires=[outside, Tripwire(stack, site.address, site.port), Tripwire(stack, cdn.address, cdn.port)],
            web=serve(crawler) + "/web",
            stamps=[f"{moment:%Y%m%d%H%M%S}" for moment in times],
        )


def assert_nothing_left(past, tab, web=None):
    assert [url for url in tab.requested if not url.startswith((web or past.web, "data:"))] == []
    assert not any(wire.touched() for wire in past.wires)


def test_assets_are_captured_from_outside_the_scope(past):
    check_archive(past.database, past.crawler.directory / "crawl-data" / "storage")
    rows = past.database.rows("SELECT url, revisit FROM capture WHERE url LIKE %s", past.cdn.url("/%"))
    changed = ["/logo.png", "/wide,1.png", "/back.png", "/inline.png", "/css/more.css"]
    same = ["/font.woff2", "/css/main.css", "/far.js"]
    expected = [(path, 0) for path in 2 * changed + same] + [(path, 1) for path in same]
    assert sorted(rows) == sorted((past.cdn.url(path), revisit) for path, revisit in expected)


@pytest.mark.parametrize("version", [1, 2])
def test_each_version_shows_with_its_images_and_styles(past, tab, version):
    answers = {}
    tab.on("response", lambda response: answers.update({response.url.rpartition("/")[2]: response.status}))
    tab.goto(f"{past.web}/{past.stamps[version - 1]}/{past.site.url()}")
    assert tab.title() == f"Café {version}"
    assert f"A lamp costs {10 * version} € today." in tab.inner_text("body")
    assert tab.evaluate("[logo.naturalWidth, wide.naturalWidth]") == [10 * version] * 2
    assert tab.evaluate("getComputedStyle(document.querySelector('h1')).color") == f"rgb({version}, 0, 0)"
    wait_until(lambda: tab.title() and {"back.png", "inline.png", "font.woff2"} <= answers.keys())
    assert {*answers.values()} == {200} and not tab.problems
    assert all(href.startswith(past.web) for href in tab.evaluate("[...document.links].map(a => a.href)"))

    for link, title in [
        ("odd", "Odd"),
        ("away", "Not in the archive · crawler"),
        ("about", f"About {version}"),
    ]:
        with tab.expect_navigation():
            tab.click(f"#{link}")
        assert tab.title() == title
        if link != "about":
            tab.go_back()
    assert tab.url == f"{past.web}/{past.stamps[version - 1]}/{past.site.url('/about#team')}"
    assert_nothing_left(past, tab)


def run_scripts(tab, address):
    tab.goto(address)
    with tab.expect_navigation():
        tab.click("text=Run its scripts")
    return tab.wait_for_selector("iframe").content_frame()


def assert_app_runs(past, tab, web):
    frame = run_scripts(tab, f"{web}/2000/{past.site.url('/app')}")
    assert frame.inner_text("#app p") == "Price: 1 €"
    wait_until(lambda: frame.evaluate("document.images[0].naturalWidth") == 10)
    assert not any(wire.touched() for wire in past.wires)


def test_an_application_runs_on_archived_modules_and_data(past, tab):
    assert_app_runs(past, tab, past.web)


def test_replay_works_behind_the_token(past, tab):
    origin = serve(past.crawler, env={"CRAWLER_TOKEN": TOKEN})
    assert get(f"{origin}/web/2000/{past.site.url()}").status_code == 401
    tab.goto(f"{origin}/?token={TOKEN}")
    tab.goto(f"{origin}/web/2000/{past.site.url()}")
    assert tab.evaluate("[logo.naturalWidth, getComputedStyle(document.querySelector('h1')).color]") == [
        10,
        "rgb(1, 0, 0)",
    ]
    assert_app_runs(past, tab, f"{origin}/web")


def test_a_hostile_page_is_inert_in_every_form(past, tab):
    url = past.site.url("/hostile")
    keyed = re.search(r'src="/web([^"]+)"', get(f"{past.web}/2000run_/{url}").text)[1]
    for address in (f"/2000/{url}", f"/2000id_/{url}", keyed, f"/2000/{url}.svg", f"/2000id_/{url}.svg"):
        tab.goto(past.web + address)
        assert tab.evaluate(
            "[window.origin, typeof attempt, document.querySelectorAll('link[rel]').length]"
        ) == [
            "null",
            "undefined",
            0,
        ]
    assert not tab.dialogs
    assert_nothing_left(past, tab)


@pytest.mark.parametrize("escape", ["outside", "dashboard"])
def test_a_hostile_script_reaches_neither_the_dashboard_nor_the_live_web(past, tab, escape):
    answered = []
    tab.on("response", lambda response: answered.append(response.url))
    frame = run_scripts(tab, f"{past.web}/2000/{past.site.url('/hostile')}")
    refused = dict.fromkeys(["dashboard", "blind", "timeline", "live", "parent", "popup", "top"], "refused")
    assert wait_until(lambda: frame.evaluate("window.tries")) == {"archive": True, **refused}

    target = f"http://{past.wires[0].host}/" if escape == "outside" else past.web.removesuffix("web") + "urls"
    frame.evaluate("target => { setTimeout(() => location = target) }", target)
    wait_until(lambda: tab.title() and tab.frames[1].url.startswith("chrome-error:"))
    assert [url for url in answered if not url.startswith((past.web, "data:"))] == []
    assert not any(wire.touched() for wire in past.wires)


def test_a_hostile_script_gets_no_packet_out_through_webrtc(past, tab):
    from playwright.sync_api import Error

    if int(tab.context.browser.version.partition(".")[0]) < 156:
        pytest.skip("needs a Chromium that obeys Connection-Allowlist")
    frame = run_scripts(tab, f"{past.web}/2000/{past.site.url('/hostile')}")
    wait_until(lambda: frame.evaluate("window.tries"))
    try:
        frame.evaluate(WEBRTC, past.wires[0].host)
    except Error as error:  # Chromium 156 ends the process that tries it
        assert "crashed" in str(error)
    assert not any(wire.touched() for wire in past.wires)


def test_other_sites_may_not_read_the_archive(past):
    url = past.cdn.url("/css/main.css")
    key = re.search(r"/web/\d+(k\w+_)/", get(f"{past.web}/2000/{past.site.url()}").text)[1]
    for mode in ("", "id_", "run_", f"k{'0' * 24}_"):
        assert "Access-Control-Allow-Origin" not in get(f"{past.web}/2000{mode}/{url}").headers
    assert key not in get(f"{past.web}/2000/{url}").text
    assert get(f"{past.web}/2000{key}/{url}").headers["Access-Control-Allow-Origin"] == "*"


def test_the_nearest_capture_and_its_original_body(past):
    def original(stamp, path, **options):
        return get(f"{past.web}/{stamp}id_/{past.site.url(path)}", **options)

    for stamp, price in [("1999", 1), (past.stamps[0], 1), (past.stamps[1], 2), ("999912", 2)]:
        assert original(stamp, "/data.json").json() == {"price": price}
    assert b"<title>Caf\xe9 2</title>" in original("9999", "/").content
    assert past.web not in original("9999", "/").text
    assert get(f"{past.web}/9999id_/{past.cdn.url('/css/more.css')}").text.startswith("h1 { color: rgb(2,")
    assert past.database.value("SELECT COUNT(*) FROM capture WHERE http_status = 304") == 1
    assert (original("9999", "/cached").status_code, original("9999", "/cached").text) == (200, "<p>Cached")
    assert original("9999", "/flaky").status_code == 200  # a passing error does not hide the page
    assert original("9999", "/film.mp4").content == FILM
    part = original("9999", "/film.mp4", headers={"Range": "bytes=1000000-1000009"})
    assert (part.status_code, part.content) == (206, FILM[1_000_000:1_000_010])
    moved = original("9999", "/to-odd", allow_redirects=False)
    assert (moved.status_code, moved.headers["Location"]) == (302, f"/web/9999id_/{past.site.url(ODD)}")
    assert get(f"{past.web}/9999/{past.site.host}/about").status_code == 200
    for address, status in [
        (f"2024/{past.site.url('/never')}", 404),
        (f"*/{past.site.url('/never')}", 404),
        (f"20241301/{past.site.url()}", 400),
        ("2024/file:///etc/hostname", 400),
        ("", 400),
    ]:
        assert get(f"{past.web}/{address}").status_code == status, address


def test_the_timeline_shows_what_changed(past):
    tree = tree_of(get(f"{past.web}/*/{past.site.url()}"))
    assert texts(tree, "tbody td:nth-child(3)") == ["changed", "first"]
    assert tree.xpath("//tbody//td[1]/a/@href") == [
        f"/web/{at}/{past.site.url()}" for at in past.stamps[::-1]
    ]
    diff = tree_of(get(past.web.removesuffix("/web") + tree.xpath("//a[. = 'changed']/@href")[0]))
    for each in (tree, diff):
        assert texts(each, "#diff del") == ["1", "10", "<script>alert(1)</script>"]
        assert texts(each, "#diff ins") == ["2", "20", "<script>alert(2)</script>"]
    tree = tree_of(get(f"{past.web}/*/{past.site.url('/cached')}"))
    assert texts(tree, "tbody td:nth-child(3)") == ["unchanged", "first"]


def test_memento(past):
    url = past.site.url()
    timemap = get(f"{past.web}/timemap/link/{url}")
    assert timemap.headers["Content-Type"] == "application/link-format"
    links = {link["rel"]: link for link in parse_header_links(timemap.text.replace("\n", " "))}
    assert [*links] == ["original", "self", "timegate", "first memento", "last memento"]
    assert links["original"]["url"] == url

    for rel, stamp in zip(("first memento", "last memento"), past.stamps, strict=True):
        date = links[rel]["datetime"]
        assert f"{parsedate_to_datetime(date):%Y%m%d%H%M%S}" == stamp
        memento = get(links["timegate"]["url"], headers={"Accept-Datetime": date})
        (gate,) = memento.history
        assert (gate.status_code, gate.headers["Vary"]) == (302, "accept-datetime")
        assert "Memento-Datetime" not in gate.headers and gate.links["original"]["url"] == url
        assert (memento.url, memento.headers["Memento-Datetime"]) == (links[rel]["url"], date)
        assert memento.links["timemap"]["url"] == links["self"]["url"]
    assert get(links["timegate"]["url"]).url == links["last memento"]["url"]
    assert get(links["timegate"]["url"], headers={"Accept-Datetime": "soon"}).status_code == 400


@pytest.mark.soak
@pytest.mark.timeout(900)
def test_pywb_replays_our_files(past, tmp_path):
    """PYWB_BIN names the folder with pywb's commands, so that it need not be installed each time."""
    commands = Path(os.environ.get("PYWB_BIN") or tmp_path / "pywb" / "bin")
    if not commands.exists():
        subprocess.run([sys.executable, "-m", "venv", commands.parent], check=True)
        subprocess.run([commands / "pip", "install", "-q", "pywb", "setuptools<80"], check=True)
    files = (past.crawler.directory / "crawl-data" / "storage").glob("warc/*")
    for arguments in (["init", "ours"], ["add", "ours", *files]):
        subprocess.run([commands / "wb-manager", *arguments], cwd=tmp_path, check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def replayed(stamp, url):
        with suppress(OSError):
            answer = get(f"http://127.0.0.1:{port}/ours/{stamp}id_/{url}", allow_redirects=False)
            return answer.status_code, answer.content

    with subprocess.Popen([commands / "wayback", "-b", "127.0.0.1", "-p", str(port)], cwd=tmp_path) as pywb:
        try:
            wait_until(lambda: replayed("2000", past.site.url()))
            rows = past.database.rows("SELECT url, captured_at FROM capture WHERE http_status IN (200, 304)")
            assert len(rows) > 30
            for url, moment in (row for row in rows if "%0A" not in row[0]):  # pywb's router refuses it
                ours = get(f"{past.web}/{moment:%Y%m%d%H%M%S}id_/{url}").content
                assert replayed(f"{moment:%Y%m%d%H%M%S}", url) == (200, ours), (url, moment)
        finally:
            pywb.terminate()
