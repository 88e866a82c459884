"""Finds the values of a table that stand for no value."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from pgentity_engine.matching.columns.column import Column
from pgentity_engine.matching.columns.kinds import BY_NAME
from pgentity_engine.matching.columns.spelling.blanks import EXPORTED
from pgentity_engine.matching.columns.words import Words

_FEWEST_ROWS = 5
#: A suspect is on this many times as many rows as any value that is none.
_EXCESS = 2.5
_MOST_SUSPECTS = 8
_MOST_LISTED = 20
_ROWS_EXAMINED = 40


def find_placeholders(
    columns: Sequence[Column], values: Sequence[Sequence[str]], words: Words
) -> list[tuple[str, ...]]:
    """For each column, the commonest first. `words` is `values`, read with only the listed ones blanked."""
    wholes = words.wholes.reshape(-1, len(columns))
    suspects = [
        _suspects(wholes[:, at]) if BY_NAME[column.kind].personal else [] for at, column in enumerate(columns)
    ]
    found = []
    for at, column in enumerate(columns):
        blank = np.flatnonzero(wholes[:, at] == 0).tolist() if column.kind != "ignore" else []
        seen = Counter(filter(None, (values[at][row].strip() for row in blank)))
        shared = sorted(EXPORTED.intersection(values[at])) if column.kind in ("text", "title") else []
        for suspect in suspects[at]:
            rows = np.flatnonzero(wholes[:, at] == suspect)
            if _are_strangers(rows, at, columns, suspects, words):
                shared.append(min(values[at][row] for row in rows.tolist()).strip())
        found.append((*shared, *sorted(seen, key=lambda value: (-seen[value], value))[:_MOST_LISTED]))
    return found


def _suspects(wholes: np.ndarray) -> list[np.uint64]:
    distinct, counts = np.unique(wholes[wholes != 0], return_counts=True)
    if len(distinct) < _FEWEST_ROWS:
        return []
    order = np.argsort(-counts, kind="stable")
    if counts[order[len(order) // 2]] > 2:
        return []
    # Common streets and rounded birthdays tail off, while placeholders stand clear of all other values.
    top = counts[order[: min(_MOST_SUSPECTS, len(order) // 2) + 1]]
    clear = np.flatnonzero(top[:-1] >= np.maximum(_FEWEST_ROWS, _EXCESS * top[1:]))
    return list(distinct[order[: clear[-1] + 1]]) if len(clear) else []


def _are_strangers(
    rows: np.ndarray, suspected: int, columns: Sequence[Column], suspects: list[list[np.uint64]], words: Words
) -> bool:
    """Whether the rows say other things, and share no word that is rare elsewhere, as a household would."""
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _ROWS_EXAMINED)).astype(int)]
    others = np.flatnonzero(
        words.wholes[suspected :: words.columns] != words.wholes[rows[0] * words.columns + suspected]
    )
    others = others[:: len(others) // 200 + 1]
    told = False
    for at, column in enumerate(columns):
        if at == suspected or column.kind in ("bookkeeping", "category"):
            continue
        # Whoever made up one value may have made up the next.
        excused = suspects[at] if column.kind != "address" else []
        own = rows[~np.isin(words.wholes[rows * words.columns + at], np.array([0, *excused], np.uint64))]
        if len(own) < 3:
            continue
        told = True
        shared = [term for term, count in _terms(words, own, at).items() if 2 * count > len(own)]
        elsewhere = _terms(words, others, at) if shared else Counter()
        if any(10 * elsewhere[term] <= len(others) for term in shared):
            return False
    return told


def _terms(words: Words, rows: np.ndarray, column: int) -> Counter[int]:
    """How many of the rows have each word."""
    values = rows * words.columns + column
    spans = zip(words.values[values].tolist(), words.values[values + 1].tolist(), strict=True)
    return Counter(term for start, stop in spans for term in set(words.terms[start:stop, 0].tolist()))
