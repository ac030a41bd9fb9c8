"""Bodies without end, bombs and stalling servers."""

import itertools

from tests.support.sites.cases import case
from tests.support.sites.hostile import SIZES, check

FLAGS = ["--max-retries", 0, "--max-bytes", 3_000_000]


@case(**SIZES)
def test_a_hostile_answer_ends_with_its_code(web, size):
    web.set(scope="page")
    if size.codes == "timeout":
        yield  # the others must not race a short timeout
        web.database.execute("UPDATE setting SET timeout = 3")
    web.add(web.site.handle("/", lambda hit: size.answer(web.site)))
    yield
    check(size, web.row(), web.page())


@case
def test_an_endless_robots_txt_gives_its_first_rules(web):
    rules = itertools.chain([b"User-agent: *\nDisallow: /no\n"], itertools.repeat(b"# more\n" * 9999))
    web.site.route("/robots.txt", body=rules)
    web.add(web.site.page("/", links=["/no", "/yes"]))
    yield
    assert web.fetched() == ["/", "/yes"]
