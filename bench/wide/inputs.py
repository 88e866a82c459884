"""Generated inputs, from seeds that neither the ranker nor any other benchmark uses."""

import random
from functools import cache
from typing import NamedTuple

import numpy as np
import psycopg

from bench import harness
from bench.datasets import Dataset, Table
from bench.training.generated import generate


class Size(NamedTuple):
    rows: int
    embedded_rows: int
    entities: int
    texts: int

    def __str__(self) -> str:
        return (
            f"tables of {self.rows:,} rows, or {self.embedded_rows:,} for embedders; "
            f"{self.entities:,} entities, and {self.texts:,} texts of about 100 words"
        )


SIZES = {"small": Size(1000, 1000, 1000, 20), "large": Size(100_000, 20_000, 20_000, 200)}
COLUMNS = ("name_0", "address_1", "category_2", "date_3")
_SEED = 77_000_001
_MENTIONING = [
    "The council of {} met on Tuesday to discuss the new budget.",
    "Trains to {} were delayed for most of the morning.",
    "She grew up in {} and still visits her family there every summer.",
    "A spokesman said that the factory near {} would close by the end of the year.",
    "Police in {} have asked witnesses to come forward.",
]
PLAIN = [
    "No date has been set for a decision.",
    "Prices have risen by about a tenth since last spring, according to the report.",
    "Not everyone agrees that the plan will work.",
]


@cache
def two_tables(rows: int) -> Dataset:
    """Each entity is once in each, with a name, an address, a category and a date."""
    kinds = [it.partition("_")[0] for it in COLUMNS]
    left, right, *entities = generate(_SEED, rows, lambda: (1, 1), kinds, damage=0.8)
    return Dataset("generated", left, right, np.column_stack([np.argsort(it) for it in entities]))


def one_table(rows: int) -> Table:
    """Each entity is in it twice."""
    both = two_tables(rows)
    left, right = both.matches[: rows // 2].T
    return Table(
        both.left.columns, [both.left.rows[it] for it in left] + [both.right.rows[it] for it in right]
    )


def load_catalogue(connection: psycopg.Connection, size: Size) -> None:
    """Places, of which some share a name, with a graph and labelled texts. `additions` has 100 more."""
    rng, count = random.Random(_SEED), size.entities
    rows = generate(_SEED, count + 100, lambda: (1, 0), ["name", "category"], damage=0.01)[0].rows
    places = [[name.title() or "Nowhere", f"a town in {region.title()}"] for name, region in rows]
    harness.load_table(connection, "entities", Table(["title", "description"], places[:count]))
    harness.load_table(connection, "additions", Table(["title", "description"], places[count:]))
    connection.execute(f"UPDATE additions SET id = id + {count}")
    edges = [[str(it), "near", str(rng.randrange(count))] for it in range(count)]
    harness.load_table(connection, "relations", Table(["subject", "relation", "object"], edges))
    texts, mentions = [], []
    for number in range(size.texts):
        text = ""
        for sentence in rng.choices(_MENTIONING + PLAIN, k=9):
            if "{}" in sentence:
                entity = int(count ** rng.random()) - 1
                start, name = len(text) + sentence.index("{}") + 1, places[entity][0]
                mentions.append((number, start, len(name), entity))
                sentence = sentence.format(name)
            text += f"{sentence} "
        texts.append([text])
    harness.load_table(connection, "documents", Table(["text"], texts))
    names = "document_id", "start_pos", "length", "entity_id"
    harness.store_columns(connection, "mentions", **dict(zip(names, np.array(mentions).T, strict=True)))
