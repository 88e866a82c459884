"""Dense blocking of two embedded tables, against a pgvector HNSW index and a LATERAL join.

python -m bench.embedders.vector_search [--rows 100000]

The join is timed on a sample of the left rows, on one connection, and scaled up.
"""

import argparse
import os
from time import perf_counter

import numpy as np
import psycopg

from bench.datasets import Dataset, Table, load
from bench.harness import (
    connect,
    fetch_pairs,
    load_dataset,
    print_header,
    print_machine,
    print_row,
    scratch_server,
)

K, SAMPLE = 10, 1000
_JOIN = """
SELECT a.id AS left_id, near.id AS right_id, 0::float8 AS score, 0 AS rank
FROM a, LATERAL (SELECT b.id FROM b ORDER BY b.embedding <=> a.embedding LIMIT {k}) near WHERE a.id < {sample}
"""


def places(rows: int) -> Dataset:
    """Matching rows of `geonames`, so that the rows of the same number match."""
    whole = load("geonames")
    assert whole.right is not None
    chosen = whole.matches[np.random.default_rng(0).permutation(len(whole.matches))[:rows]]
    left, right = (
        Table(table.columns, [table.rows[row] for row in numbers])
        for table, numbers in zip((whole.left, whole.right), chosen.T, strict=True)
    )
    return Dataset("geonames", left, right, np.arange(len(chosen)).repeat(2).reshape(-1, 2))


def timed(connection: psycopg.Connection, statement: str) -> float:
    started = perf_counter()
    connection.execute(statement.encode())
    return perf_counter() - started


def pairs_of(connection: psycopg.Connection, query: str) -> tuple[float, np.ndarray, np.ndarray]:
    connection.execute("DROP TABLE IF EXISTS pairs")
    seconds = timed(connection, f"CREATE UNLOGGED TABLE pairs AS {query}")
    left, right, *_ = fetch_pairs(connection)
    return seconds, left, right


def compare(connection: psycopg.Connection, dataset: Dataset) -> None:
    rows = len(dataset.left.rows)
    call = f"SELECT * FROM block_tables('a', 'b', {K}, 'e', options => '{{{{{{}}}}}}')"
    exact_seconds, *exact = pairs_of(connection, call.format('"exact": true'))
    truth = dataset.pair_keys(*exact)

    def report(name: str, seconds: float, left: np.ndarray, right: np.ndarray, queries: int) -> None:
        kept = np.isin(truth[exact[0] < queries], dataset.pair_keys(left, right)).mean()
        matched = left[left == right]
        recall = f"{100 * len(matched) / rows:.2f}" if queries == rows else "-"
        print_row(
            name,
            f"{seconds:.1f}",
            recall,
            f"{100 * (matched < SAMPLE).sum() / SAMPLE:.1f}",
            f"{100 * kept:.2f}",
        )

    print_header("search", "seconds", "recall", "recall on the sample", "exact neighbours found")
    report("`exact`", exact_seconds, *exact, rows)
    report("default", *pairs_of(connection, call.format("")), rows)
    report("`lsh_top_k`", *pairs_of(connection, call.format('"pairing": "lsh_top_k"')), rows)
    connection.execute("SET maintenance_work_mem = '2GB'")
    connection.execute(f"ALTER TABLE b SET (parallel_workers = {(os.cpu_count() or 1) - 1})")
    building = timed(connection, "CREATE INDEX ON b USING hnsw (embedding vector_cosine_ops)")
    print_row("pgvector: building the index", f"{building:.1f}", "-", "-", "-")
    for breadth in (40, 200, 1000):
        connection.execute(f"SET hnsw.ef_search = {breadth}; SET enable_seqscan = off; SET jit = off")
        seconds, left, right = pairs_of(connection, _JOIN.format(k=K, sample=SAMPLE))
        report(f"and joining, `ef_search` {breadth}", building + seconds * rows / SAMPLE, left, right, SAMPLE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000)
    dataset = places(parser.parse_args().rows)
    print_machine()
    with scratch_server() as server:
        with connect(server) as connection:
            # The index has to fit in shared buffers, or the join would be slowed unfairly.
            connection.execute("ALTER SYSTEM SET shared_buffers = '1GB'")
        server.down()
        server.up()
        with connect(server) as connection:
            load_dataset(connection, dataset)
            print_header("step", "seconds")
            for step in (
                "train_embedder('e', '{a,b}')",
                *(f"embed_table('{table}', 'e')" for table in "abb"),
            ):
                print_row(f"`{step}`", f"{timed(connection, f'SELECT {step}'):.1f}")
            connection.execute("VACUUM ANALYZE")
            compare(connection, dataset)


if __name__ == "__main__":
    main()
