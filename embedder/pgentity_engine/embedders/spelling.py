"""A word's spelling as a vector: ±1 at four pseudo-random places for each n-gram, scaled to unit length.

So a cosine estimates the n-grams that two words share. The vectors are wide and mostly zero, so only their
sums are written out.
"""

import numpy as np

from pgentity_engine.core.compiled import kernel, step

SHORTEST, LONGEST = 3, 4
_MIXERS = np.array(
    [0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53], np.uint64
)


class Grams:
    """fastText's own hash (FNV-1a) of every n-gram of some words."""

    def __init__(self, words: list[str]) -> None:
        text = np.frombuffer("".join(["<", ">\0<".join(words), ">\0"]).lower().encode(), np.uint8)
        #: Where each word's hashes start, and one more entry for the end.
        self.bounds = np.zeros(max(len(words), 1) + 1, np.int64)
        hashes = np.empty(len(text) * (LONGEST - SHORTEST + 1), np.uint32)
        _hash(text, hashes, self.bounds)
        self.hashes = hashes[: self.bounds[-1]]

    def spell(self, words: np.ndarray, weights: np.ndarray, lengths: np.ndarray, width: int) -> np.ndarray:
        """The weighted sum of the spellings in each run of `words`, whose `lengths` are given."""
        sums = np.zeros((len(lengths), width), np.float32)
        cells = np.empty(len(_MIXERS) * np.diff(self.bounds).max(), np.int64)
        _spell(self.hashes, self.bounds, words, weights, lengths, cells, np.zeros(width, np.float32), sums)
        return sums


@kernel
def _hash(text: np.ndarray, hashes: np.ndarray, bounds: np.ndarray) -> None:
    """Each word ends with a NUL."""
    word = count = 0
    for start in range(len(text)):
        if text[start] == 0:
            word += 1
            bounds[word] = count
        value = 2166136261
        for at in range(start, start + LONGEST):
            if text[at] == 0:
                break
            value = (value ^ text[at]) * 16777619 & 0xFFFFFFFF
            if at - start + 1 >= SHORTEST:
                hashes[count] = value
                count += 1


@kernel
def _spell(
    hashes: np.ndarray,
    bounds: np.ndarray,
    words: np.ndarray,
    weights: np.ndarray,
    lengths: np.ndarray,
    cells: np.ndarray,
    scratch: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Spells a word in `scratch` to learn its length, and moves it to its sum. The cost is in the n-grams."""
    at = 0
    for run in range(len(lengths)):
        for _ in range(lengths[run]):
            count, squares = 0, 0.0
            for gram in hashes[bounds[words[at]] : bounds[words[at] + 1]]:
                for mixer in _MIXERS:
                    cell, sign = _place(np.uint64(gram) * mixer, len(scratch))
                    squares += 2 * scratch[cell] * sign + 1
                    scratch[cell] += sign
                    cells[count] = cell
                    count += 1
            scale = np.float32(weights[at] / max(squares, 1) ** 0.5)
            for cell in cells[:count]:
                sums[run, cell] += scale * scratch[cell]
                scratch[cell] = 0
            at += 1


@step
def _place(mixed: np.uint64, width: int) -> tuple[np.int64, np.float32]:
    half = np.uint64(32)
    bits = np.int64((mixed ^ mixed >> half) * _MIXERS[0] >> half)
    return bits * width >> 32, np.float32((bits & 1) * 2 - 1)


def rehearse() -> None:
    """Runs both kernels once."""
    Grams(["a"]).spell(np.zeros(1, np.int64), np.ones(1, np.float32), np.ones(1, np.int64), 16)
