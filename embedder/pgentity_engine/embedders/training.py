"""The one training loop: Adam on random batches, stopped when rows held out no longer gain."""

from typing import Any

import numpy as np
import torch

from pgentity_engine.core.device import fast_dtype
from pgentity_engine.core.job import Job
from pgentity_engine.embedders.tasks import Task
from pgentity_engine.embedders.tuples import Tuples
from pgentity_engine.protocol.options import Recipe

#: Fewer rows than this cannot spare any to hold out, and keep the initial weights.
FEWEST_ROWS = 40
#: Training stops after this many checks in a row fail to bring the loss below this share of its best.
_CHECK_STEPS, _PATIENCE, _IMPROVEMENT = 20, 3, 0.995


def train(task: Task, tuples: Tuples, recipe: Recipe, job: Job) -> dict[str, Any]:
    """Leaves `task` with its best weights, and returns a summary. `tuples` are in random order."""
    steps = task.max_steps if recipe.max_steps is None else recipe.max_steps
    if steps == 0 or not recipe.fine_tune or len(tuples) < FEWEST_ROWS:
        return {"task": task.name, "steps": 0}

    device, in_bfloat16 = tuples.device, fast_dtype(tuples.device) == torch.bfloat16
    reduced = torch.autocast(device.type, torch.bfloat16, enabled=in_bfloat16, cache_enabled=False)
    held = min(len(tuples) // 10, 2 * task.batch_rows)
    held_out = tuples.take(np.arange(held))

    def held_out_loss() -> float:
        with torch.no_grad(), reduced:
            return float(task(held_out, np.random.default_rng(recipe.seed)))

    weights = [weight for weight in task.to(device).parameters() if weight.requires_grad]
    optimizer = torch.optim.Adam(weights, task.learning_rate, fused=True)
    rng = np.random.default_rng(recipe.seed)
    first = best = held_out_loss()
    best_weights, idle = [weight.detach().clone() for weight in weights], 0
    for step in range(1, steps + 1):
        rows = held + rng.choice(len(tuples) - held, min(task.batch_rows, len(tuples) - held), replace=False)
        with reduced:
            loss = task(tuples.take(rows), rng)
        optimizer.param_groups[0]["lr"] = task.learning_rate * min(1, 2 * (steps - step + 1) / steps)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        job.progress(f"{task.name}, step", step, steps)
        if step % _CHECK_STEPS == 0 or step == steps:
            latest = held_out_loss()
            idle = 0 if latest < best * _IMPROVEMENT else idle + 1
            if latest < best:
                best, best_weights = latest, [weight.detach().clone() for weight in weights]
            if idle == _PATIENCE:
                break
    for weight, kept in zip(weights, best_weights, strict=True):
        weight.data.copy_(kept)
    job.notice(f"{task.name}: loss on held-out rows went from {first:.3f} to {best:.3f} in {step} steps")
    return {"task": task.name, "steps": step, "first_loss": round(first, 4), "loss": round(best, 4)}
