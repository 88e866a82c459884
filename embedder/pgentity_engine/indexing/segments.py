"""The stored rows of an index: a base, and a delta of the rows that refreshes have read since."""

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


class OpenIndex:
    """What a worker keeps warm."""

    def __init__(self, stored: Stored, job: Job) -> None:
        self.frozen = Frozen.open(stored)
        self._tensors, self._threads = stored.tensors, job.settings["threads"]
        #: Names the state of the delta.
        self.token: str | None = None
        self._delta: Segment | None = None
        self._superseded: set[str] = set()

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
        copies: dict[str, list[str]] = {}
        for key, record in rows.items():
            if record and record.strip():
                copies.setdefault(record, []).append(key)
        keys = [key for group in copies.values() for key in group]
        bounds = np.cumsum([0, *map(len, copies.values())])
        self._delta = Segment(self.frozen, [*copies], keys, bounds, self._threads) if keys else None
        self.token, self._superseded = token, set(rows)

    def propose(self, queries: Words, effort: Effort) -> list[Proposals]:
        found = []
        if self._base:
            base = self._base.propose(queries, effort)
            if not self._superseded.isdisjoint(base.keys):
                kept = [place for place, key in enumerate(base.keys) if key not in self._superseded]
                base = base._replace(owners=base.owners[kept], keys=[base.keys[place] for place in kept])
            found.append(base)
        if self._delta:
            # Its copies are not in key order, so any of them may be the one that a tie goes to.
            found.append(self._delta.propose(queries, effort._replace(copies=len(self._delta.keys))))
        return found
