"""Settles whether 03/04/2020 is in March or in April."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgentity_engine.matching.columns.column import Column
from pgentity_engine.matching.columns.kinds import BY_NAME
from pgentity_engine.matching.columns.reading import read_words
from pgentity_engine.matching.columns.sample import spaced_out
from pgentity_engine.matching.columns.spelling.calendar import NUMERIC
from pgentity_engine.protocol.wire import SEPARATOR

_WORDY = ("text", "title", "free_text", "organisation")


class Table(NamedTuple):
    columns: list[Column]
    records: Sequence[str]
    #: For each column.
    values: Sequence[Sequence[str]]


def settle_day_order(tables: Sequence[Table]) -> None:
    """Sets `day_first` in the columns of one table, or of two."""
    leanings: list[list[int]] = [[] for _ in tables]
    doubtful: dict[tuple[int, int], bool] = {}
    for side, table in enumerate(tables):
        for at, column in enumerate(table.columns):
            dates = _numeric_dates(column, table.values[at])
            if votes := sum((one > 12 >= two) - (two > 12 >= one) for one, _, two in dates):
                table.columns[at] = replace(column, day_first=votes > 0)
                leanings[side].append(1 if votes > 0 else -1)
            elif dates or BY_NAME[column.kind].dated:
                doubtful[side, at] = any(mark == "." for _, mark, _ in dates)
    for (side, at), dotted in list(doubtful.items()):
        table, votes = tables[side], 0
        if len(tables) == 2 and _numeric_dates(table.columns[at], table.values[at]):
            other = tables[1 - side]
            known = [
                place
                for place, column in enumerate(other.columns)
                if BY_NAME[column.kind].dated
                and ((1 - side, place) not in doubtful or not _numeric_dates(column, other.values[place]))
            ]
            votes = _votes_of_other(table, at, other, known) if known else 0
        votes = votes or sum(leanings[side]) or dotted or sum(map(sum, leanings))
        table.columns[at] = replace(table.columns[at], day_first=votes > 0)
        del doubtful[side, at]


def _numeric_dates(column: Column, values: Sequence[str]) -> list[tuple[int, str, int]]:
    dated = BY_NAME[column.kind].dated
    if not dated and column.kind not in _WORDY:
        return []
    found = NUMERIC.findall(SEPARATOR.join(values if dated else spaced_out(values, 500)))
    return [(int(one), mark, int(two)) for one, mark, two in set(found)]


def _votes_of_other(table: Table, at: int, other: Table, known: list[int]) -> int:
    """How much better the dates meet those of the other table with the day first."""
    theirs = read_words(other.records, other.columns)
    their_days = np.floor(theirs.numbers.reshape(-1, theirs.columns)[:, known])
    month_first, day_first = (
        np.floor(read_words(table.values[at], [replace(table.columns[at], day_first=order)]).numbers)
        for order in (False, True)
    )
    wholes = read_words(table.records, table.columns).wholes.reshape(-1, len(table.columns))
    ours = _rare_values(wholes, table.columns)
    partners = _rare_values(theirs.wholes.reshape(-1, theirs.columns), other.columns)
    pairs = np.array([(row, partners[value]) for value, row in ours.items() if value in partners], np.int64)
    if len(pairs):
        met = [
            (days[pairs[:, 0], None] == their_days[pairs[:, 1]]).any(axis=1)
            for days in (month_first, day_first)
        ]
        if votes := int(met[1].sum() - met[0].sum()):
            return votes
    # With no rows in common, the dates themselves may be.
    gains, losses = (
        int(np.count_nonzero(np.isin(one, their_days) & ~np.isin(two, their_days)))
        for one, two in ((day_first, month_first), (month_first, day_first))
    )
    return gains - losses if max(gains, losses) > 2 * min(gains, losses) else 0


def _rare_values(wholes: np.ndarray, columns: Sequence[Column]) -> dict[int, int]:
    """The row of each value that only one row has."""
    kept = [not BY_NAME[column.kind].dated and column.kind != "bookkeeping" for column in columns]
    values = wholes[:, kept].ravel().tolist()
    counts = Counter(values)
    return {value: at // sum(kept) for at, value in enumerate(values) if value and counts[value] == 1}
