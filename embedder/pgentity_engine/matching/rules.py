"""The user's own rule-based pairs, which join a method's result whatever their rank would be."""

import numpy as np

from pgentity_engine.matching.pairs import Pairs
from pgentity_engine.matching.rows import listed_pairs
from pgentity_engine.matching.task import Task


class Rules:
    def __init__(self, task: Task) -> None:
        self.task = task
        self._missed = np.empty(0, np.int64)
        if task.call.input.holds("rule_pairs.left_id"):
            left, right = listed_pairs(task.left, task.right, "rule_pairs")
            self._missed = np.unique(self._codes(left, right)[task.own_rows(left) != right])

    def _codes(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        if self.task.request.get("unordered"):
            left, right = np.minimum(left, right), np.maximum(left, right)
        return left.astype(np.int64) << 32 | right

    def strike(self, pairs: Pairs) -> None:
        """Takes note of pairs that the method has found."""
        if len(self._missed):
            codes = self._codes(pairs.left, pairs.right)
            places = np.searchsorted(self._missed, codes).clip(max=len(self._missed) - 1)
            self._missed = np.delete(self._missed, places[self._missed[places] == codes])

    def return_rest(self) -> None:
        """The pairs that only a rule found have no score and no rank."""
        task, nulls = self.task, [None] * len(self._missed)
        left, right = self._missed >> 32, self._missed & 0xFFFFFFFF
        task.call.return_rows(task.left.keys[left], task.right.keys[right], nulls, nulls)
