"""Metrics of whether the right documents were retrieved, and how near the top."""

import math

from ..clients.workflow_request import reports_contexts
from ..models.connections import Workflow
from ..models.errors import Unscorable
from ..models.fields import Count
from ..models.items import Document, Item, Score
from ..models.results import Stage
from .base import NO_CONTEXTS, Bounded, Sample
from .tokens import normal


def _same_passage(expected: str, retrieved: str) -> bool:
    """Chunks and expected passages are cut differently, so a chunk that is at least half of the passage counts."""
    return expected in retrieved or (2 * len(retrieved) >= len(expected) and retrieved in expected)


def _hits(item: Item, documents: list[Document]) -> tuple[list[set[str]], int]:
    """For each retrieved document, the expected ones that it is; and how many are expected."""
    if item.source and (not documents or any(document.ids for document in documents)):
        wanted = {normal(source, ignore_case=True) for source in item.source}
        return [wanted & {normal(name, ignore_case=True) for name in each.ids} for each in documents], len(wanted)
    if not item.contexts:
        raise Unscorable("the retrieved contexts have no ids to compare with the item's source. Set the sources path")
    wanted = set(map(normal, item.contexts))
    texts = (normal(document.text) for document in documents)
    return [{passage for passage in wanted if _same_passage(passage, text)} for text in texts], len(wanted)


class Retrieval(Bounded):
    k: Count | None = None
    """Look only at the first k documents."""

    def stage(self) -> Stage:
        return "retrieval"

    def misfit(self, workflow: Workflow) -> str | None:
        if reports_contexts(workflow) or workflow.sources:
            return None
        return "it needs retrieved documents, and the workflow has no contexts or sources path"

    def lacks(self, item: Item) -> str | None:
        return None if item.source or item.contexts else "the item has no source or contexts"

    async def score(self, sample: Sample) -> Score:
        if sample.answer.documents is None:
            raise Unscorable(NO_CONTEXTS)
        hits, expected = _hits(sample.item, sample.answer.documents)
        ranks: dict[str, int] = {}
        for rank, found in enumerate(hits[: self.k], 1):
            ranks = dict.fromkeys(found, rank) | ranks
        return Score(self.from_ranks(list(ranks.values()), expected))

    def from_ranks(self, ranks: list[int], expected: int) -> float:
        """`ranks` has the first rank, from 1, of each expected document that was retrieved."""
        raise NotImplementedError


class HitRate(Retrieval):
    """1 if any expected document was retrieved."""

    def from_ranks(self, ranks: list[int], expected: int) -> float:
        return bool(ranks)


class Recall(Retrieval):
    """The share of the expected documents that were retrieved."""

    def from_ranks(self, ranks: list[int], expected: int) -> float:
        return len(ranks) / expected


class Mrr(Retrieval):
    """1 ÷ the rank of the first expected document."""

    def from_ranks(self, ranks: list[int], expected: int) -> float:
        return 1 / min(ranks) if ranks else 0


class Ndcg(Retrieval):
    """Normalised discounted cumulative gain, with each expected document counted once."""

    def from_ranks(self, ranks: list[int], expected: int) -> float:
        ideal = range(1, min(expected, self.k or expected) + 1)
        return min(1, sum(1 / math.log2(1 + rank) for rank in ranks) / sum(1 / math.log2(1 + rank) for rank in ideal))
