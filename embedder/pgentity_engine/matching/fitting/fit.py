"""Fits a Matcher, or for one method by itself only what its search needs."""

from pgentity_engine.core.stored import Stored
from pgentity_engine.matching.fitting.alignment import align_columns
from pgentity_engine.matching.fitting.column_weights import fit_column_weights
from pgentity_engine.matching.fitting.field_statistics import describe_fields, learn_from_pairs
from pgentity_engine.matching.fitting.pilot import find_blocking_keys
from pgentity_engine.matching.matcher import Matcher
from pgentity_engine.matching.retrieval.candidates import (
    NO_COLUMNS,
    Indexes,
    Retrievers,
    build_indexes,
    full_plan,
)
from pgentity_engine.matching.retrieval.lexical import tokenize
from pgentity_engine.matching.scoring.network import configured_ranker
from pgentity_engine.matching.task import Task
from pgentity_engine.protocol.methods import TRAINED


def fit(task: Task, typical_queries: bool = True) -> tuple[Matcher, Indexes]:
    """Also returns the indexes that it has built on the way. Neither table is empty.

    Without `typical_queries`, the left rows only stand in for others, and do not show how matches differ.
    """
    ranker, embedders, tokens = configured_ranker(task.job), _train_embedders(task), tokenize(task)
    index, pilot = fit_column_weights(task, tokens)
    alignment, fields = align_columns(index, pilot)
    keys = find_blocking_keys(index.text, pilot, alignment) if task.searches_words else NO_COLUMNS
    if len(keys):
        index.build_postings(keys)
    retrievers = Retrievers(tokens.schema, index.text.column_weights, keys, embedders)
    indexes, plan = build_indexes(task, retrievers, index), full_plan(index) if task.searches_words else None
    scorer = describe_fields(index, fields, ranker)
    if typical_queries:
        scorer = learn_from_pairs(scorer, index)
    matcher = Matcher(tokens.schema, index.text.column_weights, index.text.terms, scorer, retrievers, plan)
    return matcher, indexes


def fit_retrievers(task: Task) -> tuple[Retrievers, Indexes]:
    retrievers, index = Retrievers(embedders=_train_embedders(task)), None
    if task.searches_words:
        index = fit_column_weights(task, tokenize(task))[0]
        retrievers = Retrievers(
            index.tokens.schema, index.text.column_weights, embedders=retrievers.embedders
        )
    return retrievers, build_indexes(task, retrievers, index)


def _train_embedders(task: Task) -> dict[str, Stored | None]:
    if not (methods := [name for name in task.dense_methods if name in TRAINED]):
        return {}
    from pgentity_engine.matching.retrieval.dense import train_embedder  # It imports PyTorch.

    return {name: train_embedder(task, name) for name in methods}
