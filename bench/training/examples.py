"""Turns a scenario into the features of its candidates, by the product's own steps."""

import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from bench.matching.direct import task_of
from bench.training.scenarios import Scenario
from pgentity_engine.core.compiled import kernel
from pgentity_engine.core.job import Job
from pgentity_engine.matching.fitting.fit import fit
from pgentity_engine.matching.retrieval.candidates import retrieve
from pgentity_engine.matching.retrieval.postings import cosine, mark, unmark
from pgentity_engine.matching.retrieval.tfidf import Vectors
from pgentity_engine.matching.scoring.features import COSINE, FIELD, SURPLUS
from pgentity_engine.matching.task import Task

#: The candidates that are kept of each query.
WIDTH = 12
#: FIELD features are kept as whole multiples of one over this.
FIELD_STEPS = 80
_MOST_QUERIES = 1600
# How often a scenario's kinds are all taken for text, and how often one is guessed wrongly.
_NO_KINDS, _WRONG_KIND = 0.06, 0.1
_GUESSES = ("text", "text", "title", "category", "identifier", "organisation", "person_name", "number")


@dataclass
class Example:
    """Arrays have a row for each query and a column for each candidate, after any axis of fields."""

    family: str
    one_table: bool
    #: Whether it has every left row, so that each right row's claims are known.
    is_whole: bool
    right_rows: int
    candidates: np.ndarray
    matches: np.ndarray
    records: np.ndarray
    fields: np.ndarray
    levels: np.ndarray
    #: The COLUMN_FEATURES, with no statistics of matches.
    columns: np.ndarray
    #: The cosine between each two candidates of a query.
    similarities: np.ndarray


def example_of(scenario: Scenario, seed: int, ranker: Path) -> Example | None:
    """Fitting needs a ranker of today's shape, though its weights play no part here."""
    left, right, job = scenario.left, scenario.right or scenario.left, Job()
    job.settings["threads"], job.settings["ranker"] = 1, str(ranker)
    if not (left.table.rows and right.table.rows):
        return None
    options = {"kinds": _spoilt_kinds(random.Random(seed), left.table.columns)}
    task = task_of(left.table, scenario.right and right.table, job, options=options)
    if not (len(task.left) and len(task.right)):
        return None
    matcher, indexes = fit(task, typical_queries=False)
    queries, text = indexes.lexical.queries(task.left.sample(_MOST_QUERIES)), indexes.lexical.text
    pool = retrieve(indexes, queries, matcher.plan).records
    if (pool < 0).all():
        return None
    pool = np.pad(pool, ((0, 0), (0, max(WIDTH - pool.shape[1], 0))), constant_values=-1)
    compared = matcher.scorer.comparer(text, queries.corpus)(queries.chosen, pool)
    pairs = np.where(pool >= 0, np.cumsum(pool >= 0).reshape(pool.shape) - 1, 0)
    matches = _share_an_entity(task, left.entities, right.entities, queries.records, pool)

    # Mostly those that look best, whole or field by field, as the others teach little.
    by_fields = compared.records[:, SURPLUS] + compared.fields[..., FIELD.share_high].sum(axis=0) / 2
    ranks = [
        _ranks(np.where(pool >= 0, part[pairs], -9)) for part in (compared.records[:, COSINE], by_fields)
    ]
    luck = np.random.default_rng(seed).random(pool.shape) < 0.1
    forced = luck | matches & (matches.sum(axis=1, keepdims=True) <= 4)
    priority = np.where(forced, np.minimum(ranks[0], 6.5), np.minimum(ranks[0], 1.5 * ranks[1] + 0.5))
    places = np.argsort(priority + 99 * (pool < 0), axis=1, kind="stable")[:, :WIDTH]
    pool, pairs, matches = (np.take_along_axis(part, places, axis=1) for part in (pool, pairs, matches))

    similarities = np.zeros((*pool.shape, WIDTH), np.float32)
    scratch = np.zeros(len(text.terms.idf), np.uint16), np.zeros(text.right.vectors.most + 1, np.float32)
    _similarities(text.right.vectors, pool, *scratch, similarities)
    return Example(
        scenario.family,
        task.self_join,
        len(task.left) <= _MOST_QUERIES,
        len(task.right),
        pool,
        matches,
        _half(compared.records)[pairs],
        np.rint(compared.fields * FIELD_STEPS).clip(-127, 127).astype(np.int8)[:, pairs],
        compared.levels[:, pairs] * (pool >= 0),
        matcher.scorer.columns,
        _half(similarities),
    )


def _spoilt_kinds(rng: random.Random, columns: list[str]) -> dict[str, str]:
    """So that a wrong guess of a kind costs little."""
    if (draw := rng.random()) < _NO_KINDS:
        return dict.fromkeys(columns, "text")
    return {rng.choice(columns): rng.choice(_GUESSES)} if draw < _NO_KINDS + _WRONG_KIND else {}


def _share_an_entity(
    task: Task, ours: np.ndarray, theirs: np.ndarray, queries: np.ndarray, pool: np.ndarray
) -> np.ndarray:
    """By the first row of each record, and by its last one for a record that is its own copy."""
    rows = task.right.first[pool]
    if task.self_join:
        rows = np.where(pool == queries[:, None], task.right.members[task.right.bounds[pool + 1] - 1], rows)
    return (ours[task.left.first[queries]][:, None] == theirs[rows]) & (pool >= 0)


def _ranks(scores: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1)


def _half(values: np.ndarray) -> np.ndarray:
    return torch.from_numpy(values).half().numpy()


@kernel
def _similarities(
    vectors: Vectors, pool: np.ndarray, slots: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(pool)):
        for one in range(WIDTH):
            if pool[row, one] >= 0:
                mark(vectors, pool[row, one], slots, weights)
                for other in range(one):
                    if pool[row, other] >= 0:
                        out[row, one, other] = out[row, other, one] = cosine(
                            vectors, pool[row, other], slots, weights
                        )
                unmark(vectors, pool[row, one], slots)
