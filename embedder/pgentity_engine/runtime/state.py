"""What the pool knows of each caller and each worker."""

import os
import socket
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic, time

from pgentity_engine.protocol import wire
from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.messages import JobStatus, Progress, Submission, ToCaller
from pgentity_engine.runtime import memory

TICK_SECONDS = 0.1
# A job that is about to end anyway may do so, which keeps its worker's models warm.
_GRACE_SECONDS = 0.2
# A quick job is slow only while it warms its worker. Were it killed, a short timeout would never be met.
_WARMING_SECONDS = 600


@dataclass(eq=False)
class Caller:
    """A backend whose job is queued or running."""

    connection: socket.socket
    submission: Submission
    spools: list[int]
    left_at: float | None = None
    came_at: float = field(default_factory=monotonic)
    started_at: float | None = None
    progress: Progress = field(default_factory=Progress)
    #: What it is told if its worker exits of its own accord.
    on_exit: Error | None = None

    def __post_init__(self) -> None:
        self.quick: bool = self.submission["quick"]
        #: The digest of the first model that it needs, if any.
        self.model: str | None = next(iter(self.submission["models"]), None)
        self.lane = self.quick, self.model

    def status(self, worker: "Worker | None" = None) -> JobStatus:
        epoch, origin = time() - monotonic(), self.submission["origin"]
        return {
            **origin,
            **self.progress,
            "pid": None if self.left_at else origin["pid"],
            "queued_at": epoch + self.came_at,
            "started_at": self.started_at and epoch + self.started_at,
            "memory_mb": memory.size_of(worker.process.pid) >> 20 if worker else None,
        }

    def is_overdue(self) -> bool:
        """Whether it left so long ago that its job must be stopped."""
        patience = _WARMING_SECONDS if self.quick else _GRACE_SECONDS
        return self.left_at is not None and monotonic() - self.left_at > patience

    def needs_worker(self) -> bool:
        """Whether someone waits for a job that will not be over in a moment."""
        return self.left_at is None and monotonic() - (self.started_at or 0) > TICK_SECONDS

    def close(self, outcome: ToCaller | None = None) -> None:
        if outcome:
            with suppress(OSError):
                self.connection.settimeout(1)
                wire.send(self.connection, outcome)
        self.connection.close()
        for spool in self.spools:
            os.close(spool)


@dataclass(eq=False)
class Worker:
    """A process that runs worker.py."""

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
    evict_after_job: bool = False

    def cause_of_death(self) -> Error:
        self.process.kill()
        if self.process.wait() > 0 and self.caller and self.caller.on_exit:
            return self.caller.on_exit
        hint = "It may have run out of memory; see the server log. The next call starts another."
        return Error("the pgentity worker stopped unexpectedly", hint)
