"""What `auto` learned of a table, kept so that a pair's score depends on no other query."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import current_thread, main_thread
from typing import Any, cast

import numpy as np

from pgentity_engine.blocking.auto import Auto
from pgentity_engine.blocking.lexical import Lexical
from pgentity_engine.blocking.methods import Method
from pgentity_engine.blocking.task import Task
from pgentity_engine.lexical.dates import date_columns, with_iso_dates
from pgentity_engine.lexical.index import Index, rarities
from pgentity_engine.lexical.vectors import count_features, tally
from pgentity_engine.lexical.words import GRAMS, Vocabulary, Words, split
from pgentity_engine.ranking.evidence import Evidence
from pgentity_engine.ranking.network import Ranker
from pgentity_engine.stored import Stored

QUERY, ROW = 0, 1


@dataclass
class Frozen:
    """Whatever comes in twos is for the queries, and then for the rows."""

    vocabulary: Vocabulary
    rarity: np.ndarray
    rarest: float
    short: bool
    column_weights: tuple[np.ndarray, np.ndarray]
    dates: list[dict[int, bool]]
    fields: np.ndarray
    evidence: Evidence
    ranker: Ranker

    @classmethod
    def learn(cls, task: Task) -> "Frozen":
        lexical = Lexical(task)
        auto = Auto(task, {"lexical": cast(Method, lexical)})
        index = lexical.index
        # Queries to come are not those of the sample, and are taken to use each feature as the rows do.
        rarest, rarity = rarities(2 * len(task.right), 2 * index.lengths, index.lengths > 0)
        dates = [date_columns(task.left.records(lexical.sampled)), date_columns(task.right.records())]
        learned = rarity, rarest, index.short, index.column_weights
        return cls(lexical.vocabulary, *learned, dates, auto.judge.fields, auto.judge.evidence, auto.ranker)

    @cached_property
    def precise_ranker(self) -> Ranker:
        """In single precision, a logit's rounding would now and then depend on the size of the batch."""
        return Ranker(*([it.astype(np.float64) for it in network] for network in self.ranker))

    def stored(self) -> Stored:
        evidence = {f"evidence.{name}": np.atleast_1d(it) for name, it in vars(self.evidence).items()}
        dates = [list(side.items()) for side in self.dates]
        tensors = {
            "terms": self.vocabulary.hashes,
            "rarity": self.rarity,
            "query_weights": self.column_weights[QUERY],
            "row_weights": self.column_weights[ROW],
            "fields": self.fields,
            "ranker": np.frombuffer(self.ranker.to_bytes(), np.uint8),
        }
        return Stored({"rarest": self.rarest, "short": bool(self.short), "dates": dates}, tensors | evidence)

    @classmethod
    def open(cls, stored: Stored) -> "Frozen":
        about, tensors = stored.description, stored.tensors
        evidence = Evidence.__new__(Evidence)
        for name, tensor in tensors.items():
            if name.startswith("evidence."):
                vars(evidence)[name.removeprefix("evidence.")] = tensor if tensor.size > 1 else tensor.item()
        return cls(
            Vocabulary(tensors["terms"]),
            tensors["rarity"],
            about["rarest"],
            about["short"],
            (tensors["query_weights"], tensors["row_weights"]),
            [dict(side) for side in about["dates"]],
            tensors["fields"],
            evidence,
            Ranker.from_bytes(tensors["ranker"].tobytes()),
        )

    def words(self, records: Sequence[str], side: int) -> Words:
        words = split(with_iso_dates(records, self.dates[side]), len(self.column_weights[side]))
        # Whether initials count must not hang on which other records are in the call.
        words.initials[self.vocabulary.features(words.initials) == self.vocabulary.unknown] = 0
        return words

    def summary(self, columns: Sequence[str]) -> dict[str, Any]:
        """`columns` are those of a query. Free text is compared as the one that says most."""
        weights = dict(zip(columns, self.column_weights[QUERY].round(3).tolist(), strict=True))
        return {"weights": weights, "text_column": columns[self.fields[0, QUERY]]}


class FrozenIndex(Index):
    """Some rows under frozen weights. Terms are numbered afresh, so that words new to the table can match."""

    def __init__(self, frozen: Frozen, rows: Words, threads: int, queries: Words | None = None) -> None:
        self._kept: dict[tuple[int, type], np.ndarray] = {}
        parts = [rows] if queries is None else [rows, queries]
        self.vocabulary = Vocabulary.of(*parts, *(it._replace(terms=it.initials) for it in parts))
        terms = frozen.rarity[frozen.vocabulary.features(self.vocabulary.hashes)]
        self.rarity = np.concatenate([frozen.rarity[:GRAMS], terms, frozen.rarity[-1:]])
        self.rarest, self.short, self._size = frozen.rarest, frozen.short, len(self.rarity)
        self.column_weights, self.threads = frozen.column_weights, threads
        rows, weights = self.vocabulary.number(rows), self.column_weights[ROW]
        self.right = self._weigh(rows, count_features(rows, weights, self.short, self._size), weights)
        if queries is not None:
            self.sample = self.queries(self.vocabulary.number(queries))

    def _zeros(self, size: int, kind: type) -> np.ndarray:
        """Kept between calls, as clearing it would take longer than a look-up's search."""
        if current_thread() is not main_thread():
            return np.zeros(size, kind)
        if (size, kind) not in self._kept:
            self._kept[size, kind] = np.zeros(size, kind)
        return self._kept[size, kind]

    def lay_out(self, groups: np.ndarray) -> None:
        self.lengths = np.zeros(self._size, np.int32)
        tally(self.right.vectors.features, self.lengths)
        super().lay_out(groups)
