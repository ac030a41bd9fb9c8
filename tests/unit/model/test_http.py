from crawler.model.http import Headers


def test_headers_are_found_in_any_letter_case():
    headers = Headers([("ETag", "1"), ("Set-Cookie", "a"), ("set-cookie", "b")])
    assert [headers.get(name) for name in ("etag", "ETag", "ETAG", "Other")] == ["1", "1", "1", None]
    assert headers.get_all("Set-Cookie") == ["a", "b"]
