import pytest

from crawler.cli.output.markdown_files import write_markdown_files
from crawler.model.errors import CrawlerError
from crawler.store.mysql.query import Column, Kind, Rows


def write(folder, rows, names=("url", "markdown")):
    write_markdown_files(Rows([Column(name, Kind.TEXT) for name in names], rows), folder)
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_files_are_laid_out_as_the_urls_are(tmp_path):
    paths = {"": "index.md", "a/b.html": "a/b.md", "a/": "a/index.md", "caf%C3%A9?p=2": "café_p_2.md"}
    files = write(tmp_path, [(f"http://h.test/{path}", "") for path in paths])
    assert files.keys() == {f"h.test/{name}" for name in paths.values()}


def test_every_url_gets_a_file_of_its_own_inside_the_folder(tmp_path):
    paths = ["a", "A", "a.html", "a.md/b", "a.md", "..%2F..%2Fx", "%00/.x", "é" * 900, "é" * 901, "b/" * 900]
    files = write(tmp_path / "out", [(f"http://h.test/{path}", str(n)) for n, path in enumerate(paths)])
    assert sorted(text.split()[-1] for text in files.values()) == [*"0123456789"]
    assert len({name.lower() for name in files}) == len(paths)
    assert [name for name in files if "/." in name or len(name.encode()) > 1000] == []


def test_a_title_cannot_end_the_front_matter(tmp_path):
    files = write(
        tmp_path, [("h.test", 'a"\n---\u2028', None, "Text")], ("url", "title", "author", "markdown")
    )
    assert files == {"h.test/index.md": '---\nurl: "h.test"\ntitle: "a\\"\\n---\\u2028"\n---\n\nText\n'}


def test_a_query_without_the_columns(tmp_path):
    with pytest.raises(CrawlerError, match="columns url and markdown"):
        write(tmp_path, [], ("url",))
