"""Scores queries against live rows, each query as if it were the only one."""

from collections.abc import Iterator

import numpy as np

from pgentity_engine.blocking.auto import one_blas_thread
from pgentity_engine.blocking.lexical import twins_first
from pgentity_engine.blocking.task import Task
from pgentity_engine.indexing.cosines import cosines
from pgentity_engine.indexing.frozen import QUERY, ROW, Frozen, FrozenIndex
from pgentity_engine.neighbours import Neighbours, union
from pgentity_engine.ranking.context import Rivals
from pgentity_engine.ranking.judge import Judge
from pgentity_engine.ranking.scores import Scores

# What `Rivals.tables` would measure if the queries were known: a few of them, of which half have a match.
_TABLES = np.array([0.5, 0.15, 0.05, 0.1, 0.5, 0], np.float32)


class Scorer:
    """The task's left rows are the queries, and its right rows are those that were read from the table."""

    def __init__(self, task: Task, frozen: Frozen, depth: int, budget: int) -> None:
        self._task, self._depth, self._budget = task, depth, budget
        rows, queries = frozen.words(task.right.records(), ROW), frozen.words(task.left.records(), QUERY)
        self._index = FrozenIndex(frozen, rows, task.job.settings["threads"], queries)
        self._ranker = frozen.precise_ranker
        self._judge = Judge(self._ranker.pair, self._index, frozen.fields, frozen.evidence)

    def neighbours(
        self, wanted: np.ndarray, proposed: np.ndarray, changed: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Neighbours]]:
        """Each wanted query draws on its own row of proposed records, and on all that have changed."""
        if changed.any():
            self._index.lay_out(changed.astype(np.int64))
        for batch in self._task.batches():
            self._task.job.progress("ranking", batch[0], len(self._task.left))
            if len(queries := batch[wanted[batch]]):
                pool = self._pool(queries, proposed[queries], bool(changed.any()))
                if pool.records.size:
                    yield queries, self._ranked(queries, pool)

    def _pool(self, queries: np.ndarray, records: np.ndarray, search: bool) -> Neighbours:
        index = self._index
        if search:
            groups = np.broadcast_to([1, 2], (len(queries), 2))
            found = index.search(index.sample, queries, groups, self._depth, self._budget)
            records = np.hstack([records, found.records])
        pool = union(Neighbours(records, np.zeros(records.shape)))
        scratch = np.zeros(len(index.rarity), np.uint16), np.zeros(index.sample.vectors.most + 1, np.float32)
        cosines(index.sample.vectors, queries, index.right.vectors, pool.records, *scratch, pool.scores)
        pool.records[pool.scores <= 0] = -1
        return pool.best(self._depth)

    def _ranked(self, queries: np.ndarray, pool: Neighbours) -> Neighbours:
        with one_blas_thread():
            judged = self._judge(self._index.sample, queries, pool)
            # With a number of its own for each pair, no query is another's rival for a record.
            pairs = np.arange(pool.records.size, dtype=np.int32).reshape(pool.records.shape)
            apart = judged._replace(records=np.where(pool.records < 0, np.int32(-1), pairs))
            rivals = Rivals(pairs.size, same=False)
            rivals.see(apart)
            scores = Scores(self._ranker, rivals, _TABLES)(apart, self._index.threads)
        twins = self._task.twins(queries)
        twins[~(pool.records == twins[:, None]).any(axis=1)] = -1
        return twins_first(Neighbours(pool.records, scores), twins)
