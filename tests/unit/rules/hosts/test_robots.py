import pytest

from crawler.rules.hosts.robots import MAX_ROBOTS_BYTES, Robots


def robots(body, agent="Mozilla/5.0 (compatible; MyBot/1.0)"):
    return Robots.parse(body, agent, "http://h/robots.txt")


@pytest.mark.parametrize(
    ("body", "path", "allowed"),
    [
        (b"\xef\xbb\xbfUser-agent: *\r# r\xe8gles\rDisallow: /p", "/p", False),
        (b"<!doctype html><title>App</title>", "/p", True),
        (b"User-agent: *\nDisallow: /\nUser-agent: mybot\nDisallow:", "/p", True),
        (b"User-agent: my\nUser-agent: mozilla\nDisallow: /", "/p", True),
        (b"User-agent: mybot\nCrawl-delay: 1\nUser-agent: b\nDisallow: /", "/p", False),
        (b"User-agent: *\nDisallow: /*?\nAllow: /abc", "/abc?x", True),
        (b"User-agent: *\nDisallow: /*.pdf$", "/a.pdf.pdf", False),
        (b"User-agent: *\nDisallow: /*.pdf$", "/a.pdf?x", True),
        (b"User-agent: *\nDisallow: /%7ea/\xc3\xa9", "/~a/%c3%a9", False),
        (b"User-agent: *\nDisallow: /" + b"*a" * 200 + b"*b*a", "/" + "a" * 7000, True),
    ],
    ids=range(10),
)
def test_rules(body, path, allowed):
    assert robots(body).allows("http://h" + path) is allowed


def test_half_a_rule_at_the_size_limit_is_dropped():
    head = b"User-agent: *\nDisallow: /a\n".ljust(MAX_ROBOTS_BYTES - 12, b"#")
    found = robots(head + b"\nDisallow: /private")
    assert found.allows("http://h/b") and not found.allows("http://h/a")


@pytest.mark.parametrize(("text", "delay"), [(b"2.5", 2.5), (b"-1", None), (b"inf", None), (b"nan", None)])
def test_delay_and_sitemaps(text, delay):
    found = robots(
        b"Sitemap: /s.xml\nUser-agent: *\nCrawl-delay: " + text + b"\nUser-agent: b\nCrawl-delay: 9"
    )
    assert (found.crawl_delay, found.sitemaps) == (delay, ("http://h/s.xml",))
