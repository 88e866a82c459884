"""Which waiting caller goes next and to which worker, and which workers stop when memory is short.

Callers that need the same model form a lane. Loading a model takes seconds, so a lane keeps to its own
worker, and look-ups do not queue behind linking. Lanes that must share a worker take turns.
"""

from collections import Counter
from time import monotonic
from typing import Literal

from pgentity_engine.protocol import operations
from pgentity_engine.runtime.state import Caller, Worker

# A caller waits this long for a worker that holds its model.
_PATIENCE_SECONDS = 0.25
# A worker stays its lane's for this long after a job.
_CLAIM_SECONDS = 5


def turns(queue: list[Caller], workers: list[Worker]) -> list[Caller]:
    """The first caller of each lane. Lanes with fewer jobs running go first, and then the longest wait."""
    running = Counter(worker.caller.lane for worker in workers if worker.caller)
    firsts = {caller.lane: caller for caller in reversed(queue)}
    return sorted(firsts.values(), key=lambda caller: (running[caller.lane], caller.came_at))


def place(caller: Caller, workers: list[Worker]) -> Worker | Literal["new"] | None:
    """The worker that takes a caller's job, or None if the caller is to wait."""
    size, now = caller.submission["settings"]["workers"], monotonic()
    running = [worker.caller for worker in workers if worker.caller]
    # One place is always left for quick jobs.
    if len(running) >= size or (not caller.quick and sum(not other.quick for other in running) >= size - 1):
        return None
    idle = sorted((worker for worker in workers if not worker.caller), key=lambda worker: worker.claimed_at)
    claimed = [
        worker
        for worker in workers
        if worker.model and (worker.caller or now - worker.claimed_at < _CLAIM_SECONDS)
    ]
    own = [worker for worker in claimed if worker.model == caller.model]
    warm = [worker for worker in workers if caller.model in worker.models]
    # Those of the lane's workers that will be free in a moment.
    soon = [worker for worker in own if worker.caller and worker.caller.lane == caller.lane and caller.quick]
    if warm_soon := any(worker in warm for worker in soon):
        idle = [worker for worker in idle if worker in own or worker not in claimed]
    if ready := [worker for worker in idle if worker in warm]:
        return max(ready, key=lambda worker: worker in own)
    # Its last caller left before the model was open, so it has done the imports.
    if not warm and (begun := [worker for worker in idle if worker in own]):
        return begun[0]
    if (warm or own) and now - caller.came_at < _PATIENCE_SECONDS:
        return None
    # A second copy of a model must leave a worker for other work.
    if soon and (len(claimed) >= size - 1 or not warm_soon):
        return None
    if empty := [worker for worker in idle if not worker.models]:
        return empty[0]
    return "new" if len(workers) < size else next(iter(idle), None)


def has_low_priority(caller: Caller, queue: list[Caller]) -> bool:
    """A long job always has, and a quick one while look-ups wait."""
    return not caller.quick or (not _is_look_up(caller) and any(map(_is_look_up, queue)))


def _is_look_up(caller: Caller) -> bool:
    return caller.quick and caller.submission["operation"] in (operations.PROPOSE_ROWS, operations.SCORE_ROWS)


def to_evict(excess: int, spare: list[Worker], working: list[Worker]) -> list[Worker]:
    """The workers to stop, to free `excess` bytes. A job fails only if the spare workers are not enough.

    Then it is the job that has grown the most, and not the worker that was largest to begin with.
    """
    chosen, spared = [], sum(worker.size for worker in spare)
    for worker in sorted(working, key=lambda worker: worker.size_before_job - worker.size):
        if excess > spared:
            chosen.append(worker)
            excess -= worker.size
    for worker in sorted(spare, key=lambda worker: worker.claimed_at):
        if excess > 0:
            chosen.append(worker)
            excess -= worker.size
    return chosen
