"""Adds a few rows that are copies of others but for the one word that makes them another thing."""

import random
import re
from collections.abc import Callable
from functools import partial

import numpy as np

from bench.datasets import Table
from bench.training.clutter import wordiest_column
from bench.training.sides import Side
from pgentity_engine.matching.columns.schema import detect_schema
from pgentity_engine.protocol.wire import SEPARATOR

#: Takes a value, and another row's value in that column.
Change = Callable[[random.Random, str, str], str]
_NUMBER, _WORD = re.compile(r"(?<![\d.,])\d{1,4}(?![\d.,/-]\d|\d)"), re.compile(r"[^\W\d_]{4,}")
_OWN = ("email", "identifier")


def with_near_misses(
    rng: random.Random, domain: str, left: Side, right: Side | None
) -> tuple[Side, Side | None]:
    """In two tables, the near misses of right rows go to the left."""
    source = right or left
    columns, rows = source.table.columns, source.table.rows
    if right and left.table.columns != columns:
        return left, right
    kinds = [
        column.kind for column in detect_schema(columns, source.table.texts(SEPARATOR), None, None, {}).left
    ]
    if not (changes := _changes(domain, kinds, wordiest_column(source))):
        return left, right
    (column, change), own_rows = rng.choice(changes), rng.random() < 0.6
    fresh = 1 + max(side.entities.max() for side in (left, source))
    counts = np.bincount(np.concatenate([side.entities for side in (left, right) if side]))
    lone = np.flatnonzero(counts[source.entities] == 1).tolist()
    pool = lone if lone and rng.random() < 0.7 else range(len(rows))
    added = []
    for at in rng.sample(pool, min(len(pool), 1 + int(len(rows) * rng.choice((0.003, 0.01, 0.04))))):
        row, other = list(rows[at]), rng.choice(rows)
        row[column] = (
            change(rng, row[column], other[column]) if row[column] and other[column] else row[column]
        )
        if row[column].lower() != rows[at][column].lower():
            # Twins have their own numbers, and may have their own email.
            theirs = [
                nth for nth, kind in enumerate(kinds) if kind == "identifier" or (own_rows and kind in _OWN)
            ]
            added.append(["" if nth in theirs else value for nth, value in enumerate(row)])
    return left + Side(Table(columns, added), fresh + np.arange(len(added))), right


def _changes(domain: str, kinds: list[str], wordiest: int) -> list[tuple[int, Change]]:
    if domain == "people":
        named = [
            (kinds.index(kind), _other_given_name) for kind in ("given_name", "person_name") if kind in kinds
        ]
        return named[:1]
    if domain == "addresses":
        return [(wordiest, _other_number)]
    if domain not in ("organisations", "products", "works", "places") or {"address", "phone", *_OWN} & {
        *kinds
    }:
        return []
    changes = [_other_word, _other_word, partial(_other_word, like=True)]
    changes += [_other_number] * 3 * (domain == "products") + [_one_word] * (len(kinds) == 1)
    return [(wordiest, change) for change in changes]


def _other_given_name(rng: random.Random, value: str, other: str) -> str:
    ours, theirs = (re.search(r"(?:^(?!.*,)|, )(\w{3,})", name) for name in (value, other))
    if not (ours and theirs) or ours[1][:2].lower() == theirs[1][:2].lower():
        return value
    return value[: ours.start(1)] + theirs[1] + value[ours.end(1) :]


def _other_number(rng: random.Random, value: str, other: str) -> str:
    if not (number := _NUMBER.search(value)):
        return value
    changed = rng.choice((int(number[0]) + rng.randint(1, 9), int(number[0]) * rng.choice((2, 3, 10))))
    return value[: number.start()] + str(changed) + value[number.end() :]


def _other_word(rng: random.Random, value: str, other: str, like: bool = False) -> str:
    """One of the first words. One that is `like` it has the same ending, as two species may."""
    ours, theirs = [*_WORD.finditer(value)][:3], _WORD.findall(other)
    if not (ours and theirs and " " in value):
        return value
    word, new = rng.choice(ours), rng.choice(theirs)
    if like:
        new = new[::-1].lower() + word[0][max(len(word[0]) // 2, 4) :]
    return value if new.lower() in value.lower() else value[: word.start()] + new + value[word.end() :]


def _one_word(rng: random.Random, value: str, other: str) -> str:
    words = _WORD.findall(value)
    return rng.choice(words[:2]) if len(words) > 2 else value
