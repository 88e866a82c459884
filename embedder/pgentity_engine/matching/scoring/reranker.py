"""Turns the logits of pairs into probabilities, with the context network and then the row network."""

from dataclasses import dataclass

import numpy as np

from pgentity_engine.core.compiled import spread
from pgentity_engine.matching.scoring.features import RIVALS, TOP_LOGITS
from pgentity_engine.matching.scoring.levels import around
from pgentity_engine.matching.scoring.network import Ranker, logits, one_blas_thread
from pgentity_engine.matching.scoring.pair_scorer import TRUST_IN_COSINE, Scored, pieces
from pgentity_engine.matching.scoring.rivals import Rivals

_GAP = -1e4
# Logits below this are drawn together, as scores keep nine places and must still differ.
_LOW_LOGIT = -10.0
# A row with more likely matches than the first takes turns, by raising the odds against by up to the second.
_CROWD, _TURN = 3, 2


@dataclass
class Reranker:
    ranker: Ranker
    rivals: Rivals
    table_features: np.ndarray
    #: From `Levels.shapes`. With none, as for a query on its own, the row network is left out.
    level_shapes: np.ndarray | None = None

    def probabilities(self, scored: Scored, threads: int) -> np.ndarray:
        out = np.empty(scored.records.shape)

        def work(start: int, stop: int) -> None:
            for piece in pieces(start, stop, scored.records.shape[1]):
                logit, row_features = self.in_context(Scored(*(part[piece] for part in scored)))
                if row_features is not None:
                    logit += logits(self.ranker.row, row_features)[:, None]
                low = (_LOW_LOGIT - logit).clip(0)
                out[piece] = logistic((logit + low - 2 * np.log1p(low / 2)).astype(np.float64))

        with one_blas_thread():
            spread(threads, len(out), work)
        return out

    def in_context(self, scored: Scored) -> tuple[np.ndarray, np.ndarray | None]:
        """Each pair's logit beside its rivals, and each query's ROW_FEATURES."""
        paired, features = scored.records >= 0, self.rivals.features(scored, self.table_features)
        logit = logits(self.ranker.context, features)
        behind = (scored.cosines.max(axis=1, keepdims=True) - scored.cosines)[paired].round(5)
        out = np.full(paired.shape, _GAP, logit.dtype)
        # The members of a cluster may lie far apart, so in one table a likely pair is spared.
        out[paired] = logit - TRUST_IN_COSINE * behind * (logistic(-logit) if self.rivals.self_join else 1)
        if self.level_shapes is None or not len(features):
            return out, None
        best = out.argmax(axis=1) + np.arange(0, out.size, out.shape[1])
        tops = np.full((len(out), len(TOP_LOGITS)), -2, np.float32)
        tops[:, : out.shape[1]] = np.sort(out, axis=1)[:, : -len(TOP_LOGITS) - 1 : -1].clip(-12) / 6
        of_best = features[paired.cumsum()[best] - 1, : len(RIVALS)]
        levels = around(self.level_shapes, scored.logits.take(best), scored.cosines.take(best))
        return out, np.column_stack([of_best, levels, tops, np.full(len(out), self.rivals.self_join)])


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
