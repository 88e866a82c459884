"""Scores each pair by itself with the pair network, a cache-sized piece at a time on each thread."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgentity_engine.core.compiled import kernel, spread
from pgentity_engine.matching.neighbours import Neighbours, renumbered
from pgentity_engine.matching.retrieval.candidates import Candidates
from pgentity_engine.matching.retrieval.postings import cosine, mark, unmark
from pgentity_engine.matching.retrieval.text_index import Corpus, Queries, TextIndex
from pgentity_engine.matching.retrieval.tfidf import Vectors
from pgentity_engine.matching.scoring.comparison import Compared, Comparer
from pgentity_engine.matching.scoring.features import COSINE, FIELD, LEVEL
from pgentity_engine.matching.scoring.fields import Fields, Frequencies
from pgentity_engine.matching.scoring.network import Ranker, one_blas_thread, pair_logits, rounded, tunings

_PAIRS_AT_ONCE = 1024
#: Logits that a pair loses for each unit of cosine behind the query's closest candidate. The networks
#: weigh the cosine as it deserves in the domains that trained them, and it deserves more in others.
TRUST_IN_COSINE = 7.0
# A dense method's candidate may share no words with the query. Its best one gets at least this logit.
_DENSE_LOGIT = -2.0
# An exact copy that other rows could resemble by chance is certain only from this logit.
_SURE_COPY = 2.0
# As FIELD.crowd measures it: a value of up to two other records.
_FEW_HOLDERS = np.log(2.5) / 4


class Scored(NamedTuple):
    """Candidates with a row for each query, and -1 for a gap in `records`."""

    records: np.ndarray
    #: From the pair network.
    logits: np.ndarray
    cosines: np.ndarray
    #: The cosine between the candidate and the best of the query's other candidates.
    top_similarities: np.ndarray
    #: For each query, its exact copy if that says enough to be certain, or -1.
    exact_copies: np.ndarray

    def best(self, count: int) -> "Scored":
        """The most promising candidates of each query."""
        if count >= self.records.shape[1]:
            return self
        places = Neighbours(self.records, self.logits + TRUST_IN_COSINE * self.cosines).order(count)
        return Scored._make(
            [*(np.take_along_axis(part, places, axis=1) for part in self[:-1]), self.exact_copies]
        )

    def renumbered(self, start: int) -> "Scored":
        return self._replace(
            records=renumbered(self.records, start), exact_copies=renumbered(self.exact_copies, start)
        )

    def joined(self, other: "Scored") -> "Scored":
        """With the candidates from another shard.

        The similarity to a top candidate in the other shard is not known. That candidate is much like the
        query, so the cosine with the query stands in.
        """
        tops = [np.where(part.records < 0, -np.inf, part.logits).max(axis=1) for part in (self, other)]
        leads = (tops[0] >= tops[1])[:, None]
        one = self._replace(top_similarities=np.where(leads, self.top_similarities, self.cosines))
        other = other._replace(top_similarities=np.where(leads, other.cosines, other.top_similarities))
        columns = map(np.hstack, zip(one[:-1], other[:-1], strict=True))
        return Scored._make([*columns, np.maximum(self.exact_copies, other.exact_copies)])


class Cutoff(NamedTuple):
    """Pairs below this cosine are not compared. Their logit is read off a line through their cosine."""

    cosine: float
    slope: float
    intercept: float


NO_CUTOFF = Cutoff(-1.0, 0.0, 0.0)


@dataclass(frozen=True)
class PairScorer:
    ranker: Ranker
    fields: Fields
    frequencies: Frequencies
    one_table: bool
    #: The COLUMN_FEATURES of each field at each level.
    columns: np.ndarray
    #: What the user's labels add to a logit, for each field at each level.
    corrections: np.ndarray
    cutoff: Cutoff = NO_CUTOFF

    def comparer(self, index: TextIndex, left: Corpus) -> Comparer:
        return Comparer(index, left, self.fields, self.frequencies, self.one_table)

    @cached_property
    def _tunings(self) -> list[list[np.ndarray]]:
        return [[*map(np.ascontiguousarray, tunings(member, self.columns))] for member in self.ranker.members]

    def logits(self, compared: Compared) -> np.ndarray:
        cells = compared.levels + len(LEVEL) * np.arange(len(compared.levels))[:, None]
        total = sum(
            pair_logits(
                member, compared.records, compared.fields, [part.take(cells, axis=0) for part in tuned]
            )
            for member, tuned in zip(self.ranker.members, self._tunings, strict=True)
        )
        return rounded(total / len(self.ranker.members) + self.corrections.take(cells).sum(axis=0))

    def score(self, index: TextIndex, queries: Queries, candidates: Candidates, threads: int) -> Scored:
        cosines = np.where(candidates.records < 0, 0, candidates.cosines).astype(np.float32)
        guessed = cosines * np.float32(self.cutoff.slope) + np.float32(self.cutoff.intercept)
        scored = Scored(candidates.records, guessed, cosines, cosines.copy(), candidates.exact_copies.copy())
        wanted = np.where(candidates.cosines < self.cutoff.cosine, np.int32(-1), candidates.records)

        def work(start: int, stop: int) -> None:
            compare = self.comparer(index, queries.corpus)
            for piece in pieces(start, stop, wanted.shape[1]):
                compared, paired = compare(queries.chosen[piece], wanted[piece]), wanted[piece] >= 0
                scored.logits[piece][paired] = logits = self.logits(compared)
                cosines[piece][paired] = compared.records[:, COSINE]
                _doubt_copies(scored.exact_copies[piece], wanted[piece], compared, logits)
                scratch, out = (compare.work.slots, compare.work.weights), scored.top_similarities[piece]
                top_similarities(index.right.vectors, wanted[piece], scored.logits[piece], *scratch, out)

        with one_blas_thread():
            spread(threads, len(wanted), work)
        dense = candidates.dense_ranks > 0
        least = _DENSE_LOGIT - 2 * np.log(candidates.dense_ranks[dense])
        scored.logits[dense] = np.maximum(scored.logits[dense], least)
        return scored


def _doubt_copies(copies: np.ndarray, records: np.ndarray, compared: Compared, logits: np.ndarray) -> None:
    """Strikes those that chance may have made, such as two rows that hold only a town."""
    # With one field, the other rows that have its value are copies too.
    if copies.max(initial=-1) < 0 or len(compared.fields) == 1:
        return
    rows, places = np.nonzero(records >= 0)
    pairs = np.flatnonzero(records[rows, places] == copies[rows])
    fields = compared.fields[:, pairs]
    has_own_value = ((fields[..., FIELD.equal] > 0) & (fields[..., FIELD.crowd] < _FEW_HOLDERS)).any(axis=0)
    copies[rows[pairs[~has_own_value & (logits[pairs] < _SURE_COPY)]]] = -1


@kernel
def top_similarities(
    vectors: Vectors,
    records: np.ndarray,
    logits: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """A candidate that is much like the best of the others in its row may be the same thing again."""
    for row in range(len(records)):
        best, count, second = -1, 0, -np.inf
        for place, record in enumerate(records[row]):
            if record >= 0:
                best = place if best < 0 or logits[row, place] > logits[row, best] else best
                count += 1
        if count < 2:
            continue
        mark(vectors, records[row, best], slots, weights)
        for place, record in enumerate(records[row]):
            if record >= 0 and place != best:
                out[row, place] = cosine(vectors, record, slots, weights)
                if logits[row, place] > second:
                    second, out[row, best] = logits[row, place], out[row, place]
        unmark(vectors, records[row, best], slots)


def piece_size(width: int) -> int:
    """The queries that go through a network together, if each has so many candidates."""
    return _PAIRS_AT_ONCE // width + 1


def pieces(start: int, stop: int, width: int) -> Iterator[slice]:
    """Those that begin in a range. A product's last bit depends on its piece, so threads must not cut any."""
    size = piece_size(width)
    return (slice(at, at + size) for at in range(start + -start % size, stop, size))
