"""Runs users' extractors, so that a bad one harms neither the others nor the worker."""

import time
from collections.abc import Callable, Sequence

from crawler.model.document import Source
from crawler.model.extraction import Extraction, Extractor
from crawler.parse.extractors.expressions import compile_expression
from crawler.parse.helper_process import Helper, HelperDied

MAX_CPU_SECONDS = 2
# An expression that runs away on page after page would cost the worker its time limit for each.
RUNAWAYS_BEFORE_A_REST = 2
REST_SECONDS = 300

_RAN_AWAY = f"The expression ran for over {MAX_CPU_SECONDS} s and was stopped; make it simpler."


def check(extractor: Extractor) -> str | None:
    """Why the expression cannot be compiled, as a sentence."""
    try:
        compile_expression(extractor.kind, extractor.expression)
    except Exception as failure:  # four libraries, and the user's text decides what they raise
        return f"The {extractor.kind} expression is not valid: {describe(failure)}."
    return None


def describe(failure: Exception) -> str:
    return str(failure).strip().partition("\n")[0][:200].rstrip(".") or type(failure).__name__


class Extractors:
    """For one thread. The process that does the work starts with the first page."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._helper = Helper("crawler.parse.extractors.process")
        self._runaways: dict[Extractor, tuple[int, float]] = {}  # how many in a row, and the last one's time

    def run(self, source: Source, extractors: Sequence[Extractor]) -> list[Extraction]:
        """One Extraction for each extractor, in their order."""
        results = {each: Extraction(each, error=_RAN_AWAY) for each in extractors if self._is_resting(each)}
        has_retried = False
        while waiting := [each for each in dict.fromkeys(extractors) if each not in results]:
            try:
                self._ask(source, waiting, results)
            except HelperDied as death:
                culprit = next(each for each in waiting if each not in results)
                if death.ran_out_of_time:
                    self._runaways[culprit] = (self._runaways.get(culprit, (0, 0))[0] + 1, self._clock())
                    results[culprit] = Extraction(culprit, error=_RAN_AWAY)
                elif has_retried:
                    results[culprit] = Extraction(culprit, error="The process that ran the expression died.")
                else:
                    has_retried = True  # it may have been killed while it was idle
        return [results[each] for each in extractors]

    def close(self) -> None:
        self._helper.stop()

    def _is_resting(self, extractor: Extractor) -> bool:
        count, last = self._runaways.get(extractor, (0, 0.0))
        return count >= RUNAWAYS_BEFORE_A_REST and self._clock() < last + REST_SECONDS

    def _ask(self, source: Source, extractors: list[Extractor], results: dict[Extractor, Extraction]) -> None:
        self._helper.ask(source, extractors)
        for extractor in extractors:
            results[extractor] = Extraction(extractor, *self._helper.answer())
            self._runaways.pop(extractor, None)
