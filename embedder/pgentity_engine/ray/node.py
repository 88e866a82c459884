"""What runs in a Ray task."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import ray

from pgentity_engine import __version__
from pgentity_engine.core.call import Call
from pgentity_engine.core.job import Job
from pgentity_engine.core.private import load_kernels_without_the_compiler
from pgentity_engine.protocol.messages import Settings
from pgentity_engine.ray.cluster import require_same_version
from pgentity_engine.ray.serialization import ObjectCache, Serialized
from pgentity_engine.ray.spools import Frame, Frames

# A process runs one task at a time, and keeps what they share.
_cache = ObjectCache()
_notices: list[str] = []
_output = Frames()


class Outcome(NamedTuple):
    result: Any
    notices: list[str]
    output: list[Frame]


class Pages(Frames):
    """A spool in Ray's object store. A frame is a page and a slice of it, fetched when it is read."""

    def _read(self, frame: tuple[ray.ObjectRef, slice]) -> bytes:
        return ray.get(frame[0])[frame[1]].tobytes()


class _Share(Job):
    def progress(self, activity: str, done: int, total: int) -> None:
        """Only the driver knows how far the whole job is."""


def open_call(request: dict[str, Any], spool: Pages, settings: Settings, downloads: Path | None) -> Call:
    load_kernels_without_the_compiler()
    # Only a node on the server's own machine has its folder.
    downloads = downloads if downloads and os.access(downloads, os.W_OK) else None
    return Call(request, spool, _output, _Share(settings, _notices.append, downloads), lambda _: None, {})


def perform(version: str, keys: list[str], keep: bool, order: Serialized, *shared: Serialized) -> Serialized:
    """`order` holds some work and its item. To `keep` the result is to leave it in the cluster, to share."""
    require_same_version(ray.util.get_node_ip_address(), __version__, version)
    for key in set(_cache.keys()).difference(keys):
        _cache.drop(key)
    for key, packed in zip(keys, shared, strict=True):
        if key not in set(_cache.keys()):
            _cache.add(key, _cache.unpack(packed, copy=False))
    # A task that failed may have left some.
    _notices.clear()
    _output.take()
    work, item = _cache.unpack(order)
    result = work(item)
    if keep:
        return _cache.pack(result)
    result = list(result) if isinstance(result, Iterator) else result
    return ObjectCache().pack(Outcome(result, _notices, _output.take()))
