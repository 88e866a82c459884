"""Runs the steps of pipeline.py against one shard of the right table after another."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise, repeat
from typing import TypeVar

import numpy as np

from pgentity_engine.matching import pipeline
from pgentity_engine.matching.batch_spool import BatchSpool
from pgentity_engine.matching.fitting.fit import fit, fit_retrievers
from pgentity_engine.matching.fitting.planner import with_cheapest_plan
from pgentity_engine.matching.matcher import Matcher
from pgentity_engine.matching.neighbours import Neighbours
from pgentity_engine.matching.pairs import Pairs, top_k
from pgentity_engine.matching.retrieval.candidates import (
    Indexes,
    Retrievers,
    build_indexes,
    nearest,
    pool_depth,
)
from pgentity_engine.matching.scoring.pair_scorer import Scored
from pgentity_engine.matching.scoring.reranker import Reranker
from pgentity_engine.matching.task import Task

Found = TypeVar("Found", Neighbours, Scored)

# The bytes of an index: for a byte of text, and for a record's vector.
_LEXICAL_BYTES, _DENSE_BYTES = 24, 4096


def index_bytes(task: Task) -> int:
    """An estimate, for the whole right table."""
    rows = task.right
    text = sum(map(len, rows.spool.frames(f"{rows.side}.record"))) * len(rows) // max(len(rows.members), 1)
    return text * _LEXICAL_BYTES + len(rows) * _DENSE_BYTES * len(task.dense_methods)


def cut(task: Task) -> list[slice]:
    """Runs of right records, which keep a partition together. By default, as few as fit the cluster."""
    count = task.options.shards
    if count is None:
        count = 1 if task.executor.is_local else math.ceil(index_bytes(task) / task.executor.room)
    edges = np.linspace(0, len(task.right), int(np.clip(count, 1, len(task.right))) + 1).astype(int)
    return [slice(*shard) for shard in pairwise(edges.tolist())]


def match(task: Task, shards: list[slice]) -> Iterator[Pairs]:
    return pipeline.rank_all(task, *survey(task, shards)[1:])


def survey(task: Task, shards: list[slice]) -> tuple[Matcher, Reranker, BatchSpool[Scored]]:
    """The first shard is the sample that the matcher is fitted on."""
    matcher, indexes = fit(task.as_sample(shards[0]))
    with task.executor.sharing(matcher, indexes):
        matcher = with_cheapest_plan(matcher, indexes)
    del indexes
    with task.executor.sharing(matcher):
        step = partial(pipeline.first_pass, matcher)
        batches = _sweep(task, shards, matcher.retrievers, step, Scored, pool_depth(task.k))
        return matcher, *pipeline.total(task, matcher, batches)


def search(task: Task, shards: list[slice]) -> Iterator[Pairs]:
    retrievers = fit_retrievers(task.as_sample(shards[0]))[0]
    batches = _sweep(task, shards, retrievers, nearest, Neighbours, task.k + 1)
    for found, records in zip(batches, task.batches(), strict=True):
        yield from top_k(task, records, found)


def _sweep(
    task: Task,
    shards: list[slice],
    retrievers: Retrievers,
    step: Callable[[Indexes, np.ndarray], Found],
    kind: type[Found],
    keep: int,
) -> Iterator[Found]:
    """For each batch of left records, the best of what the step finds in all the shards."""
    task.job.notice(f"searching the right table in {len(shards)} shards")
    before: Iterable[Found | None] = repeat(None)
    built = task.executor.in_turn(partial(_index_shard, task, retrievers), shards)
    for number in range(1, len(shards) + 1):
        merged = task.executor.map(
            partial(_merge, step, keep, next(built)), zip(task.batches(), before, strict=False)
        )
        merged = task.with_progress(f"searching shard {number} of {len(shards)}", merged)
        if number == len(shards):
            yield from merged
        else:
            before = spool = BatchSpool(kind, task.job)
            for found in merged:
                spool.add(found)
    next(built, None)


def _index_shard(task: Task, retrievers: Retrievers, shard: slice) -> Indexes:
    return build_indexes(task.against(shard), retrievers)


def _merge(
    step: Callable[[Indexes, np.ndarray], Found],
    keep: int,
    indexes: Indexes,
    batch: tuple[np.ndarray, Found | None],
) -> Found:
    records, before = batch
    if before is not None and not np.diff(indexes.task.ranges(records)).any():
        return before
    found = step(indexes, records).renumbered(indexes.task.start)
    return found if before is None else before.joined(found).best(keep)
