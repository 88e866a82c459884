"""Runs the pair network over pools, a cache-sized piece at a time on each thread."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pgentity_engine.compiled import spread
from pgentity_engine.lexical.comparison import Comparer
from pgentity_engine.lexical.index import Corpus, Index
from pgentity_engine.neighbours import Neighbours
from pgentity_engine.ranking.context import Judged
from pgentity_engine.ranking.evidence import PAIR_INPUTS, Evidence
from pgentity_engine.ranking.kinship import kinship
from pgentity_engine.ranking.network import Network, logits

_PAIRS_AT_ONCE = 2048
#: Logits that a pair loses for each unit of cosine behind the query's closest candidate. The networks
#: weigh the cosine as it deserves in the domains that trained them, and it deserves more in others.
TRUST_IN_COSINE = 7.0
_VOUCHED = -2.0


@dataclass
class Judge:
    """The pair network, and all that it needs to know of two tables."""

    network: Network
    index: Index
    fields: np.ndarray
    evidence: Evidence
    #: Pairs of a lower cosine are not compared. Their logit is read off a line: a slope, and an intercept.
    floor: float = -1.0
    line: tuple[float, float] = (0.0, 0.0)

    def inputs(self, corpus: Corpus, chosen: np.ndarray, records: np.ndarray) -> np.ndarray:
        """The network's inputs for each query and candidate, for training."""
        out = np.zeros((*records.shape, PAIR_INPUTS), np.float32)
        out[records >= 0] = self.evidence.inputs(Comparer(self.index, corpus, self.fields)(chosen, records))
        return out

    def __call__(self, corpus: Corpus, chosen: np.ndarray, pool: Neighbours) -> Judged:
        """The pool's scores are cosines, or those of `vouched`."""
        cosines = np.where(pool.records < 0, 0, pool.scores).astype(np.float32)
        guessed = cosines * np.float32(self.line[0]) + np.float32(self.line[1])
        judged = Judged(pool.records, guessed, cosines, cosines.copy())
        wanted = np.where(pool.scores < self.floor, np.int32(-1), pool.records)

        def work(start: int, stop: int) -> None:
            compare = Comparer(self.index, corpus, self.fields)
            for piece in pieces(start, stop, wanted.shape[1]):
                inputs, where = (
                    self.evidence.inputs(compare(chosen[piece], wanted[piece])),
                    wanted[piece] >= 0,
                )
                judged.logits[piece][where], cosines[piece][where] = (
                    logits(self.network, inputs),
                    inputs[:, 0],
                )
                kinship(
                    self.index.right.vectors,
                    wanted[piece],
                    judged.logits[piece],
                    compare.work,
                    judged.kinship[piece],
                )

        spread(self.index.threads, len(wanted), work)
        sure = pool.scores > 1
        judged.logits[sure] = np.maximum(judged.logits[sure], _VOUCHED + 2 * np.log(pool.scores[sure] - 1))
        return judged


def vouched(records: np.ndarray) -> Neighbours:
    """Candidates from another method, best first. They may share no words, so rank sets a least logit."""
    return Neighbours(records, np.broadcast_to(1 + 1 / np.arange(1, records.shape[1] + 1), records.shape))


def contenders(pool: Judged, count: int) -> Judged:
    """The `count` most promising candidates of each query."""
    if count >= pool.records.shape[1]:
        return pool
    places = Neighbours(pool.records, pool.logits + TRUST_IN_COSINE * pool.cosines).order(count)
    return Judged(*(np.take_along_axis(part, places, axis=1) for part in pool))


def combined(one: Judged, other: Judged) -> Judged:
    """The pools of two shards as one.

    Kinship with a best candidate in the other shard is not known. That candidate is much like the query,
    so the cosine with the query stands in.
    """
    tops = [np.where(it.records < 0, -np.inf, it.logits).max(axis=1, keepdims=True) for it in (one, other)]
    leads = tops[0] >= tops[1]
    one = one._replace(kinship=np.where(leads, one.kinship, one.cosines))
    other = other._replace(kinship=np.where(leads, other.cosines, other.kinship))
    return Judged(*map(np.hstack, zip(one, other, strict=True)))


def piece_size(width: int) -> int:
    """The queries that go through a network together, if each has so many candidates."""
    return _PAIRS_AT_ONCE // width + 1


def pieces(start: int, stop: int, width: int) -> Iterator[slice]:
    """Those that begin in a range. A product's last bit depends on its piece, so threads must not cut any."""
    size = piece_size(width)
    return (slice(at, at + size) for at in range(start + -start % size, stop, size))
