"""Finds the keys that are spelled most like a name, by TF-IDF cosine over byte trigrams."""

import numpy as np

from pgentity_engine.core.compiled import kernel
from pgentity_engine.core.heaps import offer

#: A search reads posting lists, rarest trigram first, until it has read this many postings.
_BUDGET = 10_000
_LOW_HALF = 0xFFFFFFFF


class TrigramIndex:
    def __init__(self, keys: list[str], boosts: np.ndarray) -> None:
        """A key's similarity is multiplied by its boost when the nearest are chosen."""
        trigrams, postings = _occurrences(keys)
        starts = np.flatnonzero(np.diff(trigrams, prepend=-1))
        sizes = np.diff(starts, append=len(postings))
        weights = np.log1p(len(keys) / sizes) ** 2
        scales = boosts / np.sqrt(np.bincount(postings, np.repeat(weights, sizes), len(keys)))
        order = np.argsort(sizes, kind="stable")
        self._numbers = {code.to_bytes(3): at for at, code in enumerate(trigrams[starts[order]].tolist())}
        self._lists = starts[order], sizes[order], weights[order].astype(np.float32), postings
        self._scales = scales.astype(np.float32)
        self._room = np.zeros(len(keys), np.float32), np.empty(_BUDGET + 1, np.int32)

    def nearest(self, key: str, count: int) -> list[int]:
        """The numbers of the nearest keys, the best first."""
        text = f" {key} ".encode()
        known = self._numbers.keys() & {text[at : at + 3] for at in range(len(text) - 2)}
        trigrams = np.array(sorted(map(self._numbers.__getitem__, known)), np.int64)
        size = _search(trigrams, best := np.empty(count, np.int64), *self._lists, self._scales, *self._room)
        return [_LOW_HALF - (entry & _LOW_HALF) for entry in sorted(best[:size].tolist(), reverse=True)]


def _occurrences(keys: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct pair of a trigram and a key that has it, in order."""
    text = np.frombuffer((" " + " \0 ".join(keys) + " ").encode(), np.uint8)
    wide = text.astype(np.int32)
    within = (text[:-2] > 0) & (text[1:-1] > 0) & (text[2:] > 0)
    pairs = (wide[:-2] << 16 | wide[1:-1] << 8 | wide[2:])[within].astype(np.int64) << 32
    pairs |= np.cumsum(text[:-2] == 0, dtype=np.int32)[within]
    pairs.sort()
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    return (pairs >> 32).astype(np.int32), pairs.astype(np.int32)


@kernel
def _search(
    trigrams: np.ndarray,
    best: np.ndarray,
    starts: np.ndarray,  # For each trigram, the rarest first: where its keys lie in `postings`.
    sizes: np.ndarray,
    weights: np.ndarray,
    postings: np.ndarray,
    scales: np.ndarray,  # For each key: its boost over its length.
    sums: np.ndarray,  # Room for each key's sum, which is 0 between searches.
    reached: np.ndarray,  # Room for the keys that one search reaches.
) -> int:
    """Sums the weights of the trigrams that each key shares, in at most `_BUDGET` steps.

    Fills `best` with scores in the high half, and in the low half what puts the first of equal keys first.
    """
    spent = count = size = 0
    for trigram in trigrams:
        spent += sizes[trigram]
        if spent > _BUDGET:
            break
        for at in range(starts[trigram], starts[trigram] + sizes[trigram]):
            key = reached[count] = postings[at]
            count += sums[key] == 0
            sums[key] += weights[trigram]
    for key in reached[:count]:
        score = np.int64(sums[key] * scales[key] * 2**20)
        size = offer(best, size, len(best), score << 32 | _LOW_HALF - key)
        sums[key] = 0
    return size


def rehearse() -> None:
    """Runs the kernel once."""
    TrigramIndex(["a"], np.ones(1)).nearest("a", 1)
