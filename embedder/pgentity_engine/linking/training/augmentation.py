"""Augmentation: copies of labelled text, with entities swapped for others of similar types and relations.

A town gives way to another town of its county or state, so the sentence and the rest of the text still fit.
Entities that share their name are preferred, as there is most to learn from them.
"""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgentity_engine.linking.catalogue.ragged import Ragged
from pgentity_engine.linking.model.knowledge import Knowledge
from pgentity_engine.linking.text.tables import Document, Span
from pgentity_engine.linking.text.words import key_of, plain_title

_SWAPPED_SHARE = 0.7
#: A stand-in is chosen from this many entities.
_CONSIDERED = 60
#: The least Dice coefficient of its types with those of the entity that it replaces.
_LEAST_LIKENESS = 0.5
#: A stand-in that shares its name with another entity is this many times as likely.
_SHARED_NAME = 21


class Rewording(NamedTuple):
    name: str
    entity: int
    #: Follows the name, outside its span.
    suffix: str = ""


def reworded(document: Document, changes: Mapping[Span, Rewording]) -> Document:
    """A copy with other names in some spans. A span that overlaps another stays as it is."""
    pieces, spans, done, shift, reached = [], [], 0, 0, 0
    for span, following in zip(document.spans, [*document.spans[1:], None], strict=False):
        alone = reached <= span.start and (following is None or span.end <= following.start)
        start, reached = span.start + shift, max(reached, span.end)
        if alone and (change := changes.get(span)):
            pieces += [document.text[done : span.start], change.name, change.suffix]
            done, shift = span.end, shift + len(change.name + change.suffix) - (span.end - span.start)
            spans.append(span._replace(start=start, end=start + len(change.name), entity=change.entity))
        else:
            spans.append(span._replace(start=start, end=span.end + shift))
    return replace(document, text="".join([*pieces, document.text[done:]]), spans=spans)


class Augmenter:
    def __init__(self, knowledge: Knowledge, seed: int) -> None:
        self.catalogue, self.names = knowledge.catalogue, knowledge.aliases.names
        self.random = random.Random(seed)
        # A hub keeps only a few of its edges, but each is still seen from its other end.
        self._adjoining = _inverse(self.catalogue.graph.neighbours, len(self.catalogue))
        self._typed = _inverse(self.catalogue.types, len(self.catalogue.type_names))

    def copies(self, documents: Sequence[Document], count: int) -> Iterator[Document]:
        """Up to `count` of each document: a copy in which nothing could be swapped is left out."""
        for document in [*documents] * count:
            swapped = dict(self._stand_ins({span.entity for span in document.spans if span.entity >= 0}))
            changes = {
                span: Rewording(self._name(swapped[span.entity], document, span), swapped[span.entity])
                for span in document.spans
                if span.entity in swapped
            }
            if changes:
                yield replace(reworded(document, changes), origin=document)

    def _stand_ins(self, context: set[int]) -> Iterator[tuple[int, int]]:
        """Some of a text's entities, each with another to take its place."""
        graph = self.catalogue.graph
        edges = [(entity, other) for entity in context for other in graph.neighbours[entity].tolist()]
        reach, degree = Counter(other for _, other in edges), graph.degrees.__getitem__
        # Without the state, its towns would be strangers in the text.
        fixed = {max(a, b, key=degree) for a, b in edges if b in context and degree(a) != degree(b)}
        for entity in sorted(context):
            if self.random.random() < _SWAPPED_SHARE and entity not in fixed:
                hubs = [hub for hub in graph.neighbours[entity].tolist() if degree(hub) > degree(entity)]
                # The smallest hub that ties the entity to the others is the evidence that must survive.
                hubs.sort(key=lambda hub: (hub not in context and reach[hub] == 1, degree(hub)))
                if (other := self._stand_in(entity, hubs, context)) is not None:
                    yield entity, other

    def _stand_in(self, entity: int, hubs: list[int], context: set[int]) -> int | None:
        types = set(self.catalogue.types[entity].tolist())
        # With no hub, its rarest type says the most.
        pools = [self._adjoining[hub] for hub in hubs[:2]] or ([self._typed[max(types)]] if types else [])
        for pool in pools:
            drawn = pool[self.random.sample(range(len(pool)), min(len(pool), _CONSIDERED))].tolist()
            if alike := [other for other in drawn if other not in context and self._is_like(types, other)]:
                return self.random.choices(alike, [self._appeal(entity, other) for other in alike])[0]
        return None

    def _is_like(self, types: set[int], entity: int) -> bool:
        own = set(self.catalogue.types[entity].tolist())
        return 2 * len(types & own) >= _LEAST_LIKENESS * (len(types) + len(own))

    def _appeal(self, entity: int, other: int) -> float:
        shared = len(self.names.rows(key_of(plain_title(self.catalogue.titles[other])))) > 1
        apart = abs(self.catalogue.popularity_z[entity] - self.catalogue.popularity_z[other])
        return (_SHARED_NAME if shared else 1) * float(np.exp(-4 * apart)) + 1e-9

    def _name(self, entity: int, document: Document, span: Span) -> str:
        name, old = plain_title(self.catalogue.titles[entity]), document.under(span)
        return name.lower() if old.islower() else name.upper() if old.isupper() and len(old) > 4 else name


def _inverse(rows: Ragged, count: int) -> Ragged:
    """For each value, the rows that hold it."""
    order = np.argsort(rows.values, kind="stable")
    return Ragged.from_pairs(rows.values[order], rows.owners()[order], count)
