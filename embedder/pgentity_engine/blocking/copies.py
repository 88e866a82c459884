"""Finds the exact copies that prove nothing, such as two rows with no name in the same town."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from pgentity_engine.blocking.task import Task
from pgentity_engine.wire import SEPARATOR

_SAMPLE = 20_000
# A few rows that agree with a sparse one may well be its duplicates. So many are other things.
_MANY, _MANY_IN_SAMPLE = 10, 3


class Copies:
    def __init__(self, task: Task) -> None:
        self._task = task

    def certainty(self, records: np.ndarray, copies: np.ndarray) -> np.ndarray:
        """For left records and their right copies: 1, or 1 / n for one with blanks that n records fit."""
        task, certainty = self._task, np.ones(len(records))
        has_copy = np.diff(task.left.bounds)[records] > 1 if task.same else copies >= 0
        places = np.flatnonzero(has_copy)
        for place, record in zip(places, task.left.records(records[places]), strict=True):
            if not all(map(str.strip, values := record.split(SEPARATOR))):
                certainty[place] = 1 / self._fitting([it for it in enumerate(values) if it[1].strip()])
        return certainty

    def _fitting(self, values: list[tuple[int, str]]) -> float:
        holders = sorted((self._holders.get(value, set()) for value in values), key=len)
        sampled = len(set.intersection(*holders)) if len(holders[0]) >= _MANY_IN_SAMPLE else 0
        estimate = sampled * max(len(self._task.right) / _SAMPLE, 1)
        return estimate if sampled >= _MANY_IN_SAMPLE and estimate > _MANY else 1

    @cached_property
    def _holders(self) -> dict[tuple[int, str], set[int]]:
        """For each column and value, the records of a sample that have it."""
        holders, right = defaultdict(set), self._task.right
        for number, record in enumerate(right.records(right.sample(_SAMPLE))):
            for value in enumerate(record.split(SEPARATOR)):
                holders[value].add(number)
        return holders
