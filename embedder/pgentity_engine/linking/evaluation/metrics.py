"""Scores links against labelled mentions, in the paper's slices and in the user's."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pgentity_engine.linking.catalogue.slices import BY_USE, Slicer
from pgentity_engine.linking.text.tables import NO_ENTITY, Document, Link, Span


class Result(NamedTuple):
    slice: str
    mentions: int
    links: int
    correct: int
    precision: float | None
    recall: float | None
    f1: float | None


class Slicing(NamedTuple):
    training_mentions: np.ndarray
    slicer: Slicer

    def of(self, document: Document, span: Span) -> list[str]:
        """The slices that a span lies in, apart from `all`."""
        uses = self.training_mentions[span.entity] if span.entity >= 0 else 0
        own = [self.slicer.slices.names[number] for number in self.slicer.of(document, span)]
        return [next(name for name, fewest in BY_USE.items() if uses >= fewest), *own]


def score_links(documents: list[Document], links: Iterable[Link], slicing: Slicing) -> list[Result]:
    """A link falls in the slices of its span's true entity, or of its own where the span has none."""
    labels = ((text, span) for text in documents for span in text.spans if span.entity != NO_ENTITY)
    gold = {(document.id, span.place, span.entity): (document, span) for document, span in labels}
    meant = {(document_id, place): entity for document_id, place, entity in sorted(gold)}
    mentions = Counter(name for label in gold.values() for name in ("all", *slicing.of(*label)))
    made, correct = Counter[str](), Counter[str]()
    for document, start, end, entity, _, _ in links:
        right = (document.id, (start, end), entity) in gold
        span = Span(start, end, entity if right else meant.get((document.id, (start, end)), entity))
        made.update(names := ["all", *slicing.of(document, span)])
        correct.update(names if right else ())
    names = ["all", *BY_USE, *slicing.slicer.slices.names]
    return [_result(name, mentions[name], made[name], correct[name]) for name in names]


def _result(name: str, mentions: int, links: int, correct: int) -> Result:
    fractions = (correct, links), (correct, mentions), (2 * correct, links + mentions)
    precision, recall, f1 = (part / whole if whole else None for part, whole in fractions)
    return Result(name, mentions, links, correct, precision, recall, f1)
