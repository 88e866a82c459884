"""The engine, in this process."""

from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress
from dataclasses import dataclass
from threading import Thread
from typing import Any

from pgentity.local import start_up
from pgentity.local.progress import Progress
from pgentity_engine.core.job import Job
from pgentity_engine.protocol import settings
from pgentity_engine.protocol.errors import Error, InputError
from pgentity_engine.protocol.messages import Settings
from pgentity_engine.protocol.wire import Spool

_TICK_SECONDS = 0.2
_OF_THE_POOL = ("workers", "memory_mb")


@dataclass(kw_only=True)
class _WatchedJob(Job):
    watcher: Progress

    def progress(self, activity: str, done: int, total: int) -> None:
        if self.watcher.draws:
            self.watcher.show(activity, int(done), total)
        elif not self.watcher.quiet:
            super().progress(activity, done, total)


class Engine:
    def __init__(self, changes: list[str], progress: Progress) -> None:
        """`changes` are settings, as NAME=VALUE."""
        changed: Any = {}
        known = [name for name in settings.defaults() if name not in _OF_THE_POOL]
        for name, _, value in (change.partition("=") for change in changes):
            if name not in known:
                raise InputError(f'unknown setting "{name}"', f"The settings here are: {', '.join(known)}.")
            changed[name] = settings.parse(name, value)
        self._progress = progress
        self.settings: Settings = settings.defaults() | changed

    def perform(self, operation: str, request: object, inputs: Spool, outputs: Spool) -> None:
        """Any model that the operation needs must be in `inputs`."""

        done: Future[None] = Future()

        def work() -> None:
            from pgentity_engine.core.call import Call
            from pgentity_engine.runtime.operations import perform

            job = _WatchedJob(
                self.settings, self._progress.notice, abort=done.set_exception, watcher=self._progress
            )
            perform(operation, Call(request, inputs, outputs, job, lambda digest: None, {}))

        start_up.prepare()
        self._progress.show("preparing")
        # Compiled code is deaf to Ctrl-C, so the main thread stays out of it.
        _in_background(work, done)
        while wait([done], _TICK_SECONDS).not_done:
            self._progress.tick()
        try:
            done.result()
        except MemoryError:
            raise Error("the pgentity engine ran out of memory", sqlstate="53200") from None


def _in_background(work: Callable[[], None], done: Future[None]) -> None:
    def run() -> None:
        try:
            work()
            done.set_result(None)
        except BaseException as error:
            with suppress(InvalidStateError):  # It has been aborted.
                done.set_exception(error)

    Thread(target=run, daemon=True).start()
