"""How far each word of a record is found in another: whole, joined, misspelt or abbreviated."""

from typing import NamedTuple

import numpy as np

from pgentity_engine.core.compiled import popcount, step
from pgentity_engine.matching.columns.words import CODES, DIGITS, LONGEST_RUN, TERMS, Words
from pgentity_engine.matching.scoring.subsequences import LONGEST, common, prepare

# Near spellings are sought among the first words of each value, which bounds the cost of long ones.
_NEAR_IN_VALUE = 24
_NEAR_IN_RECORD = 96


class WordAlignment(NamedTuple):
    """Working memory for one thread."""

    #: As `postings.mark` leaves them for the query.
    slots: np.ndarray
    weights: np.ndarray
    #: The number of pairs so far, and for each slot the last pair whose candidate had that feature.
    pairs: np.ndarray
    hits: np.ndarray
    #: The result, from 0 to 1, for each word of the query (row 0) and of the candidate (row 1).
    covered: np.ndarray
    #: The words on each side that are still unmatched.
    open: np.ndarray
    #: Subsequence masks for the words of the query, and the query that each was prepared for.
    masks: np.ndarray
    prepared: np.ndarray

    @classmethod
    def create(cls, features: int, most_features: int, most_words: int) -> "WordAlignment":
        return cls(
            np.zeros(features, np.uint16),
            np.zeros(most_features + 1, np.float32),
            np.zeros(1, np.int64),
            np.zeros(most_features + 1, np.int64),
            np.empty((2, most_words), np.float32),
            np.empty((2, _NEAR_IN_RECORD), np.int64),
            np.empty((most_words, CODES), np.uint64),
            np.full(most_words, -1, np.int64),
        )


@step
def align(left: Words, query: int, right: Words, candidate: int, pair: int, work: WordAlignment) -> None:
    """Fills `work.covered`. The slots of the features that both have must be set to `pair` in `work.hits`."""
    left_open = _cover(left, query, 0, pair, work)
    right_open = _cover(right, candidate, 1, pair, work)
    left_base, right_base = left.values[query * left.columns], right.values[candidate * right.columns]
    for i in range(left_open):
        one = work.open[0, i]
        start, letters = left.starts[one], left.letters[one]
        length, variety = min(left.starts[one + 1] - start, LONGEST), popcount(letters)
        for j in range(right_open):
            other = work.open[1, j]
            theirs = right.letters[other]
            # Two letters of three pass, as one slip in `Anna` or `Otto` leaves no more.
            if 10 * popcount(letters & theirs) + 1 < 7 * min(variety, popcount(theirs)):
                continue
            if work.prepared[one - left_base] != query:
                prepare(left.text, start, start + length, work.masks, one - left_base)
                work.prepared[one - left_base] = query
            begin, end = right.starts[other], right.starts[other + 1]
            near = _nearness(
                common(work.masks, one - left_base, right.text, begin, end),
                length,
                min(end - begin, LONGEST),
                left.text[start] == right.text[begin],
                not (letters | theirs) & ~DIGITS,
            )
            work.covered[0, one - left_base] = max(work.covered[0, one - left_base], near)
            work.covered[1, other - right_base] = max(work.covered[1, other - right_base], near)


@step
def _cover(words: Words, record: int, side: int, pair: int, work: WordAlignment) -> int:
    """Covers the words that both records have, alone or joined, and returns how many are left open."""
    base, still_open = words.values[record * words.columns], 0
    for value in range(record * words.columns, (record + 1) * words.columns):
        first, stop = words.values[value], words.values[value + 1]
        joined = run = whole = False
        for word in range(first, stop):
            found = joined | (work.hits[work.slots[words.terms[word, 0]]] == pair)
            joined = work.hits[work.slots[words.terms[word, 1]]] == pair
            longer = work.hits[work.slots[words.terms[word, TERMS - 1]]] == pair
            whole |= longer & (word == first) & (stop - first <= LONGEST_RUN)
            run = longer | (run & ~words.spaced[word])
            found |= joined | run | whole
            work.covered[side, word - base] = found
            work.open[side, still_open] = word
            still_open += ~found & (word - first < _NEAR_IN_VALUE) & (still_open + 1 < _NEAR_IN_RECORD)
    return still_open


@step
def _nearness(shared: int, length: int, other: int, same_start: bool, numbers: bool) -> float:
    dice, shorter = 2 * shared / (length + other), min(length, other)
    if numbers:  # Another year or house number is no slip.
        return 0.5 if shorter >= 5 and shared >= max(length, other) - 1 else 0.0
    near = 0.9 * max(2 * dice - 1, 0.0) if shorter >= 3 else 0.0
    if shared == shorter and same_start:  # An initial, or an abbreviation.
        return max(near, min(0.25 + 0.12 * shorter, 0.75))
    return max(near, 0.5) if shared == shorter and shorter >= 4 else near
