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
        own = [self.slicer.slices.names[it] for it in self.slicer.of(document, span)]
        return [next(name for name, fewest in BY_USE.items() if uses >= fewest), *own]


def score_links(documents: list[Document], links: Iterable[Link], slicing: Slicing) -> list[Result]:
    """A link falls in the slices of its span's true entity, or of its own where the span has none."""
    gold = {
        (it.id, *span[:3]): (it, span) for it in documents for span in it.spans if span.entity != NO_ENTITY
    }
    meant = {label[:3]: label[3] for label in sorted(gold)}
    mentions = Counter(name for label in gold.values() for name in ("all", *slicing.of(*label)))
    made, correct = Counter[str](), Counter[str]()
    for link in links:
        place = link.document.id, link.start, link.end
        right = (*place, link.entity) in gold
        span = Span(link.start, link.end, link.entity if right else meant.get(place, link.entity))
        names = ["all", *slicing.of(link.document, span)]
        made.update(names)
        correct.update(names * right)
    return [
        Result(
            *(name, mentions[name], made[name], correct[name]),
            precision=_ratio(correct[name], made[name]),
            recall=_ratio(correct[name], mentions[name]),
            f1=_ratio(2 * correct[name], made[name] + mentions[name]),
        )
        for name in ("all", *BY_USE, *slicing.slicer.slices.names)
    ]


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
