"""One call of an engine operation: its request, its input, and where its result goes."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pgentity_engine.core.job import Job
from pgentity_engine.core.literals import Column, array_literal
from pgentity_engine.core.stored import Stored
from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.wire import Spool

T = TypeVar("T")
Request = TypeVar("Request", covariant=True)

_CHUNK_BYTES = 4 << 20
_ROWS_PER_BATCH = 50_000
_WARM_MODELS = 4


@dataclass
class Call(Generic[Request]):
    #: One of those in protocol/requests.py.
    request: Request
    input: Spool
    output: Spool
    job: Job
    #: Has the caller add the chunks of a stored model to `input`, under its digest.
    fetch: Callable[[str], None]
    #: Opened models by digest, least recently used first. It outlives the call.
    warm: dict[str, Any]

    def model(self, digest: str, opener: Callable[[Stored, Job], T]) -> T:
        """A stored model that the caller has been allowed, opened once for each worker."""
        if digest not in self.warm:
            self.fetch(digest)
            chunks = list(self.input.frames(digest))
            if digest_of(chunks) != digest:
                raise Error("the stored model is damaged", "Train it again.", "XX001")
            self.warm[digest] = opener(Stored.from_bytes(b"".join(chunks)), self.job)
        model = self.warm[digest] = self.warm.pop(digest)
        if len(self.warm) > _WARM_MODELS:
            del self.warm[next(iter(self.warm))]
        return model

    def return_model(self, model: Stored) -> None:
        """Hands a trained model to the caller, to be stored."""
        data = memoryview(model.to_bytes())
        chunks = [data[start : start + _CHUNK_BYTES] for start in range(0, len(data), _CHUNK_BYTES)]
        for chunk in chunks:
            self.output.write("model", chunk)
        self.output.write_strings("model.about", [digest_of(chunks), str(model.format)])

    def return_rows(self, *columns: Column) -> None:
        """Appends rows to the result, given as columns of equal length."""
        for start in range(0, len(columns[0]), _ROWS_PER_BATCH):
            batch = [array_literal(column[start : start + _ROWS_PER_BATCH]) for column in columns]
            self.output.write_strings("rows", batch)


def digest_of(chunks: Sequence[bytes | memoryview]) -> str:
    """The same digest as pgentity.usable_model works out in SQL."""
    return hashlib.sha256(b"".join(hashlib.sha256(chunk).digest() for chunk in chunks)).hexdigest()
