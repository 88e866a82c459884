"""Token blocking, the DeepBlocker paper's baseline that needs no labels: rows pair if they share words."""

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from bench.datasets import Dataset

# Block purging: a word in more than this share of the rows makes no block.
_COMMONEST = 0.02


def token_blocking(dataset: Dataset) -> list[tuple[int, float]]:
    """The pairs and the recall in percent when rows must share 1 word, 2 words, and so on."""
    assert dataset.right is not None
    texts, rows = dataset.left.texts() + dataset.right.texts(), len(dataset.left.rows)
    words = CountVectorizer(binary=True, max_df=_COMMONEST, token_pattern=r"\w+").fit_transform(texts)
    shared = words[:rows] @ words[rows:].T
    of_matches = np.asarray(shared[tuple(dataset.matches.T)])
    return [(int((shared.data >= n).sum()), 100 * float((of_matches >= n).mean())) for n in range(1, 7)]
