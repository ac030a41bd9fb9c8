"""The process in which users' expressions run, because nothing can interrupt libxml2 from within.

It reads a body and its extractors from standard input and answers once for each extractor. The kernel
ends it when an expression has used up its time, and it ends by itself when its parent's pipe closes.
"""

import pickle
import resource
import signal
import sys
from contextlib import suppress

from crawler.model.document import Source
from crawler.model.extraction import Extraction, Extractor
from crawler.parse.extractors.expressions import Page, compile_expression, values_of
from crawler.parse.extractors.runner import MAX_CPU_SECONDS, check, describe

MAX_MEMORY_BYTES = 512 * 1024 * 1024

_SECONDS_TO_PARSE = 10


def serve() -> None:
    with suppress(ValueError, OSError):  # a lower limit is in force, or the system has none
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            _answer(*pickle.load(sys.stdin.buffer))


def _answer(source: Source, extractors: list[Extractor]) -> None:
    page = Page(source)
    for extractor in extractors:
        extraction = _extract(page, extractor)
        signal.setitimer(signal.ITIMER_PROF, 0)
        sys.stdout.buffer.write(pickle.dumps((extraction.values, extraction.error)))
        sys.stdout.buffer.flush()


def _extract(page: Page, extractor: Extractor) -> Extraction:
    signal.setitimer(signal.ITIMER_PROF, _SECONDS_TO_PARSE)
    if error := check(extractor):
        return Extraction(extractor, error=error)
    try:
        if extractor.kind != "regex":  # the time that a large page takes to parse is not the expression's
            _ = page.json_values if extractor.kind == "jsonpath" else page.root
        signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
        expression = compile_expression(extractor.kind, extractor.expression)
        return Extraction(extractor, values_of(expression, page, as_urls=extractor.action != "store"))
    except MemoryError:
        return Extraction(
            extractor, error=f"The expression needed over {MAX_MEMORY_BYTES >> 20} MB of memory."
        )
    except Exception as failure:  # four libraries, and the user's text decides what they raise
        return Extraction(extractor, error=f"The {extractor.kind} expression failed: {describe(failure)}.")


if __name__ == "__main__":
    serve()
