"""A table with the entity of each row."""

from dataclasses import dataclass

import numpy as np

from bench.datasets import Table


@dataclass
class Side:
    table: Table
    #: Rows of one entity match.
    entities: np.ndarray

    def rows(self, kept: np.ndarray) -> "Side":
        return Side(Table(self.table.columns, [self.table.rows[at] for at in kept]), self.entities[kept])

    def columns(self, kept: list[int]) -> "Side":
        rows = [[row[at] for at in kept] for row in self.table.rows]
        return Side(Table([self.table.columns[at] for at in kept], rows), self.entities)

    def __add__(self, other: "Side") -> "Side":
        table = Table(self.table.columns, self.table.rows + other.table.rows)
        return Side(table, np.concatenate([self.entities, other.entities]))
