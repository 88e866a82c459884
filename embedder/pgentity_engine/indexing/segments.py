"""The stored rows of an index: a base, a delta of what refreshes have read since, and lent layers."""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgentity_engine.blocking.rows import Rows
from pgentity_engine.errors import Error
from pgentity_engine.indexing.frozen import ROW, Frozen, FrozenIndex
from pgentity_engine.job import Job
from pgentity_engine.lexical.words import Words
from pgentity_engine.stored import Stored, pack_strings, unpack_strings
from pgentity_engine.wire import Spool

# Common words tell apart the many rows that share a rare one, and cost less to score than to search.
_SPARE = 400


class Effort(NamedTuple):
    """How far a search goes: in distinct records, rows of each, and postings."""

    records: int
    copies: int
    budget: int


class Proposals(NamedTuple):
    #: For each query, numbers of records, or -1.
    records: np.ndarray
    #: For each key, its record.
    owners: np.ndarray
    #: For each record, whether it has more rows than were proposed.
    cut: np.ndarray
    keys: list[str]

    def without(self, superseded: list[set[str]]) -> "Proposals":
        if not (gone := {key for keys in superseded for key in keys.intersection(self.keys)}):
            return self
        kept = [place for place, key in enumerate(self.keys) if key not in gone]
        return self._replace(owners=self.owners[kept], keys=[self.keys[place] for place in kept])


class Segment:
    """Record r stands for the rows whose keys are keys[bounds[r] : bounds[r + 1]]."""

    def __init__(
        self, frozen: Frozen, records: Sequence[str], keys: list[str], bounds: np.ndarray, threads: int
    ) -> None:
        self.keys, self.bounds = np.array(keys, np.dtypes.StringDType()), bounds
        self._index = FrozenIndex(frozen, frozen.words(records, ROW), threads)
        self._index.lay_out(np.zeros(len(records), np.int64))
        # Only vectors are searched. The words that are compared come from the live table.
        self._index.right = self._index.right._replace(words=frozen.words([], ROW), weights=np.empty(0))

    def propose(self, queries: Words, effort: Effort) -> Proposals:
        index, count = self._index, queries.records
        corpus = index.queries(index.vocabulary.number(queries))
        everywhere = np.broadcast_to([0, 1], (count, 2))
        found = index.search(
            corpus, np.arange(count), everywhere, effort.records, effort.budget, _SPARE
        ).records
        records, found[found >= 0] = np.unique(found[found >= 0], return_inverse=True)
        starts, sizes = self.bounds[records], self.bounds[records + 1] - self.bounds[records]
        taken = sizes.clip(max=effort.copies)
        owners = np.repeat(np.arange(len(records)), taken)
        rows = (starts - np.cumsum(taken) + taken)[owners] + np.arange(len(owners))
        return Proposals(found, owners, sizes > taken, self.keys[rows].tolist())


def stored_index(frozen: Frozen, rows: Rows) -> Stored:
    """Text, and not postings, which are many times larger and take only seconds to rebuild."""
    stored, keys = frozen.stored(), np.array(rows.spool.strings(f"{rows.side}.locator"), object)
    stored.tensors |= {
        "records": pack_strings(rows.records()),
        "keys": pack_strings(keys[rows.members].tolist()),
        "bounds": rows.bounds.astype(np.int64),
    }
    return stored


class Layer:
    """Rows that take the place of some older ones, or with `superseded` as None, of all."""

    def __init__(
        self,
        frozen: Frozen,
        rows: Iterable[tuple[str, str | None]],
        superseded: set[str] | None,
        threads: int,
    ) -> None:
        copies: dict[str, list[str]] = {}
        for key, record in rows:
            if record and record.strip():
                copies.setdefault(record, []).append(key)
        keys = [key for group in copies.values() for key in group]
        bounds = np.cumsum([0, *map(len, copies.values())])
        self.segment = Segment(frozen, [*copies], keys, bounds, threads) if keys else None
        self.superseded = superseded


class Lent(NamedTuple):
    """A layer of changed rows that a look-up read from the table, for the look-ups after it."""

    layer: Layer
    #: The batches that were in the log then. It is right only for a caller who sees them all.
    seen: frozenset[str]
    #: The batches whose rows it holds.
    covers: frozenset[str]
    #: Its keys that are repeated, and None if a row has no key.
    bad: list[str | None]


class OpenIndex:
    """What a worker keeps warm."""

    def __init__(self, stored: Stored, job: Job) -> None:
        self.frozen = Frozen.open(stored)
        self._tensors, self._threads = stored.tensors, job.settings["threads"]
        #: Names the state of the delta.
        self.token: str | None = None
        self._delta: Layer | None = None
        #: At most one layer of the whole table, and then at most one of the changes since.
        self._lent: list[Lent] = []
        #: Lessons under row security, by a hash of the rows that taught them, least recently used first.
        self.by_visible_rows: dict[bytes, Frozen] = {}

    @cached_property
    def _base(self) -> Segment | None:
        records, keys = (unpack_strings(self._tensors.pop(name)) for name in ("records", "keys"))
        return Segment(self.frozen, records, keys, self._tensors["bounds"], self._threads) if keys else None

    def load_delta(self, token: str | None, pieces: Iterable[bytes]) -> None:
        """Each piece is a JSON object of keys and their records, with null for a row that has gone."""
        try:
            rows = {key: record for piece in pieces for key, record in json.loads(piece).items()}
        except (ValueError, AttributeError) as error:
            raise Error("the block index is damaged", "Call create_block_index again.", "XX001") from error
        self._delta = Layer(self.frozen, rows.items(), set(rows), self._threads)
        self.token, self._lent = token, []

    def borrow(self, spool: Spool, log: frozenset[str]) -> None:
        """Keeps the rows `layer.*` of a spool. With no batches that they cover, they are the table."""
        covers, bad = frozenset(spool.strings("layer.covers")), spool.strings("layer.bad")
        rows = zip(spool.strings("layer.locator"), spool.strings("layer.record"), strict=True)
        superseded = set(spool.strings("layer.superseded")) if covers else None
        layer = Layer(self.frozen, rows, superseded, self._threads)
        beneath = [lent for lent in self.lent_for(log) if covers and lent.layer.superseded is None]
        self._lent = [*beneath, Lent(layer, log, covers or log, bad)]

    def lent_for(self, log: frozenset[str]) -> list[Lent]:
        return [lent for lent in self._lent if lent.seen <= log]

    def propose(self, queries: Words, effort: Effort, lent: list[Lent]) -> list[Proposals]:
        """From the newest layer down to the base, each without the rows that a newer one has."""
        found: list[Proposals] = []
        newer: list[set[str]] = []
        for layer in filter(None, [*(it.layer for it in reversed(lent)), self._delta]):
            if layer.segment:
                # The delta's copies are not in key order, so any of them may be the one that a tie goes to.
                copies = len(layer.segment.keys) if layer is self._delta else effort.copies
                found.append(layer.segment.propose(queries, effort._replace(copies=copies)).without(newer))
            if layer.superseded is None:
                return found
            newer.append(layer.superseded)
        return [*found, self._base.propose(queries, effort).without(newer)] if self._base else found
