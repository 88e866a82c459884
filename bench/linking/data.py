"""The linking sets: reading them, loading them as tables, and scoring links on them."""

import gzip
import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import psycopg

from bench.datasets import data_folder

#: A link or a label: document, start, end and entity, with offsets as in Python.
Link = tuple[str, int, int, str]

_CATALOGUE = {
    "entities": "id text, title text, description text, types text[], popularity float8",
    "aliases": "alias text, entity_id text, count int",
    "relations": "subject text, relation text, object text",
}


def path(name: str, part: str) -> Path:
    return data_folder() / "linking" / name / f"{part}.jsonl.gz"


def read(name: str, part: str) -> list[dict[str, Any]]:
    with gzip.open(path(name, part), "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def labels(documents: list[dict[str, Any]]) -> set[Link]:
    return {
        (document["id"], m["start"], m["end"], m["entity_id"])
        for document in documents
        for m in document["mentions"]
    }


@cache
def ranked_aliases(name: str) -> dict[str, list[str]]:
    """Each alias's entities in the file's order, in which the first is the prior's choice."""
    ranked = defaultdict(list)
    for row in read(name, "aliases"):
        ranked[row["alias"]].append(row["entity_id"])
    return dict(ranked)


def load_catalogue(connection: psycopg.Connection, name: str) -> None:
    """Makes the tables entities, aliases, relations, train and train_mentions."""
    for table, columns in _CATALOGUE.items():
        names = [column.split()[0] for column in columns.split(", ")]
        _load(
            connection, table, columns, ([row.get(column) for column in names] for row in read(name, table))
        )
    load_texts(connection, "train", read(name, "train"))


def load_texts(connection: psycopg.Connection, table: str, documents: list[dict[str, Any]]) -> None:
    _load(
        connection,
        table,
        "id text, text text",
        ((document["id"], document["text"]) for document in documents),
    )
    _load(
        connection,
        f"{table}_mentions",
        "document_id text, start_pos int, length int, entity_id text",
        ((document, start + 1, end - start, entity) for document, start, end, entity in labels(documents)),
    )


def _load(connection: psycopg.Connection, table: str, columns: str, rows: Iterable[Any]) -> None:
    connection.execute(f"DROP TABLE IF EXISTS {table} CASCADE; CREATE TABLE {table} ({columns})")
    with connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def accuracies(links: set[Link], gold: set[Link], uses: Counter[str]) -> list[str]:
    """In percent, for all entities and for torso, tail and unseen ones. No link counts as a wrong one."""
    limits = (0, float("inf")), (11, 1000), (1, 10), (0, 0)
    slices = [{label for label in gold if low <= uses[label[3]] <= high} for low, high in limits]
    return [f"{100 * len(links & labels) / len(labels):.1f}" if labels else "" for labels in slices]


def end_to_end(links: set[Link], gold: set[Link]) -> list[str]:
    """Precision, recall and F1 in percent. Span and entity must both be right."""
    right = 100 * len(links & gold)
    return [
        f"{figure:.1f}"
        for figure in (right / len(links), right / len(gold), 2 * right / (len(links) + len(gold)))
    ]
