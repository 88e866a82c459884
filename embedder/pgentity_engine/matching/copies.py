"""Exact copies: the right record that is the same as a left one to the letter."""

from functools import cached_property

import numpy as np

from pgentity_engine.matching.rows import Rows


class Copies:
    def __init__(self, left: Rows, right: Rows) -> None:
        self._left, self._right = left, right

    def of(self, records: np.ndarray) -> np.ndarray:
        """The copy of each of these left records, or -1."""
        order, hashes = self._by_hash
        places = np.searchsorted(hashes, self._left.hashes[records]).clip(max=len(order) - 1)
        return np.where(hashes[places] == self._left.hashes[records], order[places], -1).astype(np.int32)

    @cached_property
    def _by_hash(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self._right.hashes)
        return order, self._right.hashes[order]
