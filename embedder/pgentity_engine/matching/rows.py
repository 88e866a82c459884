"""One table of a call, as distinct records that each stand for one row or more."""

from copy import copy
from itertools import chain
from typing import Any

import numpy as np

from pgentity_engine.core.literals import Texts
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.requests import TableDescription
from pgentity_engine.protocol.wire import Spool


class Rows:
    """Rows are numbered in key order. Their text stays in the spool until it is asked for.

    Blank rows have no record. `partitions` numbers the partitions, and is shared by both tables.
    """

    def __init__(
        self, spool: Spool, side: str, about: TableDescription, partitions: dict[str, int], indexed: bool
    ):
        self.spool, self.side = spool, side
        self.columns: list[str] = about["columns"]
        #: Whether the user chose the columns.
        self.named: bool = about["named"]
        self.keys = Texts.pack(spool.frames(f"{side}.key"))
        hashes, partition = np.zeros((2, len(self.keys)), np.int64)
        filled = np.zeros(len(self.keys), np.bool_)
        labels, variants = spool.batches(f"{side}.partition"), spool.batches(f"{side}.variant")
        starts = [0]
        for records in spool.batches(f"{side}.record"):
            # A variant stands for content that is not text, such as a vector.
            records = [*map(str.__add__, next(variants, ()), records)] or records
            batch = slice(starts[-1], starts[-1] + len(records))
            hashes[batch] = np.fromiter(map(hash, records), np.int64, len(records))
            # The separator of values counts as white space.
            filled[batch] = np.fromiter(map(bool, map(str.strip, records)), np.bool_, len(records))
            partition[batch] = [
                partitions.setdefault(name, len(partitions)) for name in next(labels, ())
            ] or 0
            starts.append(batch.stop)
        self._batch_starts = np.array(starts)
        rows = np.flatnonzero(filled)
        hashes += partition * 0x2545F4914F6CDD1D
        _, first, record = np.unique(hashes[rows], return_index=True, return_inverse=True)
        first = rows[first]
        order = np.lexsort((first, partition[first] * indexed))
        record = np.argsort(order)[record]
        #: Each record's first row. Records are in this order, within partitions if the table is indexed.
        self.first = first[order]
        self.partition = partition[self.first]
        #: Equal for the records of two tables that have the same text and partition.
        self.hashes = hashes[self.first]
        #: Record r stands for the rows members[bounds[r] : bounds[r + 1]], which are in order.
        self.members = rows[np.argsort(record, kind="stable")]
        self.bounds = np.concatenate([[0], np.cumsum(np.bincount(record))])

    def __len__(self) -> int:
        """The number of distinct records."""
        return len(self.first)

    def part(self, records: slice) -> "Rows":
        """A run of the records, numbered from 0. Their rows keep their numbers."""
        part, bounds = copy(self), self.bounds[records.start : records.stop + 1]
        part.first, part.partition = self.first[records], self.partition[records]
        part.hashes = self.hashes[records]
        part.members, part.bounds = self.members[bounds[0] : bounds[-1]], bounds - bounds[0]
        return part

    def records(self, chosen: np.ndarray | None = None, field: str = "record") -> list[Any]:
        """The text of some records, or of all. Another `field` of the spool is read from their first rows."""
        located = self.locate(np.arange(len(self)) if chosen is None else chosen)
        found = np.empty(len(self) if chosen is None else len(chosen), object)
        batches = self.spool.batches(f"{self.side}.{field}", located)
        for (places, offsets), batch in zip(located.values(), batches, strict=True):
            found[places] = np.array(batch, object)[offsets]
        return found.tolist()

    def numbers(self, argument: str, column: str) -> np.ndarray:
        """The rows whose keys are in a column of the table that came as `argument`."""
        keys = self.spool.strings(f"{argument}.{column}")
        wanted = dict.fromkeys(keys, -1)
        for number, key in enumerate(chain.from_iterable(self.spool.batches(f"{self.side}.key"))):
            if key in wanted:
                wanted[key] = number
        for key in (key for key, number in wanted.items() if number < 0):
            shown = "NULL" if key is None else f'"{key}"'
            raise InputError(f"{argument} has the {column} {shown}, which is the key of no row")
        return np.array([wanted[key] for key in keys], np.int64)

    def record_of(self, rows: np.ndarray) -> np.ndarray:
        """The record of each of these rows, or -1 for a blank row."""
        records = np.full(len(self.keys), -1)
        records[self.members] = np.repeat(np.arange(len(self)), np.diff(self.bounds))
        return records[rows]

    def locate(self, chosen: np.ndarray) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """For each batch of the spool with any of these records: their places in `chosen`, and in it."""
        rows = self.first[chosen]
        order = np.argsort(rows)
        parts = np.split(order, np.searchsorted(rows[order], self._batch_starts[1:-1]))
        return {n: (part, rows[part] - self._batch_starts[n]) for n, part in enumerate(parts) if len(part)}

    def sample(self, most: int) -> np.ndarray:
        """Some records in order, always the same ones."""
        return np.sort(np.random.default_rng(0).permutation(len(self))[:most])


def listed_pairs(left: Rows, right: Rows, argument: str) -> tuple[np.ndarray, np.ndarray]:
    """The left and right rows of a table of pairs that came as an argument."""
    return left.numbers(argument, "left_id"), right.numbers(argument, "right_id")
