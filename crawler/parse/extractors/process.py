"""The process in which users' expressions run. It answers once for each extractor."""

from collections.abc import Iterator, Sequence

from crawler.model.document import Source
from crawler.model.extraction import Extraction, Extractor
from crawler.parse.extractors.expressions import Page, compile_expression, values_of
from crawler.parse.extractors.runner import MAX_CPU_SECONDS, check, describe
from crawler.parse.helper_process import allow_cpu, serve

MAX_MEMORY_BYTES = 512 * 1024 * 1024

_SECONDS_TO_PARSE = 10


def _answers(source: Source, extractors: list[Extractor]) -> Iterator[tuple[Sequence[str], str | None]]:
    page = Page(source)
    for extractor in extractors:
        extraction = _extract(page, extractor)
        yield extraction.values, extraction.error


def _extract(page: Page, extractor: Extractor) -> Extraction:
    allow_cpu(_SECONDS_TO_PARSE)
    if error := check(extractor):
        return Extraction(extractor, error=error)
    try:
        if extractor.kind != "regex":  # the time that a large page takes to parse is not the expression's
            _ = page.json_values if extractor.kind == "jsonpath" else page.root
        allow_cpu(MAX_CPU_SECONDS)
        expression = compile_expression(extractor.kind, extractor.expression)
        return Extraction(extractor, values_of(expression, page, as_urls=extractor.action != "store"))
    except MemoryError:
        return Extraction(
            extractor, error=f"The expression needed over {MAX_MEMORY_BYTES >> 20} MB of memory."
        )
    except Exception as failure:  # four libraries, and the user's text decides what they raise
        return Extraction(extractor, error=f"The {extractor.kind} expression failed: {describe(failure)}.")


if __name__ == "__main__":
    serve(_answers, MAX_MEMORY_BYTES)
