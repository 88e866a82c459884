"""Splits a pair's log odds into terms: the prior, each field, and its rivals."""

from typing import NamedTuple

import numpy as np

from pgentity_engine.matching import pipeline, shards
from pgentity_engine.matching.frozen import QUERY, ROW, frozen_index, words_of
from pgentity_engine.matching.matcher import Matcher
from pgentity_engine.matching.scoring.comparison import Compared
from pgentity_engine.matching.scoring.features import COSINE, LEVEL
from pgentity_engine.matching.scoring.network import one_blas_thread
from pgentity_engine.matching.scoring.pair_scorer import Scored
from pgentity_engine.matching.scoring.prior import USUAL_SHARE
from pgentity_engine.matching.scoring.reranker import Reranker
from pgentity_engine.matching.scoring.rivals import each_alone
from pgentity_engine.matching.task import Task
from pgentity_engine.protocol.wire import SEPARATOR

#: For each pair, the values of its left row and of its right one.
Values = tuple[np.ndarray, np.ndarray]


class FieldEvidence(NamedTuple):
    compared: Compared
    #: The log odds of a pair about which nothing is known.
    start: float
    #: For each pair and field, in nats. With `start`, a pair's add up to its logit.
    weights: np.ndarray


def weigh_fields(matcher: Matcher, values: Values) -> FieldEvidence:
    """Fields are shown to the scorer one after another, and each is credited with the change that it makes.

    That depends on the order, so it is the mean over one order and its reverse, as for a Shapley value.
    """
    columns, compared = matcher.scorer.fields.columns, _compare(matcher, values)
    start, pairs = float(np.log(USUAL_SHARE / matcher.scorer.frequencies.rows)), np.arange(len(values[0]))
    weights, places = np.zeros((len(pairs), len(columns))), np.arange(len(columns))
    for direction in (1, -1):
        # A value that only one row has means nothing before the rows have something in common.
        order = np.argsort((LEVEL.one_sided >= compared.levels.T) * len(places) + direction * places, axis=1)
        shown = [
            np.tile(~np.isin(range(part.shape[1]), columns[:, side]), (len(pairs), 1))
            for side, part in enumerate(values)
        ]
        before = np.full(len(pairs), start)
        for fields in order.T:
            for side in (QUERY, ROW):
                shown[side][pairs, columns[fields, side]] |= columns[fields, side] >= 0
            some = _compare(
                matcher, (np.where(shown[QUERY], values[QUERY], ""), np.where(shown[ROW], values[ROW], ""))
            )
            with one_blas_thread():
                after = np.where(
                    compared.levels[fields, pairs] == LEVEL.empty, before, matcher.scorer.logits(some)
                )
            weights[pairs, fields] += (after - before) / 2
            before = after
    return FieldEvidence(compared, start, weights)


def _compare(matcher: Matcher, values: Values) -> Compared:
    queries, rows = (words_of(matcher, [*map(SEPARATOR.join, values[side])], side) for side in (QUERY, ROW))
    index, pairs = frozen_index(matcher, rows, queries, None), np.arange(len(values[0]))
    return matcher.scorer.comparer(index, index.left)(pairs, pairs[:, None])


class Job(NamedTuple):
    """What repeating a job shows about some of its pairs."""

    matcher: Matcher
    reranker: Reranker
    #: NaN for a pair that is no candidate.
    scores: np.ndarray


def repeat_job(task: Task, left: np.ndarray, right: np.ndarray) -> Job:
    """Takes the records of the pairs. A pair's rivals may be anywhere, so all the left table is searched."""
    parts = shards.cut(task)
    matcher, reranker, spool = shards.survey(task, parts) if parts[1:] else pipeline.survey(task)
    scores = np.full(len(left), np.nan)
    for records, scored in zip(task.batches(), spool, strict=True):
        if len(pairs := np.flatnonzero((records[0] <= left) & (left <= records[-1]) & (right >= 0))):
            found, rows = pipeline.rerank(task, reranker, records, scored), left[pairs] - records[0]
            listed, places = np.nonzero(found.records[rows] == right[pairs, None])
            scores[pairs[listed]] = found.scores[rows[listed], places]
    return Job(matcher, reranker, scores)


def without_rivals(reranker: Reranker, evidence: FieldEvidence) -> np.ndarray:
    """The log odds that each pair would have under the job's prior, if it were the only one."""
    logits = (evidence.start + evidence.weights.sum(axis=1, keepdims=True)).astype(np.float32)
    cosines, nothing = evidence.compared.records[:, [COSINE]], np.full(len(logits), -1, np.int32)
    scored, rivals = each_alone(Scored(np.zeros(logits.shape, np.int32), logits, cosines, cosines, nothing))
    return log_odds(
        Reranker(reranker.ranker, rivals, reranker.prior).probabilities(scored, 1)[:, 0].clip(0, 1 - 1e-15)
    )


def log_odds(scores: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(scores) - np.log1p(-scores)
