"""Fits a Matcher, or for one method by itself only what its search needs."""

from dataclasses import replace

import numpy as np

from pgentity_engine.core.stored import Stored
from pgentity_engine.matching.fitting.column_weights import fit_column_weights
from pgentity_engine.matching.fitting.pilot import Pilot, align_columns, find_blocking_keys
from pgentity_engine.matching.labels import Labels
from pgentity_engine.matching.matcher import Matcher
from pgentity_engine.matching.neighbours import Neighbours, union
from pgentity_engine.matching.retrieval.candidates import (
    NO_COLUMNS,
    Indexes,
    Retrievers,
    build_indexes,
    full_plan,
    retrieve,
)
from pgentity_engine.matching.retrieval.lexical import LexicalIndex
from pgentity_engine.matching.scoring.comparison import Compared, Comparer
from pgentity_engine.matching.scoring.evidence import Evidence, fit_evidence
from pgentity_engine.matching.scoring.network import Network, configured_ranker
from pgentity_engine.matching.task import Task
from pgentity_engine.protocol.methods import TRAINED

# The candidates of each row that a refit learns from. More are mostly plain non-matches.
_REFIT_DEPTH = 24


def fit(task: Task) -> tuple[Matcher, Indexes]:
    """Also returns the indexes that it has built on the way. Neither table is empty."""
    ranker, embedders = configured_ranker(task.job), _train_embedders(task)
    index, pilot = fit_column_weights(task)
    alignment = align_columns(index.text, pilot, task.left.columns, task.right.columns)
    keys = find_blocking_keys(index.text, pilot, alignment) if task.searches_words else NO_COLUMNS
    if len(keys):
        index.build_postings(keys)
    matcher = Matcher(
        column_weights=index.text.column_weights,
        dates=index.tokens.dates,
        terms=index.text.terms,
        alignment=alignment,
        evidence=_fit_evidence(index, pilot, alignment),
        ranker=ranker,
        retrievers=Retrievers(index.text.column_weights, keys, embedders),
        plan=full_plan(index) if task.searches_words else None,
    )
    indexes = build_indexes(task, matcher.retrievers, index)
    if task.labels:
        matcher = replace(matcher, ranker=ranker._replace(pair=_refit(matcher, indexes, task.labels)))
    return matcher, indexes


def fit_retrievers(task: Task) -> tuple[Retrievers, Indexes]:
    index = fit_column_weights(task)[0] if task.searches_words else None
    retrievers = Retrievers(index.text.column_weights if index else None, embedders=_train_embedders(task))
    return retrievers, build_indexes(task, retrievers, index)


def _train_embedders(task: Task) -> dict[str, Stored | None]:
    if not (methods := [name for name in task.dense_methods if name in TRAINED]):
        return {}
    from pgentity_engine.matching.retrieval.dense import train_embedder  # It imports PyTorch.

    return {name: train_embedder(task, name) for name in methods}


def _fit_evidence(index: LexicalIndex, pilot: Pilot, alignment: np.ndarray) -> Evidence:
    """From the pilot's likely matches against their rivals, and from any labels."""
    task, text = index.task, index.text
    compared = Comparer(text, text.left, alignment)(*pilot)
    matches = np.nonzero(pilot.candidates >= 0)[1] == 0
    if task.labels:
        queries = index.queries(task.labels.sample())
        records = union(task.labels.partners(queries.records)).records
        labelled = Comparer(text, queries.corpus, alignment)(queries.chosen, records)
        compared = Compared(*map(np.concatenate, zip(compared, labelled, strict=True)))
        matches = np.append(matches, task.labels.of(queries.records, records)[0][records >= 0])
    return fit_evidence(compared, matches, len(task.left.columns), len(task.right.columns))


def _refit(matcher: Matcher, indexes: Indexes, labels: Labels) -> Network:
    from pgentity_engine.matching.scoring.training import refit  # It imports PyTorch.

    # Rows with no labels go in too, to hold the scores of rows that have no match.
    index, labelled = indexes.lexical, labels.sample()
    queries = index.queries(np.union1d(labelled, index.random_queries(len(labelled)).records))
    records, cosines, dense_ranks, _ = retrieve(indexes, queries, matcher.plan)
    # Labelled pairs come first, then those of dense methods, and then the closest.
    priority = np.where(dense_ranks > 0, 1 + 1 / dense_ranks.clip(1), cosines)
    priority[np.logical_or(*labels.of(queries.records, records))] = 2
    records = Neighbours(records, priority).best(_REFIT_DEPTH).records
    features = matcher.pair_scorer.features(index.text, queries, records)
    matches, others = labels.of(queries.records, records)
    return refit(matcher.ranker.pair, features, records >= 0, matches, others, indexes.task.job)
