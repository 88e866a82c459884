"""Sets each pair against its rivals: the query's other candidates, and the candidate's other queries."""

from typing import NamedTuple

import numpy as np

from pgentity_engine.compiled import kernel, step

_TOP = 4
#: The inputs of the context network: first those about a pair, and then those about the tables.
OF_A_PAIR = 27
CONTEXT_INPUTS = OF_A_PAIR + 6
# The logit of a rival that is not there.
_NONE = np.float32(-12)


class Judged(NamedTuple):
    """A pool, with an entry for each query and candidate."""

    records: np.ndarray
    #: From the pair network.
    logits: np.ndarray
    cosines: np.ndarray
    #: The cosine between the candidate and the best of the query's other candidates.
    kinship: np.ndarray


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
    """Must see the whole of the left table before it is asked for inputs. Its size is that of the right."""

    def __init__(self, records: int, same: bool) -> None:
        tops = np.full((records, _TOP), _NONE), np.zeros((records, _TOP), np.float32)
        self._claims = Claims(*tops, np.zeros(records), np.zeros(records))
        self.same, self._queries, self._left = same, 0, np.zeros(3)

    def see(self, pool: Judged) -> None:
        self._queries += len(pool.records)
        _claim(pool, self._claims, self._left, np.empty(_TOP, np.float32))

    def tables(self) -> np.ndarray:
        """How many rows of each side seem to have a match, and how many of those seem to have a second."""
        first, second = 1 / (1 + np.exp(-self._claims.logits[:, :2].T))
        sides = [(*self._left[:2], self._queries), (first.sum(), second.sum(), len(first))]
        shares = [share for one, two, rows in sides for share in (one / rows, (two + 0.3) / (one + 1))]
        return np.array([*shares, self._left[2] / (self._left[0] + 1), self.same], np.float32)

    def inputs(self, pool: Judged, tables: np.ndarray) -> np.ndarray:
        """A row for each pair, in the order of `pool.records[pool.records >= 0]`."""
        out = np.empty((np.count_nonzero(pool.records >= 0), CONTEXT_INPUTS), np.float32)
        out[:, OF_A_PAIR:] = tables
        _describe(
            pool, self._claims, np.empty((3, _TOP), np.float32), np.empty((2, pool.records.shape[1])), out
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
def _claim(pool: Judged, claims: Claims, left: np.ndarray, top: np.ndarray) -> None:
    for row in range(len(pool.records)):
        total = 1.0
        top[:] = _NONE
        for place, record in enumerate(pool.records[row]):
            if record >= 0:
                total += _odds(pool.logits[row, place])
                _insert(top, pool.logits[row, place])
        for place, record in enumerate(pool.records[row]):
            if record >= 0:
                odds = _odds(pool.logits[row, place])
                _insert(claims.logits[record], pool.logits[row, place])
                _insert(claims.cosines[record], pool.cosines[row, place])
                claims.odds[record] += odds / (total - odds)
                claims.demand[record] += odds / (1 + odds)
        first, second = 1 / (1 + np.exp(-top[0])), 1 / (1 + np.exp(-top[1]))
        left[0] += first
        left[1] += second
        left[2] += first * min(top[0] - top[1], 10) / 10


@step
def _log(amount: float) -> float:
    return np.log(np.float32(max(amount, 1e-7)))


@kernel
def _describe(pool: Judged, claims: Claims, tops: np.ndarray, odds: np.ndarray, out: np.ndarray) -> None:
    """Includes one round of belief propagation for a one-to-one matching, which the network may ignore."""
    done = 0
    for row in range(len(pool.records)):
        tops[0], tops[1], tops[2] = _NONE, 0, _NONE
        total = free_total = 1.0
        supply = 0.0
        for place, record in enumerate(pool.records[row]):
            if record >= 0:
                odds[0, place] = _odds(pool.logits[row, place])
                total += odds[0, place]
                supply += odds[0, place] / (1 + odds[0, place])
                _insert(tops[0], pool.logits[row, place])
                _insert(tops[1], pool.cosines[row, place])
        for place, record in enumerate(pool.records[row]):
            if record >= 0:
                own = odds[0, place]
                odds[1, place] = own / (1 + max(claims.odds[record] - own / (total - own), 0))
                free_total += odds[1, place]
        for place, record in enumerate(pool.records[row]):
            if record < 0:
                continue
            logit, cosine, own, free = (
                pool.logits[row, place],
                pool.cosines[row, place],
                odds[0, place],
                odds[1, place],
            )
            it, theirs, their_cosines = out[done], claims.logits[record], claims.cosines[record]
            done += 1
            it[0], it[1], it[2] = cosine, logit / 6, pool.kinship[row, place]
            for nth in range(3):
                it[3 + nth], it[6 + nth] = _other(tops[0], logit, nth) / 6, _other(theirs, logit, nth) / 6
                it[9 + nth], it[12 + nth] = _other(tops[1], cosine, nth), _other(their_cosines, cosine, nth)
            it[15], it[16] = _log(free) / 6, _log(free / (free_total - free)) / 6
            it[17] = _log(own / (total - own)) / 6
            supplied, demanded = supply - own / (1 + own), max(claims.demand[record] - own / (1 + own), 0)
            it[18], it[19] = supplied / (supplied + 2), demanded / (demanded + 2)
            for at, margin in enumerate(
                (logit - 6 * it[3], logit - 6 * it[6], 20 * (cosine - it[9]), 20 * (cosine - it[12]))
            ):
                it[20 + at] = margin / (abs(margin) + 2)
            sure = _odds(6 * it[3]) / (1 + _odds(6 * it[3]))
            it[24], it[25], it[26] = sure * it[2], sure, sure * (it[2] - cosine)
