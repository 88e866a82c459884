"""Locality-sensitive hashing: a vector's bits say on which side of random hyperplanes it lies."""

import faiss
import numpy as np

_CACHED_ROWS = 1000


class Buckets:
    """Two vectors share a bucket if all their bits agree in any one of the tables."""

    def __init__(self, vectors: np.ndarray, tables: int, bits: int | None) -> None:
        self.tables = tables
        # About 16 vectors to a bucket.
        self.bits = bits or int(np.clip(np.log2(len(vectors)) - 4, 4, 32))
        self.length = -(-tables * self.bits // 8) * 8
        self._planes = np.random.default_rng(0).standard_normal((vectors.shape[1], self.length), np.float32)
        # Planes through the mean split vectors evenly that all point one way. A few vectors have no mean to
        # speak of, so it is shrunk.
        self._offsets = vectors.sum(axis=0) / (len(vectors) + 100) @ self._planes
        self._codes = self._hash(vectors)
        self._indexes: dict[int, faiss.IndexBinaryMultiHash] = {}

    def _hash(self, vectors: np.ndarray) -> np.ndarray:
        parts = np.array_split(vectors, len(vectors) // 4096 + 1)
        signs = (part @ self._planes > self._offsets for part in parts)
        return np.concatenate([np.packbits(part, axis=1, bitorder="little") for part in signs])

    def search(self, queries: np.ndarray, within: slice, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Of the rows that share a bucket with a query, those with the most bits alike, and that share."""
        if (index := self._indexes.get(within.start)) is None:
            index = faiss.IndexBinaryMultiHash(self.length, self.tables, self.bits)
            index.add(self._codes[within])
            if index.ntotal >= _CACHED_ROWS:
                self._indexes[within.start] = index
        distances, rows = index.search(self._hash(queries), count)
        return rows, 1 - distances / self.length
