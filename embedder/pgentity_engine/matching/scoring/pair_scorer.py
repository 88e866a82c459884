"""Scores each pair by itself with the pair network, a cache-sized piece at a time on each thread."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pgentity_engine.core.compiled import kernel, spread
from pgentity_engine.matching.neighbours import Neighbours, renumbered
from pgentity_engine.matching.retrieval.candidates import Candidates
from pgentity_engine.matching.retrieval.postings import cosine, mark, unmark
from pgentity_engine.matching.retrieval.text_index import Queries, TextIndex
from pgentity_engine.matching.retrieval.tfidf import Vectors
from pgentity_engine.matching.scoring.comparison import Comparer
from pgentity_engine.matching.scoring.evidence import Evidence
from pgentity_engine.matching.scoring.features import COSINE, PAIR_FEATURES
from pgentity_engine.matching.scoring.network import Network, logits, one_blas_thread

_PAIRS_AT_ONCE = 2048
#: Logits that a pair loses for each unit of cosine behind the query's closest candidate. The networks
#: weigh the cosine as it deserves in the domains that trained them, and it deserves more in others.
TRUST_IN_COSINE = 7.0
# A dense method's candidate may share no words with the query. Its best one gets at least this logit.
_DENSE_LOGIT = -2.0


class Scored(NamedTuple):
    """Candidates with a row for each query, and -1 for a gap in `records`."""

    records: np.ndarray
    #: From the pair network.
    logits: np.ndarray
    cosines: np.ndarray
    #: The cosine between the candidate and the best of the query's other candidates.
    top_similarities: np.ndarray
    #: For each query, its exact copy, or -1.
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


class PairScorer(NamedTuple):
    network: Network
    alignment: np.ndarray
    evidence: Evidence
    cutoff: Cutoff

    def features(self, index: TextIndex, queries: Queries, records: np.ndarray) -> np.ndarray:
        """The PAIR_FEATURES of each query and candidate, for training."""
        out = np.zeros((*records.shape, len(PAIR_FEATURES)), np.float32)
        compared = Comparer(index, queries.corpus, self.alignment)(queries.chosen, records)
        out[records >= 0] = self.evidence.features(compared)
        return out

    def score(self, index: TextIndex, queries: Queries, candidates: Candidates, threads: int) -> Scored:
        cosines = np.where(candidates.records < 0, 0, candidates.cosines).astype(np.float32)
        guessed = cosines * np.float32(self.cutoff.slope) + np.float32(self.cutoff.intercept)
        scored = Scored(candidates.records, guessed, cosines, cosines.copy(), candidates.exact_copies)
        wanted = np.where(candidates.cosines < self.cutoff.cosine, np.int32(-1), candidates.records)

        def work(start: int, stop: int) -> None:
            compare = Comparer(index, queries.corpus, self.alignment)
            for piece in pieces(start, stop, wanted.shape[1]):
                features = self.evidence.features(compare(queries.chosen[piece], wanted[piece]))
                scored.logits[piece][wanted[piece] >= 0] = logits(self.network, features)
                cosines[piece][wanted[piece] >= 0] = features[:, COSINE]
                scratch, out = (compare.work.slots, compare.work.weights), scored.top_similarities[piece]
                top_similarities(index.right.vectors, wanted[piece], scored.logits[piece], *scratch, out)

        with one_blas_thread():
            spread(threads, len(wanted), work)
        dense = candidates.dense_ranks > 0
        least = _DENSE_LOGIT - 2 * np.log(candidates.dense_ranks[dense])
        scored.logits[dense] = np.maximum(scored.logits[dense], least)
        return scored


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
