"""Keeps batches of arrays on disk between two passes over a table."""

import io
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import numpy as np

from pgentity_engine.core.job import Job

Arrays = TypeVar("Arrays", bound=tuple)


class BatchSpool(Generic[Arrays]):
    def __init__(self, kind: Callable[..., Arrays], job: Job) -> None:
        """`kind` is the batches' class, a named tuple of arrays."""
        self._kind, self._spool, self._width = kind, job.spool(), 0

    def add(self, batch: Arrays) -> None:
        file = io.BytesIO()
        for array in batch:
            np.save(file, array, allow_pickle=False)
        self._spool.write("batch", file.getbuffer())
        self._width = len(batch)

    def __iter__(self) -> Iterator[Arrays]:
        for file in map(io.BytesIO, self._spool.frames("batch")):
            yield self._kind(*(np.load(file) for _ in range(self._width)))
