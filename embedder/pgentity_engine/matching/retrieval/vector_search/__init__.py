"""The paper's vector pairing module: for each query vector, its nearest among the indexed vectors."""

import faiss
import numpy as np

from pgentity_engine.core.job import Job
from pgentity_engine.matching.neighbours import Neighbours
from pgentity_engine.matching.retrieval.vector_search.approximate import Approximate
from pgentity_engine.matching.retrieval.vector_search.exact import choose_search, rescored
from pgentity_engine.matching.retrieval.vector_search.hashing import Buckets
from pgentity_engine.protocol.options import SearchOptions

# Under a threshold, a search starts with this many neighbours, and takes more only where all of them pass.
_FIRST_COUNT = 32
_LEAST_SHORTLIST = 100


class VectorIndex:
    """A score is a cosine, or 1 / (1 + distance), or under `lsh` the share of hash bits that agree."""

    def __init__(self, vectors: np.ndarray, options: SearchOptions, job: Job) -> None:
        """Takes over `vectors`, which are float32 and not empty. Under cosine, none may be zero."""
        self.options, self.job = options, job
        self._exact = choose_search(job)
        self._cosine = options.metric == "cosine"
        self._metric = faiss.METRIC_INNER_PRODUCT if self._cosine else faiss.METRIC_L2
        if not self._cosine:
            # FAISS subtracts squared lengths, which in float32 cancel for points far from the origin.
            self._centre = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
            self._unit = 2.0 ** np.frexp(max(vectors.max(), -vectors.min(), 1e-30))[1].clip(max=127)
        self._vectors = self._prepared(vectors)
        self._approximate: dict[int, Approximate] = {}
        self._buckets = None
        if options.pairing != "top_k":
            self._buckets = Buckets(self._vectors, options.hash_tables, options.hash_bits)

    def _prepared(self, vectors: np.ndarray) -> np.ndarray:
        if self._cosine:
            vectors /= np.maximum(vectors.max(axis=1), -vectors.min(axis=1))[:, None]
            faiss.normalize_L2(vectors)
        else:
            vectors /= np.float32(self._unit)
            vectors -= self._centre / np.float32(self._unit)
        return vectors

    def search(
        self, queries: np.ndarray, ranges: np.ndarray, count: int, least: float | None = None
    ) -> Neighbours:
        """Up to `count` neighbours from each query's range, best first. Takes over `queries`.

        With `least`, it may leave out those that score less.
        """
        queries = self._prepared(queries)
        width = count if least is None else min(count, _FIRST_COUNT)
        found, open_rows = self._search(queries, ranges, width), np.arange(len(queries))
        while width < count and least is not None:
            full = (found.records[open_rows, -1] >= 0) & (found.scores[open_rows, -1] >= least - 1e-6)
            if not len(open_rows := open_rows[full]):
                break
            more, width = min(count, 4 * width) - width, min(count, 4 * width)
            found = Neighbours(*(np.pad(part, ((0, 0), (0, more)), constant_values=-1) for part in found))
            wider = self._search(queries[open_rows], ranges[open_rows], width)
            found.records[open_rows], found.scores[open_rows] = wider
        return found

    def _search(self, queries: np.ndarray, ranges: np.ndarray, count: int) -> Neighbours:
        shape = len(queries), count
        found = Neighbours(np.full(shape, -1, np.int32), np.zeros(shape))
        order = np.lexsort(ranges.T)
        for rows in np.split(order, np.flatnonzero(np.diff(ranges[order], axis=0).any(axis=1)) + 1):
            if len(rows) and (size := int(np.diff(ranges[rows[0]])[0])):
                start, width = int(ranges[rows[0], 0]), min(count, size)
                records, scores = self._search_range(queries[rows], slice(start, start + size), width)
                found.records[rows, :width] = np.where(records < 0, -1, records + start)
                found.scores[rows, :width] = scores
        return found

    def _search_range(self, queries: np.ndarray, within: slice, count: int) -> tuple[np.ndarray, np.ndarray]:
        vectors = self._vectors[within]
        if self._buckets and self.options.pairing == "lsh":
            return self._buckets.search(queries, within, count)
        if self._buckets:
            shortlist = min(len(vectors), max(_LEAST_SHORTLIST, 4 * count))
            records, _ = self._buckets.search(queries, within, shortlist)
        elif self._exact.on_gpu or self.options.exact or not Approximate.pays(queries, vectors, count):
            records = self._exact.nearest(queries, vectors, count, self._metric)
        else:
            if within.start not in self._approximate:
                self._approximate[within.start] = Approximate(vectors, self._metric)
            records = self._approximate[within.start].nearest(queries, count)
        records, values = rescored(queries, vectors, records, count, self._metric)
        values = values.astype(np.float64)
        scores = values.clip(-1, 1) if self._cosine else 1 / (1 + np.sqrt(values) * self._unit)
        return records, scores
