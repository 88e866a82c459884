"""The libraries that blocking is set against, each as its documentation advises, on the 3-grams of texts.

It imports only what a script that used them would.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from bench.datasets import Dataset

Search = Callable[[np.ndarray], np.ndarray]


@dataclass
class Result:
    """The neighbours of the left rows that were asked, and the time that all of them would take."""

    asked: np.ndarray
    found: np.ndarray
    seconds: float
    megabytes: float = 0.0

    def pairs(self, dataset: Dataset, k: int) -> tuple[np.ndarray, np.ndarray]:
        kept = (self.found >= 0) & ((self.found != self.asked[:, None]) | (dataset.right is not None))
        kept &= kept.cumsum(axis=1) <= k
        return self.asked[np.nonzero(kept)[0]], self.found[kept]

    def recall(self, dataset: Dataset, k: int) -> float:
        """From a sample of a single table, a pair counts only if the sampled row finds it."""
        left, right = self.pairs(dataset, k)
        if len(self.asked) == len(dataset.left.rows):
            return dataset.recall(left, right)
        matches = dataset.matches if dataset.right else np.vstack([dataset.matches, dataset.matches[:, ::-1]])
        return dataset.is_match(left, right).sum() / max(np.isin(matches[:, 0], self.asked).sum(), 1)


def _grams(text: str) -> list[str]:
    text = f" {' '.join(text.lower().split())} "
    return [text[at : at + 3] for at in range(len(text) - 2)]


def bm25s(left: list[str], right: list[str], count: int, backend: str = "numba") -> Search:
    import bm25s

    model = bm25s.BM25(backend=backend)
    indexed = [_grams(text) for text in right]
    # It stands for a query with no known 3-gram, and bm25s reads out of bounds unless some text has it.
    indexed[0].append("")
    model.index(indexed, show_progress=False)

    def search(asked: np.ndarray) -> np.ndarray:
        queries = [_grams(left[row]) or [""] for row in asked]
        threads = os.cpu_count() if backend == "numba" else 0
        found, scores = model.retrieve(queries, k=count, n_threads=threads, show_progress=False)
        return np.where(scores > 0, found, -1)

    return search


def sparse_dot_topn(left: list[str], right: list[str], count: int) -> Search:
    """TF-IDF cosine."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sparse_dot_topn import sp_matmul_topn

    vectorizer = TfidfVectorizer(analyzer=_grams, dtype=np.float32)
    vectors = vectorizer.fit_transform(right if left is right else left + right)
    indexed = vectors[-len(right) :].T.tocsr()

    def search(asked: np.ndarray) -> np.ndarray:
        best = sp_matmul_topn(vectors[asked], indexed, top_n=count, sort=True, n_threads=os.cpu_count())
        found = np.full((len(asked), count), -1)
        found[np.arange(count) < np.diff(best.indptr)[:, None]] = best.indices
        return found

    return search


def within(seconds: float, rows: int, search: Search, set_up: float) -> Result:
    """Asks for rows in a random order until the time is up, and scales the time to all of them."""
    order, found, done, started = np.random.default_rng(0).permutation(rows), [], 0, perf_counter()
    while done < rows and perf_counter() - started < seconds:
        found.append(search(order[done : done + min(max(done, 16), 4096)]))
        done += len(found[-1])
    return Result(order[:done], np.vstack(found), set_up + (perf_counter() - started) * rows / done)
