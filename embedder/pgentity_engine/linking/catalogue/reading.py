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
_ID, _TITLE, _DESCRIPTION, _TYPES, _POPULARITY = range(5)


class Entries(NamedTuple):
    """A catalogue, and the texts that it does not keep."""

    catalogue: Catalogue
    #: For each entity that was read: its description, and its gloss, which adds the names of its types.
    descriptions: list[str]
    glosses: list[str]
    aliases: list[tuple[str, int, float]]


def read_entries(
    given: Mapping[str, Table], options: LinkerOptions, problems: Problems, known: Catalogue | None = None
) -> Entries:
    """A new catalogue, or a `known` one with the entities and relations that it lacks."""
    rows = _entity_rows(given.get("entities", {}), known, problems)
    ids, titles, parse = [row[_ID] for row in rows], [row[_TITLE] for row in rows], lru_cache(1 << 16)(_types)
    types = [parse(row[_TYPES]) if options.types else () for row in rows]
    popularity = np.array([tables.amount_of(row[_POPULARITY], 0, "popularity", row[:2]) for row in rows])
    descriptions = [(row[_DESCRIPTION] or "")[:DESCRIPTION_CHARACTERS] for row in rows]
    del rows
    if (old := known) is None:
        logarithm, type_names = np.log1p(popularity), _commonest(name for names in types for name in names)
        scale = np.array([logarithm.mean(), logarithm.std()])
        old = Catalogue([], [], Ragged.blank(0), np.empty(0), Graph.empty(), type_names, [], scale)
    numbers = old.numbers | {entity_id: number for number, entity_id in enumerate(ids, len(old))}
    edges = given.get("relations", {}) if options.relations else {}
    graph, relation_names = _read_graph(edges, numbers, old, known is None, problems)
    type_number = _numbering(old.type_names)
    own_types = [[number for name in names if (number := type_number[name]) is not None] for names in types]
    catalogue = replace(
        old,
        ids=old.ids + ids,
        titles=old.titles + titles,
        types=Ragged.joined([old.types, Ragged.from_lists(own_types)]),
        popularity=np.append(old.popularity, popularity),
        graph=graph,
        relation_names=relation_names,
    )
    catalogue.numbers, described = numbers, zip(descriptions, types, strict=True)
    glosses = [", ".join(filter(None, [description, *names[:8]])) for description, names in described]
    listed = _read_aliases(given.get("aliases", {}), numbers, problems)
    return Entries(catalogue, descriptions, glosses, listed)


def _entity_rows(entities: Table, known: Catalogue | None, problems: Problems) -> list[tuple[Any, ...]]:
    rows = tables.by_id("entities", entities, "title", "description", "types", "popularity")
    if not rows and known is None:
        hint = "A linker needs at least one entity, with an id and a title."
        raise InputError("entities has no rows", hint)
    for key, title, _, _, _ in rows:
        if not (title or "").strip():
            raise InputError(f'entity "{key}" has no title', sqlstate="22004")
        if len(title) > MAX_NAME:
            raise InputError(f'the title of entity "{key}" is over {MAX_NAME} characters', sqlstate="22001")
        if known and key in known.numbers and known.titles[known.numbers[key]] != title:
            problems.add("known entities with another title, which only training changes", (key, title))
    return [row for row in rows if row[_ID] not in known.numbers] if known else rows


def _read_graph(
    relations: Table, numbers: dict[str, int], old: Catalogue, training: bool, problems: Problems
) -> tuple[Graph, list[str]]:
    subjects, kinds, objects = [], [], []
    spelled: dict[str, str] = {}
    trained = _numbering(old.relation_names)
    for row in tables.rows_of(relations, "subject", "relation", "object"):
        subject, kind, target = row
        if subject not in numbers or target not in numbers:
            problems.add("relations with a missing entity", row)
        elif not training and trained[kind or ""] is None:
            problems.add("relations of a kind that training did not see", row)
        else:
            subjects.append(numbers[subject])
            kinds.append(spelled.setdefault(kind, kind or ""))
            objects.append(numbers[target])
    names = _commonest(kinds) if training else old.relation_names
    edges = np.array([subjects, [*map(_numbering(names).__getitem__, kinds)], objects], np.int64)
    return old.graph.extended(edges[0], edges[1], edges[2], len(numbers)), names


def _read_aliases(table: Table, numbers: dict[str, int], problems: Problems) -> list[tuple[str, int, float]]:
    listed = []
    for row in tables.rows_of(table, "alias", "entity_id", "count"):
        alias, entity_id, count = row
        if entity_id not in numbers:
            problems.add("aliases of a missing entity", row)
        elif not (alias or "").strip() or len(alias) > MAX_NAME:
            problems.add(f"aliases that are blank or over {MAX_NAME} characters", row)
        else:
            listed.append((alias, numbers[entity_id], tables.amount_of(count, 1, "count", row[:2])))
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


def _numbering(names: list[str]) -> dict[str, int | None]:
    """Gives None for a name that has no embedding."""
    other = MAX_KINDS if len(names) > MAX_KINDS else None
    return defaultdict(lambda: other, {name: number for number, name in enumerate(names)})
