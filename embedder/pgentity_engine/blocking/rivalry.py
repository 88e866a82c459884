"""The second pass of `auto`, which waits for the first to end, as a pair's rivals may be anywhere."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from pgentity_engine.blocking import shards
from pgentity_engine.blocking.auto import Auto, one_blas_thread
from pgentity_engine.blocking.copies import Copies
from pgentity_engine.blocking.labels import Labels
from pgentity_engine.blocking.lexical import twins_first
from pgentity_engine.blocking.pairs import Pairs, row_pairs
from pgentity_engine.blocking.shards import Found
from pgentity_engine.blocking.task import Task
from pgentity_engine.neighbours import Neighbours
from pgentity_engine.ranking.context import Judged, Rivals
from pgentity_engine.ranking.judge import contenders
from pgentity_engine.ranking.levels import Levels
from pgentity_engine.ranking.network import Ranker
from pgentity_engine.ranking.scores import Scores, take_turns

# Candidates beyond k that this pass may still raise.
_SPARE = 14


def ranked(task: Task, make: Callable[[Task, Any], Auto]) -> Iterator[Pairs]:
    ranker, rivals, levels = Ranker.of(task.job.settings), Rivals(len(task.right), task.same), Levels()

    def seen() -> Iterator[Found]:
        """In the order of the batches, wherever they were judged, as Rivals adds up floats."""
        for judged, kept in shards.sweep(task, make, partial(_shortlist, task.k + _SPARE)):
            rivals.see(judged)
            levels.see(*judged[:3])
            yield kept

    pools = shards.set_aside(task.call.input, seen())
    ranking = _Ranking(task, Scores(ranker, rivals, rivals.tables(), levels.shapes()))
    with task.crew.sharing(ranking):
        yield from chain.from_iterable(task.through("ranking", ranking, pools))


def _shortlist(count: int, records: np.ndarray, found: Found) -> tuple[Judged, Found]:
    judged = Judged(*found[1:])
    return judged, (found[0], *contenders(judged, count))


class _Ranking:
    def __init__(self, task: Task, scores: Scores) -> None:
        self._task, self._scores, self._labels = task, scores, Labels.given(task)
        self._copies = Copies(task)

    def __call__(self, records: np.ndarray, pool: Found) -> Iterator[Pairs]:
        task, twins, judged = self._task, pool[0], Judged(*pool[1:])
        with one_blas_thread():
            scores = self._scores(judged, task.job.settings["threads"])
        if task.same:
            scores = take_turns(scores, records, judged.records, len(task.right))
        found = twins_first(Neighbours(judged.records, scores), twins, self._copies.certainty(records, twins))
        found = self._labels.overrule(records, found) if self._labels else found
        return row_pairs(task, [(records, found)], task.call.arguments["min_score"])
