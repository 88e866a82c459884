"""Fields, which are pairs of a left and a right column, and what agreement on each is worth by chance."""

from typing import NamedTuple

import numpy as np

from pgentity_engine.matching.columns.schema import Schema
from pgentity_engine.matching.columns.words import GRAMS, Vocabulary, Words

#: In place of a column, where a field has only one.
UNPAIRED = -1

_MEASURED = ("date", "birth_date", "amount", "number", "coordinate")
_PERSONAL = ("person_name", "given_name", "family_name")
_QUANTILES = 33
# The rows of each column that show which other columns depend on it, and how a number is spread.
_SAMPLE = 4000
_INDEPENDENT = 30.0


class Fields(NamedTuple):
    """Each array has an entry for each field."""

    #: The left and the right column.
    columns: np.ndarray
    #: Whether values that are near as numbers agree in part, and whether they may be nicknames.
    measured: np.ndarray
    personal: np.ndarray
    #: At [i, j], the information in nats that is left in field j's agreement once field i agrees.
    residual: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray, schema: Schema) -> "Fields":
        """As if no field depended on another."""
        kinds = kinds_of(columns, schema)
        return cls(
            np.ascontiguousarray(columns, np.int64),
            np.array([any(kind in _MEASURED for kind in both) for both in kinds], np.bool_),
            np.array([any(kind in _PERSONAL for kind in both) for both in kinds], np.bool_),
            np.full((len(columns), len(columns)), _INDEPENDENT, np.float32),
        )


def kinds_of(columns: np.ndarray, schema: Schema) -> list[list[str]]:
    return [[side[at].kind for side, at in zip(schema, pair, strict=True) if at >= 0] for pair in columns]


class Chances(NamedTuple):
    """For each query and field: the right records that have its value, and their share per unit around it."""

    holders: np.ndarray
    densities: np.ndarray


class Frequencies(NamedTuple):
    """Of the values of the right table."""

    rows: int
    #: The values that several records have, salted by their column, and how many. The last count is for none.
    values: Vocabulary
    counts: np.ndarray
    #: Of each column's numbers.
    quantiles: np.ndarray

    @classmethod
    def of(cls, words: Words) -> "Frequencies":
        wholes = words.wholes.reshape(-1, words.columns)
        values, counts = np.unique(_salted(wholes, np.arange(words.columns))[wholes != 0], return_counts=True)
        numbers = np.sort(words.numbers.reshape(-1, words.columns)[:: words.records // _SAMPLE + 1], axis=0)
        places = np.linspace(0, (np.isfinite(numbers).sum(axis=0) - 1).clip(0), _QUANTILES).astype(np.int64)
        return cls(
            words.records,
            Vocabulary(values[counts > 1]),
            np.append(counts[counts > 1], 1).astype(np.float32),
            np.nan_to_num(np.take_along_axis(numbers, places, axis=0).T),
        )

    @classmethod
    def none(cls, columns: int) -> "Frequencies":
        nothing = Vocabulary(np.empty(0, np.uint64))
        return cls(1, nothing, np.ones(1, np.float32), np.zeros((columns, _QUANTILES)))

    def holders(self, wholes: np.ndarray, right_columns: np.ndarray) -> np.ndarray:
        return self.counts[self.values.features(_salted(wholes, right_columns)) - GRAMS]

    def chances(self, fields: Fields, words: Words, queries: np.ndarray) -> Chances:
        ours, theirs = fields.columns.clip(0).T
        values = queries[:, None] * words.columns + ours
        densities = np.ones(values.shape, np.float32)
        for field in np.flatnonzero(fields.measured):
            edges = self.quantiles[theirs[field]]
            middle = np.searchsorted(edges, words.numbers[values[:, field]]).clip(2, _QUANTILES - 3)
            densities[:, field] = 4 / _QUANTILES / (edges[middle + 2] - edges[middle - 2]).clip(1e-9, 1e30)
        return Chances(self.holders(words.wholes[values], theirs), densities)


def _salted(wholes: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return (wholes ^ columns.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)) | np.uint64(1)


def residual_information(words: Words, columns: np.ndarray) -> np.ndarray:
    """Rows that share a street share a town, so the town adds nothing. Duplicates share both too, and so a
    pair of rows counts only as far as its other columns differ."""
    residual = np.full((len(columns), len(columns)), _INDEPENDENT, np.float32)
    wholes = words.wholes.reshape(-1, words.columns)
    for field, column in enumerate(columns):
        if column == UNPAIRED:
            continue
        # A sample of values, and not of rows, keeps the rows of a street together.
        keys = wholes[: 50 * _SAMPLE, column]
        rows = np.flatnonzero(keys)
        if len(rows) > _SAMPLE:
            rows = rows[np.argpartition(keys[rows], _SAMPLE)[:_SAMPLE]]
        rows = rows[np.lexsort((rows * 2654435761 % (1 << 32), keys[rows]))]
        together = keys[rows[1:]] == keys[rows[:-1]]
        one, other = wholes[rows[1:][together]], wholes[rows[:-1][together]]
        known = (one != 0) & (other != 0)
        known[:, column] = False
        differ = known & (one != other)
        rest = [part.sum(axis=1, keepdims=True) - part for part in (differ, known)]
        strangers = known * ((rest[0] + 0.05) / (rest[1] + 0.1)) ** 2
        agreeing = (strangers * ~differ).sum(axis=0) / (strangers.sum(axis=0) + 1)
        residual[field] = -np.log(agreeing[columns].clip(np.exp(-_INDEPENDENT)))
    return residual
