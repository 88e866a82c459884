"""The supervisor: hands each caller to a worker, and kills the worker if the caller leaves.

It holds no data and imports nothing heavy. A backend starts it as
`python -m pgentity_engine.pool SERVER_PID INSTALLATION`, in the data directory.
"""

import errno
import json
import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic, sleep, time
from typing import Any

import psutil

from pgentity_engine import old_folder, places, scheduling, wire
from pgentity_engine.errors import Error
from pgentity_engine.interval import Interval
from pgentity_engine.kernels import share_compiled
from pgentity_engine.listener import Listener, claim
from pgentity_engine.settings import how_to_raise

_TICK_SECONDS = 0.1
# A job that is about to end anyway may do so, which keeps its worker's models warm.
_GRACE_SECONDS = 0.2
# By default glibc gives back each large temporary array, and the next must fault its pages in again.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(8 << 20), "MALLOC_TRIM_THRESHOLD_": str(32 << 20)}


@dataclass(eq=False)
class Caller:
    connection: socket.socket
    request: dict[str, Any]
    spools: list[int]
    left_at: float | None = None
    came_at: float = field(default_factory=monotonic)
    started_at: float | None = None
    #: An activity, the steps done, and the steps in all.
    progress: tuple[str | None, int | None, int | None] = (None, None, None)

    def __post_init__(self) -> None:
        self.quick: bool = self.request["quick"]
        #: The digest of the first model that it needs, if any.
        self.model: str | None = next(iter(self.request["models"]), None)
        self.lane = self.quick, self.model

    def described(self, worker: "Worker | None" = None) -> dict[str, Any]:
        epoch = time() - monotonic()
        return {
            **self.request["origin"],
            **dict(zip(("activity", "done", "total"), self.progress, strict=True)),
            "queued_at": epoch + self.came_at,
            "started_at": self.started_at and epoch + self.started_at,
            "memory_mb": worker and worker.megabytes(),
        }

    def close(self, error: Error | None = None) -> None:
        if error:
            with suppress(OSError):
                wire.send(self.connection, {"error": error.fields()})
        self.connection.close()
        for spool in self.spools:
            os.close(spool)


@dataclass(eq=False)
class Worker:
    process: subprocess.Popen[bytes]
    control: socket.socket
    caller: Caller | None = None
    #: Digests of the models that it holds.
    models: list[str] = field(default_factory=list)
    #: The model that a job last needed of it, and when that job ended.
    model: str | None = None
    claimed_at: float = 0.0
    has_worked: bool = False

    def megabytes(self) -> int:
        try:
            return psutil.Process(self.process.pid).memory_info().rss >> 20
        except psutil.Error:
            return 0  # It has just died, and the next step hears of it.


class Pool:
    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self.workers: list[Worker] = []
        self.queue: list[Caller] = []

    @property
    def running(self) -> list[Caller]:
        return [worker.caller for worker in self.workers if worker.caller]

    def step(self) -> None:
        """Waits a moment for something to happen, and deals with it."""
        poll = select.poll()
        for source in [self.listener.socket, *(worker.control for worker in self.workers)]:
            poll.register(source, select.POLLIN)
        callers = [caller for caller in self.queue + self.running if caller.left_at is None]
        for caller in callers:
            poll.register(caller.connection, select.POLLHUP)
        ready = dict(poll.poll(_TICK_SECONDS * 1000))
        for caller in callers:
            if caller.connection.fileno() in ready:
                caller.left_at = monotonic()
        for worker in list(self.workers):
            if worker.control.fileno() in ready:
                self._hear(worker)
        if self.listener.socket.fileno() in ready:
            self._accept()
        self._dispatch()

    def _accept(self) -> None:
        connection, _ = self.listener.socket.accept()
        connection.settimeout(5)
        try:
            request, spools = wire.receive(connection)
        except OSError:
            connection.close()
            return
        if request["operation"] == "jobs":
            jobs = [it.caller.described(it) for it in self.workers if it.caller]
            with connection, suppress(OSError):
                wire.send(connection, {"jobs": jobs + [it.described() for it in self.queue]})
            return
        connection.settimeout(None)
        self.queue.append(Caller(connection, request, spools))

    def _hear(self, worker: Worker) -> None:
        try:
            report, _ = wire.receive(worker.control)
        except OSError as error:
            # It died while it was idle, with the request unread, so another can have it.
            if error.errno == errno.ECONNRESET and worker.has_worked and worker.caller:
                self.queue.insert(0, worker.caller)
                worker.caller.started_at, worker.caller = None, None
            hint = "It may have run out of memory; see the server log. The next call starts another."
            self._stop(worker, Error("the pgentity worker stopped unexpectedly", hint))
            return
        assert worker.caller
        if "progress" in report:
            worker.caller.progress = report["progress"]
            return
        if worker.caller.model:
            worker.claimed_at = monotonic()
        worker.caller.close()
        worker.caller, worker.models, worker.has_worked = None, report["models"], True
        if report["retire"]:
            self._replace(worker)

    def patrol(self) -> None:
        """Stops the jobs whose callers have left, and those that have grown too large."""
        for worker in list(self.workers):
            if not (caller := worker.caller):
                continue
            limit = caller.request["settings"]["memory_mb"]
            lasting = monotonic() - (caller.started_at or 0) > _TICK_SECONDS
            if caller.left_at and monotonic() - caller.left_at > _GRACE_SECONDS:
                self._replace(worker)
            elif limit and lasting and worker.megabytes() > limit:
                message = f"the job needs more than memory_mb ({limit:,} MB)"
                self._stop(worker, Error(message, how_to_raise("memory_mb"), "53200"))

    def _dispatch(self) -> None:
        for caller in [it for it in self.queue if it.left_at]:
            self.queue.remove(caller)
            caller.close()
        while self.queue and any(map(self._hand_over, scheduling.turns(self.queue, self.workers))):
            pass

    def _hand_over(self, caller: Caller) -> bool:
        if not (place := scheduling.place(caller, self.workers)):
            return False
        worker = self._start() if place == "new" else place
        request = caller.request | {"polite": scheduling.is_polite(caller, self.queue)}
        try:
            wire.send(worker.control, request, [caller.connection.fileno(), *caller.spools])
        except OSError:
            return False  # The worker has just died, and the next step hears of it.
        self.queue.remove(caller)
        worker.caller, worker.model, caller.started_at = caller, caller.model or worker.model, monotonic()
        return True

    def _start(self, *flags: str) -> Worker:
        control, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-E", "-P", "-X", "utf8", "-m", "pgentity_engine.worker"]
            process = subprocess.Popen([*command, *flags], stdin=theirs.fileno(), env=_ALLOCATOR | os.environ)
        self.workers.append(Worker(process, control))
        return self.workers[-1]

    def _replace(self, worker: Worker) -> None:
        self._stop(worker)
        if all(other.caller for other in self.workers):
            self._start("--warm")

    def _stop(self, worker: Worker, error: Error | None = None) -> None:
        self.workers.remove(worker)
        worker.process.kill()
        if worker.caller:
            worker.caller.close(error)
        worker.control.close()
        worker.process.wait()

    def close(self) -> None:
        for worker in list(self.workers):
            self._stop(worker)


def _alive(server: psutil.Process) -> bool:
    try:
        return bool(server.is_running() and server.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _record(installation: Path) -> bytes:
    """What `pgentity install` last wrote. The times of files say less, as a container's image resets them."""
    with suppress(FileNotFoundError):
        return (installation / "installation.json").read_bytes()
    return b"{}"


def main(server_pid: int, installation: Path) -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    server, installed = psutil.Process(server_pid), _record(installation)
    if not claim(server_pid):
        return
    old_folder.remove()
    share_compiled(
        installation / "kernels", Path(places.SCRATCH, "kernels"), json.loads(installed)["kernels"]
    )
    listener = Listener(server_pid)
    # The backend waits for the parent, whose exit tells it that the socket is ready.
    if os.fork():
        os._exit(0)
    pool, tick = Pool(listener), Interval(_TICK_SECONDS)
    try:
        # After a new `pgentity install`, the next call gets a pool that runs the new code.
        while _alive(server) and (pool.queue or pool.running or _record(installation) == installed):
            listener.mend()
            while not tick.passed():
                pool.step()
            pool.patrol()
    finally:
        listener.close()
        # A worker reports to the pool a moment before it answers its caller.
        sleep(_TICK_SECONDS / 2)
        pool.close()


if __name__ == "__main__":
    if sys.argv[1] == old_folder.OLD_FOLDER:
        old_folder.turn_away(int(sys.argv[2]))
    else:
        main(int(sys.argv[1]), Path(sys.argv[2]))
