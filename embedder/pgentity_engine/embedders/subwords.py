"""fastText vectors for the n-grams of words, learned from the tables."""

import tempfile

import fasttext
import numpy as np
import torch
from torch.nn.functional import embedding_bag

from pgentity_engine.embedders.spelling import LONGEST, SHORTEST, Grams
from pgentity_engine.embedders.tuples import Tuples

BUCKETS = 1 << 15
DIMENSIONS = 64
# Skip-gram runs on one thread, because with more it is not repeatable. This bounds it to a second or two.
_WORDS_READ = 200_000
_FEWEST_WORDS = 2000


def look_up(grams: Grams, table: np.ndarray) -> np.ndarray:
    """The mean of each word's buckets in a table that `learn_table` made."""
    buckets, starts = map(torch.from_numpy, (grams.hashes.astype(np.int64) % BUCKETS, grams.bounds[:-1]))
    return embedding_bag(buckets, torch.from_numpy(table), starts).numpy()


def learn_table(tuples: Tuples) -> np.ndarray | None:
    """fastText's skip-gram vector for each bucket of n-grams, or None if there is too little text."""
    tuples = tuples.heaviest(48)
    tuples = tuples.take(np.flatnonzero(tuples.starts < _WORDS_READ))
    if len(tuples.ids) < _FEWEST_WORDS:
        return None
    # The file has no name, so a cancel leaves no copy of the rows behind.
    with tempfile.TemporaryFile("w+") as corpus:
        corpus.write("\n".join(tuples.texts()) + "\n")
        corpus.seek(0)
        model = fasttext.train_unsupervised(
            f"/dev/fd/{corpus.fileno()}",
            dim=DIMENSIONS,
            epoch=int(np.clip(_WORDS_READ // len(tuples.ids), 1, 5)),
            minCount=1,
            minn=SHORTEST,
            maxn=LONGEST,
            bucket=BUCKETS,
            lr=0.1,
            t=1e-3,
            thread=1,
            verbose=0,
        )
    return model.get_input_matrix()[-BUCKETS:].astype(np.float16)
