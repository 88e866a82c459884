"""Slices: sets of mentions that the user defines, by the entities that they mean or by where they lie."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from pgentity_engine.linking.catalogue.ragged import Ragged, number_pairs
from pgentity_engine.linking.text import tables
from pgentity_engine.linking.text.tables import Document, Problems, Span, Table
from pgentity_engine.protocol.errors import InputError

MAX_SLICES = 64
#: The slices that every linker has, with the fewest labelled mentions that training had of their entities.
BY_USE = {"head": 1001, "torso": 11, "tail": 1, "unseen": 0}


@dataclass
class Slices:
    """What a linker keeps of its slices."""

    names: list[str]
    #: For each entity, the slices that take in every mention of it.
    members: Ragged

    def of_entity(self, entity: int) -> list[int]:
        return self.members[entity].tolist() if entity >= 0 else []

    def holding(self, entities: np.ndarray) -> np.ndarray:
        """For each of the entities, a 1 for each slice that it is in."""
        own, table = self.members.take(entities), np.zeros((len(entities), len(self.names)), np.float32)
        table[own.owners(), own.values] = 1
        return table


@dataclass
class Slicer:
    """Tells which slices a span lies in, by the user's whole table of slices."""

    slices: Slices
    #: By document, the rows that name it: a slice, then a start and an entity, each of which may be open.
    placed: dict[str, list[tuple[int, int | None, int | None]]] = field(default_factory=dict)

    @classmethod
    def read(cls, table: Table, numbers: Mapping[str, int], problems: Problems) -> "Slicer":
        """A row takes in the mentions that agree with all that it gives."""
        rows = list(tables.rows_of(table, "slice", "entity_id", "document_id", "start_pos"))
        names = _names({row[0] for row in rows})
        number_of = {name: number for number, name in enumerate(names)}
        members, placed = [], defaultdict(list)
        for row in rows:
            name, entity_id, document_id, start_pos = row
            if document_id is None and (entity_id is None or start_pos is not None):
                problems.add("rows of slices with neither a document nor an entity alone", row)
            elif entity_id is not None and entity_id not in numbers:
                problems.add("slices of a missing entity", row)
            elif document_id is None:
                members.append((numbers[entity_id], number_of[name]))
            else:
                start = None if start_pos is None else tables.whole(start_pos, "start_pos", row) - 1
                placed[document_id].append((number_of[name], start, numbers.get(entity_id)))
        entities, slices = np.array(members, np.int64).reshape(-1, 2).T
        first = number_pairs(entities, slices)[0]
        by_entity = Ragged.from_pairs(entities[first], slices[first], len(numbers))
        return cls(Slices(names, by_entity), dict(placed))

    def of(self, document: Document, span: Span) -> list[int]:
        return sorted({*self.slices.of_entity(span.entity), *self._by_place(document, span)})

    def marked(self, document: Document) -> Document:
        """A copy in which each span lists the slices that hold it for where it lies."""
        spans = [span._replace(slices=self._by_place(document, span)) for span in document.spans]
        return replace(document, spans=spans)

    def _by_place(self, document: Document, span: Span) -> tuple[int, ...]:
        rows, starts, entities = self.placed.get(document.id, ()), (None, span.start), (None, span.entity)
        found = {number for number, start, entity in rows if start in starts and entity in entities}
        return tuple(sorted(found))


def _names(names: set[str | None]) -> list[str]:
    if None in names:
        raise InputError("slices has a row whose slice is NULL", sqlstate="22004")
    if taken := names.intersection(["all", *BY_USE]):
        raise InputError(f'"{min(map(str, taken))}" is the name of a built-in slice', "Choose another.")
    if len(names) > MAX_SLICES:
        raise InputError(f"slices has {len(names):,} names, and the limit is {MAX_SLICES}")
    return sorted(map(str, names))
