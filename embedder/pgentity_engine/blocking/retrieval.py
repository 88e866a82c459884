"""Draws the ranker's pool from lexical search, and on a large job finds out how little of that will do."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from pgentity_engine.blocking.economy import Plan, Trial
from pgentity_engine.blocking.lexical import GROUP_BITS, Lexical, Queries
from pgentity_engine.lexical import profile
from pgentity_engine.lexical.words import Words
from pgentity_engine.neighbours import Neighbours, union
from pgentity_engine.ranking.context import Judged
from pgentity_engine.ranking.judge import Judge, piece_size

_DEPTH = 30
# A job of fewer left records than this is too quick to be worth a trial.
_SMALL_JOB = 8000
_FREE_PAIRS = 500_000
_TRIAL_SIZES = (800, 3000)
# Past the first few, a candidate needs this share of the best cosine. Members of a cluster lie further apart.
_FIRST_FEW, _NEAR, _NEAR_IN_ONE_TABLE = 12, 0.5, 0.3


def pool_depth(k: int) -> int:
    return max(_DEPTH, k + min(k, 50))


class Retrieval:
    """Searches the whole table, and again among the rows that share the query's anchors, if there are any."""

    def __init__(self, lexical: Lexical, anchors: np.ndarray) -> None:
        self.lexical, self.task, self.anchors = lexical, lexical.task, anchors
        index, depth = lexical.index, pool_depth(self.task.k)
        if len(anchors):
            index.lay_out(self.task.right.partition << GROUP_BITS | self._groups(index.right.words, 1))
        #: The plan that cuts nothing.
        self.full = Plan(lexical.budgets()[-1], depth, depth if len(anchors) else 0)

    def _groups(self, words: Words, side: int) -> np.ndarray:
        mixed = np.zeros(words.records, np.int64)
        for column in self.anchors[:, side]:
            mixed = mixed * 0x9E3779B1 + profile.whole_values(words, column)
        return mixed % (1 << GROUP_BITS)

    def pool(self, queries: Queries, plan: Plan) -> Neighbours:
        found = self._searches(queries, plan)
        return union(*found) if plan.anchored_depth else found[0]

    def _searches(self, queries: Queries, plan: Plan) -> list[Neighbours]:
        found = [self.lexical.nearest(queries, plan.depth, plan.budget)]
        if plan.anchored_depth:
            groups = self._groups(queries.corpus.words, 0)[queries.chosen]
            found.append(self.lexical.nearest(queries, plan.anchored_depth, plan.budget, groups))
        return found if self.lexical.exact else [*map(self._near, found)]

    def _near(self, found: Neighbours) -> Neighbours:
        """Leaves gaps for candidates that are too far behind to be worth judging. They come best first."""
        best = np.where(found.records[:, :2] < 0, 0, found.scores[:, :2]).max(axis=1, keepdims=True)
        rest = np.s_[:, max(_FIRST_FEW, self.task.k + 2) + self.task.single :]
        least = best * (_NEAR_IN_ONE_TABLE if self.task.single else _NEAR)
        found.records[rest][found.scores[rest] < least] = -1
        return found

    def economise(self, judge: Judge) -> Plan:
        """Cuts the budget, the depths and the pairs to compare, where a trial shows that it pays."""
        task, full, crew = self.task, self.full, self.task.crew
        if len(task.left) < _SMALL_JOB or self.lexical.exact or task.k >= _DEPTH:
            return full
        size, budgets = int(np.clip(len(task.left) // 100, *_TRIAL_SIZES)), self.lexical.budgets()
        parts = list(crew.map(partial(self._search_trial, size, budgets), crew.slices(size)))
        found = {
            budget: [
                Neighbours(*_joined(search)) for search in zip(*(it[budget] for it in parts), strict=True)
            ]
            for budget in budgets
        }
        pool = union(*found[full.budget])
        cuts = crew.slices(size, piece_size(pool.records.shape[1]))
        judged = _joined(crew.map(partial(self._judge_trial, size, judge, pool), cuts))
        least = min(max(task.k + 1, _FREE_PAIRS // len(task.left)), full.depth)
        depths = sorted({least, (least + full.depth) // 2, full.depth})
        anchored = [0] if not full.anchored_depth else depths if least > task.k + 1 else [0, *depths]
        return Trial(Judged(*judged), task.k, len(task.left)).best(found, depths, anchored)

    def _search_trial(self, size: int, budgets: list[int], some: slice) -> dict[int, list[Neighbours]]:
        queries = self.lexical.trial(size).part(some)
        return {budget: self._searches(queries, self.full._replace(budget=budget)) for budget in budgets}

    def _judge_trial(self, size: int, judge: Judge, pool: Neighbours, some: slice) -> Judged:
        queries = self.lexical.trial(size).part(some)
        return judge(queries.corpus, queries.chosen, Neighbours(pool.records[some], pool.scores[some]))


def _joined(parts: Iterable[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]
