"""Sets each pair against its rivals: the query's other candidates, and the candidate's other queries."""

from typing import NamedTuple

import numpy as np

from pgentity_engine.core.compiled import kernel, step
from pgentity_engine.matching.scoring.features import CONTEXT_FEATURES, RIVALS
from pgentity_engine.matching.scoring.levels import Levels
from pgentity_engine.matching.scoring.pair_scorer import Scored

_TOP = 4
# The logit of a rival that is not there.
_NONE = np.float32(-12)


class Claims(NamedTuple):
    """For each right record, what the queries that pooled it make of it."""

    #: The highest, in order.
    logits: np.ndarray
    cosines: np.ndarray
    #: The sum over queries of the odds that it is their one match.
    odds: np.ndarray
    #: The sum of their probabilities.
    demand: np.ndarray


class Rivals:
    """What all the queries make of each right record. Add every batch before asking for features."""

    def __init__(self, records: int, self_join: bool) -> None:
        tops = np.full((records, _TOP), _NONE), np.zeros((records, _TOP), np.float32)
        self._claims = Claims(*tops, np.zeros(records), np.zeros(records))
        self.self_join, self.levels = self_join, Levels()
        # Sums over the queries: of the chance of a match, of a second one, and of the first one's margin.
        self._queries, self._sums = 0, np.zeros(3)

    def add(self, scored: Scored) -> None:
        self.add_claims(scored)
        self.levels.add(scored.records, scored.logits, scored.cosines)

    def add_claims(self, scored: Scored) -> None:
        self._queries += len(scored.records)
        self._sums += _claim(scored, self._claims, np.empty(_TOP, np.float32))

    def table_features(self) -> np.ndarray:
        """The TABLE_FEATURES: how many rows of each side seem to have a match, and how many a second."""
        (matched, twice, margins), (first, second) = (
            self._sums,
            1 / (1 + np.exp(-self._claims.logits[:, :2].T)),
        )
        sides = [(matched, twice, self._queries), (first.sum(), second.sum(), len(first))]
        shares = [share for one, two, rows in sides for share in (one / rows, (two + 0.3) / (one + 1))]
        return np.array([*shares, margins / (matched + 1), self.self_join], np.float32)

    def features(self, scored: Scored, table_features: np.ndarray) -> np.ndarray:
        """The CONTEXT_FEATURES of each pair, in the order of `scored.records[scored.records >= 0]`."""
        out = np.empty((np.count_nonzero(scored.records >= 0), len(CONTEXT_FEATURES)), np.float32)
        out[:, len(RIVALS) :] = table_features
        _describe(
            scored, self._claims, np.empty((2, _TOP), np.float32), np.empty((2, scored.records.shape[1])), out
        )
        return out


@step
def _insert(top: np.ndarray, value: float) -> None:
    for place in range(_TOP):
        top[place], value = max(top[place], value), min(top[place], value)


@step
def _other(top: np.ndarray, own: float, nth: int) -> float:
    """The nth highest but for `own`."""
    return top[nth + 1] if own >= top[nth] else top[nth]


@step
def _odds(logit: float) -> float:
    return np.float64(np.exp(np.float32(min(logit, 14))))


@kernel
def _claim(scored: Scored, claims: Claims, top: np.ndarray) -> tuple[float, float, float]:
    matched = twice = margins = 0.0
    for row in range(len(scored.records)):
        total = 1.0
        top[:] = _NONE
        for place, record in enumerate(scored.records[row]):
            if record >= 0:
                total += _odds(scored.logits[row, place])
                _insert(top, scored.logits[row, place])
        for place, record in enumerate(scored.records[row]):
            if record >= 0:
                odds = _odds(scored.logits[row, place])
                _insert(claims.logits[record], scored.logits[row, place])
                _insert(claims.cosines[record], scored.cosines[row, place])
                claims.odds[record] += odds / (total - odds)
                claims.demand[record] += odds / (1 + odds)
        first, second = 1 / (1 + np.exp(-top[0])), 1 / (1 + np.exp(-top[1]))
        matched, twice = matched + first, twice + second
        margins += first * min(top[0] - top[1], 10) / 10
    return matched, twice, margins


@step
def _squash(margin: float) -> float:
    return margin / (abs(margin) + 2)


@step
def _log(amount: float) -> float:
    return np.log(np.float32(max(amount, 1e-7)))


@kernel
def _describe(scored: Scored, claims: Claims, tops: np.ndarray, odds: np.ndarray, out: np.ndarray) -> None:
    """Includes one round of belief propagation for a one-to-one matching, which the network may ignore."""
    done = 0
    for row in range(len(scored.records)):
        tops[0], tops[1] = _NONE, 0
        total = free_total = 1.0
        supply = 0.0
        for place, record in enumerate(scored.records[row]):
            if record >= 0:
                odds[0, place] = _odds(scored.logits[row, place])
                total += odds[0, place]
                supply += odds[0, place] / (1 + odds[0, place])
                _insert(tops[0], scored.logits[row, place])
                _insert(tops[1], scored.cosines[row, place])
        for place, record in enumerate(scored.records[row]):
            if record >= 0:
                own = odds[0, place]
                odds[1, place] = own / (1 + max(claims.odds[record] - own / (total - own), 0))
                free_total += odds[1, place]
        for place, record in enumerate(scored.records[row]):
            if record < 0:
                continue
            logit, cosine, own, free = (
                scored.logits[row, place],
                scored.cosines[row, place],
                odds[0, place],
                odds[1, place],
            )
            named, theirs, their_cosines = out[done], claims.logits[record], claims.cosines[record]
            done += 1
            named[RIVALS.cosine], named[RIVALS.logit] = cosine, logit / 6
            named[RIVALS.top_similarity] = similarity = scored.top_similarities[row, place]
            for nth in range(3):
                named[RIVALS.rival_logit_1 + nth] = _other(tops[0], logit, nth) / 6
                named[RIVALS.claim_logit_1 + nth] = _other(theirs, logit, nth) / 6
                named[RIVALS.rival_cosine_1 + nth] = _other(tops[1], cosine, nth)
                named[RIVALS.claim_cosine_1 + nth] = _other(their_cosines, cosine, nth)
            named[RIVALS.unclaimed_odds] = _log(free) / 6
            named[RIVALS.one_to_one_odds] = _log(free / (free_total - free)) / 6
            named[RIVALS.one_match_odds] = _log(own / (total - own)) / 6
            supplied, demanded = supply - own / (1 + own), max(claims.demand[record] - own / (1 + own), 0)
            named[RIVALS.other_matches] = supplied / (supplied + 2)
            named[RIVALS.other_claims] = demanded / (demanded + 2)
            rival_logit = 6 * named[RIVALS.rival_logit_1]
            named[RIVALS.logit_over_rival] = _squash(logit - rival_logit)
            named[RIVALS.logit_over_claim] = _squash(logit - 6 * named[RIVALS.claim_logit_1])
            named[RIVALS.cosine_over_rival] = _squash(20 * (cosine - named[RIVALS.rival_cosine_1]))
            named[RIVALS.cosine_over_claim] = _squash(20 * (cosine - named[RIVALS.claim_cosine_1]))
            named[RIVALS.rival_is_sure] = sure = _odds(rival_logit) / (1 + _odds(rival_logit))
            named[RIVALS.like_a_sure_rival] = sure * similarity
            named[RIVALS.nearer_to_rival] = sure * (similarity - cosine)
