"""How the pairs of two tables are spread over levels of logit and of cosine.

Matches, few or many, make a hump above the look-alikes. A level that second-best candidates reach about as
often as best ones do is only the look-alikes' tail.
"""

import numpy as np

from pgentity_engine.core.compiled import kernel

_LEVELS = 64
_AT = np.arange(_LEVELS)
_BLUR = np.exp(-0.5 * ((_AT[:, None] - _AT) / 1.5) ** 2)


class Levels:
    def __init__(self) -> None:
        # For logits and for cosines: the counts of each row's best, of its second best, and of all its pairs.
        self._counts = np.zeros((2, 3, _LEVELS), np.int64)

    def add(self, records: np.ndarray, logits: np.ndarray, cosines: np.ndarray) -> None:
        for counts, levels in zip(self._counts, _levels(logits, cosines), strict=True):
            _count(records, levels, counts)

    def shapes(self) -> np.ndarray:
        """For each measure and level, the shape of the counts there."""
        return np.array([*map(_shapes, self._counts)], np.float32)


def around(shapes: np.ndarray, logits: np.ndarray, cosines: np.ndarray) -> np.ndarray:
    """The LEVEL features of some pairs, for their logits and then for their cosines."""
    return np.hstack([table[levels] for table, levels in zip(shapes, _levels(logits, cosines), strict=True)])


def _levels(logits: np.ndarray, cosines: np.ndarray) -> list[np.ndarray]:
    return [
        level.clip(0, _LEVELS - 1).astype(np.uint8) for level in (2 * logits + 32, cosines * (_LEVELS - 1))
    ]


@kernel
def _count(records: np.ndarray, levels: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(records)):
        best = second = np.int64(0)
        for place, record in enumerate(records[row]):
            if record >= 0:
                level = np.int64(levels[row, place])
                counts[2, level] += 1
                best, second = max(best, level), max(second, min(best, level))
        counts[0, best] += 1
        counts[1, second] += 1


def _shapes(counts: np.ndarray) -> np.ndarray:
    best, second, every = np.log1p(counts @ _BLUR)
    above = np.log1p(counts[:, ::-1].cumsum(axis=1)[:, ::-1])
    steps = [(best, -4), (best, -9), (best, 5), (every, -5), (every, 5)]
    slopes = [density.take(_AT + step, mode="clip") - density for density, step in steps]
    shares = [second - best, above[1] - above[0], above[0] - above[0, 0], above[2] - above[0, 0]]
    return np.tanh(np.column_stack([*shares, *slopes, _valley(best), _valley(every)]) / 4)


def _valley(density: np.ndarray) -> np.ndarray:
    """The depth of the deepest valley past the peak: positive at the levels above it, and negative below."""
    peak = density[1:].argmax() + 1
    rise = density[peak:] - np.minimum.accumulate(density[peak:])
    bottom = peak + density[peak : peak + rise.argmax() + 1].argmin()
    return rise.max() * np.tanh((_AT - bottom) / 3)
