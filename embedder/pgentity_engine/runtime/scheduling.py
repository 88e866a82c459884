"""Which waiting caller goes next, and to which worker.

Callers that need the same model form a lane. Loading a model takes seconds, so a lane keeps to its own
worker, and look-ups do not queue behind linking. Lanes that must share a worker take turns.
"""

from collections import Counter
from time import monotonic
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from pgentity_engine.runtime.pool import Caller, Worker

# A caller waits this long for a worker that holds its model.
_PATIENCE_SECONDS = 0.25
# A worker stays its lane's for this long after a job.
_CLAIM_SECONDS = 5
_LOOK_UPS = ("propose_rows", "score_rows")


def turns(queue: list["Caller"], workers: list["Worker"]) -> list["Caller"]:
    """The first caller of each lane. Lanes with fewer jobs running go first, and then the longest wait."""
    running = Counter(worker.caller.lane for worker in workers if worker.caller)
    firsts = {caller.lane: caller for caller in reversed(queue)}
    return sorted(firsts.values(), key=lambda caller: (running[caller.lane], caller.came_at))


def place(caller: "Caller", workers: list["Worker"]) -> "Worker | Literal['new'] | None":
    """None if the caller is to wait."""
    size, now = caller.request["settings"]["workers"], monotonic()
    running = [worker.caller for worker in workers if worker.caller]
    # One place is always left for quick jobs.
    if len(running) >= size or (not caller.quick and sum(not it.quick for it in running) >= size - 1):
        return None
    idle = sorted((it for it in workers if not it.caller), key=lambda it: it.claimed_at)
    claimed = [it for it in workers if it.model and (it.caller or now - it.claimed_at < _CLAIM_SECONDS)]
    own = [it for it in claimed if it.model == caller.model]
    warm = [it for it in workers if caller.model in it.models]
    # Those of the lane's workers that will be free in a moment.
    moving = [it for it in own if it.caller and it.caller.lane == caller.lane and caller.quick]
    if any(it in warm for it in moving):
        idle = [it for it in idle if it in own or it not in claimed]
    if ready := [it for it in idle if it in warm]:
        return max(ready, key=lambda it: it in own)
    # Its last caller left before the model was open, so it has done the imports.
    if not warm and (begun := [it for it in idle if it in own]):
        return begun[0]
    if (warm or own) and now - caller.came_at < _PATIENCE_SECONDS:
        return None
    # A second copy of a model must leave a worker for other work.
    if moving and (len(claimed) >= size - 1 or not any(it in warm for it in moving)):
        return None
    if empty := [it for it in idle if not it.models]:
        return empty[0]
    return "new" if len(workers) < size else next(iter(idle), None)


def is_polite(caller: "Caller", queue: list["Caller"]) -> bool:
    """Whether a job runs at a lower priority: a long one always, and a quick one while look-ups wait."""
    if not caller.quick:
        return True
    return caller.request["operation"] not in _LOOK_UPS and any(
        it.quick and it.request["operation"] in _LOOK_UPS for it in queue
    )
