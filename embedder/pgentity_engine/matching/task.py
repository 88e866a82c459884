"""One call of block_tables or dedupe_table: its two tables, and what was asked of them."""

from collections.abc import Iterable, Iterator
from copy import copy
from typing import TypeVar

import numpy as np

from pgentity_engine.core.call import Call
from pgentity_engine.core.executor import Executor
from pgentity_engine.matching.copies import Copies
from pgentity_engine.matching.labels import Labels, read_labels
from pgentity_engine.matching.neighbours import Neighbours
from pgentity_engine.matching.rows import Rows
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.methods import LEXICAL, is_scored
from pgentity_engine.protocol.options import parse_match_options
from pgentity_engine.protocol.requests import MatchRequest

T = TypeVar("T")

_BATCH_RECORDS = 32_768
_BATCH_PAIRS = 1_000_000
# Progress is told between batches, and exact search may look at every pair.
_EXACT_PAIRS = 100_000_000


class Task:
    """The spool holds the fields `key`, `record` and perhaps `partition`, as `left.key` and so on."""

    def __init__(self, call: Call[MatchRequest]) -> None:
        self.call, self.job, self.request, self.executor = call, call.job, call.request, Executor()
        self.k, methods = call.request["k"], call.request["methods"]
        self.options = parse_match_options(methods, call.request["options"])
        self.is_scored = is_scored(methods)
        self.searches_words = not set(LEXICAL).isdisjoint(methods)
        self.dense_methods = [name for name in methods if name not in LEXICAL]
        #: Whether `left` is `right`, as it is when the request has no right table.
        self.self_join = "right" not in call.request
        #: Unlike `self_join`, this also holds for a table against a shard of itself.
        self.one_table = self.self_join
        #: The number in the whole table of the first right record, which is 0 but in a shard.
        self.start = 0
        partitions: dict[str, int] = {}
        side, about = ("left", call.request["left"]) if self.self_join else ("right", call.request["right"])
        self.left = self.right = Rows(call.input, side, about, partitions, indexed=True)
        if not self.self_join:
            self.left = Rows(call.input, "left", call.request["left"], partitions, indexed=False)
        self._require_columns(self.options.kinds)
        self.copies = Copies(self.left, self.right)
        self.labels = self._read_labels()
        self._own_rows = None
        if keys := call.input.strings("right.left_key"):
            places = dict(zip(keys, range(len(keys)), strict=True))
            self._own_rows = np.array([places.get(key, -1) for key in call.input.strings("left.key")])

    def _require_columns(self, names: Iterable[str]) -> None:
        known = [*dict.fromkeys([*self.left.columns, *self.right.columns])]
        for name in names:
            if name not in known:
                raise InputError(
                    f'option "kinds" names the column "{name}", which is not compared',
                    f"The columns are: {', '.join(known)}.",
                )

    def _read_labels(self) -> Labels | None:
        if not (self.call.input.holds("labels.left_id") and len(self.left) and len(self.right)):
            return None
        return read_labels(self.left, self.right, self.call.input)

    @property
    def threads(self) -> int:
        """Asked each time, as a node of a cluster has its own number."""
        return self.job.settings["threads"]

    def against(self, shard: slice) -> "Task":
        """The whole of the left table, against a shard of the right."""
        task = self.between(self.left, self.right.part(shard))
        task.start = shard.start
        return task

    def as_sample(self, shard: slice) -> "Task":
        """A shard to learn from. That of a single table faces itself, so that no row passes for its match."""
        right = self.right.part(shard)
        task = self.between(right, right) if self.self_join else self.against(shard)
        task.labels = task._read_labels()
        return task

    def between(self, left: Rows, right: Rows) -> "Task":
        """The same request for other rows, with no labels."""
        task = copy(self)
        task.left, task.right, task.self_join = left, right, left is right
        task.copies, task.labels = Copies(left, right), None
        return task

    def without_self(self, queries: np.ndarray, found: Neighbours) -> Neighbours:
        """Takes each query's own record from what it found."""
        return found.without(queries - self.start) if self.one_table else found

    def own_rows(self, rows: np.ndarray) -> np.ndarray:
        """For each of these left rows, the right row that is that very row, or -1."""
        if self._own_rows is not None:
            return self._own_rows[rows]
        return rows if self.self_join else np.full(len(rows), -1)

    def batches(self) -> Iterator[np.ndarray]:
        """All the left records, in runs that are small enough to search at once."""
        size = min(_BATCH_RECORDS, _BATCH_PAIRS // min(self.k, len(self.right)) + 1)
        if self.options.search.exact:
            size = min(size, _EXACT_PAIRS // len(self.right) + 256)
        for start in range(0, len(self.left), size):
            yield np.arange(start, min(start + size, len(self.left)))

    def with_progress(self, activity: str, results: Iterable[T]) -> Iterator[T]:
        """Passes on a result for each batch, and reports how far they have come."""
        results = iter(results)
        for records in self.batches():
            self.job.progress(activity, records[0], len(self.left))
            yield next(results)

    def ranges(self, queries: np.ndarray) -> np.ndarray:
        """For each of these left records, the start and stop of the right records that it may pair with."""
        return np.searchsorted(self.right.partition, self.left.partition[queries, None] + [0, 1])
