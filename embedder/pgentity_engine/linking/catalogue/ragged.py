"""Lists of lists of integers, held as two flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np


@dataclass
class Ragged:
    #: Row i is `values[bounds[i]:bounds[i + 1]]`.
    bounds: np.ndarray
    values: np.ndarray

    @classmethod
    def from_lists(cls, rows: Sequence[Sequence[int]]) -> "Ragged":
        return cls(bounds_of([len(row) for row in rows]), np.fromiter(chain.from_iterable(rows), np.int32))

    @classmethod
    def from_pairs(cls, rows: np.ndarray, values: np.ndarray, row_count: int) -> "Ragged":
        """`rows` must be sorted."""
        return cls(bounds_of(np.bincount(rows, minlength=row_count)), values.astype(np.int32))

    @classmethod
    def joined(cls, parts: Sequence["Ragged"]) -> "Ragged":
        """The rows of one part after those of another."""
        sizes = np.concatenate([part.sizes() for part in parts])
        return cls(bounds_of(sizes), np.concatenate([part.values for part in parts]))

    @classmethod
    def blank(cls, row_count: int) -> "Ragged":
        return cls(np.zeros(row_count + 1, np.int64), np.empty(0, np.int32))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.bounds[row] : self.bounds[row + 1]]

    def sizes(self) -> np.ndarray:
        return np.diff(self.bounds)

    def places(self, rows: np.ndarray) -> "Ragged":
        """For each of the rows, where its values lie."""
        starts = self.bounds[rows]
        sizes = self.bounds[rows + 1] - starts
        bounds = bounds_of(sizes)
        return Ragged(bounds, np.repeat(starts - bounds[:-1], sizes) + np.arange(bounds[-1]))

    def take(self, rows: np.ndarray) -> "Ragged":
        places = self.places(rows)
        return Ragged(places.bounds, self.values[places.values])

    def grown(self, row_count: int) -> "Ragged":
        """With empty rows at the end."""
        return Ragged(np.pad(self.bounds, (0, row_count - len(self)), "edge"), self.values)

    def spliced(self, owners: np.ndarray, *columns: tuple[np.ndarray, np.ndarray]) -> list[np.ndarray]:
        """Replaces the rows in `owners`, which is sorted and has a row for each new value.

        A column is an array that lies beside `values`, and its new values. Returns bounds, then the columns.
        """
        rows, sizes = np.unique(owners, return_counts=True)
        order = np.arange(len(self))
        order[rows] = len(self) + np.arange(len(rows))
        both = Ragged(np.append(self.bounds, self.bounds[-1] + np.cumsum(sizes)), self.values)
        places = both.places(order)
        spliced = (np.append(old, new.astype(old.dtype))[places.values] for old, new in columns)
        return [places.bounds, *spliced]

    def owners(self) -> np.ndarray:
        """The row of each value."""
        return np.repeat(np.arange(len(self)), self.sizes())


def grown(array: np.ndarray, row_count: int) -> np.ndarray:
    """A copy with rows of zeros at the end."""
    return np.concatenate([array, np.zeros((row_count - len(array), *array.shape[1:]), array.dtype)])


def bounds_of(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def places_in(sizes: np.ndarray) -> np.ndarray:
    """Counts from 0 within each run: sizes 2 and 3 give 0 1 0 1 2."""
    bounds = bounds_of(sizes)
    return np.arange(bounds[-1]) - np.repeat(bounds[:-1], sizes)


def number_pairs(major: np.ndarray, minor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Numbers distinct pairs in sorted order. Returns where each first occurs, and every pair's number."""
    codes = major.astype(np.int64) * (int(minor.max(initial=0)) + 1) + minor
    _, first, numbers = np.unique(codes, return_index=True, return_inverse=True)
    return first, numbers
