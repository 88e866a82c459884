"""Fits the Matcher of a block index, whose queries are yet to come."""

import random
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_lowercase
from typing import Any

import numpy as np

from pgentity_engine.core.job import Job
from pgentity_engine.matching.columns.words import split, wordy_columns
from pgentity_engine.matching.direct import direct_call
from pgentity_engine.matching.fitting.fit import fit
from pgentity_engine.matching.matcher import Matcher
from pgentity_engine.matching.retrieval.text_index import inverse_frequencies
from pgentity_engine.matching.task import Task
from pgentity_engine.protocol.requests import TableDescription
from pgentity_engine.protocol.wire import SEPARATOR

_EXAMPLES = 3000
# How often an invented example lacks a value, has a slip in it, or loses a word of it.
_LEFT_OUT, _MISSPELT, _WORD_LOST = 0.15, 0.3, 0.15
# How often a value is another row's. Codes, numbers and times may mean nothing outside their own table.
_OTHER_WORDS, _OTHER_CODE = 0.1, 0.5


def fit_for_index(task: Task) -> Matcher:
    """The task's left rows are examples of queries. With none, damaged copies of right rows stand in.

    A table searched against itself would teach the wrong thing. Where it has no duplicates, its closest pairs
    are neighbours that share a street, and names would seem not to matter.
    """
    right, has_examples = task.right, bool(len(task.left))
    if len(right) and not len(task.left):
        invented = _invented_examples(right.records(right.sample(_EXAMPLES)), len(right.columns))
        task = task.between(Task(direct_call(invented, [], task.job, left=task.request["left"])).left, right)
    if not len(task.left):
        # With no rows to go by, all columns and words weigh the same.
        stand_in = [SEPARATOR.join(["x"] * len(right.columns))]
        about, options = task.request["right"], task.request["options"]
        task = Task(direct_call(stand_in, stand_in, task.job, left=about, right=about, options=options))
    matcher, indexes = fit(task, typical_queries=has_examples)
    # Queries to come are not those of the sample, and are taken to use each feature as the rows do.
    frequencies = indexes.lexical.text.frequencies
    idf, max_idf = inverse_frequencies(2 * len(task.right), 2 * frequencies, frequencies > 0)
    counts = frequencies.clip(max=255).astype(np.uint8)
    return replace(matcher, terms=replace(matcher.terms, idf=idf, max_idf=max_idf, counts=counts))


def fit_on_records(
    records: Sequence[str], about: TableDescription, options: dict[str, Any], job: Job
) -> Matcher:
    return fit_for_index(Task(direct_call([], records, job, left=about, right=about, options=options)))


def _invented_examples(records: Sequence[str], columns: int) -> list[str]:
    rng, rows = random.Random(0), [record.split(SEPARATOR) for record in records]
    wordy = wordy_columns(split(records, columns))
    swaps = [_OTHER_WORDS if is_wordy or not wordy.any() else _OTHER_CODE for is_wordy in wordy]
    return [
        SEPARATOR.join(
            _rewritten(rng, rng.choice(rows)[column] if rng.random() < swap else row[column], columns)
            for column, swap in enumerate(swaps)
        )
        for row in rows
    ]


def _rewritten(rng: random.Random, value: str, columns: int) -> str:
    words = value.split()
    if not words or (columns > 1 and rng.random() < _LEFT_OUT):
        return ""
    words = [word for word in words if rng.random() >= _WORD_LOST] or words
    if rng.random() < _MISSPELT:
        word = words[place := rng.randrange(len(words))]
        at = rng.randrange(len(word))
        words[place] = word[:at] + rng.choice(ascii_lowercase) + word[at + 1 :]
    return " ".join(words)
