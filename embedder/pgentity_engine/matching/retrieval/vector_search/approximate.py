"""Approximate search on a CPU, which tunes itself against an exact search of a few of the queries.

Vectors that fall into clusters suit an inverted file. Embeddings of short records mostly do not: the second
neighbour is hardly nearer than a stranger, and both that and a graph lose a tenth of the neighbours. For
them, scanning 4-bit codes of every vector, and rescoring a shortlist, is the faster way to the same recall.
"""

from functools import cached_property

import faiss
import numpy as np

from pgentity_engine.matching.retrieval.vector_search.exact import rescored

#: The share of the pilot's true neighbours that a setting must find.
RECALL = 0.998
# Building and tuning an index takes about as long as an exact search of half these pairs.
LEAST_PAIRS, LEAST_VECTORS, LEAST_QUERIES = 200_000_000, 10_000, 4000
_PILOT = 500
# Past these shares of the vectors, probing lists or rescoring costs more than the next choice.
_MOST_PROBED, _MOST_RESCORED = 1 / 16, 1 / 50
# FAISS adds up a vector's 8-bit table entries in 16 bits.
_MOST_CODES = 256
_SHORTLISTED_AT_ONCE = 2_000_000


class Approximate:
    def __init__(self, vectors: np.ndarray, metric: int) -> None:
        self.vectors, self.metric = vectors, metric

    @staticmethod
    def pays(queries: np.ndarray, vectors: np.ndarray, count: int) -> bool:
        return (
            len(queries) >= LEAST_QUERIES
            and len(vectors) >= max(LEAST_VECTORS, 4 * count / _MOST_RESCORED)
            and len(queries) * len(vectors) >= LEAST_PAIRS
        )

    def nearest(self, queries: np.ndarray, count: int) -> np.ndarray:
        """Rows for each query, with -1 for a gap, among which are nearly all of its `count` nearest."""
        pilot = _draw(queries, _PILOT)
        values, truth = faiss.knn(pilot, self.vectors, count, self.metric)
        if probes := self._probes(pilot, truth):
            if not self._lists.ntotal:
                self._lists.add(self.vectors)
            return self._lists.search(queries, count, params=faiss.SearchParametersIVF(nprobe=probes))[1]
        if depth := self._depth(pilot, values):
            parts = np.array_split(queries, len(queries) * depth // _SHORTLISTED_AT_ONCE + 1)
            return np.concatenate([self._scan(part, depth, count)[0] for part in parts])
        return faiss.knn(queries, self.vectors, count, self.metric)[1]

    def _probes(self, pilot: np.ndarray, truth: np.ndarray) -> int | None:
        """How many lists a query must read, which the centroids tell before any list is filled."""
        centroids, lists = self._lists.quantizer, self._lists.nlist
        places = np.argsort(centroids.search(pilot, lists)[1], axis=1)
        homes = centroids.assign(self.vectors[truth.ravel()], 1).reshape(truth.shape)
        needed = np.quantile(np.take_along_axis(places, homes, axis=1), RECALL, method="higher") + 1
        probes = int(needed * 1.5) + 1
        return probes if probes <= lists * _MOST_PROBED else None

    def _depth(self, pilot: np.ndarray, values: np.ndarray) -> int | None:
        """How long a shortlist must be. Recall goes by values, so that one of several ties is enough."""
        count = values.shape[1]
        depth, sign = 4 * count, -1 if self.metric == faiss.METRIC_L2 else 1
        while depth <= len(self.vectors) * _MOST_RESCORED and self.vectors.shape[1] >= 32:
            found = self._scan(pilot, depth, count)[1]
            if (sign * (found - values[:, -1:]) >= -1e-6 * np.abs(values).max()).mean() >= RECALL:
                return depth
            depth = depth * 3 // 2
        return None

    def _scan(self, queries: np.ndarray, depth: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        return rescored(queries, self.vectors, self._codes.search(queries, depth)[1], count, self.metric)

    @cached_property
    def _lists(self) -> faiss.IndexIVFFlat:
        lists = int(len(self.vectors) ** 0.5)
        index = faiss.index_factory(self.vectors.shape[1], f"IVF{lists},Flat", self.metric)
        index.train(_draw(self.vectors, 40 * lists))
        return index

    @cached_property
    def _codes(self) -> faiss.Index:
        size = self.vectors.shape[1]
        step = max(2, -(-size // _MOST_CODES))
        codes = -(-size // step)
        padding = f"Pad{codes * step}," if codes * step > size else ""
        index = faiss.index_factory(size, f"{padding}PQ{codes}x4fs", self.metric)
        index.train(_draw(self.vectors, 2000))
        index.add(self.vectors)
        return index


def _draw(vectors: np.ndarray, most: int) -> np.ndarray:
    return vectors[np.random.default_rng(0).permutation(len(vectors))[:most]]
