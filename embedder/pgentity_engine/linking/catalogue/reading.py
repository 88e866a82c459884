"""Reads a catalogue from the user's tables of entities, aliases and relations."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from pgentity_engine.linking.catalogue.entities import MAX_KINDS, Catalogue, Graph
from pgentity_engine.linking.catalogue.ragged import Ragged
from pgentity_engine.linking.text import tables
from pgentity_engine.linking.text.tables import MAX_NAME, Problems, Table
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.options import LinkerOptions

#: Only the start of a description is read.
DESCRIPTION_CHARACTERS = 300


class Entries(NamedTuple):
    """A catalogue, and the texts that it does not keep."""

    catalogue: Catalogue
    #: For each entity that was read: its description, and that with its types, as one text.
    descriptions: list[str]
    abouts: list[str]
    aliases: list[tuple[str, int, float]]


def read_entries(
    given: Mapping[str, Table], options: LinkerOptions, problems: Problems, known: Catalogue | None = None
) -> Entries:
    """A new catalogue, or a `known` one with the entities and relations that it lacks."""
    rows = _entity_rows(given.get("entities", {}), known, problems)
    parse = lru_cache(1 << 16)(_types)
    types = [parse(row[3]) if options.types else () for row in rows]
    ids, titles = [row[0] for row in rows], [row[1] for row in rows]
    popularity = np.array([tables.amount_of(row[4], 0, "popularity", row[:2]) for row in rows])
    descriptions = [(row[2] or "")[:DESCRIPTION_CHARACTERS] for row in rows]
    del rows
    if known is None:
        logarithm, nothing = np.log1p(popularity), np.empty(0, np.int64)
        old = Catalogue(
            *([], [], Ragged.blank(0), np.empty(0), Graph.build(nothing, nothing, nothing, 0)),
            type_names=_commonest(name for names in types for name in names),
            relation_names=[],
            scale=np.array([logarithm.mean(), logarithm.std()]),
        )
    else:
        old = known
    numbers = old.numbers | {entity_id: number for number, entity_id in enumerate(ids, len(old))}
    edges = given.get("relations", {}) if options.relations else {}
    graph, relation_names = _read_graph(edges, numbers, old, known is None, problems)
    type_number = _numbering(old.type_names)
    own_types = [[it for name in names if (it := type_number[name]) >= 0] for names in types]
    catalogue = replace(
        old,
        ids=old.ids + ids,
        titles=old.titles + titles,
        types=Ragged.joined([old.types, Ragged.from_lists(own_types)]),
        popularity=np.append(old.popularity, popularity),
        graph=graph,
        relation_names=relation_names,
    )
    catalogue.numbers = numbers
    abouts = [
        ", ".join(filter(None, [it, *names[:8]])) for it, names in zip(descriptions, types, strict=True)
    ]
    listed = _read_aliases(given.get("aliases", {}), numbers, problems)
    return Entries(catalogue, descriptions, abouts, listed)


def _entity_rows(entities: Table, known: Catalogue | None, problems: Problems) -> list[tuple[Any, ...]]:
    rows = tables.by_id("entities", entities, "title", "description", "types", "popularity")
    if not rows and known is None:
        raise InputError(
            "entities has no rows", "A linker needs at least one entity, with an id and a title."
        )
    for row in rows:
        if not (row[1] or "").strip():
            raise InputError(f'entity "{row[0]}" has no title', sqlstate="22004")
        if len(row[1]) > MAX_NAME:
            raise InputError(
                f'the title of entity "{row[0]}" is over {MAX_NAME} characters', sqlstate="22001"
            )
        if known and row[0] in known.numbers and known.titles[known.numbers[row[0]]] != row[1]:
            problems.add("known entities with another title, which only training changes", row[:2])
    return [row for row in rows if row[0] not in known.numbers] if known else rows


def _read_graph(
    relations: Table, numbers: dict[str, int], old: Catalogue, training: bool, problems: Problems
) -> tuple[Graph, list[str]]:
    subjects, kinds, objects = [], [], []
    spelled: dict[str, str] = {}
    trained = _numbering(old.relation_names)
    for row in tables.rows_of(relations, "subject", "relation", "object"):
        if row[0] not in numbers or row[2] not in numbers:
            problems.add("relations with a missing entity", row)
        elif not training and trained[row[1] or ""] < 0:
            problems.add("relations of a kind that training did not see", row)
        else:
            subjects.append(numbers[row[0]])
            kinds.append(spelled.setdefault(row[1], row[1] or ""))
            objects.append(numbers[row[2]])
    names = _commonest(kinds) if training else old.relation_names
    edges = np.array([subjects, [*map(_numbering(names).__getitem__, kinds)], objects], np.int64)
    return old.graph.extended(edges[0], edges[1], edges[2], len(numbers)), names


def _read_aliases(
    aliases: Table, numbers: dict[str, int], problems: Problems
) -> list[tuple[str, int, float]]:
    listed = []
    for row in tables.rows_of(aliases, "alias", "entity_id", "count"):
        if row[1] not in numbers:
            problems.add("aliases of a missing entity", row)
        elif not (row[0] or "").strip() or len(row[0]) > MAX_NAME:
            problems.add(f"aliases that are blank or over {MAX_NAME} characters", row)
        else:
            listed.append((row[0], numbers[row[1]], tables.amount_of(row[2], 1, "count", row[:2])))
    return listed


def _types(value: str | None) -> tuple[str, ...]:
    """`value` is JSON: an array of types, or a single one."""
    parsed = json.loads(value or "null")
    names = parsed if isinstance(parsed, list) else [parsed]
    return tuple(dict.fromkeys(str(name)[:MAX_NAME] for name in names if name is not None))


def _commonest(names: Iterable[str]) -> list[str]:
    """Where there are too many, the last stands for all the rest."""
    counts = Counter(names)
    return sorted(counts, key=lambda name: (-counts[name], name))[: MAX_KINDS + 1]


def _numbering(names: list[str]) -> dict[str, int]:
    """Gives -1 for a name that has no embedding."""
    other = MAX_KINDS if len(names) > MAX_KINDS else -1
    return defaultdict(lambda: other, {name: number for number, name in enumerate(names)})
