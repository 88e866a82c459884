"""Spreads a large job over a Ray cluster. Ray is imported only once a job is to run there."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from pgentity_engine.core.call import Call
from pgentity_engine.core.executor import Executor
from pgentity_engine.protocol.errors import Error
from pgentity_engine.ray.address import approach


@contextmanager
def executor_for(
    call: Call[Any],
    distribute: bool | None,
    rows: Callable[[], int],
    *,
    reads: Sequence[str] = (),
    models: Sequence[str] = (),
    neural: bool = False,
) -> Iterator[Executor]:
    """The cluster if the job is to run there, and else this process.

    Tasks can read the frames of the call's input that `reads` names, and the stored `models`.
    A `neural` job runs PyTorch or FAISS.
    """
    job, executor = call.job, Executor()
    wanted = distribute
    if wanted is None:
        wanted = bool(job.settings["ray_address"]) and rows() >= job.settings["ray_min_rows"]
    with ExitStack() as stack:
        if wanted:
            try:
                approach(job.settings)
                from pgentity_engine.ray import cluster, dispatch

                slots = stack.enter_context(cluster.joined(job, neural))
            except Error as error:
                if distribute:
                    raise
                job.notice(f"running on this machine: {error}")
            else:
                job.notice(f"running on {slots}")
                executor = dispatch.RayExecutor(call, slots, reads, models)
        yield executor
