"""Hands the pieces of a job to Ray, which schedules them and retries those that a node took with it."""

import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np
import ray

from pgentity_engine import __version__
from pgentity_engine.core.call import Call
from pgentity_engine.core.executor import Executor
from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.wire import Spool
from pgentity_engine.ray import node
from pgentity_engine.ray.cluster import Slots, out_of_memory
from pgentity_engine.ray.serialization import Made, ObjectCache

T = TypeVar("T")
R = TypeVar("R")

_PAGE_BYTES = 16 << 20
# Tasks in flight for each slot: enough that a slow one holds nobody up, and few enough to fit in memory.
_AHEAD = 3
# A store holds one shard's index and the next, and the rows and results beside them.
_STORE_SHARE = 1 / 3
# By default Ray would end a process after each task on a GPU, and its model with it.
_perform = ray.remote(max_calls=0, max_retries=5)(node.perform)


class _Sent(NamedTuple):
    result: ray.ObjectRef
    #: Ray can make a lost result again only while these are held.
    inputs: list[ray.ObjectRef]


class _Elsewhere:
    """Stands for a shared value that was made on a node."""


class RayExecutor(Executor):
    def __init__(self, call: Call, slots: Slots, reads: Sequence[str], models: Sequence[str]) -> None:
        super().__init__(is_local=False)
        self._call, self._slots, self._told = call, slots, set[str]()
        self._cache, self._shared = ObjectCache(), dict[str, ray.ObjectRef]()
        settings = call.job.settings
        # The server builds an index that is in one piece, and needs as much again while it does.
        self.room = min(slots.store * _STORE_SHARE, settings["memory_mb"] << 19 or slots.store)
        for digest in dict.fromkeys(models):
            call.fetch(digest)
        call.fetch = lambda digest: None
        theirs = settings | {"threads": slots.cpus, "device": "auto" if slots.gpus else "cpu"}
        pages = node.Pages(_paged(call.input, dict.fromkeys([*reads, *models])))
        self._share(call, self._put(Made(node.open_call, (call.request, pages, theirs, call.job.downloads))))

    def __reduce__(self) -> tuple[Any, ...]:
        """A task does all of its own work."""
        return Executor, (False,)

    @contextmanager
    def sharing(self, *values: object) -> Iterator[None]:
        keys = [self._share(value, self._put(value)) for value in values]
        try:
            yield
        finally:
            for key in keys:
                self._unshare(key)

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        flying: deque[_Sent] = deque()
        try:
            for item in items:
                flying.append(self._send(work, item))
                if len(flying) >= _AHEAD * self._slots.tasks:
                    yield self._receive(flying.popleft())
            while flying:
                yield self._receive(flying.popleft())
        finally:
            for sent in flying if ray.is_initialized() else ():
                ray.cancel(sent.result, force=True)

    def in_turn(self, make: Callable[[T], R], items: Iterable[T]) -> Iterator[Any]:
        """The next is made while this one is in use."""
        orders = (self._send(make, item, keep=True) for item in items)
        upcoming = next(orders, None)
        while current := upcoming:
            upcoming = next(orders, None)
            key = self._share(value := _Elsewhere(), current.result)
            try:
                yield value
            finally:
                self._unshare(key)

    def slices(self, count: int, multiple: int = 1) -> list[slice]:
        size = (count // (self._slots.tasks * multiple) + 1) * multiple
        return [slice(start, min(start + size, count)) for start in range(0, count, size)]

    def _put(self, value: object) -> ray.ObjectRef:
        with _explained():
            return ray.put(self._cache.pack(value))

    def _share(self, value: object, stored: ray.ObjectRef) -> str:
        self._shared[key := uuid.uuid4().hex] = stored
        self._cache.add(key, value)
        return key

    def _unshare(self, key: str) -> None:
        del self._shared[key]
        self._cache.drop(key)

    def _send(self, work: Callable[[T], R], item: T, keep: bool = False) -> _Sent:
        inputs = [self._put((work, item)), *self._shared.values()]
        task = _perform.options(num_cpus=self._slots.cpus, num_gpus=self._slots.gpus, name="pgentity")
        return _Sent(task.remote(__version__, list(self._shared), keep, *inputs), inputs)

    def _receive(self, sent: _Sent) -> Any:
        with _explained():
            result, notices, output = self._cache.unpack(ray.get(sent.result))
        for notice in notices:
            if notice not in self._told:
                self._told.add(notice)
                self._call.job.notice(notice)
        for frame in output:
            self._call.output.write(*frame)
        return result


def _paged(spool: Spool, names: Iterable[str]) -> Iterator[tuple[str, Any]]:
    """Copies frames to the object store, and says where each one is."""
    for name in names:
        frames = spool.frames(name)
        while True:
            page, places = bytearray(), []
            while len(page) < _PAGE_BYTES and (frame := next(frames, None)) is not None:
                places.append(slice(len(page), len(page) + len(frame)))
                page += frame
            if not places:
                break
            with _explained():
                stored = ray.put(np.frombuffer(page, np.uint8))
            yield from ((name, (stored, place)) for place in places)


@contextmanager
def _explained() -> Iterator[None]:
    """The engine's own errors are raised as they would be here."""
    try:
        yield
    except ray.exceptions.RayError as error:
        cause: BaseException = error
        while isinstance(cause, ray.exceptions.RayTaskError):
            cause = cause.cause
        if isinstance(cause, Error | MemoryError):
            raise cause from None
        if isinstance(cause, ray.exceptions.OutOfMemoryError | ray.exceptions.ObjectStoreFullError):
            raise out_of_memory() from error
        reason = (str(cause) or repr(cause)).strip().splitlines()[0]
        raise Error(f"the job failed on the Ray cluster: {reason}", "Ray's logs have the details.") from error
