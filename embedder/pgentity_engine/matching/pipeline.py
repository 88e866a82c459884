"""The whole of matching. Shards and Ray wrap these steps from outside, and none of the steps calls back."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from pgentity_engine.matching.batch_spool import BatchSpool
from pgentity_engine.matching.fitting.fit import fit, fit_retrievers
from pgentity_engine.matching.fitting.planner import with_cheapest_plan
from pgentity_engine.matching.matcher import Matcher
from pgentity_engine.matching.neighbours import Neighbours, exact_copies_first
from pgentity_engine.matching.pairs import Pairs, top_k
from pgentity_engine.matching.retrieval.candidates import Indexes, nearest, retrieve
from pgentity_engine.matching.scoring.pair_scorer import Scored
from pgentity_engine.matching.scoring.reranker import Reranker, take_turns
from pgentity_engine.matching.scoring.rivals import Rivals
from pgentity_engine.matching.task import Task

# Reranking may still raise this many candidates from beyond the top k. More would only fill the spool.
_BEYOND_K = 14


def match(task: Task) -> Iterator[Pairs]:
    """Two passes over batches of the left table, as a pair's rivals may be in any batch."""
    yield from rank_all(task, *survey(task)[1:])


def survey(task: Task) -> tuple[Matcher, Reranker, BatchSpool[Scored]]:
    """Fits a Matcher, and makes the first pass with it."""
    matcher, indexes = fit(task)
    with task.executor.sharing(matcher, indexes):
        matcher = with_cheapest_plan(matcher, indexes)
        batches = task.executor.map(partial(first_pass, matcher, indexes), task.batches())
        return matcher, *total(task, matcher, task.with_progress("searching", batches))


def first_pass(matcher: Matcher, indexes: Indexes, records: np.ndarray) -> Scored:
    """Finds candidates for some left records, and scores each pair by itself."""
    queries = indexes.lexical.queries(records)
    candidates = retrieve(indexes, queries, matcher.plan)
    return matcher.scorer.score(indexes.lexical.text, queries, candidates, indexes.task.threads)


def total(task: Task, matcher: Matcher, batches: Iterable[Scored]) -> tuple[Reranker, BatchSpool[Scored]]:
    """The one barrier: adds up every batch's rivals, while the batches wait in a spool."""
    rivals, spool = Rivals(len(task.right), task.one_table), BatchSpool(Scored, task.job)
    for scored in batches:
        rivals.add(scored)
        spool.add(scored.best(task.k + _BEYOND_K))
    return Reranker(matcher.scorer.ranker, rivals, rivals.prior()), spool


def rank_all(task: Task, reranker: Reranker, spool: BatchSpool[Scored]) -> Iterator[Pairs]:
    with task.executor.sharing(reranker):
        batches = task.executor.map(
            partial(second_pass, task, reranker), zip(task.batches(), spool, strict=True)
        )
        for pairs in task.with_progress("ranking", batches):
            yield from pairs


def second_pass(task: Task, reranker: Reranker, batch: tuple[np.ndarray, Scored]) -> Iterator[Pairs]:
    """Keeps the best k for each row of some left records."""
    return top_k(task, batch[0], rerank(task, reranker, *batch))


def rerank(task: Task, reranker: Reranker, records: np.ndarray, scored: Scored) -> Neighbours:
    """The final scores of some left records' candidates."""
    scores = reranker.probabilities(scored, task.threads)
    if task.self_join:
        scores = take_turns(scores, records, scored.records, len(task.right))
    found = exact_copies_first(Neighbours(scored.records, scores).below_one(), scored.exact_copies)
    return task.labels.overrule(records, found) if task.labels else found


def search(task: Task) -> Iterator[Pairs]:
    """For one method by itself, whose own similarity is the score. That needs only one pass."""
    _, indexes = fit_retrievers(task)
    with task.executor.sharing(indexes):
        batches = task.executor.map(partial(_nearest_rows, indexes), task.batches())
        for pairs in task.with_progress("searching", batches):
            yield from pairs


def _nearest_rows(indexes: Indexes, records: np.ndarray) -> Iterator[Pairs]:
    return top_k(indexes.task, records, nearest(indexes, records))
