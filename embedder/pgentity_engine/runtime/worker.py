"""A worker process: performs one operation at a time, for callers that the pool hands to it."""

import json
import os
import re
import select
import socket
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from pgentity_engine.core.call import Call
from pgentity_engine.core.job import Job
from pgentity_engine.core.private import load_kernels_without_the_compiler
from pgentity_engine.protocol import places, wire
from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.interval import Interval
from pgentity_engine.protocol.messages import Progress, Settings, Submission, ToCaller, ToPool
from pgentity_engine.runtime import memory
from pgentity_engine.runtime.imports import ImportMeter
from pgentity_engine.runtime.operations import perform

# Only a new process gives back all that the allocator holds.
_RETIRE_AFTER_GROWING = 400 << 20
_WATCH_SECONDS = 0.2
_NICENESS = 10
_NO_MEMORY = "can't allocate memory|out of memory|can't start new thread"
_GPU_FAULT = r"(?i)\b(cuda|cublas|cudnn)"


class Worker:
    def __init__(self, control: socket.socket) -> None:
        self._control, self._downloads = control, Path(places.SCRATCH, "downloads").absolute()
        self._models: dict[str, Any] = {}
        # Linux keeps a priority for each thread and never lets one be raised again.
        self._low_priority = ThreadPoolExecutor(1, initializer=_lower_priority)
        self._imports = ImportMeter(lambda: memory.size_of(os.getpid()))
        #: Its size when idle. Measured only as a long job starts, to spare quick jobs the cost.
        self._resting: int | None = None
        #: After some errors of CUDA's, every later call in the process fails too.
        self._gpu_failed = False

    def serve(self) -> None:
        """Waits for a job, does it, and tells the pool, which answers the caller."""
        message, (caller, *spools) = wire.receive(self._control)
        submission: Submission = message
        held, used_gpu = set(self._models), _uses_gpu()
        if self._resting is None and not submission["quick"]:
            self._resting = self._size()
        with socket.socket(fileno=caller) as connection:
            outcome = self._outcome(submission, connection, spools)
        self._release_gpu()
        # Growth that came with a model, a quick job's caches or CUDA's start is what being warm means.
        if submission["quick"] or set(self._models) - held or _uses_gpu() != used_gpu:
            self._resting = None
        grown = self._resting is not None and self._size() - self._resting > _RETIRE_AFTER_GROWING
        # Ray leaves threads behind, which may end the process when their cluster goes.
        retire = grown or self._gpu_failed or "ray" in sys.modules
        wire.send(self._control, ToPool(outcome=outcome, models=list(self._models), retire=retire))

    def _size(self) -> int:
        return memory.size_of(os.getpid()) - self._imports.total

    def _release_gpu(self) -> None:
        """PyTorch keeps the memory that it has freed, which the other workers then cannot have."""
        if _uses_gpu():
            try:
                sys.modules["torch"].cuda.empty_cache()
            except RuntimeError:
                self._gpu_failed = True

    def _outcome(self, submission: Submission, caller: socket.socket, spools: list[int]) -> ToCaller:
        try:
            call = self._call(submission["settings"], caller, spools)
            wire.require_version(submission["version"])
            # Before any slow import, so that the model is opened even if its caller gives up meanwhile.
            if submission["quick"] and submission["models"] and submission["models"][0] not in self._models:
                call.fetch(submission["models"][0])
            if submission["low_priority"]:
                self._low_priority.submit(perform, submission["operation"], call).result()
            else:
                perform(submission["operation"], call)
        except Exception as error:
            self._gpu_failed = isinstance(error, RuntimeError) and bool(re.search(_GPU_FAULT, str(error)))
            return {"error": _explain(error).fields()}
        return {"done": True}

    def _call(self, settings: Settings, caller: socket.socket, spools: list[int]) -> Call[Any]:
        inputs, outputs = (wire.Spool(file, settings["spool_mb"]) for file in spools)
        interval = Interval(_WATCH_SECONDS)

        def watch(activity: str, done: int, total: int) -> None:
            if interval.passed():
                wire.send(self._control, ToPool(progress=Progress(activity=activity, done=done, total=total)))

        def notice(text: str) -> None:
            # Whether a job goes on without its caller is for the pool to say.
            with suppress(ConnectionError):
                wire.send(caller, ToCaller(notice=text))

        def fetch(digest: str) -> None:
            if not inputs.holds(digest):
                wire.send(caller, ToCaller(fetch=digest))
                wire.receive(caller)

        def abort(error: Error) -> None:
            wire.send(self._control, ToPool(outcome={"error": error.fields()}, models=[], retire=True))

        def on_exit(error: Error) -> None:
            wire.send(self._control, ToPool(on_exit=error.fields()))

        job = Job(settings, notice, self._downloads, watch, abort, on_exit)
        # A caller may add to a spool, and send it again.
        *_, request = inputs.frames("request")
        return Call(json.loads(request), inputs, outputs, job, fetch, self._models)


def _uses_gpu() -> bool:
    return "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized()


def _lower_priority() -> None:
    if sys.platform == "linux":
        os.nice(_NICENESS)


def _explain(error: Exception) -> Error:
    if isinstance(error, Error):
        return error
    # PyTorch and the threading module have errors of their own for this.
    if isinstance(error, MemoryError) or re.search(_NO_MEMORY, str(error)):
        return Error("the pgentity engine ran out of memory", sqlstate="53200")
    # A caller that has left is no news for the log.
    if not isinstance(error, ConnectionError):
        traceback.print_exception(error)
    return Error(f"the pgentity engine failed: {error!r}", "The server log has the details.", "XX000")


def _exit_with_pool(control: socket.socket) -> None:
    poll = select.poll()
    poll.register(control, select.POLLHUP)
    while not any(events & select.POLLHUP for _, events in poll.poll()):
        pass
    os._exit(0)


def main(warm: bool) -> None:
    control = socket.socket(fileno=os.dup(0))
    threading.Thread(target=_exit_with_pool, args=(control,), daemon=True).start()
    # If memory runs out, Linux should pick this process and not a backend.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    # PyTorch's and FAISS's threads otherwise spin for long, and crawl when backends want the cores.
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    load_kernels_without_the_compiler()
    if warm:
        from pgentity_engine.kernels import warm_up

        warm_up()
    worker = Worker(control)
    with suppress(ConnectionError):
        while True:
            worker.serve()


if __name__ == "__main__":
    main("--warm" in sys.argv)
