"""Any rows under a Matcher's own term statistics, so that a pair's score depends on no other row."""

from collections.abc import Sequence
from dataclasses import replace
from threading import current_thread, main_thread

import numpy as np

from pgentity_engine.matching.columns.reading import read_words
from pgentity_engine.matching.columns.words import GRAMS, Vocabulary, Words
from pgentity_engine.matching.matcher import Matcher
from pgentity_engine.matching.retrieval.text_index import TextIndex, corpus_of
from pgentity_engine.matching.retrieval.tfidf import tally

QUERY, ROW = 0, 1


def words_of(matcher: Matcher, records: Sequence[str], side: int) -> Words:
    words = read_words(records, matcher.schema[side])
    # Whether initials count must not hang on which other records are in the call.
    vocabulary = matcher.terms.vocabulary
    words.initials[vocabulary.features(words.initials) == vocabulary.unknown] = 0
    return words


def frozen_index(matcher: Matcher, rows: Words, queries: Words, groups: np.ndarray | None) -> TextIndex:
    """Terms are numbered afresh, so that words new to the table can match. With `groups`, it has postings."""
    vocabulary = Vocabulary.of(
        rows, queries, *(words._replace(terms=words.initials) for words in (rows, queries))
    )
    known, weights = matcher.terms, matcher.column_weights
    places = known.vocabulary.features(vocabulary.hashes)
    idf, counts = (np.concatenate([old[:GRAMS], old[places], old[-1:]]) for old in (known.idf, known.counts))
    terms, zeros = replace(known, vocabulary=vocabulary, idf=idf, counts=counts), _ReusedZeros()
    right = corpus_of(vocabulary.number(rows), weights.right, terms, zeros)
    left = corpus_of(vocabulary.number(queries), weights.left, terms, zeros)
    index = TextIndex(terms, weights, left, right, np.zeros(len(idf), np.int32), zeros)
    if groups is not None:
        tally(right.vectors.features, index.frequencies)
        index.build_postings(groups)
    return index


class _ReusedZeros(dict[tuple[int, type], np.ndarray]):
    """Kept between calls, as clearing them would take longer than a look-up's search."""

    def __call__(self, size: int, kind: type) -> np.ndarray:
        if current_thread() is not main_thread():
            return np.zeros(size, kind)
        if (size, kind) not in self:
            self[size, kind] = np.zeros(size, kind)
        return self[size, kind]
