"""Finds what the columns of one table, or of two, are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pgentity_engine.core.text import fold
from pgentity_engine.matching.columns.column import Column, read_columns, write_columns
from pgentity_engine.matching.columns.day_order import Table, settle_day_order
from pgentity_engine.matching.columns.kinds import IN_ORDER
from pgentity_engine.matching.columns.kinds.person import other_halves
from pgentity_engine.matching.columns.placeholders import find_placeholders
from pgentity_engine.matching.columns.reading import read_words
from pgentity_engine.matching.columns.sample import Sample, spaced_out
from pgentity_engine.matching.columns.spelling.decimals import comma_votes
from pgentity_engine.protocol.wire import SEPARATOR

__all__ = ["Column", "Schema", "detect_schema", "read_columns", "write_columns"]

_ROWS = 5000


class Schema(NamedTuple):
    left: tuple[Column, ...]
    right: tuple[Column, ...]


def detect_schema(
    left_names: Sequence[str],
    left_records: Sequence[str],
    right_names: Sequence[str] | None,
    right_records: Sequence[str] | None,
    kinds: dict[str, str],
) -> Schema:
    """With no `right_records`, there is one table. `kinds` overrides by name, on either side."""
    sides = [(left_names, left_records)]
    if right_records is not None:
        sides.append((right_names or (), right_records))
    tables = [_table(names, records) for names, records in sides]

    by_name: dict[str, list[Sequence[str]]] = {}
    for (names, _), table in zip(sides, tables, strict=True):
        for name, values in zip(names, table.values, strict=True):
            by_name.setdefault(name, []).append(values)
    rows = max(len(records) for _, records in sides)
    samples = {name: Sample(name, values, rows) for name, values in by_name.items() if name not in kinds}
    found = {name: kinds.get(name) or _kind(samples[name]) for name in by_name}
    found |= other_halves(found, samples)

    for (names, _), table in zip(sides, tables, strict=True):
        for name, values in zip(names, table.values, strict=True):
            table.columns.append(Column(name, found[name], decimal_comma=_has_comma(found[name], values)))
    coded = {name for name, values in by_name.items() if len(values) == len(tables) and _are_codes(values)}
    for table in tables:
        table.columns[:] = [
            replace(column, own_codes=column.kind == "category" and column.name in coded)
            for column in table.columns
        ]
    settle_day_order(tables)
    described = [_with_placeholders(table) for table in tables]
    return Schema(described[0], described[-1])


def _table(names: Sequence[str], records: Sequence[str]) -> Table:
    # Sorted, so that no rhythm in the keys shows in the sample.
    sample = spaced_out(sorted(spaced_out(records, 5 * _ROWS)), _ROWS)
    values = SEPARATOR.join(sample).split(SEPARATOR) if sample else []
    return Table([], sample, [values[at :: len(names)] for at in range(len(names))])


def _kind(sample: Sample) -> str:
    return next(kind.name for kind in IN_ORDER if kind.detect(sample))


def _are_codes(sides: list[Sequence[str]]) -> bool:
    return all(max(map(len, values), default=0) <= 2 for values in sides)


def _has_comma(kind: str, values: Sequence[str]) -> bool:
    return kind in ("amount", "number") and comma_votes(fold(SEPARATOR.join(values))) > 0


def _with_placeholders(table: Table) -> tuple[Column, ...]:
    if not table.columns:
        return ()
    found = find_placeholders(table.columns, table.values, read_words(table.records, table.columns))
    return tuple(
        replace(column, placeholders=each) for column, each in zip(table.columns, found, strict=True)
    )
