"""Spreads block_tables and dedupe_table: the steps of the pipeline run as tasks."""

from functools import partial

from pgentity_engine.core.call import Call
from pgentity_engine.matching import operations, shards
from pgentity_engine.matching.task import Task
from pgentity_engine.protocol.requests import MatchRequest
from pgentity_engine.ray import executor_for


def block(call: Call[MatchRequest]) -> None:
    task, embedders = Task(call), call.request.get("embedders", {}).values()
    fields = ["record", "vector", *(embedder["field"] for embedder in embedders)]
    with executor_for(
        call,
        task.options.distribute,
        partial(_rows_to_spread, task),
        reads=[f"{rows.side}.{field}" for rows in (task.left, task.right) for field in fields],
        models=[embedder["digest"] for embedder in embedders],
        neural=bool(task.dense_methods),
    ) as task.executor:
        operations.block(task)


def _rows_to_spread(task: Task) -> int:
    """A cluster is of use to the right table only if that must be embedded, or is too large for here."""
    too_large = 0 < task.job.settings["memory_mb"] << 19 < shards.index_bytes(task)
    return max(len(task.left.keys), len(task.right.keys) if task.dense_methods or too_large else 0)
