"""Turns judged pools into probabilities, with the context network and then the row network."""

from dataclasses import dataclass

import numpy as np

from pgentity_engine.compiled import spread
from pgentity_engine.ranking.context import OF_A_PAIR, Judged, Rivals
from pgentity_engine.ranking.judge import TRUST_IN_COSINE, pieces
from pgentity_engine.ranking.levels import around
from pgentity_engine.ranking.network import LEADERS, Ranker, logits

_GAP = -1e4
# Logits below this are drawn together, as scores keep nine places and must still differ.
_LOW_LOGIT = -10.0
_CROWD, _TURN = 3, 2


@dataclass
class Scores:
    ranker: Ranker
    rivals: Rivals
    #: From `Rivals.tables`.
    tables: np.ndarray
    #: From `Levels.shapes`. With none, as for a query on its own, the row network is left out.
    shapes: np.ndarray | None = None

    def __call__(self, pool: Judged, threads: int) -> np.ndarray:
        out = np.empty(pool.records.shape)

        def work(start: int, stop: int) -> None:
            for piece in pieces(start, stop, pool.records.shape[1]):
                logit, row_inputs = self.in_context(Judged(*(it[piece] for it in pool)))
                if row_inputs is not None:
                    logit += logits(self.ranker.row, row_inputs)[:, None]
                low = (_LOW_LOGIT - logit).clip(0)
                out[piece] = logistic((logit + low - 2 * np.log1p(low / 2)).astype(np.float64))

        spread(threads, len(out), work)
        return out

    def in_context(self, pool: Judged) -> tuple[np.ndarray, np.ndarray | None]:
        """Each pair's logit, and the row network's inputs, which are about each row's best pair."""
        paired, inputs = pool.records >= 0, self.rivals.inputs(pool, self.tables)
        logit = logits(self.ranker.context, inputs)
        behind = (pool.cosines.max(axis=1, keepdims=True) - pool.cosines)[paired].round(5)
        out = np.full(paired.shape, _GAP, logit.dtype)
        # The members of a cluster may lie far apart, so in one table a likely pair is spared.
        out[paired] = logit - TRUST_IN_COSINE * behind * (logistic(-logit) if self.rivals.same else 1)
        if self.shapes is None or not len(inputs):
            return out, None
        best = out.argmax(axis=1) + np.arange(0, out.size, out.shape[1])
        leaders = np.full((len(out), LEADERS), -2, np.float32)
        leaders[:, : out.shape[1]] = np.sort(out, axis=1)[:, : -LEADERS - 1 : -1].clip(-12) / 6
        of_best = inputs[paired.cumsum()[best] - 1, :OF_A_PAIR]
        levels = around(self.shapes, pool.logits.take(best), pool.cosines.take(best))
        return out, np.column_stack([of_best, levels, leaders, np.full(len(out), self.rivals.same)])


def take_turns(scores: np.ndarray, queries: np.ndarray, records: np.ndarray, count: int) -> np.ndarray:
    """In a large cluster of one table, two rows would mostly spend a place each on the same pair.

    So a row that has many likely matches marks down those that lie behind it on a ring of all `count`,
    and leaves them to find it. Each pair keeps its full score in one direction.
    """
    crowded = ((scores * (records >= 0)).sum(axis=1, keepdims=True) / _CROWD - 1).clip(0, 1)
    odds = 1 + _TURN * crowded * ((records - queries[:, None]) % count > count / 2)
    return scores / (scores + odds * (1 - scores))


def logistic(logit: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logit.clip(-30)))
