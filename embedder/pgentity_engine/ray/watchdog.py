"""Ends a job whose cluster has gone.

Without a head, Ray's calls block for a minute or more. Without nodes, tasks wait for ever. And without this
machine's own node, Ray may end the process at once.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import ray

from pgentity_engine.core.job import Job
from pgentity_engine.ray.address import lost

_LOOK_SECONDS = 1.0
# Counted and not timed, as a call that holds the GIL silences these threads too.
_MOST_MISSED = 10


@contextmanager
def watched(job: Job, is_usable: Callable[[], bool]) -> Iterator[None]:
    """`is_usable` asks the cluster, and may never return."""
    job.on_exit(error := lost(job.settings["ray_address"]))
    seen, leaving, left = threading.Event(), threading.Event(), threading.Event()

    def ask() -> None:
        while not leaving.wait(_LOOK_SECONDS / 2):
            with suppress(ray.exceptions.RayError):
                if is_usable():
                    seen.set()

    def count() -> None:
        missed = 0
        while not left.wait(_LOOK_SECONDS):
            missed = 0 if seen.is_set() else missed + 1
            seen.clear()
            if missed == _MOST_MISSED:
                job.abort(error)

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    threading.Thread(target=count, daemon=True).start()
    try:
        yield
    finally:
        leaving.set()
        asking.join()
        left.set()
