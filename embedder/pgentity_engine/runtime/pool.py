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
from pathlib import Path
from time import monotonic

import psutil

from pgentity_engine.protocol import cgroups, places, wire
from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.interval import Interval
from pgentity_engine.protocol.messages import Submission, ToCaller, ToPool
from pgentity_engine.runtime import memory, old_folder, scheduling
from pgentity_engine.runtime.kernel_cache import share_compiled
from pgentity_engine.runtime.listener import Listener, claim
from pgentity_engine.runtime.state import TICK_SECONDS, Caller, Worker

# By default glibc gives back each large temporary array, and the next must fault its pages in again.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(8 << 20), "MALLOC_TRIM_THRESHOLD_": str(32 << 20)}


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
        ready = dict(poll.poll(TICK_SECONDS * 1000))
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
            message, spools = wire.receive(connection)
        except OSError:
            connection.close()
            return
        submission: Submission = message
        if submission["operation"] == "jobs":
            jobs = [worker.caller.status(worker) for worker in self.workers if worker.caller]
            with connection, suppress(OSError):
                wire.send(connection, ToCaller(jobs=jobs + [caller.status() for caller in self.queue]))
            return
        connection.settimeout(None)
        self._memory_mb = submission["settings"]["memory_mb"]
        self.queue.append(Caller(connection, submission, spools))

    def _hear(self, worker: Worker) -> None:
        try:
            report: ToPool = wire.receive(worker.control)[0]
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
        if worker.evict_after_job:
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
            worker.size, worker.evict_after_job = memory.size_of(worker.process.pid), False
        used = sum(worker.size for worker in self.workers)
        excess, error = memory.shortage(used, self._memory_mb, self._groups)
        working = [worker for worker in self.workers if worker.caller and worker.caller.needs_worker()]
        spare = [worker for worker in self.workers if worker not in working]
        for worker in scheduling.to_evict(excess, spare, working):
            if worker in spare and worker.caller and not worker.caller.left_at:
                worker.evict_after_job = True
            else:
                self._stop(worker, error)

    def _dispatch(self) -> None:
        for caller in [caller for caller in self.queue if caller.left_at]:
            self.queue.remove(caller)
            caller.close()
        while self.queue and any(map(self._hand_over, scheduling.turns(self.queue, self.workers))):
            pass

    def _hand_over(self, caller: Caller) -> bool:
        # Only a new process leaves a GPU altogether, and it opens its models on the new device.
        device = caller.submission["settings"]["device"]
        for worker in list(self.workers):
            if not worker.caller and worker.device not in (None, device):
                self._stop(worker)
        if not (place := scheduling.place(caller, self.workers)):
            return False
        worker = self._start() if place == "new" else place
        caller.submission["low_priority"] = scheduling.has_low_priority(caller, self.queue)
        try:
            wire.send(worker.control, caller.submission, [caller.connection.fileno(), *caller.spools])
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
    pool, tick = Pool(listener), Interval(TICK_SECONDS)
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
