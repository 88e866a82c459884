"""What each column's agreement says of a match in these tables, after Fellegi and Sunter (1969)."""

from typing import NamedTuple

import numpy as np

from pgentity_engine.core.compiled import kernel
from pgentity_engine.matching.scoring.comparison import Compared
from pgentity_engine.matching.scoring.features import COSINE, EVIDENCE, PAIR_FEATURES, SIMILARITIES

# The comparison levels of an agreement, besides that of a missing value.
_LEVELS = 8
# A column counts only as far as its G statistic is more than this, which chance gives.
_CHANCE = 10
_LEFT, _RIGHT, _TEXT, _NUMBER = range(4)
_FIRST = len(SIMILARITIES)


class Evidence(NamedTuple):
    """Each array has an entry for each of `Compared.agreements`."""

    #: Whether it is of a left column, of a right column, or of aligned ones as text or as numbers.
    groups: np.ndarray
    #: At each level, the log of how much more often matches show it than their rivals do.
    match_weights: np.ndarray
    #: The same, less what a usual match gets.
    shortfalls: np.ndarray
    usual_cosine: float

    def weights_of(self, compared: Compared) -> np.ndarray:
        levels = _level.py_func(compared.agreements).astype(np.int64)
        return self.match_weights[np.arange(len(self.match_weights)), levels]

    def features(self, compared: Compared) -> np.ndarray:
        """The PAIR_FEATURES of each pair."""
        out = np.zeros((len(compared.similarities), len(PAIR_FEATURES)), np.float32)
        out[..., :_FIRST] = compared.similarities
        _summarise(self, compared.agreements, out)
        return out


def fit_evidence(compared: Compared, matches: np.ndarray, left_columns: int, right_columns: int) -> Evidence:
    """`matches` says of each pair whether it is likely to be one."""
    width = compared.agreements.shape[-1]
    aligned = (width - left_columns - right_columns) // 2
    groups = np.array(
        [_LEFT] * left_columns + [_RIGHT] * right_columns + [_TEXT, _NUMBER] * aligned, np.int64
    )
    cells = (_level.py_func(compared.agreements).astype(np.int64) + (_LEVELS + 1) * np.arange(width)).ravel()
    counts = np.array(
        [
            np.bincount(cells, chosen.repeat(width), width * (_LEVELS + 1)).reshape(width, -1)[:, 1:]
            for chosen in (matches, ~matches)
        ]
    )
    # Levels lend to their neighbours, and where pairs are few both kinds lean to what they share.
    counts = counts @ (np.eye(_LEVELS) + 0.1 * np.eye(_LEVELS, k=1) + 0.1 * np.eye(_LEVELS, k=-1))
    common = (counts.sum(axis=0) + 1) / (counts.sum(axis=(0, 2))[:, None] + _LEVELS)
    totals = counts.sum(axis=2, keepdims=True)
    m, u = (counts + 5 * common) / (totals + 5) + 0.004
    g = 2 * (counts * np.log((counts + 1e-9) / (totals * common + 1e-9))).sum(axis=(0, 2))
    weights = np.log(m / u) * (1 - _CHANCE / g.clip(_CHANCE))[:, None]
    shortfalls = weights - (m * weights).sum(axis=1, keepdims=True)
    cosine = float((compared.similarities[..., COSINE] * matches).sum() + 0.8) / float(matches.sum() + 1)
    weights, shortfalls = (
        np.pad(table, ((0, 0), (1, 0))).astype(np.float32) for table in (weights, shortfalls)
    )
    return Evidence(groups, weights, shortfalls, cosine)


@kernel
def _level(agreement: np.ndarray) -> np.ndarray:
    """0 for a missing value, and the top level for full agreement only."""
    return (agreement >= 0) * (1 + agreement * np.float32(_LEVELS - 0.999))


@kernel
def _summarise(evidence: Evidence, agreements: np.ndarray, out: np.ndarray) -> None:
    for pair in range(len(out)):
        added = out[pair, _FIRST:]
        total = shortfall = np.float32(0)
        filled = 0
        for column in range(len(evidence.groups)):
            level = np.uint64(_level(agreements[pair, column]))
            weight, group = evidence.match_weights[column, level], 2 * evidence.groups[column]
            added[group + EVIDENCE.left_sum] += weight
            added[group + EVIDENCE.left_lowest] = min(added[group + EVIDENCE.left_lowest], weight)
            total += weight
            shortfall += evidence.shortfalls[column, level]
            filled += int(weight != 0)
        added[EVIDENCE.total], added[EVIDENCE.shortfall] = total / 3, shortfall / 3
        added[EVIDENCE.mean_shortfall] = 8 * shortfall / (filled + 1)
        for at in range(EVIDENCE.cosine_shortfall):
            added[at] /= abs(added[at]) + 5
        added[EVIDENCE.cosine_shortfall] = out[pair, COSINE] - evidence.usual_cosine
