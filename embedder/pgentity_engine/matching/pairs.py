"""Turns the neighbours of distinct records into ranked pairs of rows."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pgentity_engine.core import heaps
from pgentity_engine.core.compiled import kernel
from pgentity_engine.core.literals import DECIMALS
from pgentity_engine.matching.neighbours import Neighbours
from pgentity_engine.matching.task import Task

PAIRS_AT_ONCE = 1_000_000


class Pairs(NamedTuple):
    left: np.ndarray
    right: np.ndarray
    score: np.ndarray
    rank: np.ndarray

    def where(self, kept: np.ndarray | slice) -> "Pairs":
        return Pairs(*(column[kept] for column in self))

    def codes(self) -> np.ndarray:
        """One number for each pair."""
        return self.left.astype(np.int64) << 32 | self.right


def top_k(task: Task, queries: np.ndarray, found: Neighbours) -> Iterator[Pairs]:
    """Up to k right rows for each row of some left records. Equal scores go in key order."""
    left, right, (records, scores), min_score = task.left, task.right, found, task.request["min_score"]
    k = min(task.k, len(right.members))
    # Ranks and min_score go by the scores as the user will see them.
    scores = np.round(scores.astype(np.float64), DECIMALS)
    if min_score is not None:
        records = np.where(scores >= min_score, records, -1)
    records, scores = Neighbours(records.astype(np.int32), scores).best(records.shape[1])
    copies = left.bounds[queries + 1] - left.bounds[queries]
    source = np.repeat(np.arange(len(queries)), copies)
    nth = np.arange(len(source)) - np.repeat(np.cumsum(copies) - copies, copies)
    rows = left.members[left.bounds[queries][source] + nth]
    ring = np.where(task.self_join, queries[source], -1)
    step = PAIRS_AT_ONCE // k + 1
    for part in (slice(start, start + step) for start in range(0, len(rows), step)):
        count = len(rows[part])
        picked, picked_scores = np.full((count, k), -1, np.int32), np.empty((count, k))
        who = np.column_stack([source[part], task.own_rows(rows[part]), ring[part], nth[part]])
        _pick(
            records,
            scores,
            right.members,
            right.bounds,
            who,
            np.empty(k, np.int64),
            picked,
            picked_scores,
        )
        row, place = np.nonzero(picked >= 0)
        yield Pairs(
            rows[part][row].astype(np.int32),
            picked[row, place],
            picked_scores[row, place],
            place.astype(np.int32) + 1,
        )


@kernel
def _pick(
    records: np.ndarray,
    scores: np.ndarray,
    members: np.ndarray,
    bounds: np.ndarray,
    who: np.ndarray,
    heap: np.ndarray,
    picked: np.ndarray,
    picked_scores: np.ndarray,
) -> None:
    """Takes the lowest rows from each run of equal scores, at a cost of about k a record.

    Copies in one table take the copies that follow them, round a ring, so that no row is in every pair.
    """
    k = picked.shape[1]
    for row in range(len(who)):
        query, own_row, own_record, nth = who[row, 0], who[row, 1], who[row, 2], who[row, 3]
        done = tied = 0
        for place in range(records.shape[1]):
            record = records[query, place]
            if record < 0 or done == k:
                break
            copies = bounds[record + 1] - bounds[record]
            for copy in range(min(copies, k + 1)):
                member = members[bounds[record] + ((nth + copy) % copies if record == own_record else copy)]
                if member != own_row:
                    tied = heaps.offer(heap, tied, k - done, -member)
            last = place + 1 == records.shape[1] or records[query, place + 1] < 0
            if last or scores[query, place + 1] != scores[query, place]:
                heaps.heapify(heap, tied)
                for size in range(tied, 0, -1):
                    picked[row, done + size - 1] = -heaps.pop(heap, size)
                    picked_scores[row, done + size - 1] = scores[query, place]
                done, tied = done + tied, 0


def each_once(batches: Iterable[Pairs]) -> Iterator[Pairs]:
    """Of a pair that both its rows found, keeps the better rank, or else the lower left key."""
    if not (parts := list(batches)):
        return
    pairs = Pairs(*map(np.concatenate, zip(*parts, strict=True)))
    del parts
    unordered = np.minimum(pairs.left, pairs.right).astype(np.int64) << 32 | np.maximum(
        pairs.left, pairs.right
    )
    order = np.argsort(unordered)
    twice = np.flatnonzero(np.diff(unordered[order]) == 0)
    one, other = order[twice], order[twice + 1]
    standing = pairs.rank * 2 + (pairs.left > pairs.right)
    kept = np.ones(len(order), np.bool_)
    kept[np.where(standing[one] > standing[other], one, other)] = False
    yield pairs.where(kept)


def return_pairs(task: Task, pairs: Pairs) -> None:
    task.call.return_rows(task.left.keys[pairs.left], task.right.keys[pairs.right], pairs.score, pairs.rank)
