"""A table of scored pairs as the links of a graph, in an order that owes nothing to the table's."""

from typing import NamedTuple

import numpy as np

from pgentity_engine.core.compiled import kernel, step


class Links(NamedTuple):
    """Each unordered pair of distinct nodes once, in order, with its best score."""

    low: np.ndarray
    high: np.ndarray
    scores: np.ndarray
    #: The lowest score of the table, below which it may have been cut.
    lowest: float

    @classmethod
    def of(cls, left: np.ndarray, right: np.ndarray, scores: np.ndarray, min_score: float) -> "Links":
        """Leaves out the nodes that can join nothing, which often hold most of the pairs."""
        kept = np.isfinite(scores) & (left != right)
        lowest = float(scores.min(where=kept, initial=1))
        likely = kept & (scores >= min_score)
        joins = np.zeros(max(left.max(initial=0), right.max(initial=0)) + 1, np.bool_)
        joins[left[likely]] = joins[right[likely]] = True
        kept &= joins[left] & joins[right]
        return cls(*_distinct(left[kept], right[kept], scores[kept]), lowest)

    def without_copies(self, nodes: int, lefts: int | None) -> tuple["Links", np.ndarray]:
        """One node stands for all its exact copies in its table. Also returns that node for each."""
        copies, firsts = self.scores >= 1, np.arange(nodes, dtype=np.int32)
        if not copies.any():
            return self, firsts
        _connect(self.low[copies], self.high[copies], firsts)
        if lefts is not None:
            _, places, groups = np.unique(firsts[lefts:], return_index=True, return_inverse=True)
            firsts[lefts:] = lefts + places[groups]
        low, high = firsts[self.low], firsts[self.high]
        kept = low != high
        return Links(*_distinct(low[kept], high[kept], self.scores[kept]), self.lowest), firsts


def _distinct(
    left: np.ndarray, right: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    codes = np.minimum(left, right).astype(np.int64) << 32 | np.maximum(left, right)
    order = np.argsort(codes)
    codes = codes[order]
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    codes = codes[starts]
    best = np.maximum.reduceat(scores[order], starts).astype(np.float64, copy=False)
    return (codes >> 32).astype(np.int32), codes.astype(np.int32), best


@kernel
def _connect(low: np.ndarray, high: np.ndarray, firsts: np.ndarray) -> None:
    """Gives each node the first node of its connected component."""
    for link in range(len(low)):
        one, other = _root(firsts, low[link]), _root(firsts, high[link])
        firsts[max(one, other)] = min(one, other)
    for node in range(len(firsts)):
        firsts[node] = firsts[firsts[node]]


@step
def _root(firsts: np.ndarray, node: int) -> int:
    while firsts[node] != node:
        firsts[node] = firsts[firsts[node]]
        node = firsts[node]
    return node
