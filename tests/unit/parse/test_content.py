import random
from datetime import datetime
from pathlib import Path

import pytest
import turbohtml
from markdown_it import MarkdownIt

from crawler.parse.content.reading import MAX_CHARS
from tests.support.documents import parse
from tests.support.sites.magazine import STORIES, story

PYTHON_MANUAL = Path("/usr/share/doc/python3.11/html")
MARKDOWN = {
    "<h2>Use<a href=#use>¶</a></h2><ol><li>one<ul><li>two</ul></ol>": "## Use\n\n1. one\n   - two",
    "<a href='../a b#c d' title=t>x</a> <a href=javascript:go()>y</a>": "[x](http://h/a%20b#c%20d) y",
    "<a href='/a;jsessionid=1'>x</a> <a href=mailto:a@b>y</a>": "[x](http://h/a) [y](mailto:a@b)",
    "<img alt=a src=data:,x data-src=/a.png><img src=data:,x><a href=/></a>": "![a](http://h/a.png)",
    "<div class=highlight-sh><pre>  a\n```\n\tb  c</pre></div>": "````sh\n  a\n```\n\tb  c\n````",
    "&lt;script&gt;[a](b)": "\\<script>\\[a\\](b)",
    "<table><tr><th colspan=2 onclick=x>a|b<tr><td rowspan=2>1<td>2<tr><td>3</table>": (
        "| a\\|b |  |\n| --- | --- |\n| 1 | 2 |\n|  | 3 |"
    ),
    "<table><tr><td>1<td><pre>a\nb</pre></table>": "1\n\n```\na\nb\n```",
    "<table onclick=x><tr><td>a<td>b<tr><td colspan=100><img src=/i onerror=x></table>": (
        "| a | b |\n| --- | --- |\n| ![](http://h/i) | |"
    ),
    "<table><tr><td>a<tr>" + "<td>b" * 9: f"| a {'|' * 9}\n{'|---' * 9}|\n{'| b ' * 9}|",
    "Use <my-key>Ctrl</my-key> 10<sup>3</sup>": "Use Ctrl 10^3^",
    "<pre><button>Copy</button>a</pre>": "```\na\n```",
    "<x-a>one</x-a><button>two</button>": "one\n\ntwo",
}


def content(html, selector=None, **options):
    return parse(html, markdown=True, content_selector=selector, **options).content


def rendered(markdown):
    return turbohtml.parse(MarkdownIt().enable("table").render(markdown))


@pytest.mark.parametrize("html", MARKDOWN)
def test_markdown(html):
    assert rendered(content(html, "body").markdown).html == rendered(MARKDOWN[html]).html


def test_the_template_goes():
    markdown = content(story("tea")).markdown
    assert markdown == "\n\n".join(["# About tea", *STORIES["tea"]])


def test_markdown_changes_nothing_else_but_the_signature():
    plain, read = parse(story("tea")), parse(story("tea"), markdown=True)
    assert plain.content is None
    assert (read.text, read.links, read.content_hash) == (plain.text, plain.links, plain.content_hash)


def test_hash_and_signature_go_by_the_content():
    first, later = (parse(story("tea", today), markdown=True) for today in ("Monday", "Friday"))
    assert first.content_hash != later.content_hash
    assert (first.content.content_hash, first.signature) == (later.content.content_hash, later.signature)
    assert content(story("rye")).content_hash != first.content.content_hash


def test_a_landmark_that_was_never_closed_keeps_the_page():
    assert "oolong" in content("<nav><h1>Tea</h1><p>All about oolong, and how to brew it.").markdown


@pytest.mark.parametrize("html", ["", "<nav>Menu</nav>", "<frameset><frame src=a>"])
def test_a_page_without_content(html):
    assert content(html).markdown == ""


def test_a_selector_takes_each_match_once_and_in_order():
    html = (
        "<nav class=a>one <b class=a>b</b></nav><p>no</p><span class=b>two</span><span class=a>three</span>"
    )
    assert content(html, ".b, .a")[::4] == ("one **b**\n\ntwo\n\nthree", None)


def test_selected_code_stays_a_block():
    assert content("<pre><code>a\n  b</code></pre>", "code").markdown == "```\na\n  b\n```"


def test_no_table_comes_out_as_html():
    chance = random.Random(1)
    parts = ["<tr>", "<td onclick=x>a", "<th>", "<td colspan=9>b", "<td rowspan=3>c", "<td>d" * 12, "<thead>"]
    parts += [
        "<tfoot>",
        "<caption>e",
        "<colgroup><col span=3>",
        "<table>",
        "</table>",
        "<pre>f</pre>",
        "<ul><li>g",
    ]
    for _ in range(1500):
        html = "<table>" + "".join(chance.choices(parts, k=chance.randrange(12)))
        assert "<" not in content(html, "body").markdown, html


@pytest.mark.parametrize(("selector", "cause"), [("#none", "matches nothing"), ("p[", "not a CSS selector")])
def test_a_selector_that_finds_nothing_says_so_and_loses_nothing(selector, cause):
    found = content(story("tea"), selector)
    assert cause in found.note
    assert found.markdown == content(story("tea")).markdown


def test_markdown_that_is_cut_says_so():
    found = content("<p>" + "word " * MAX_CHARS)
    assert (len(found.markdown), found.note) == (MAX_CHARS, "Only the first 2,000,000 characters are kept.")


@pytest.mark.parametrize(
    ("html", "author", "moment"),
    [
        (
            """<script type="application/ld+json">{"@graph": [{"@type": "Person", "@id": "#a", "name": "A"},
            {"@type": "Article", "author": [{"@id": "#a"}, "B &amp; C"],
             "datePublished": "2024-03-01T23:30:00-02:00"}]}</script><meta name=author content=Site>""",
            "A, B & C",
            datetime(2024, 3, 2, 1, 30),
        ),
        (
            "<meta property=article:author content=http://h/a><a rel=author href=/a>A</a>"
            "<meta name=citation_date content=2024/03/01>",
            "A",
            datetime(2024, 3, 1),
        ),
        (
            "<time itemprop=datePublished datetime='Fri, 01 Mar 2024 10:00:00 GMT'>",
            None,
            datetime(2024, 3, 1, 10),
        ),
        ("<aside><time pubdate datetime=2001></aside><p class=comments><b class=author-name>B", None, None),
        ("<meta name=citation_date content=2020/1/5>", None, datetime(2020, 1, 5)),
        ("<meta property=article:published_time content=03/04/2024>", None, None),
    ],
)
def test_byline(html, author, moment):
    assert content(html)[2:4] == (author, moment)


@pytest.mark.skipif(not PYTHON_MANUAL.is_dir(), reason="needs Debian's python3.11-doc")
@pytest.mark.parametrize(
    "name", ["library/subprocess", "library/struct", "library/pathlib", "howto/enum", "c-api/structures"]
)
def test_a_manual_keeps_its_code_and_tables(name):
    def code_and_cells(root):
        cells = ["".join(cell.text.replace("^", "").split()) for cell in root.select("td, th")]
        return [block.text.strip("\n") for block in root.select("pre")], [*filter(None, cells)]

    html = (PYTHON_MANUAL / f"{name}.html").read_bytes()
    markdown = content(html).markdown
    assert code_and_cells(rendered(markdown)) == code_and_cells(
        turbohtml.parse(html).select_one("[role=main]")
    )
    assert "Report a Bug" not in markdown and "Copyright" not in markdown
