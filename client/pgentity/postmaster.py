"""Tells whether a data directory has a live server, and clears away what a dead one left.

PostgreSQL asks only whether the pid in postmaster.pid exists. That is also true of a zombie, of a pid that
has been given out again, and of the server whose directory this one was copied from.
"""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_EXIT_SECONDS = 10


class Postmaster(NamedTuple):
    #: The path that the data directory had when the server started.
    started_in: Path
    port: int
    tcp: bool


def _alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def running(data: Path) -> Postmaster | None:
    try:
        pid, started_in, _, port, *rest = os.fsdecode((data / "postmaster.pid").read_bytes()).splitlines()
        process = psutil.Process(int(pid))
        alive = process.name() == "postgres" and _alive(process)
        # In a container, even root may not see the working directory of another user's process.
        here = data.samefile(process.as_dict(["cwd"])["cwd"] or data)
    except (FileNotFoundError, ValueError, psutil.NoSuchProcess):
        return None
    return Postmaster(Path(started_in), int(port), any(rest[1:2])) if alive and here else None


def clear_remains(data: Path, sockets: Path) -> None:
    """For a data directory that has no live server."""
    # A busy backend outlives its postmaster, and no server can start while it holds the shared memory.
    orphans = [
        process
        for process in psutil.process_iter(["name", "cwd"])
        if process.info == {"name": "postgres", "cwd": str(data.resolve())}
    ]
    for process in orphans:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGQUIT)
    deadline = time.monotonic() + _EXIT_SECONDS
    while any(map(_alive, orphans)) and time.monotonic() < deadline:
        time.sleep(0.02)
    for lock in (data / "postmaster.pid", *sockets.glob(".s.PGSQL.*")):
        lock.unlink(missing_ok=True)
