"""A searchable table: its words, how they are weighted, and its postings."""

from typing import NamedTuple

import numpy as np

from pgentity_engine.lexical import postings
from pgentity_engine.lexical.vectors import Vectors, count_features, tally, weigh, word_weights
from pgentity_engine.lexical.words import Vocabulary, Words
from pgentity_engine.neighbours import Neighbours

# A feature that only one side has can match nothing, and may be boilerplate or a slip.
_ONE_SIDED = 0.5
# Records of fewer letters than this have so little to go on that their sounds are worth the time.
_SHORT_RECORD = 32


class Corpus(NamedTuple):
    words: Words
    vectors: Vectors
    #: Each word's rarity, times its column's weight and its value's damping.
    weights: np.ndarray
    #: In any one record.
    most_words: int


def _letters(words: Words, column_weights: np.ndarray) -> float:
    """In an average record, in the columns that count."""
    lengths = np.diff(words.starts[words.values]).reshape(-1, words.columns)
    return float(lengths.mean(axis=0) @ (column_weights > 0.25))


def rarities(records: int, counts: np.ndarray, shared: np.ndarray) -> tuple[float, np.ndarray]:
    rarest = float(np.log1p(records))
    by_count = np.float32(rarest + 0.5) - np.log1p(np.arange(counts.max() + 1), dtype=np.float32)
    return rarest, np.outer(by_count, np.array([_ONE_SIDED, 1], np.float32)).take(2 * counts + shared)


class Index:
    """`sample` stands for the left table, and is `words` itself in a table that is searched against itself.

    Records are laid out by `groups`, so that a search can keep to one group or to a run of them.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        sample: Words,
        words: Words,
        column_weights: tuple[np.ndarray, np.ndarray],
        threads: int,
    ) -> None:
        self.column_weights, self.threads = column_weights, threads
        self._size = vocabulary.unknown + 1
        self.short = max(map(_letters, (sample, words), column_weights)) < _SHORT_RECORD
        right = count_features(words, column_weights[1], self.short, self._size)
        left = right if sample is words else count_features(sample, column_weights[0], self.short, self._size)
        counts = np.zeros((2, self._size), np.int32)
        tally(right.features, counts[1])
        if left is right:
            records, shared = words.records, counts[1] > 1
        else:
            tally(left.features, counts[0])
            records, shared = words.records + sample.records, counts.min(axis=0) > 0
        #: The rarity of a feature that one record has.
        self.rarest, self.rarity = rarities(records, counts[0] + counts[1], shared)
        self.lengths = counts[1].copy()
        self.right = self._weigh(words, right, column_weights[1])
        self.sample = self.right if left is right else self._weigh(sample, left, column_weights[0])

    def _zeros(self, size: int, kind: type) -> np.ndarray:
        """Working memory, which kernels leave as they found it."""
        return np.zeros(size, kind)

    def _weigh(self, words: Words, vectors: Vectors, columns: np.ndarray) -> Corpus:
        weigh(vectors, self.rarity)
        most_words = int(np.diff(words.values[:: words.columns]).max(initial=0))
        return Corpus(words, vectors, word_weights(words, columns, self.rarity), most_words)

    def queries(self, words: Words) -> Corpus:
        return self._weigh(
            words,
            count_features(words, self.column_weights[0], self.short, self._size, self._zeros),
            self.column_weights[0],
        )

    def lay_out(self, groups: np.ndarray) -> None:
        """Builds the postings. In a group short records come first, as any feature is most of them."""
        order = np.lexsort((self.right.vectors.norms[::2], groups))
        self._groups = groups[order]
        self._postings = postings.invert(self.right.vectors, order, self.lengths)

    def search(
        self, corpus: Corpus, chosen: np.ndarray, groups: np.ndarray, count: int, budget: int, spare: int = 30
    ) -> Neighbours:
        """Each chosen record searches the groups from its groups[0] to before its groups[1].

        At least `spare` records more than `count` are scored exactly.
        """
        count = min(count, len(self._groups))
        shortlist = min(count + max(count // 2, spare), len(self._groups))
        ranges = np.searchsorted(self._groups, groups)
        return Neighbours(
            *postings.search(
                self._postings,
                self.right.vectors,
                corpus.vectors,
                chosen,
                ranges,
                count,
                shortlist,
                budget,
                self.threads,
                self._zeros,
            )
        )
