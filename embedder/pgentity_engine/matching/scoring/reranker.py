"""Turns the logits of pairs into probabilities, given their rivals and the job's prior."""

from dataclasses import dataclass

import numpy as np

from pgentity_engine.core.compiled import spread
from pgentity_engine.matching.scoring.network import (
    Ranker,
    context_logits,
    logistic,
    one_blas_thread,
    rounded,
)
from pgentity_engine.matching.scoring.pair_scorer import TRUST_IN_COSINE, Scored, pieces
from pgentity_engine.matching.scoring.prior import Prior
from pgentity_engine.matching.scoring.rivals import Rivals

_GAP = -1e4
_UNLIKELY = -3.0
# Logits below this are drawn together, as scores keep nine places and must still differ.
_LOW_LOGIT = -10.0
# A row with more likely matches than the first takes turns, by raising the odds against by up to the second.
_CROWD, _TURN = 3, 2


@dataclass
class Reranker:
    ranker: Ranker
    rivals: Rivals
    prior: Prior

    def probabilities(self, scored: Scored, threads: int) -> np.ndarray:
        out = np.empty(scored.records.shape)

        def work(start: int, stop: int) -> None:
            for piece in pieces(start, stop, scored.records.shape[1]):
                logit = self._logits(Scored(*(part[piece] for part in scored)))
                low = (_LOW_LOGIT - logit).clip(0)
                out[piece] = logistic((logit + low - 2 * np.log1p(low / 2)).astype(np.float64))

        with one_blas_thread():
            spread(threads, len(out), work)
        return out

    def _logits(self, scored: Scored) -> np.ndarray:
        paired = scored.records >= 0
        logit = rounded(context_logits(self.ranker.context, self.rivals.features(scored, self.prior)))
        behind = (scored.cosines.max(axis=1, keepdims=True) - scored.cosines)[paired].round(5)
        out = np.full(paired.shape, _GAP, logit.dtype)
        # The cosine only orders the unlikely pairs, as a match may lie far behind a look-alike.
        out[paired] = logit - TRUST_IN_COSINE * behind * logistic(_UNLIKELY - logit)
        return out


def take_turns(scores: np.ndarray, queries: np.ndarray, records: np.ndarray, count: int) -> np.ndarray:
    """In a large cluster of one table, two rows would mostly spend a place each on the same pair.

    So a row that has many likely matches marks down those that lie behind it on a ring of all `count`,
    and leaves them to find it. Each pair keeps its full score in one direction.
    """
    crowded = ((scores * (records >= 0)).sum(axis=1, keepdims=True) / _CROWD - 1).clip(0, 1)
    odds = 1 + _TURN * crowded * ((records - queries[:, None]) % count > count / 2)
    return scores / (scores + odds * (1 - scores))
