"""Scores queries against live rows, each query as if it were the only one."""

from collections.abc import Iterator

import numpy as np

from pgentity_engine.core.compiled import kernel
from pgentity_engine.matching.frozen import QUERY, ROW, frozen_index, words_of
from pgentity_engine.matching.matcher import Matcher
from pgentity_engine.matching.neighbours import Neighbours, exact_copies_first, union
from pgentity_engine.matching.pairs import Pairs, top_k
from pgentity_engine.matching.retrieval.candidates import Candidates, pool_depth
from pgentity_engine.matching.retrieval.postings import cosine, mark, unmark
from pgentity_engine.matching.retrieval.text_index import Queries, TextIndex
from pgentity_engine.matching.retrieval.tfidf import Vectors
from pgentity_engine.matching.scoring.prior import NO_PRIOR
from pgentity_engine.matching.scoring.reranker import Reranker
from pgentity_engine.matching.scoring.rivals import each_alone
from pgentity_engine.matching.task import Task


def look_up(
    task: Task, matcher: Matcher, wanted: np.ndarray, proposed: np.ndarray, changed: np.ndarray, budget: int
) -> Iterator[Pairs]:
    """The task's right rows are those that were read from the table.

    Each `wanted` query draws on its own row of `proposed` records, and searches all that have `changed`.
    """
    rows, asked = words_of(matcher, task.right.records(), ROW), words_of(matcher, task.left.records(), QUERY)
    index = frozen_index(matcher, rows, asked, changed.astype(np.int64) if changed.any() else None)
    for batch in task.batches():
        task.job.progress("ranking", batch[0], len(task.left))
        if not len(records := batch[wanted[batch]]):
            continue
        queries, pool = Queries(records, index.left, records), proposed[records]
        if changed.any():
            groups = np.broadcast_to([1, 2], (len(records), 2))
            pool = np.hstack(
                [pool, index.search(queries, groups, pool_depth(task.k), budget, task.threads).records]
            )
        if pool.size:
            yield from top_k(
                task, records, _rank(task, matcher, index, queries, _closest(task, index, queries, pool))
            )


def _closest(task: Task, index: TextIndex, queries: Queries, records: np.ndarray) -> Candidates:
    pool = union(Neighbours(records, np.zeros(records.shape)))
    scratch = np.zeros(len(index.terms.idf), np.uint16), np.zeros(index.left.vectors.most + 1, np.float32)
    _cosines(index.left.vectors, queries.chosen, index.right.vectors, pool.records, *scratch, pool.scores)
    pool.records[pool.scores <= 0] = -1
    pool, copies = pool.best(pool_depth(task.k)), task.copies.of(queries.records)
    copies[~(pool.records == copies[:, None]).any(axis=1)] = -1
    return Candidates(*pool, np.zeros_like(pool.records), copies)


def _rank(
    task: Task, matcher: Matcher, index: TextIndex, queries: Queries, candidates: Candidates
) -> Neighbours:
    scored = matcher.scorer.score(index, queries, candidates, task.threads)
    apart, rivals = each_alone(scored)
    scores = Reranker(matcher.scorer.ranker, rivals, NO_PRIOR).probabilities(apart, task.threads)
    return exact_copies_first(Neighbours(scored.records, scores).below_one(), scored.exact_copies)


@kernel
def _cosines(
    queries: Vectors,
    chosen: np.ndarray,
    rows: Vectors,
    records: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Between each chosen query and its records, at the cost of the records' lengths."""
    for row, query in enumerate(chosen):
        mark(queries, query, slots, weights)
        for place, record in enumerate(records[row]):
            if record >= 0:
                out[row, place] = cosine(rows, record, slots, weights)
        unmark(queries, query, slots)
