"""Top-k search by cosine over an inverted index, with a bound on the work for each query."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pgentity_engine.core import heaps
from pgentity_engine.core.compiled import kernel, prefetch, spread, step
from pgentity_engine.matching.retrieval.tfidf import Vectors

#: A budget that reads every posting.
EXACT = 1 << 40
_LOW = (1 << 32) - 1
_TICKS = 1_000_000


class Postings(NamedTuple):
    #: The record at each position.
    order: np.ndarray
    #: Where each feature's entries start.
    starts: np.ndarray
    #: A position, and below it `shift` bits of weight. Each feature's are in order.
    entries: np.ndarray
    shift: int


class _Scratch(NamedTuple):
    totals: np.ndarray
    touched: np.ndarray
    slots: np.ndarray
    weights: np.ndarray
    lists: np.ndarray
    plan: np.ndarray
    shortlist: np.ndarray
    best: np.ndarray


def invert(vectors: Vectors, order: np.ndarray, lengths: np.ndarray) -> Postings:
    """`lengths` counts the records that have each feature."""
    starts = np.zeros(len(lengths) + 2, np.int64)
    np.cumsum(lengths, out=starts[2:])
    shift = min(32 - len(order).bit_length(), 14)
    postings = Postings(order.astype(np.int32), starts, np.empty(len(vectors.features), np.uint32), shift)
    _fill(vectors, postings)
    return postings


@kernel
def _fill(vectors: Vectors, postings: Postings) -> None:
    """Each list's cursor starts one place along in `starts`, and ends as the start of the next list."""
    top = (1 << postings.shift) - 2
    for position, record in enumerate(postings.order):
        for at in range(vectors.bounds[2 * record], vectors.bounds[2 * record + 2]):
            cursor = vectors.features[at] + 1
            weight = 1 + np.int64(vectors.weights[at] * top)
            postings.entries[postings.starts[cursor]] = position << postings.shift | weight
            postings.starts[cursor] += 1


def search(
    postings: Postings,
    indexed: Vectors,
    queries: Vectors,
    chosen: np.ndarray,
    ranges: np.ndarray,
    count: int,
    shortlist: int,
    budget: int,
    threads: int,
    zeros: Callable[..., np.ndarray] = np.zeros,
) -> tuple[np.ndarray, np.ndarray]:
    """For each chosen query, the best `count` records at a range of positions, and their cosines.

    Both are best first, and padded with -1. Of equal cosines, the lower record comes first.
    """
    found = np.full((len(chosen), count), -1, np.int32)
    cosines = np.full((len(chosen), count), -1.0)
    chosen, ranges = np.ascontiguousarray(chosen, np.int64), np.ascontiguousarray(ranges, np.int64)
    # Queries of one range follow each other, and find its postings in the cache.
    rows = np.argsort(ranges[:, 0], kind="stable")

    def work(start: int, stop: int) -> None:
        scratch = _Scratch(
            zeros(len(postings.order), np.uint32),
            np.empty(len(postings.order) + 1, np.uint32),
            zeros(len(postings.starts), np.uint16),
            np.zeros(queries.most + 1, np.float32),
            np.empty((queries.most + 1, 2), np.int64),
            np.empty(queries.most, np.int64),
            np.empty(shortlist, np.int64),
            np.empty(count, np.int64),
        )
        _search(postings, indexed, queries, rows[start:stop], chosen, ranges, budget, scratch, found, cosines)

    spread(threads, len(chosen), work)
    return found, cosines


@kernel
def _search(
    postings: Postings,
    indexed: Vectors,
    queries: Vectors,
    rows: np.ndarray,
    chosen: np.ndarray,
    ranges: np.ndarray,
    budget: int,
    scratch: _Scratch,
    found: np.ndarray,
    cosines: np.ndarray,
) -> None:
    """Reads a query's most telling lists until the budget is spent, then rescores a shortlist exactly."""
    for row in rows:
        query = chosen[row]
        mark(queries, query, scratch.slots, scratch.weights)
        lists = _plan(postings, queries, query, ranges[row, 0], ranges[row, 1], scratch)
        touched = _walk(postings, lists, budget, scratch)
        listed = 0
        for position in scratch.touched[:touched]:
            key = np.int64(scratch.totals[position]) << 32 | (_LOW - position)
            listed = heaps.offer(scratch.shortlist, listed, len(scratch.shortlist), key)
            scratch.totals[position] = 0
        records = scratch.shortlist[:listed]
        for place, key in enumerate(records):
            records[place] = postings.order[_LOW - (key & _LOW)]
            prefetch(indexed.bounds, 2 * records[place], 2 * records[place] + 3)
        for record in records:
            prefetch_vector(indexed, record)
        kept = 0
        for record in records:
            ticks = min(int(cosine(indexed, record, scratch.slots, scratch.weights) * _TICKS + 0.5), _TICKS)
            kept = heaps.offer(scratch.best, kept, len(scratch.best), ticks << 32 | (_LOW - record))
        heaps.heapify(scratch.best, kept)
        for place in range(kept - 1, -1, -1):
            key = heaps.pop(scratch.best, place + 1)
            found[row, place], cosines[row, place] = _LOW - (key & _LOW), (key >> 32) / _TICKS
        unmark(queries, query, scratch.slots)


@step
def prefetch_vector(vectors: Vectors, record: int) -> None:
    prefetch(vectors.features, vectors.bounds[2 * record], vectors.bounds[2 * record + 2])
    prefetch(vectors.weights, vectors.bounds[2 * record], vectors.bounds[2 * record + 2])


@step
def mark(queries: Vectors, query: int, slots: np.ndarray, weights: np.ndarray) -> None:
    """Makes weights[slots[feature]] the query's weight for any feature. Slot 0 weighs nothing."""
    start = queries.bounds[2 * query]
    for at in range(start, queries.bounds[2 * query + 2]):
        slots[queries.features[at]] = at - start + 1
        weights[at - start + 1] = queries.weights[at]


@step
def cosine(vectors: Vectors, record: int, slots: np.ndarray, weights: np.ndarray) -> np.float32:
    """Between a record and the query that is marked."""
    total = np.float32(0)
    for at in range(np.uint64(vectors.bounds[2 * record]), np.uint64(vectors.bounds[2 * record + 2])):
        total += weights[slots[vectors.features[at]]] * vectors.weights[at]
    return total


@step
def unmark(queries: Vectors, query: int, slots: np.ndarray) -> None:
    for at in range(queries.bounds[2 * query], queries.bounds[2 * query + 2]):
        slots[queries.features[at]] = 0


@step
def _plan(postings: Postings, queries: Vectors, query: int, low: int, high: int, scratch: _Scratch) -> int:
    """Heaps the query's lists by length over squared weight, which is their cost over their worth."""
    lists, base = 0, queries.bounds[2 * query] - 1
    for at in range(base + 1, queries.bounds[2 * query + 2]):
        start, stop = postings.starts[queries.features[at]], postings.starts[queries.features[at] + 1]
        if low > 0:
            start = _first_from(postings.entries, start, stop, low << postings.shift)
        if high < len(postings.order):
            stop = _first_from(postings.entries, start, stop, high << postings.shift)
        if start < stop:
            scratch.lists[at - base, 0], scratch.lists[at - base, 1] = start, stop
            prefetch(postings.entries, start, min(stop, start + 16))
            cost = np.int64(min((stop - start) / queries.weights[at] ** 2, 1e13))
            scratch.plan[lists] = cost << 16 | (at - base)
            lists += 1
    heaps.heapify(scratch.plan, lists)
    return lists


@step
def _first_from(entries: np.ndarray, start: int, stop: int, wanted: int) -> int:
    while start < stop:
        middle = (start + stop) >> 1
        below = entries[middle] < wanted
        start, stop = (middle + 1 if below else start), (stop if below else middle)
    return start


@step
def _walk(postings: Postings, lists: int, budget: int, scratch: _Scratch) -> int:
    """Adds up partial cosines, and returns how many positions it touched.

    It goes past the budget only to fill the shortlist, and then reads just the front of a long list.
    """
    touched, wanted = np.uint64(0), np.uint64(len(scratch.shortlist))
    shift, spent = np.uint32(postings.shift), 0
    mask = np.uint32((1 << postings.shift) - 1)
    for remaining in range(lists, 0, -1):
        slot = heaps.pop(scratch.plan, remaining) & 0xFFFF
        start, stop = scratch.lists[slot, 0], scratch.lists[slot, 1]
        if spent + stop - start > budget:
            if touched >= wanted:
                break
            stop = min(stop, start + max(budget, len(scratch.shortlist)))
        spent += stop - start
        weight = np.uint32(1 + scratch.weights[slot] * 16384)
        for at in range(np.uint64(start), np.uint64(stop)):
            entry = postings.entries[at]
            position = np.uint32(entry >> shift)
            total = scratch.totals[position]
            scratch.touched[touched] = position
            touched += np.uint64(total == 0)
            scratch.totals[position] = total + weight * (entry & mask)
    return np.int64(touched)  # type: ignore[return-value]
