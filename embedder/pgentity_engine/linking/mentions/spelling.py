"""Finds the keys that are spelled most like a name, by TF-IDF cosine over byte trigrams."""

from typing import NamedTuple

import numpy as np

from pgentity_engine.core.compiled import kernel
from pgentity_engine.core.heaps import offer

#: A search reads posting lists, rarest trigram first, until it has read this many postings.
_BUDGET = 10_000
_LOW_HALF = 0xFFFFFFFF


class _Index(NamedTuple):
    #: For each trigram, the rarest first: where its keys lie in `postings`, and its weight.
    starts: np.ndarray
    sizes: np.ndarray
    weights: np.ndarray
    postings: np.ndarray
    #: For each key: its boost over its length, and room for a sum, which is 0 between searches.
    scales: np.ndarray
    sums: np.ndarray
    #: Room for the keys that one search reaches.
    reached: np.ndarray


class Spellings:
    def __init__(self, keys: list[str], boosts: np.ndarray) -> None:
        """A key's similarity is multiplied by its boost when the nearest are chosen."""
        trigrams, postings = _occurrences(keys)
        starts = np.flatnonzero(np.diff(trigrams, prepend=-1))
        sizes = np.diff(starts, append=len(postings))
        weights = np.log1p(len(keys) / sizes) ** 2
        scales = boosts / np.sqrt(np.bincount(postings, np.repeat(weights, sizes), len(keys)))
        order = np.argsort(sizes, kind="stable")
        self._numbers = {it.to_bytes(3): number for number, it in enumerate(trigrams[starts[order]].tolist())}
        self._index = _Index(
            *(starts[order], sizes[order], weights[order].astype(np.float32), postings),
            *(scales.astype(np.float32), np.zeros(len(keys), np.float32), np.empty(_BUDGET + 1, np.int32)),
        )

    def nearest(self, key: str, count: int) -> list[int]:
        """The numbers of the nearest keys, the best first."""
        text = f" {key} ".encode()
        known = self._numbers.keys() & {text[at : at + 3] for at in range(len(text) - 2)}
        trigrams, best = (
            np.array(sorted(map(self._numbers.__getitem__, known)), np.int64),
            np.empty(count, np.int64),
        )
        size = _search(trigrams, best, *self._index)
        return [_LOW_HALF - (it & _LOW_HALF) for it in sorted(best[:size].tolist(), reverse=True)]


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
    starts: np.ndarray,
    sizes: np.ndarray,
    weights: np.ndarray,
    postings: np.ndarray,
    scales: np.ndarray,
    sums: np.ndarray,
    reached: np.ndarray,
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
    Spellings(["a"], np.ones(1)).nearest("a", 1)
