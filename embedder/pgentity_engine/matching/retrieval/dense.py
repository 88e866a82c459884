"""The dense methods: one of the paper's eight, a stored embedder, or the user's own vectors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from pgentity_engine.core.call import Call
from pgentity_engine.core.stored import Stored
from pgentity_engine.embedders.embedder import READ_ROWS, Embedder, fit, read_embedder, sample_records
from pgentity_engine.matching.neighbours import Neighbours, exact_copies_first
from pgentity_engine.matching.retrieval.vector_search import VectorIndex
from pgentity_engine.matching.rows import Rows
from pgentity_engine.matching.task import Task
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.methods import VECTOR

_RECORDS_AT_ONCE = 100_000
# A float32 cosine is good to no more places than this, and rows that look tied must be tied.
_DECIMALS = 6


def train_embedder(task: Task, method: str) -> Stored | None:
    """On both tables, for this call alone."""
    sample = sample_records(_all_records(task), task.options.recipes[method])
    return fit(method, task.options.recipes[method], sample, task.job) if sample else None


def dense_index(task: Task, method: str, trained: dict[str, Stored | None]) -> "DenseIndex":
    if method in trained:
        return DenseIndex(task, _Vectors(task.call, trained[method]))
    if method == VECTOR:
        sizes = (_layout(frame)[1].max() for frame in task.call.input.frames(f"{task.right.side}.vector"))
        return DenseIndex(task, _Vectors(task.call, None, "vector", next(filter(None, sizes), 0)))
    stored = task.request["embedders"][method]
    return DenseIndex(task, _Vectors(task.call, stored["digest"], stored["field"]))


@dataclass
class _Vectors:
    """Gives records their vectors: those that the caller has sent, and else the embedder's."""

    call: Call[Any]
    #: An embedder, whole or by its digest, which each process opens for itself.
    model: Stored | str | None
    #: The field of the spool that holds vectors, and their dimensions where there is no embedder to ask.
    field: str | None = None
    dimensions: int = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return _Vectors, (self.call, self.model, self.field, self.dimensions)

    @cached_property
    def _embedder(self) -> Embedder:
        assert self.model
        return (
            self.call.model(self.model, read_embedder)
            if isinstance(self.model, str)
            else read_embedder(self.model, self.call.job)
        )

    def of(self, task: Task, rows: Rows, chosen: np.ndarray) -> np.ndarray:
        """NaN for a record that has none, which pairs with nothing."""
        dimensions = self._embedder.dimensions if self.model else self.dimensions
        vectors = np.full((len(chosen), dimensions or 1), np.nan, np.float32)
        if self.field and dimensions:
            _read_vectors(rows, self.field, chosen, vectors)
        if self.model:
            self._fill(task, rows, chosen, vectors)
        if task.options.search.metric == "cosine":
            vectors[~vectors.any(axis=1)] = np.nan
        return vectors

    def _fill(self, task: Task, rows: Rows, chosen: np.ndarray, vectors: np.ndarray) -> None:
        missing, executor = np.flatnonzero(np.isnan(vectors[:, 0])), task.executor
        runs = np.split(missing, range(_RECORDS_AT_ONCE, len(missing), _RECORDS_AT_ONCE))
        # A vector's last bits may depend on the records that are read with it, so these stay together.
        parts = [run[some] for run in runs if len(run) for some in executor.slices(len(run), READ_ROWS)]
        with executor.sharing(self, rows):
            embedded = executor.map(partial(self._embed, rows), (chosen[part] for part in parts))
            for part, fresh in zip(parts, embedded, strict=True):
                vectors[part] = fresh
                if not executor.is_local:
                    task.job.progress("embedding rows", part[-1] + 1, len(chosen))

    def _embed(self, rows: Rows, chosen: np.ndarray) -> np.ndarray:
        fresh = self._embedder.embed(rows.records(chosen), self.call.job)
        fresh[~fresh.any(axis=1)] = np.nan
        return fresh


class DenseIndex:
    def __init__(self, task: Task, source: _Vectors) -> None:
        self._task, self._source = task, source
        vectors = source.of(task, task.right, np.arange(len(task.right)))
        self._has_vector = ~np.isnan(vectors[:, 0])
        self._indexed = np.flatnonzero(self._has_vector).astype(np.int32)
        self._vectors = vectors if self._has_vector.all() else vectors[self._indexed]
        self._own = None if not task.self_join else vectors.copy() if task.executor.is_local else vectors

    @cached_property
    def _index(self) -> VectorIndex:
        """Each process makes its own, for its own device. An index writes to the vectors that it takes."""
        vectors = self._vectors if self._task.executor.is_local else self._vectors.copy()
        return VectorIndex(vectors, self._task.options.search, self._task.job)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_index"}

    def search(self, queries: np.ndarray, count: int) -> Neighbours:
        task = self._task
        vectors = self._source.of(task, task.left, queries) if self._own is None else self._own[queries]
        asked = np.flatnonzero(~np.isnan(vectors[:, 0]))
        if not (len(asked) and len(self._indexed)):
            return Neighbours(np.full((len(queries), 1), -1, np.int32), np.zeros((len(queries), 1)))
        ranges = np.searchsorted(self._indexed, task.ranges(queries[asked]))
        # In a union, min_score is a bound on the probability instead.
        least = None if task.is_scored else task.request["min_score"]
        records, scores = self._index.search(vectors[asked], ranges, count, least)
        shape = len(queries), records.shape[1]
        found = Neighbours(np.full(shape, -1, np.int32), np.zeros(shape))
        found.records[asked] = np.where(records < 0, -1, self._indexed[records])
        found.scores[asked] = np.where(records < 0, 0, scores.round(_DECIMALS))
        copies = task.copies.of(queries)
        copies[~self._has_vector[copies]] = -1
        return exact_copies_first(found, copies).best(count)


def _all_records(task: Task) -> Iterator[str]:
    for rows in {task.left.side: task.left, task.right.side: task.right}.values():
        for batch in rows.spool.batches(f"{rows.side}.record"):
            yield from batch


def _read_vectors(rows: Rows, field: str, chosen: np.ndarray, vectors: np.ndarray) -> None:
    """Fills in the vectors of those chosen records that have one."""
    located, dimensions = rows.locate(chosen), vectors.shape[1]
    frames = rows.spool.frames(f"{rows.side}.{field}", located)
    for (places, offsets), frame in zip(located.values(), frames, strict=False):
        starts, sizes = (part[offsets] for part in _layout(frame))
        if len(wrong := sizes[(sizes != dimensions) & (sizes > 0)]):
            raise InputError(
                f"vectors of {wrong[0]} and of {dimensions} dimensions cannot be compared", sqlstate="22000"
            )
        if sizes.any():
            windows = np.lib.stride_tricks.sliding_window_view(np.frombuffer(frame, ">f4"), dimensions)
            vectors[places[sizes > 0]] = windows[starts[sizes > 0]]


def _layout(frame: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Where each vector starts, counted in floats, and its size, in a run of pgvector's binary values."""
    heads, at = [], 0
    while at < len(frame):
        size = frame[at] << 8 | frame[at + 1]
        heads.append((at // 4 + 1, size))
        at += 4 + 4 * size
    starts, sizes = np.array(heads).T
    return starts, sizes
