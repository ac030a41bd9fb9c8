import json

import pytest

from tests.support.documents import parse


def tags(*pairs):
    return "".join(f'<meta property="{key}" content="{value}">' for key, value in pairs)


def linked(value):
    return f'<script type="application/ld+json">{json.dumps(value)}</script>'


ARTICLE = {
    "@type": "Article",
    "headline": "L",
    "description": "l",
    "image": "/l",
    "publisher": {"name": "LD"},
}
SOURCES = [
    (tags(("og:title", "O"), ("og:description", "o"), ("og:image", "/o")), ("O", "o", "http://h/o")),
    (
        tags(("twitter:title", "T"), ("twitter:description", "t"), ("twitter:image", "/t")),
        ("T", "t", "http://h/t"),
    ),
    (
        linked([{"@type": "Organization", "image": "/no"}, {"@type": "Bakery", "name": "No"}, ARTICLE]),
        ("L", "l", "http://h/l"),
    ),
    ("<title>Own</title><link rel=image_src href=own>", (None, None, "http://h/dir/own")),
]


@pytest.mark.parametrize("first", range(len(SOURCES)))
def test_each_source_outranks_the_next(first):
    preview = parse("".join(html for html, _ in reversed(SOURCES[first:]))).preview
    assert (preview.title, preview.description, preview.image) == SOURCES[first][1]


@pytest.mark.parametrize(
    ("html", "image"),
    [
        (tags(("og:image", "/a"), ("og:image", "/b"), ("og:image:width", 9)), ("http://h/a", None, None)),
        (tags(("og:image:width", 1), ("og:image", "/a"), ("og:image:height", "2px")), ("http://h/a", 1, 2)),
        (tags(("og:image", "/a"), ("og:image:url", "/a"), ("og:image:width", 1)), ("http://h/a", 1, None)),
        (
            tags(("og:image", "javascript:x"), ("og:image:width", 1), ("twitter:image", "//c.test/t")),
            ("http://c.test/t", None, None),
        ),
        (
            "<base href=/b/>" + linked({"image": [{"url": "i", "width": 3, "height": {}}]}),
            ("http://h/b/i", 3, None),
        ),
    ],
)
def test_sizes_belong_to_their_image(html, image):
    assert parse(html).preview[-3:] == image


def test_meta_has_the_absolute_first_image_and_only_its_sizes():
    meta = parse(
        tags(("og:image", "a"), ("og:image:width", 1), ("og:image", "b"), ("og:image:height", 9))
    ).meta
    assert meta == {"og:image": "http://h/dir/a", "og:image:width": "1"}


def test_icon_and_site_name():
    icons = "<link rel=apple-touch-icon href=/t><link rel=icon href=data:,><link rel='Shortcut Icon' href=/i>"
    assert parse(icons + linked(ARTICLE)).preview[2:4] == ("LD", "http://h/i")


@pytest.mark.parametrize("odd", [None, 1, "", [], [[]], {}, {"@id": []}, {"name": {}}, [{"url": 1}], True])
def test_json_ld_of_any_shape(odd):
    keys = ("@type", "@graph", "@id", "headline", "image", "publisher", "author", "datePublished")
    document = parse(linked([odd, dict.fromkeys(keys, odd)]), markdown=True)
    assert not any([*document.preview, *document.content[2:4]])
