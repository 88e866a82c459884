"""The stored rows of an index: a base, a delta of what refreshes have read since, and lent layers."""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgentity_engine.core.stored import Stored, pack_strings, unpack_strings
from pgentity_engine.matching.columns.words import Words
from pgentity_engine.matching.frozen import QUERY, ROW, frozen_index, words_of
from pgentity_engine.matching.matcher import Matcher, write_matcher
from pgentity_engine.matching.retrieval.text_index import Queries
from pgentity_engine.matching.rows import Rows
from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.wire import Spool

# Common words tell apart the many rows that share a rare one, and cost less to score than to search.
_SPARE = 400


class Effort(NamedTuple):
    """How far a search goes: in distinct records, rows of each, and postings. And on how many threads."""

    records: int
    copies: int
    budget: int
    threads: int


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

    def __init__(self, matcher: Matcher, records: Sequence[str], keys: list[str], bounds: np.ndarray) -> None:
        self.keys, self.bounds = np.array(keys, np.dtypes.StringDType()), bounds
        nothing = words_of(matcher, [], QUERY)
        self._index = frozen_index(
            matcher, words_of(matcher, records, ROW), nothing, np.zeros(len(records), np.int64)
        )
        # Only vectors are searched. The words that are compared come from the live table.
        self._index.right = self._index.right._replace(words=nothing, weights=np.empty(0))

    def propose(self, words: Words, effort: Effort) -> Proposals:
        numbers, everywhere = np.arange(words.records), np.broadcast_to([0, 1], (words.records, 2))
        queries = Queries(numbers, self._index.queries(words), numbers)
        found = self._index.search(
            queries, everywhere, effort.records, effort.budget, effort.threads, _SPARE
        ).records
        records, found[found >= 0] = np.unique(found[found >= 0], return_inverse=True)
        starts, sizes = self.bounds[records], self.bounds[records + 1] - self.bounds[records]
        taken = sizes.clip(max=effort.copies)
        owners = np.repeat(np.arange(len(records)), taken)
        rows = (starts - np.cumsum(taken) + taken)[owners] + np.arange(len(owners))
        return Proposals(found, owners, sizes > taken, self.keys[rows].tolist())


def write_index(matcher: Matcher, rows: Rows) -> Stored:
    """Text, and not postings, which are many times larger and take only seconds to rebuild."""
    stored, keys = write_matcher(matcher), np.array(rows.spool.strings(f"{rows.side}.locator"), object)
    stored.tensors |= {
        "records": pack_strings(rows.records()),
        "keys": pack_strings(keys[rows.members].tolist()),
        "bounds": rows.bounds.astype(np.int64),
    }
    return stored


class Layer:
    """Rows that take the place of some older ones, or with `superseded` as None, of all."""

    def __init__(
        self, matcher: Matcher, rows: Iterable[tuple[str, str | None]], superseded: set[str] | None
    ) -> None:
        copies: dict[str, list[str]] = {}
        for key, record in rows:
            if record and record.strip():
                copies.setdefault(record, []).append(key)
        keys = [key for group in copies.values() for key in group]
        bounds = np.cumsum([0, *map(len, copies.values())])
        self.segment = Segment(matcher, [*copies], keys, bounds) if keys else None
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

    def __init__(self, stored: Stored, matcher: Matcher) -> None:
        self.matcher = matcher
        self._tensors = stored.tensors
        #: Names the state of the delta.
        self.token: str | None = None
        self._delta: Layer | None = None
        #: At most one layer of the whole table, and then at most one of the changes since.
        self._lent: list[Lent] = []
        #: Matchers fitted under row security, by a hash of their rows, least recently used first.
        self.by_visible_rows: dict[bytes, Matcher] = {}

    @cached_property
    def _base(self) -> Segment | None:
        records, keys = (unpack_strings(self._tensors.pop(name)) for name in ("records", "keys"))
        return Segment(self.matcher, records, keys, self._tensors["bounds"]) if keys else None

    def load_delta(self, token: str | None, pieces: Iterable[bytes]) -> None:
        """Each piece is a JSON object of keys and their records, with null for a row that has gone."""
        try:
            rows = {key: record for piece in pieces for key, record in json.loads(piece).items()}
        except (ValueError, AttributeError) as error:
            raise Error("the block index is damaged", "Call create_block_index again.", "XX001") from error
        self._delta = Layer(self.matcher, rows.items(), set(rows))
        self.token, self._lent = token, []

    def borrow(self, spool: Spool, log: frozenset[str]) -> None:
        """Keeps the rows `layer.*` of a spool. With no batches that they cover, they are the table."""
        covers, bad = frozenset(spool.strings("layer.covers")), spool.strings("layer.bad")
        rows = zip(spool.strings("layer.locator"), spool.strings("layer.record"), strict=True)
        superseded = set(spool.strings("layer.superseded")) if covers else None
        layer = Layer(self.matcher, rows, superseded)
        beneath = [lent for lent in self.lent_for(log) if covers and lent.layer.superseded is None]
        self._lent = [*beneath, Lent(layer, log, covers or log, bad)]

    def lent_for(self, log: frozenset[str]) -> list[Lent]:
        return [lent for lent in self._lent if lent.seen <= log]

    def propose(self, queries: Words, effort: Effort, lent: list[Lent]) -> list[Proposals]:
        """From the newest layer down to the base, each without the rows that a newer one has."""
        found: list[Proposals] = []
        newer: list[set[str]] = []
        for layer in filter(None, [*(kept.layer for kept in reversed(lent)), self._delta]):
            if layer.segment:
                # The delta's copies are not in key order, so any of them may be the one that a tie goes to.
                copies = len(layer.segment.keys) if layer is self._delta else effort.copies
                found.append(layer.segment.propose(queries, effort._replace(copies=copies)).without(newer))
            if layer.superseded is None:
                return found
            newer.append(layer.superseded)
        return [*found, self._base.propose(queries, effort).without(newer)] if self._base else found
