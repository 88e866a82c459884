"""The search planner. On a large job it searches and scores a sample in full, and sees what can be cut."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from pgentity_engine.matching.matcher import Matcher
from pgentity_engine.matching.neighbours import Neighbours, union
from pgentity_engine.matching.retrieval.candidates import (
    DEPTH,
    Candidates,
    Indexes,
    SearchPlan,
    lexical_searches,
)
from pgentity_engine.matching.scoring.pair_scorer import NO_CUTOFF, Cutoff, PairScorer, Scored, piece_size

# A job of fewer left records than this is too quick to be worth planning.
_SMALL_JOB = 8000
# A job may score this many pairs, whatever the sample shows.
_FREE_PAIRS = 500_000
_SAMPLE_SIZES = (800, 3000)
# Work is counted in postings read, and not timed, so that the same tables always get the same plan.
_RETRIEVAL, _COMPARISON = 250, 800
# What a query may spend for one point of recall. Beyond so many rows, waiting counts for more.
_POINT, _PATIENT_ROWS = 30_000, 100_000
# The shares of the likely matches that a cutoff may leave below it.
_BELOW_CUTOFF = (0.001, 0.004, 0.015)


def with_cheapest_plan(matcher: Matcher, indexes: Indexes) -> Matcher:
    """Cuts the budget, the depths and the pairs to compare, one after another, as far as each pays."""
    task, full, executor = indexes.task, matcher.plan, indexes.task.executor
    if not full or len(task.left) < _SMALL_JOB or task.options.search.exact or task.k >= DEPTH:
        return matcher
    size, budgets = int(np.clip(len(task.left) // 100, *_SAMPLE_SIZES)), indexes.lexical.budgets()
    parts = list(executor.map(partial(_search, indexes, size, full), executor.slices(size)))
    found = {
        budget: [
            Neighbours(*_joined(search)) for search in zip(*(part[budget] for part in parts), strict=True)
        ]
        for budget in budgets
    }
    pool = union(*found[full.budget])
    cuts = executor.slices(size, piece_size(pool.records.shape[1]))
    scored = Scored(*_joined(executor.map(partial(_score, indexes, size, matcher.scorer, pool), cuts)))
    planner = _Planner(scored, found, task.k, len(task.left))

    least = min(max(task.k + 1, _FREE_PAIRS // len(task.left)), full.depth)
    depths = sorted({least, (least + full.depth) // 2, full.depth})
    block_depths = [0] if not full.block_depth else depths if least > task.k + 1 else [0, *depths]
    plan = max((full._replace(budget=budget) for budget in budgets), key=planner.value)
    plan = max(
        (SearchPlan(plan.budget, one, other) for one in depths for other in block_depths), key=planner.value
    )
    cutoff = max(planner.cutoffs(), key=partial(planner.value, plan))
    return replace(matcher, plan=plan, scorer=replace(matcher.scorer, cutoff=cutoff))


def _search(indexes: Indexes, size: int, full: SearchPlan, some: slice) -> dict[int, list[Neighbours]]:
    index = indexes.lexical
    queries = index.random_queries(size).part(some)
    return {
        budget: lexical_searches(index, queries, full._replace(budget=budget)) for budget in index.budgets()
    }


def _score(indexes: Indexes, size: int, scorer: PairScorer, pool: Neighbours, some: slice) -> Scored:
    queries, records = indexes.lexical.random_queries(size).part(some), pool.records[some]
    candidates = Candidates(
        records, pool.scores[some], np.zeros_like(records), np.full(len(records), -1, np.int32)
    )
    return scorer.score(indexes.lexical.text, queries, candidates, indexes.task.threads)


def _joined(parts: Iterable[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


class _Planner:
    """Values plans by a sample that was scored in full, and searched at each budget."""

    def __init__(self, scored: Scored, found: dict[int, list[Neighbours]], k: int, rows: int) -> None:
        self._scored, self._k = scored, k
        self._places = {budget: [*map(self._places_in, searches)] for budget, searches in found.items()}
        self._price = 100 * _POINT * min(1, np.sqrt(_PATIENT_ROWS / rows))
        odds = (scored.records >= 0) * np.exp(scored.logits.clip(-30, 14), dtype=np.float64)
        # The chance of being the row's one match: any of a crowd of look-alikes would do as well as another.
        self._worth = odds / (1 + odds.sum(axis=1, keepdims=True))
        self._worth /= self._worth.sum() + 1e-9

    def _places_in(self, search: Neighbours) -> np.ndarray:
        """Where a search put each scored record, or past any depth if it missed it."""
        same = self._scored.records[:, :, None] == search.best(search.records.shape[1]).records[:, None]
        return np.where(same.any(axis=2) & (self._scored.records >= 0), same.argmax(axis=2), 1 << 30)

    def cutoffs(self) -> list[Cutoff]:
        records, logits, cosines, *_ = self._scored
        cutoffs = [NO_CUTOFF]
        for share in _BELOW_CUTOFF if self._worth.any() else ():
            cosine = float(np.quantile(cosines, share, weights=self._worth, method="inverted_cdf"))
            below = (records >= 0) & (cosines < cosine)
            if below.sum() >= len(records) and np.ptp(cosines[below]) > 0.01:
                slope = max(float(np.polyfit(cosines[below], logits[below], 1)[0]), 1.0)
                cutoffs.append(Cutoff(cosine, slope, float(np.mean(logits[below] - slope * cosines[below]))))
        return cutoffs

    def value(self, plan: SearchPlan, cutoff: Cutoff = NO_CUTOFF) -> float:
        """The recall that a plan keeps, at its price, less the plan's work."""
        records, logits, cosines, *_ = self._scored
        depths = [depth for depth in (plan.depth, plan.block_depth) if depth]
        places = zip(self._places[plan.budget], depths, strict=False)
        pooled, compared = (
            np.any([place < depth for place, depth in places], axis=0),
            cosines >= cutoff.cosine,
        )
        guessed = np.where(compared, logits, np.polyval([cutoff.slope, cutoff.intercept], cosines))
        order = Neighbours(np.where(pooled, records, -1), guessed).order(self._k)
        # The last places count less, as a poor order costs recall at a smaller k.
        kept = np.take_along_axis(self._worth * pooled, order, axis=1) @ np.linspace(1, 0.75, order.shape[1])
        work = plan.budget * len(depths) + _RETRIEVAL * sum(depths)
        return self._price * kept.sum() - work - _COMPARISON * (pooled & compared).sum() / len(records)
