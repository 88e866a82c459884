"""A job's prior: what share of each table's rows have a match, and how many of those have more than one."""

from typing import NamedTuple

import numpy as np

from pgentity_engine.matching.scoring.features import PRIOR_FEATURES
from pgentity_engine.matching.scoring.network import logistic

#: The share of matched rows that a logit takes for granted, and the rows that this guess is worth.
USUAL_SHARE, _USUAL_ROWS = 0.3, 6
_ROUNDS = 8
_LOGITS = np.arange(-12, 12.5, 0.5)
_LIKELY, _SURE = logistic(_LOGITS), logistic(2 * (_LOGITS - 3))
_BLUR = np.exp(-0.5 * (_LOGITS[:, None] - _LOGITS) ** 2)
_ABOVE = logistic(2 * (_LOGITS[:, None] - _LOGITS + 1))
# A best cosine that leads the second by this much stands wholly clear.
_CLEAR_LEAD = 0.3


class Prior(NamedTuple):
    #: The PRIOR_FEATURES at each of a range of logits.
    table: np.ndarray

    def at(self, logits: np.ndarray) -> np.ndarray:
        return self.table.take(_bins(logits), axis=0)


#: For a query that comes by itself.
NO_PRIOR = Prior(np.zeros((len(_LOGITS), len(PRIOR_FEATURES)), np.float32))


def _bins(logits: np.ndarray) -> np.ndarray:
    return np.rint(2 * logits.clip(-12, 12) + 24).astype(np.int64)


def tally(tops: np.ndarray) -> np.ndarray:
    """Counts rows by their highest logit, and by their second highest."""
    return np.array([np.bincount(nth, minlength=len(_LOGITS)) for nth in _bins(tops[:, :2].T)])


def clearness(cosines: np.ndarray) -> np.ndarray:
    """From 0 to 1, how far the best of each row stands clear. A gap has the cosine 0."""
    tops = np.sort(np.pad(cosines, ((0, 0), (1, 0))), axis=1)
    return ((tops[:, -1] - tops[:, -2]) / _CLEAR_LEAD).clip(max=1)


def fit_prior(left: np.ndarray, right: np.ndarray, clear: np.ndarray, one_table: bool) -> Prior:
    """Takes the tallies of both tables, and that of the best logits of the left rows that stand clear."""
    rows, seen = left[0].sum() + _USUAL_ROWS, clear.sum() + _USUAL_ROWS
    of_clear = [clear.sum() / rows, clear @ (_LIKELY - 0.5) / seen, clear @ _LOGITS / seen / 6]
    features = np.broadcast_arrays(*_shares(left), *_shares(right), *of_clear, 1, one_table)
    return Prior(np.column_stack(features).astype(np.float32))


def _shares(counts: np.ndarray) -> list[float | np.ndarray]:
    """The share of matched rows is fitted by EM, after Saerens, Latinne and Decaestecker (2002)."""
    rows, share = counts[0].sum() + _USUAL_ROWS, USUAL_SHARE
    for _ in range(_ROUNDS):
        matched = counts[0] @ logistic(_LOGITS + _log_odds(share) - _log_odds(USUAL_SHARE))
        share = (matched + USUAL_SHARE * _USUAL_ROWS) / rows
    (first, second), (sure, sure_second) = counts @ _LIKELY, counts @ _SURE
    near, above = np.log(counts @ _BLUR + 3), counts @ _ABOVE
    return [
        max(_log_odds(share), -6) / 4,
        (sure + 1) / (first + 2),
        (second + 0.5) / (first + 2),
        (sure_second + 0.5) / (sure + 2),
        np.sqrt(above[0] / rows),
        (near[0] - near[1]) / 3,
        np.log((above[0] + 3) / (above[1] + 3)) / 3,
        (near[0] - np.maximum.accumulate(near[0][::-1])[::-1]) / 3,
    ]


def _log_odds(share: float) -> float:
    return float(np.log(share / (1 - share)))
