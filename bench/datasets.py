"""The benchmark sets, read from the folder that PGENTITY_DATA names."""

import csv
import gzip
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

_OTHER_FAMILIES = {"geonames": "places", "alternate_names": "places", "musicbrainz": "music"}


def data_folder() -> Path:
    folder = Path(os.environ.get("PGENTITY_DATA", ""))
    if not (folder / "blocking").is_dir():
        sys.exit("Set PGENTITY_DATA to the folder that holds blocking/ and linking/; see docs/benchmarks.md.")
    return folder


@dataclass
class Table:
    """Rows are known by their numbers, and hold no key."""

    columns: list[str]
    rows: list[list[str]]

    def texts(self, separator: str = " ") -> list[str]:
        return [separator.join(row) for row in self.rows]


@dataclass
class Dataset:
    name: str
    left: Table
    #: None in a single table.
    right: Table | None
    #: The row numbers of each true pair.
    matches: np.ndarray
    #: Where only a sample of pairs has been labelled, those pairs. No other is judged.
    labelled: np.ndarray | None = None

    def is_match(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.isin(self.pair_keys(left, right), self.pair_keys(*self.matches.T))

    def recall(self, left: np.ndarray, right: np.ndarray) -> float:
        return float(np.isin(self.pair_keys(*self.matches.T), self.pair_keys(left, right)).mean())

    def pair_keys(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        if self.right is None:
            left, right = np.minimum(left, right), np.maximum(left, right)
        return left.astype(np.int64) << 32 | right


def baselines() -> dict[str, dict[str, str]]:
    """The best peer's figures for each blocking set."""
    with (data_folder() / "blocking/baselines.csv").open() as file:
        return {row["set"]: row for row in csv.DictReader(file)}


def decisions() -> dict[str, dict[str, str]]:
    """The family of each set whose decisions are judged, and the F1 of the best peer and of version 0.1.0."""
    with (data_folder() / "blocking/decisions.csv").open() as file:
        return {row["set"]: row for row in csv.DictReader(file)}


def family_of(name: str) -> str | None:
    """A variant of a set, such as a dirty or a larger one, is of that set's family."""
    families = {known: row["family"] for known, row in decisions().items()} | _OTHER_FAMILIES
    return next((family for known, family in families.items() if name.startswith(known)), None)


def load(name: str) -> Dataset:
    folder = data_folder() / "blocking" / name
    left, left_ids = _table(folder / "a.csv.gz")
    right, right_ids = _table(folder / "b.csv.gz") if (folder / "b.csv.gz").exists() else (None, left_ids)
    matches, labelled = (
        np.array([(left_ids[row[0]], right_ids[row[1]]) for row in _read(path)[1:]])
        if path.exists()
        else None
        for path in (folder / "matches.csv.gz", folder / "labelled.csv.gz")
    )
    return Dataset(name, left, right, matches, labelled)


def _table(path: Path) -> tuple[Table, dict[str, int]]:
    header, *rows = _read(path)
    return Table(header[1:], [row[1:] for row in rows]), {row[0]: number for number, row in enumerate(rows)}


def _read(path: Path) -> list[list[str]]:
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.reader(file))
