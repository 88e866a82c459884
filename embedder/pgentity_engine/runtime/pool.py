"""The supervisor: hands each caller to a worker, and kills the worker if a long job's caller leaves.

It holds no data and imports nothing heavy. A backend starts it as
`python -m pgentity_engine.runtime.pool SERVER_PID INSTALLATION`, in the data directory.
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
from time import monotonic, time
from typing import Any

import psutil

from pgentity_engine.protocol import cgroups, places, wire
from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.interval import Interval
from pgentity_engine.runtime import memory, old_folder, scheduling
from pgentity_engine.runtime.kernel_cache import share_compiled
from pgentity_engine.runtime.listener import Listener, claim

_TICK_SECONDS = 0.1
# A job that is about to end anyway may do so, which keeps its worker's models warm.
_GRACE_SECONDS = 0.2
# A quick job is slow only while it warms its worker. Were it killed, a short timeout would never be met.
_WARMING_SECONDS = 600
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
    #: What it is told if its worker exits of its own accord.
    on_exit: Error | None = None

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
            "pid": None if self.left_at else self.request["origin"]["pid"],
            "queued_at": epoch + self.came_at,
            "started_at": self.started_at and epoch + self.started_at,
            "memory_mb": worker and memory.size_of(worker.process.pid) >> 20,
        }

    def is_overdue(self) -> bool:
        """Whether it left so long ago that its job must be stopped."""
        patience = _WARMING_SECONDS if self.quick else _GRACE_SECONDS
        return self.left_at is not None and monotonic() - self.left_at > patience

    def needs_worker(self) -> bool:
        """Whether someone waits for a job that will not be over in a moment."""
        return self.left_at is None and monotonic() - (self.started_at or 0) > _TICK_SECONDS

    def close(self, outcome: dict[str, Any] | None = None) -> None:
        if outcome:
            with suppress(OSError):
                self.connection.settimeout(1)
                wire.send(self.connection, outcome)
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
    #: The setting under which it opened its models.
    device: str | None = None
    #: In bytes, as last measured.
    size: int = 0
    size_before_job: int = 0
    #: Whether it is to be stopped once its job is over.
    giving_way: bool = False

    def cause_of_death(self) -> Error:
        self.process.kill()
        if self.process.wait() > 0 and self.caller and self.caller.on_exit:
            return self.caller.on_exit
        hint = "It may have run out of memory; see the server log. The next call starts another."
        return Error("the pgentity worker stopped unexpectedly", hint)


class Pool:
    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self.workers: list[Worker] = []
        self.queue: list[Caller] = []
        #: The setting, as the last caller had it.
        self._memory_mb = 0
        self._groups = cgroups.groups()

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
        self._memory_mb = request["settings"]["memory_mb"]
        self.queue.append(Caller(connection, request, spools))

    def _hear(self, worker: Worker) -> None:
        try:
            report, _ = wire.receive(worker.control)
        except OSError as error:
            # It died while it was idle, with the request unread, so another can have it.
            if error.errno == errno.ECONNRESET and worker.has_worked and worker.caller:
                self.queue.insert(0, worker.caller)
                worker.caller.started_at, worker.caller = None, None
            self._stop(worker, worker.cause_of_death())
            return
        assert worker.caller
        if "progress" in report:
            worker.caller.progress = report["progress"]
            return
        if "on_exit" in report:
            worker.caller.on_exit = Error(**report["on_exit"])
            return
        if worker.caller.model:
            worker.claimed_at = monotonic()
        worker.caller.close(report["outcome"])
        worker.caller, worker.models, worker.has_worked = None, report["models"], True
        if worker.giving_way:
            self._stop(worker)
        elif report["retire"]:
            self._replace(worker)

    def patrol(self) -> None:
        """Stops the jobs whose callers have left, and frees memory if the workers have too much."""
        for worker in list(self.workers):
            if worker.caller and worker.caller.is_overdue():
                self._replace(worker)
        if self._memory_mb and self.workers:
            self._free_memory()

    def _free_memory(self) -> None:
        for worker in self.workers:
            worker.size, worker.giving_way = memory.size_of(worker.process.pid), False
        used = sum(worker.size for worker in self.workers)
        excess, error = memory.shortage(used, self._memory_mb, self._groups)
        working = [worker for worker in self.workers if worker.caller and worker.caller.needs_worker()]
        spare = [worker for worker in self.workers if worker not in working]
        for worker in memory.giving_way(excess, spare, working):
            if worker in spare and worker.caller and not worker.caller.left_at:
                worker.giving_way = True
            else:
                self._stop(worker, error)

    def _dispatch(self) -> None:
        for caller in [it for it in self.queue if it.left_at]:
            self.queue.remove(caller)
            caller.close()
        while self.queue and any(map(self._hand_over, scheduling.turns(self.queue, self.workers))):
            pass

    def _hand_over(self, caller: Caller) -> bool:
        # Only a new process leaves a GPU altogether, and it opens its models on the new device.
        device = caller.request["settings"]["device"]
        for worker in list(self.workers):
            if not worker.caller and worker.device not in (None, device):
                self._stop(worker)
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
        worker.device, worker.size_before_job = device, worker.size
        return True

    def _start(self, *flags: str) -> Worker:
        control, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-E", "-P", "-X", "utf8", "-m", "pgentity_engine.runtime.worker"]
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
            worker.caller.close({"error": error.fields()} if error else None)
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
        pool.close()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
