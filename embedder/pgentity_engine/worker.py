"""A worker process: performs one operation at a time, for callers that the pool hands to it."""

import json
import os
import re
import select
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from pgentity_engine import __version__, kernels, wire
from pgentity_engine.call import Call
from pgentity_engine.errors import Error
from pgentity_engine.interval import Interval
from pgentity_engine.job import Job
from pgentity_engine.operations import perform

# Only a new process gives back all that the allocator holds.
_RETIRE_AFTER_GROWING = 400 << 20
# What importing PyTorch and its companions takes, which is too slow to do for every job.
_PYTORCH = 500 << 20
_WATCH_SECONDS = 0.2
_NICENESS = 10
_NO_MEMORY = "can't allocate memory|out of memory|can't start new thread"


def serve(
    request: dict[str, Any], files: list[int], control: socket.socket, folder: Path, warm: dict[str, Any]
) -> None:
    connection, settings = socket.socket(fileno=files[0]), request["settings"]
    inputs, outputs = (wire.Spool(file, settings["spool_mb"]) for file in files[1:])
    silence = Interval(_WATCH_SECONDS)

    def watch(*progress: str | int) -> None:
        if silence.passed():
            wire.send(control, {"progress": progress})

    def fetch(digest: str) -> None:
        wire.send(connection, {"fetch": digest})
        wire.receive(connection)

    job = Job(settings, lambda text: wire.send(connection, {"notice": text}), folder / "downloads", watch)
    # A caller may add to a spool, and send it again.
    *_, arguments = inputs.frames("arguments")
    call = Call(json.loads(arguments), inputs, outputs, job, fetch, warm)
    with connection, suppress(ConnectionError):
        try:
            _require_version(request["version"])
            if request["quick"]:
                perform(request["operation"], call)
            else:
                _politely(perform, request["operation"], call)
            wire.send(connection, {"done": True})
        except ConnectionError:
            raise
        except Exception as error:
            wire.send(connection, {"error": _explain(error).fields()})


def _require_version(callers: str) -> None:
    if callers != __version__:
        raise Error(
            f"the extension's files are of pgentity {callers}, but its engine is {__version__}",
            "Run pgentity install, and then ALTER EXTENSION pgentity UPDATE on a new connection.",
            "55000",
        )


def _politely(work: Callable[..., None], *arguments: Any) -> None:
    """Lets look-ups and the server's own work go first.

    On a thread of its own, as Linux keeps a priority for each thread and never lets one be raised again.
    """

    def lower() -> None:
        if sys.platform == "linux":
            os.nice(_NICENESS)

    with ThreadPoolExecutor(1, initializer=lower) as thread:
        thread.submit(work, *arguments).result()


def _explain(error: Exception) -> Error:
    if isinstance(error, Error):
        return error
    # PyTorch and the threading module have errors of their own for this.
    if isinstance(error, MemoryError) or re.search(_NO_MEMORY, str(error)):
        return Error("the pgentity engine ran out of memory", sqlstate="53200")
    traceback.print_exception(error)
    return Error(f"the pgentity engine failed: {error!r}", "The server log has the details.", "XX000")


def _exit_with_pool(control: socket.socket) -> None:
    poll = select.poll()
    poll.register(control, select.POLLHUP)
    while not any(events & select.POLLHUP for _, events in poll.poll()):
        pass
    os._exit(0)


def main(folder: Path, warm_up: bool) -> None:
    control = socket.socket(fileno=os.dup(0))
    threading.Thread(target=_exit_with_pool, args=(control,), daemon=True).start()
    # If memory runs out, Linux should pick this process and not a backend.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    # PyTorch's and FAISS's threads otherwise spin for long, and crawl when backends want the cores.
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    kernels.load_without_the_compiler()
    if warm_up:
        kernels.warm()
    process = psutil.Process()
    warm: dict[str, Any] = {}
    # Its size when idle. Measured only as a long job starts, to spare quick jobs the cost.
    resting = 0
    with suppress(ConnectionError):
        while True:
            request, files = wire.receive(control)
            held, had_torch = set(warm), "torch" in sys.modules
            if not (resting or request["quick"]):
                resting = process.memory_info().rss
            serve(request, files, control, folder, warm)
            # Growth that came with a model, or with a quick job's imports, is what being warm means.
            if request["quick"] or set(warm) - held:
                resting = size = 0
            else:
                size = process.memory_info().rss
                if "torch" in sys.modules and not had_torch:
                    resting = min(size, resting + _PYTORCH)
            # Ray leaves threads behind, which may end the process when their cluster goes.
            retire = size - resting > _RETIRE_AFTER_GROWING or "ray" in sys.modules
            wire.send(control, {"models": list(warm), "retire": retire})


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), "--warm" in sys.argv)
