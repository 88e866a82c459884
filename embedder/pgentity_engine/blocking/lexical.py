"""The `lexical` method: cosine over words and 3-grams, with columns weighted by a pilot search."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pgentity_engine.blocking.task import Task
from pgentity_engine.lexical import profile
from pgentity_engine.lexical.dates import date_columns, with_iso_dates
from pgentity_engine.lexical.index import Corpus, Index
from pgentity_engine.lexical.postings import EXACT
from pgentity_engine.lexical.profile import Pilot
from pgentity_engine.lexical.words import Vocabulary, split
from pgentity_engine.neighbours import Neighbours

# The left table is streamed, so a sample stands for it in the counts of features.
_SAMPLE = 50_000
_PILOT, _PILOT_BUDGET = 1200, 3000
_LEAST_WEIGHT, _LEAST_NAMED_WEIGHT = 0.04, 0.3
_SETTLED = 0.25
# A job may read this many postings in all, whatever trials say.
_FREE_POSTINGS = 80_000_000
_BUDGETS = (2000, 4000, 10_000, 24_000)
# In a small table the shortlist is a good part of all records, and a few postings for each will fill it well.
_FOR_A_RECORD = 3
_TRIAL, _KEPT = 200, 0.98
#: The index is laid out by partition, and by a group within it that takes this many bits.
GROUP_BITS = 32
_BELOW_A_COPY = 0.999999


class Queries(NamedTuple):
    """Some left records, a corpus that holds them, and their numbers in it."""

    records: np.ndarray
    corpus: Corpus
    chosen: np.ndarray

    def part(self, some: slice) -> "Queries":
        return Queries(self.records[some], self.corpus, self.chosen[some])


class Lexical:
    @dataclass
    class Options:
        exact: bool = False

    def __init__(self, task: Task, name: str = "lexical", learned: Any = None) -> None:
        self.task = task
        self.exact = task.options(self.Options).exact
        #: The left records that the index's sample holds, and the sample in a random order.
        self.sampled = np.arange(len(task.left)) if task.same else task.left.sample(_SAMPLE)
        self.shuffled = np.random.default_rng(0).permutation(len(self.sampled))
        self._read()
        if learned:
            self._index_with(learned)
        else:
            self._learn_weights()

    @property
    def learned(self) -> tuple[np.ndarray, np.ndarray]:
        return self.index.column_weights

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A task on a cluster has its own number of threads."""
        vars(self).update(state)
        self.index.threads = self.task.job.settings["threads"]

    def _read(self) -> None:
        task, records = self.task, self.task.right.records()
        words = sample = split(with_iso_dates(records, date_columns(records)), len(task.right.columns))
        if not task.same:
            records = task.left.records(self.sampled)
            self._dates = date_columns(records)
            sample = split(with_iso_dates(records, self._dates), len(task.left.columns))
        del records
        self.vocabulary = Vocabulary.of(words) if task.same else Vocabulary.of(words, sample)
        self._words = self.vocabulary.number(words)
        self._sample = self._words if task.same else self.vocabulary.number(sample)

    def _learn_weights(self) -> None:
        """Starts from the wordy columns, so that the others have to earn their weight."""
        task = self.task
        equal = np.ones(len(task.left.columns)), np.ones(len(task.right.columns))
        wordy = profile.wordy_columns(self._sample), profile.wordy_columns(self._words)
        self._try((wordy[0] * 1.0, wordy[1] * 1.0) if wordy[0].any() and wordy[1].any() else equal)
        if len(self.pilot.queries) < profile.ENOUGH:
            self._try_if_changed(equal)
        elif not np.concatenate(self.index.column_weights).all() and profile.is_thin(self.index, self.pilot):
            codes = profile.identifying_columns(self._sample, self._words)
            if codes[0].any() and codes[1].any() and (task.same or not self._beats_chance()):
                self._try_if_changed(((wordy[0] | codes[0]) * 1.0, (wordy[1] | codes[1]) * 1.0))
        least = _LEAST_NAMED_WEIGHT if task.left.named else _LEAST_WEIGHT
        for done in range(2):
            task.job.progress("weighing columns", done, 2)
            if len(self.pilot.queries) < profile.ENOUGH:
                break
            if not self._try_if_changed(profile.weigh_columns(self.index, self.pilot, least)):
                break

    def _beats_chance(self) -> bool:
        """Whether left rows come closer to right rows than those do to each other, by Smirnov's test."""
        own = self.task.right.sample(_PILOT)
        spans = np.add.outer(self.task.right.partition[own], [0, 1]) << GROUP_BITS
        within = self.index.search(self.index.right, own, spans, 2, _PILOT_BUDGET).without(own).best(1).scores
        across = self.nearest(self.trial(_PILOT), 1, _PILOT_BUDGET).scores
        levels = np.linspace(0.3, 0.99, 24)
        lead = (across > levels).mean(axis=0) - (within > levels).mean(axis=0)
        return bool(lead.max() > 1.7 * np.sqrt(1 / len(within) + 1 / len(across)))

    def _try_if_changed(self, weights: tuple[np.ndarray, np.ndarray]) -> bool:
        old, new = np.concatenate(self.index.column_weights), np.concatenate(weights)
        if changed := bool(np.abs(new - old).max() > _SETTLED or not old.all()):
            del self.index
            self._try(weights)
        return changed

    def _index_with(self, weights: tuple[np.ndarray, np.ndarray]) -> None:
        task = self.task
        self.index = Index(self.vocabulary, self._sample, self._words, weights, task.job.settings["threads"])
        self.index.lay_out(task.right.partition << GROUP_BITS)

    def _try(self, weights: tuple[np.ndarray, np.ndarray]) -> None:
        """Indexes with these column weights, and runs the pilot search."""
        self._index_with(weights)
        trial = self.trial(min(max(len(self.task.left) // 2, _PILOT // 3), _PILOT))
        self.pilot = Pilot.sure(
            trial.chosen, self.nearest(trial, profile.DEPTH, _PILOT_BUDGET).best(profile.DEPTH)
        )

    def trial(self, size: int) -> Queries:
        chosen = self.shuffled[:size]
        return Queries(self.sampled[chosen], self.index.sample, chosen)

    def queries(self, records: np.ndarray) -> Queries:
        if len(self.sampled) == len(self.task.left):
            return Queries(records, self.index.sample, records)
        words = split(with_iso_dates(self.task.left.records(records), self._dates), self._sample.columns)
        return Queries(records, self.index.queries(self.vocabulary.number(words)), np.arange(len(records)))

    def nearest(
        self, queries: Queries, count: int, budget: int, groups: np.ndarray | None = None
    ) -> Neighbours:
        """Within each query's partition, or one group of it. A record does not find itself."""
        starts = self.task.left.partition[queries.records] << GROUP_BITS
        spans = (
            np.add.outer(starts, [0, 1 << GROUP_BITS])
            if groups is None
            else np.add.outer(starts | groups, [0, 1])
        )
        found = self.index.search(queries.corpus, queries.chosen, spans, count + self.task.single, budget)
        return self.task.others(queries.records, found)

    def budgets(self) -> list[int]:
        """The numbers of postings a query that are worth a trial, from the lowest."""
        if self.exact:
            return [EXACT]
        most = np.clip(_FOR_A_RECORD * len(self.task.right), _BUDGETS[0], _BUDGETS[-1])
        free = _FREE_POSTINGS // len(self.task.left)
        return sorted({int(min(max(budget, free), most)) for budget in _BUDGETS})

    @cached_property
    def budget(self) -> int:
        """The lowest that keeps what exact search finds. A neighbour counts by how far it stands out."""
        if len(budgets := self.budgets()) == 1:
            return budgets[0]
        trial, k = self.trial(_TRIAL), min(max(self.task.k, 5), 50)
        exact = self.nearest(trial, 2 * k, EXACT).best(2 * k)
        worth = (
            np.where(exact.records < 0, 0, exact.scores - exact.scores[:, -1:].clip(0, exact.scores[:, :1]))
            ** 2
        )
        enough = (
            it for it in budgets if self.nearest(trial, 2 * k, it).share_of(exact.records, worth) >= _KEPT
        )
        return next(enough, budgets[-1])

    def twins(self, queries: np.ndarray) -> np.ndarray:
        """Like Task.twins, but a record that has no words has no twin."""
        twins, values = self.task.twins(queries), self._words.values[:: self._words.columns]
        return np.where(values[twins + 1] > values[twins], twins, np.int32(-1))

    def search(self, queries: np.ndarray, count: int) -> Neighbours:
        found = self.nearest(self.queries(queries), count, self.budget)
        return twins_first(found, self.twins(queries)).best(count)


def twins_first(found: Neighbours, twins: np.ndarray, certainty: np.ndarray | float = 1) -> Neighbours:
    """An exact copy comes first, and nothing else scores 1. A search within its budget may have missed it."""
    others, scores = found.without(twins).records, found.scores.clip(max=_BELOW_A_COPY)
    next_best = np.where(others < 0, 0, scores).max(axis=1, initial=0).astype(np.float64)
    first = np.maximum(certainty, next_best + 2 * (1 - _BELOW_A_COPY)).clip(max=1)
    return Neighbours(np.column_stack([twins, others]), np.column_stack([first, scores]))
