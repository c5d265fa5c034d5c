"""Metrics that compare the answer's text with the expected answer, or with the contexts."""

from collections import Counter
from functools import cache
from typing import Any

from pydantic import Field

from ..models.errors import Unscorable
from ..models.items import Item, Score
from .base import NO_CONTEXTS, NO_EXPECTED, Bounded, Sample
from .tokens import normal, tokens


class ExactMatch(Bounded):
    """1 if the answer is the expected answer, white space aside."""

    needs_expected = True
    ignore_case: bool = False

    async def score(self, sample: Sample) -> Score:
        return Score(normal(sample.answer.text, self.ignore_case) == normal(sample.item.answer, self.ignore_case))


class Contains(Bounded):
    """1 if the answer holds `value`, or by default the expected answer."""

    value: str | None = Field(default=None, pattern=r"\S")
    ignore_case: bool = False

    def lacks(self, item: Item) -> str | None:
        return None if self.value or item.answer else NO_EXPECTED

    async def score(self, sample: Sample) -> Score:
        wanted = normal(self.value or sample.item.answer, self.ignore_case)
        return Score(wanted in normal(sample.answer.text, self.ignore_case))


class TokenF1(Bounded):
    """The F1 of the tokens that the answer shares with the expected answer."""

    code_version = 2
    needs_expected = True

    async def score(self, sample: Sample) -> Score:
        given, expected = Counter(tokens(sample.answer.text)), Counter(tokens(sample.item.answer))
        if not expected:
            return Score(normal(sample.answer.text) == normal(sample.item.answer))
        return Score(2 * (given & expected).total() / (given.total() + expected.total()))


@cache
def _chrf() -> Any:
    from sacrebleu.metrics.chrf import CHRF

    return CHRF()


class Chrf(Bounded):
    """sacreBLEU's character n-gram F-score, from 0 to 1."""

    needs_expected = True

    async def score(self, sample: Sample) -> Score:
        return Score(_chrf().sentence_score(normal(sample.answer.text), [normal(sample.item.answer)]).score / 100)


class ContextOverlap(Bounded):
    """The share of the answer's tokens that are found in the contexts."""

    code_version = 2
    needs_contexts = True

    async def score(self, sample: Sample) -> Score:
        if sample.answer.documents is None:
            raise Unscorable(NO_CONTEXTS)
        # Nearly every single syllable occurs in a long Korean passage, so pairs are compared.
        given, contexts = tokens(sample.answer.text, syllables=2), " ".join(sample.answer.contexts)
        known = {*tokens(contexts, syllables=2), *tokens(contexts)} if given else set()
        return Score(sum(token in known for token in given) / len(given) if given else 0)
