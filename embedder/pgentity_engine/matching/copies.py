"""Exact copies: the right record that is the same as a left one to the letter, and what that proves."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from pgentity_engine.matching.rows import Rows
from pgentity_engine.protocol.wire import SEPARATOR

_SAMPLE = 20_000
# A few rows that agree with a sparse one may well be its duplicates. So many are other things.
_MANY, _MANY_IN_SAMPLE = 10, 3


class Copies:
    def __init__(self, left: Rows, right: Rows) -> None:
        self._left, self._right = left, right

    def of(self, records: np.ndarray) -> np.ndarray:
        """The copy of each of these left records, or -1."""
        order, hashes = self._by_hash
        places = np.searchsorted(hashes, self._left.hashes[records]).clip(max=len(order) - 1)
        return np.where(hashes[places] == self._left.hashes[records], order[places], -1).astype(np.int32)

    def certainty(self, records: np.ndarray, copies: np.ndarray) -> np.ndarray:
        """1, or 1 / n for a copy with blanks that n records fit, such as a row with a town and no name."""
        left, certainty = self._left, np.ones(len(records))
        places = np.flatnonzero(np.diff(left.bounds)[records] > 1 if left is self._right else copies >= 0)
        for place, record in zip(places, left.records(records[places]), strict=True):
            if not all(map(str.strip, values := record.split(SEPARATOR))):
                certainty[place] = 1 / self._fitting([cell for cell in enumerate(values) if cell[1].strip()])
        return certainty

    def _fitting(self, cells: list[tuple[int, str]]) -> float:
        holders = sorted((self._holders.get(cell, set()) for cell in cells), key=len)
        sampled = len(set.intersection(*holders)) if len(holders[0]) >= _MANY_IN_SAMPLE else 0
        estimate = sampled * max(len(self._right) / _SAMPLE, 1)
        return estimate if sampled >= _MANY_IN_SAMPLE and estimate > _MANY else 1

    @cached_property
    def _by_hash(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self._right.hashes)
        return order, self._right.hashes[order]

    @cached_property
    def _holders(self) -> dict[tuple[int, str], set[int]]:
        """For each column and value, the records of a sample that have it."""
        holders = defaultdict(set)
        for number, record in enumerate(self._right.records(self._right.sample(_SAMPLE))):
            for cell in enumerate(record.split(SEPARATOR)):
                holders[cell].add(number)
        return holders
