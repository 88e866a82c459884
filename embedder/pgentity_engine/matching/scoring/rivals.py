"""Sets each pair against its rivals: the query's other candidates, and the candidate's other queries."""

from typing import NamedTuple

import numpy as np

from pgentity_engine.core.compiled import kernel, step
from pgentity_engine.matching.scoring.features import CONTEXT_FEATURES, RIVALS
from pgentity_engine.matching.scoring.pair_scorer import Scored
from pgentity_engine.matching.scoring.prior import Prior, clearness, fit_prior, tally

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

    def __init__(self, records: int, one_table: bool) -> None:
        tops = np.full((records, _TOP), _NONE), np.zeros((records, _TOP), np.float32)
        self._claims = Claims(*tops, np.zeros(records), np.zeros(records))
        self._one_table, self._left = one_table, tally(np.empty((0, _TOP)))
        self._clear = np.zeros(self._left.shape[1], np.int64)

    def add(self, scored: Scored) -> None:
        tops = np.full((len(scored.records), _TOP), _NONE)
        _claim(scored, self._claims, tops)
        self._left += tally(tops)
        self._clear += tally(tops[clearness(scored.cosines) > 0.5])[0]

    def prior(self) -> Prior:
        return fit_prior(self._left, tally(self._claims.logits), self._clear, self._one_table)

    def features(self, scored: Scored, prior: Prior) -> np.ndarray:
        """The CONTEXT_FEATURES of each pair, in the order of `scored.records[scored.records >= 0]`."""
        out = np.empty((np.count_nonzero(scored.records >= 0), len(CONTEXT_FEATURES)), np.float32)
        out[:, len(RIVALS) :] = prior.at(scored.logits[scored.records >= 0])
        _describe(
            scored, self._claims, np.empty((2, _TOP), np.float32), np.empty((2, scored.records.shape[1])), out
        )
        return out


def each_alone(scored: Scored) -> tuple[Scored, Rivals]:
    """With a number of its own for each pair, no query is another's rival for a record."""
    pairs = np.arange(scored.records.size, dtype=np.int32).reshape(scored.records.shape)
    apart = scored._replace(records=np.where(scored.records < 0, np.int32(-1), pairs))
    rivals = Rivals(pairs.size, one_table=False)
    rivals.add(apart)
    return apart, rivals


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
def _claim(scored: Scored, claims: Claims, tops: np.ndarray) -> None:
    for row in range(len(scored.records)):
        total = 1.0
        for place, record in enumerate(scored.records[row]):
            if record >= 0:
                total += _odds(scored.logits[row, place])
                _insert(tops[row], scored.logits[row, place])
        for place, record in enumerate(scored.records[row]):
            if record >= 0:
                odds = _odds(scored.logits[row, place])
                _insert(claims.logits[record], scored.logits[row, place])
                _insert(claims.cosines[record], scored.cosines[row, place])
                claims.odds[record] += odds / (total - odds)
                claims.demand[record] += odds / (1 + odds)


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
