"""Runs a peer on a set, for its neighbours, its time and its memory."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from time import perf_counter

import numpy as np
import psutil
import psycopg

from bench.datasets import Dataset
from bench.harness import measured
from bench.matching.libraries import Result, Search, bm25s, sparse_dot_topn, within

__all__ = ["Result", "bm25s", "run_library", "run_pg_trgm", "sparse_dot_topn"]


def _texts(dataset: Dataset, k: int) -> tuple[list[str], list[str], int]:
    left = dataset.left.texts()
    right = dataset.right.texts() if dataset.right else left
    return left, right, min(k + (right is left), len(right))


def _run(peer: Callable[..., Search], dataset: Dataset, k: int, seconds: float) -> Result:
    # Imports and compilation are not timed.
    peer(["warm up"], ["warm up", "up"], 1)(np.array([0]))
    left, right, count = _texts(dataset, k)
    with measured(lambda: [psutil.Process()]) as cost:
        started = perf_counter()
        search = peer(left, right, count)
        result = within(seconds, len(left), search, perf_counter() - started)
    result.megabytes = cost.megabytes
    return result


def run_library(peer: Callable[..., Search], dataset: Dataset, k: int, seconds: float) -> Result:
    """In a new process, so that its memory is its own. Reading and writing tables is not timed."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_run, peer, dataset, k, seconds).result()


def run_pg_trgm(connection: psycopg.Connection, dataset: Dataset, k: int, seconds: float) -> Result:
    """Nearest neighbours from a GiST index, in one backend."""
    left, right, count = _texts(dataset, k)
    connection.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm; CREATE TEMP TABLE texts (id int, body text)")
    with connection.cursor().copy("COPY texts FROM STDIN") as copy:
        for row in enumerate(right):
            copy.write_row(row)

    def search(asked: np.ndarray) -> np.ndarray:
        query = """SELECT ARRAY(SELECT id FROM texts ORDER BY body <-> asked LIMIT %s)
                   FROM unnest(%s::text[]) asked"""
        return np.array([ids for (ids,) in connection.execute(query, [count, [left[row] for row in asked]])])

    with measured(lambda: [psutil.Process(connection.info.backend_pid)]) as cost:
        started = perf_counter()
        connection.execute(
            "CREATE INDEX ON texts USING gist (body gist_trgm_ops(siglen = 256)); ANALYZE texts"
        )
        result = within(seconds, len(left), search, perf_counter() - started)
    connection.execute("DROP TABLE texts")
    result.megabytes = cost.megabytes
    return result
