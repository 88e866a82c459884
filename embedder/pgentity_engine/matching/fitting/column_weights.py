"""Learns how much each column counts, from how much of it turns up in a pilot search's likely matches."""

import numpy as np

from pgentity_engine.matching.columns.words import Words, whole_values, wordy_columns
from pgentity_engine.matching.fitting.pilot import DEPTH, ENOUGH, Pilot, clearest
from pgentity_engine.matching.retrieval.candidates import NO_COLUMNS
from pgentity_engine.matching.retrieval.lexical import (
    BLOCK_BITS,
    LexicalIndex,
    Tokenized,
    lexical_index,
)
from pgentity_engine.matching.retrieval.text_index import ColumnWeights, Queries
from pgentity_engine.matching.task import Task

# The most queries of a pilot search, and the postings that each may read.
_PILOT, _PILOT_BUDGET = 1200, 3000
# No column is dropped altogether, least of all one that the user has named.
_LEAST_WEIGHT, _LEAST_NAMED_WEIGHT = 0.04, 0.3
# A smaller change of a weight is not worth building the index again.
_SETTLED = 0.25
# Pairs that share less than this, where the rarest word weighs about 1, may be strangers.
_THIN = 1.5
# The share of a column's values that must turn up on the other side for it to identify rows.
_IDENTIFYING, _MOST_VALUES = 0.05, 20_000


def fit_column_weights(task: Task, tokens: Tokenized) -> tuple[LexicalIndex, Pilot]:
    """The index under the best weights. It starts from the wordy columns, so the others earn their weight."""
    wordy = ColumnWeights(wordy_columns(tokens.left) * 1.0, wordy_columns(tokens.right) * 1.0)
    equal = ColumnWeights(*map(np.ones_like, wordy))
    index, pilot = _pilot_search(task, tokens, wordy if wordy.left.any() and wordy.right.any() else equal)
    least = _LEAST_NAMED_WEIGHT if task.left.named else _LEAST_WEIGHT
    for attempt in range(3):
        task.job.progress("weighing columns", attempt, 3)
        if len(pilot.queries) < ENOUGH:
            weights = None if attempt else equal
        else:
            weights = _weigh(index, pilot, least) if attempt else _with_identifiers(index, pilot, wordy)
        old = np.concatenate(index.text.column_weights)
        if weights and (np.abs(np.concatenate(weights) - old).max() > _SETTLED or not old.all()):
            del index  # Two would not fit.
            index, pilot = _pilot_search(task, tokens, weights)
        elif attempt:
            break
    return index, pilot


def _pilot_search(task: Task, tokens: Tokenized, weights: ColumnWeights) -> tuple[LexicalIndex, Pilot]:
    index = lexical_index(task, tokens, weights, NO_COLUMNS)
    queries = index.random_queries(min(max(len(task.left) // 2, _PILOT // 3), _PILOT))
    return index, clearest(queries.chosen, index.nearest(queries, DEPTH, _PILOT_BUDGET).best(DEPTH))


def _weigh(index: LexicalIndex, pilot: Pilot, least: float) -> ColumnWeights:
    """A column weighs by how much of it turns up in a match, beyond what turns up by chance."""
    agreements = pilot.compare(index, NO_COLUMNS).coverage.reshape(len(pilot.queries), 2, -1)
    filled = (agreements >= 0).sum(axis=0)
    match, chance = agreements.clip(0).sum(axis=0) / filled.clip(1)
    # Luck is taken off, and a column that is seldom filled is given the benefit of the doubt.
    lift = match - chance - np.sqrt(2 * chance / filled[0].clip(1))
    kept = (filled[0] * (lift / (1.02 - chance)).clip(0) + 1 / (filled[0] / 5 + 1)) / (filled[0] + 1)
    left, right = np.split(kept, [index.tokens.left.columns])
    if index.task.self_join:
        left = right = (left + right) / 2
    return ColumnWeights(np.sqrt(left / left.max()).clip(least), np.sqrt(right / right.max()).clip(least))


def _with_identifiers(index: LexicalIndex, pilot: Pilot, wordy: ColumnWeights) -> ColumnWeights | None:
    """Adds columns such as phone numbers, if the wordy ones alone find only what strangers would share."""
    text, tokens = index.text, index.tokens
    if np.concatenate(text.column_weights).all():
        return None
    if np.median(pilot.compare(index, NO_COLUMNS).shared_weight[::2]) >= _THIN:
        return None
    left, right = _identifiers(tokens.left, tokens.right), _identifiers(tokens.right, tokens.left)
    if left.any() and right.any() and (index.task.self_join or not _beats_chance(index)):
        return ColumnWeights(np.maximum(wordy.left, left), np.maximum(wordy.right, right))
    return None


def _beats_chance(index: LexicalIndex) -> bool:
    """Whether left rows come closer to right rows than those do to each other, by Smirnov's test."""
    own = index.task.right.sample(_PILOT)
    groups = np.add.outer(index.task.right.partition[own], [0, 1]) << BLOCK_BITS
    found = index.text.search(
        Queries(own, index.text.right, own), groups, 2, _PILOT_BUDGET, index.task.threads
    )
    within = found.without(own).best(1).scores
    across = index.nearest(index.random_queries(_PILOT), 1, _PILOT_BUDGET).scores
    levels = np.linspace(0.3, 0.99, 24)
    lead = (across > levels).mean(axis=0) - (within > levels).mean(axis=0)
    return bool(lead.max() > 1.7 * np.sqrt(1 / len(within) + 1 / len(across)))


def _identifiers(ours: Words, theirs: Words) -> np.ndarray:
    """Whether each of our columns has codes that turn up on the other side, and not by chance."""
    others = np.sort(np.concatenate([whole_values(theirs, column) for column in range(theirs.columns)]))
    shares = np.zeros(ours.columns)
    for column in np.flatnonzero(~wordy_columns(ours)).tolist():
        if not _is_crowded(ours, column):
            values = whole_values(ours, column)[:_MOST_VALUES]
            counts = (
                np.searchsorted(others, values, "right") - np.searchsorted(others, values) - (ours is theirs)
            )
            shares[column] = np.mean((values > 0) & (counts > 0) & (counts <= DEPTH))
    return shares > _IDENTIFYING


def _is_crowded(words: Words, column: int) -> bool:
    """Serial numbers and dates fill their range, so any two tables share some."""
    numbers = np.sort(words.numbers[column :: words.columns])
    numbers = numbers[~np.isnan(numbers)]
    if 2 * len(numbers) > words.records:
        return bool(np.median(np.diff(numbers, append=numbers[-1])) < 20)
    first, stop = words.values[column : -1 : words.columns], words.values[column + 1 :: words.columns]
    first = first[stop - first >= 3]
    lengths = words.starts[first[:, None] + [1, 2, 3]] - words.starts[first[:, None] + [0, 1, 2]]
    return bool(len(first) and np.mean((lengths == [4, 2, 2]).all(axis=1)) > 0.5)
