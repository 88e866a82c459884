"""What a linker's vectors are good for. See docs/models.md."""

import argparse

import numpy as np
import psycopg
from sklearn.metrics import roc_auc_score

from bench import harness
from bench.harness import print_header, print_row
from bench.linking import data

_SAMPLE = 500
_SPANS = "'texts', 'text', 'places', mentions => 'texts_mentions', min_score => 0"


def fetch(connection: psycopg.Connection, columns: str, source: str) -> list[np.ndarray]:
    """The columns as arrays, and then the embeddings as a matrix."""
    rows = connection.execute(f"SELECT {columns}, vector_send(embedding) FROM {source}", binary=True)
    *others, sent = zip(*rows, strict=True)
    vectors = np.frombuffer(b"".join(sent), ">f4").reshape(len(sent), -1)[:, 1:]
    return [*map(np.array, others), vectors.astype(np.float32)]


def percent(hits: np.ndarray | float) -> str:
    return f"{100 * np.mean(hits):.1f}"


def entity_quality(ids: np.ndarray, vectors: np.ndarray) -> None:
    facts = {"types": {entity["id"]: " ".join(entity["types"]) for entity in data.read("places", "entities")}}
    for edge in data.read("places", "relations"):
        facts.setdefault(edge["relation"], {})[edge["subject"]] = edge["object"]
    draw = np.random.default_rng(0)
    asked = draw.choice(np.flatnonzero([key in facts["in_state"] for key in ids]), _SAMPLE, replace=False)
    similarities = vectors[asked] @ vectors.T
    similarities[np.arange(_SAMPLE), asked] = -1
    nearest = np.argpartition(-similarities, 10)[:, :10]
    print_header("share the same", "ten nearest entities", "any ten")
    for fact in ("in_state", "in_country", "types"):
        values = np.array([facts[fact].get(key, "") for key in ids])
        others = nearest, draw.integers(len(ids), size=nearest.shape)
        print_row(fact, *(percent(values[rows] == values[asked, None]) for rows in others))


def mention_quality(connection: psycopg.Connection, ids: np.ndarray, entities: np.ndarray) -> None:
    documents, names, linked, gold, vectors = fetch(
        connection,
        "source_id, lower(mention), m.entity_id, g.entity_id",
        f"""embed_mentions_in({_SPANS}) m JOIN texts_mentions g
            ON (document_id, g.start_pos, g.length) = (source_id, m.start_pos, m.length)
            ORDER BY 1, m.start_pos""",
    )
    apart, same = documents[:, None] != documents, gold[:, None] == gold
    namesakes, repeated = apart & (names[:, None] == names), (apart & same).any(1)
    print_header(f"{len(gold):,} mentions", "nearest entity", "nearest mention", "namesakes, AUC")
    for title, similarities, chosen in (
        ("vectors", vectors @ vectors.T, ids[(vectors @ entities.T).argmax(1)]),
        ("equal links", linked[:, None] == linked, linked),
        ("equal spelling", names[:, None] == names, None),
    ):
        print_row(
            title,
            "" if chosen is None else percent(chosen == gold),
            percent((gold[np.where(apart, similarities, -1).argmax(1)] == gold)[repeated]),
            percent(roc_auc_score(same[namesakes], similarities[namesakes])),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    split = parser.parse_args().split
    harness.print_machine()
    with harness.scratch_server() as server, harness.connect(server) as connection:
        data.load_catalogue(connection, "places")
        data.load_texts(connection, "texts", data.read("places", split))
        connection.execute(
            "SELECT train_linker('places', 'entities', 'aliases', 'relations', 'train', 'train_mentions')"
        )
        connection.execute("SELECT embed_entities('places', 'vectors')")
        ids, vectors = fetch(connection, "entity_id", "vectors ORDER BY 1")
        entity_quality(ids, vectors)
        mention_quality(connection, ids, vectors)


if __name__ == "__main__":
    main()
