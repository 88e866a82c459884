"""Records as TF-IDF vectors, and the postings by which the right ones are searched."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pgentity_engine.matching.columns.words import Vocabulary, Words
from pgentity_engine.matching.neighbours import Neighbours
from pgentity_engine.matching.retrieval import postings
from pgentity_engine.matching.retrieval.tfidf import Vectors, count_features, tally, weigh, word_weights

# A feature that only one side has can match nothing, and may be boilerplate or a slip.
_ONE_SIDED = 0.5
# Records of fewer letters than this have so little to go on that their sounds are worth the time.
_SHORT_RECORD = 32


class ColumnWeights(NamedTuple):
    """How much each column of the two tables counts, up to 1."""

    left: np.ndarray
    right: np.ndarray


@dataclass(frozen=True)
class TermStatistics:
    vocabulary: Vocabulary
    #: The inverse document frequency of each feature, and that of a feature which only one record has.
    idf: np.ndarray
    max_idf: float
    #: The records of both tables that have each feature, up to 255.
    counts: np.ndarray
    #: Whether records are so short that their sounds are features too.
    short_records: bool


class Corpus(NamedTuple):
    """Some records of one side, ready to be searched and compared."""

    words: Words
    vectors: Vectors
    #: Each word's IDF, times its column's weight and its value's damping.
    weights: np.ndarray
    #: In any one record.
    most_words: int


class Queries(NamedTuple):
    """Some left records, a corpus that holds them, and their numbers in it."""

    records: np.ndarray
    corpus: Corpus
    chosen: np.ndarray

    def part(self, some: slice) -> "Queries":
        return Queries(self.records[some], self.corpus, self.chosen[some])


@dataclass
class TextIndex:
    terms: TermStatistics
    column_weights: ColumnWeights
    #: A sample of the left table. It is `right` itself in a table that is searched against itself.
    left: Corpus
    right: Corpus
    #: The number of right records that have each feature.
    frequencies: np.ndarray
    #: Gives working memory, which kernels leave as they found it.
    zeros: Callable[..., np.ndarray] = np.zeros

    def queries(self, words: Words) -> Corpus:
        """Takes words as `split` gives them."""
        return corpus_of(
            self.terms.vocabulary.number(words), self.column_weights.left, self.terms, self.zeros
        )

    def build_postings(self, groups: np.ndarray) -> None:
        """Orders the right records by group, so that a search can keep to one group or to a run of them."""
        # In a group short records come first, as any feature is most of them.
        order = np.lexsort((self.right.vectors.norms[::2], groups))
        self._groups = groups[order]
        self._postings = postings.invert(self.right.vectors, order, self.frequencies)

    def search(
        self, queries: Queries, groups: np.ndarray, count: int, budget: int, threads: int, spare: int = 30
    ) -> Neighbours:
        """Each query reads up to `budget` postings of the groups from its groups[0] to before its groups[1].

        At least `spare` records more than `count` are then scored exactly.
        """
        count = min(count, len(self._groups))
        shortlist = min(count + max(count // 2, spare), len(self._groups))
        ranges, vectors = np.searchsorted(self._groups, groups), queries.corpus.vectors
        asked = vectors, queries.chosen, ranges, count, shortlist, budget, threads, self.zeros
        return Neighbours(*postings.search(self._postings, self.right.vectors, *asked))


def build_text_index(vocabulary: Vocabulary, left: Words, right: Words, weights: ColumnWeights) -> TextIndex:
    """Counts document frequencies over both sides, whose words the vocabulary has numbered."""
    size = vocabulary.unknown + 1
    short = max(_letters(left, weights.left), _letters(right, weights.right)) < _SHORT_RECORD
    right_vectors = count_features(right, weights.right, short, size)
    counts = np.zeros((2, size), np.int32)
    tally(right_vectors.features, counts[1])
    if left is right:
        records, shared = right.records, counts[1] > 1
    else:
        left_vectors = count_features(left, weights.left, short, size)
        tally(left_vectors.features, counts[0])
        records, shared = right.records + left.records, counts.min(axis=0) > 0
    both = counts[0] + counts[1]
    idf, max_idf = inverse_frequencies(records, both, shared)
    terms = TermStatistics(vocabulary, idf, max_idf, both.clip(max=255).astype(np.uint8), short)
    indexed = _weighted(right, right_vectors, weights.right, terms.idf)
    sample = indexed if left is right else _weighted(left, left_vectors, weights.left, terms.idf)
    return TextIndex(terms, weights, sample, indexed, counts[1].copy())


def inverse_frequencies(records: int, counts: np.ndarray, shared: np.ndarray) -> tuple[np.ndarray, float]:
    """The `idf` and `max_idf` of features, given how many records have each and whether both sides do."""
    max_idf = float(np.log1p(records))
    by_count = np.float32(max_idf + 0.5) - np.log1p(np.arange(counts.max() + 1), dtype=np.float32)
    return np.outer(by_count, np.array([_ONE_SIDED, 1], np.float32)).take(2 * counts + shared), max_idf


def corpus_of(
    words: Words, columns: np.ndarray, terms: TermStatistics, zeros: Callable[..., np.ndarray] = np.zeros
) -> Corpus:
    """Takes numbered words, and the weights of their columns."""
    vectors = count_features(words, columns, terms.short_records, len(terms.idf), zeros)
    return _weighted(words, vectors, columns, terms.idf)


def _weighted(words: Words, vectors: Vectors, columns: np.ndarray, idf: np.ndarray) -> Corpus:
    weigh(vectors, idf)
    most_words = int(np.diff(words.values[:: words.columns]).max(initial=0))
    return Corpus(words, vectors, word_weights(words, columns, idf), most_words)


def _letters(words: Words, columns: np.ndarray) -> float:
    """In an average record, in the columns that count."""
    lengths = np.diff(words.starts[words.values]).reshape(-1, words.columns)
    return float(lengths.mean(axis=0) @ (columns > 0.25))
