"""What every search returns."""

from typing import NamedTuple

import numpy as np

#: The highest score of a pair that is not an exact copy.
BELOW_ONE = 0.999999


class Neighbours(NamedTuple):
    """A row for each query, in any order, with no record twice. A higher score is better."""

    #: int32, with -1 where there is none.
    records: np.ndarray
    scores: np.ndarray

    def order(self, count: int) -> np.ndarray:
        """The places of the best of each row, and then of its gaps. Equal scores keep their order."""
        return np.argsort(np.where(self.records < 0, np.inf, -self.scores), axis=1, kind="stable")[:, :count]

    def best(self, count: int) -> "Neighbours":
        places = self.order(count) + np.arange(len(self.records))[:, None] * self.records.shape[1]
        return Neighbours(self.records.take(places), self.scores.take(places))

    def without(self, records: np.ndarray) -> "Neighbours":
        """Takes one record from each row."""
        return self._replace(records=np.where(self.records == records[:, None], np.int32(-1), self.records))

    def below_one(self) -> "Neighbours":
        return self._replace(scores=self.scores.clip(max=BELOW_ONE))

    def renumbered(self, start: int) -> "Neighbours":
        return self._replace(records=renumbered(self.records, start))

    def joined(self, other: "Neighbours") -> "Neighbours":
        return Neighbours(*map(np.hstack, zip(self, other, strict=True)))

    def share_of(self, wanted: np.ndarray, worth: np.ndarray) -> float:
        """How much of the worth of some wanted records, given row by row, is here."""
        rows = np.arange(len(wanted))[:, None] << 32
        return float(1 - worth[~np.isin(rows + wanted, rows + self.records)].sum() / (worth.sum() + 1e-9))


def union(*found: Neighbours) -> Neighbours:
    """Each row's records once, in order of their numbers, with the score of the first search to find them."""
    records, scores = (np.concatenate(parts, axis=1) for parts in zip(*found, strict=True))
    places = np.sort(records.astype(np.int64) << 32 | np.arange(records.shape[1]), axis=1)
    records = (places >> 32).astype(np.int32)
    records[:, 1:][records[:, 1:] == records[:, :-1]] = -1
    return Neighbours(records, np.take_along_axis(scores, places & 0xFFFFFFFF, axis=1))


def renumbered(records: np.ndarray, start: int) -> np.ndarray:
    """A shard's records by their numbers in the whole table. Gaps stay gaps."""
    return np.where(records < 0, records, records + np.int32(start))


def exact_copies_first(found: Neighbours, copies: np.ndarray) -> Neighbours:
    """Gives each query its copy, which a search may have missed, and a higher score than any other record."""
    scores = np.where(copies[:, None] < 0, found.scores, found.below_one().scores)
    return Neighbours(
        np.column_stack([copies, found.without(copies).records]),
        np.column_stack([np.ones(len(copies)), scores]),
    )
