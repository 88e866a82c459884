"""A server for benchmarks, and how time and memory are measured on it."""

import os
import platform
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from time import perf_counter

import numpy as np
import psutil
import psycopg
from psycopg import sql

from bench.datasets import Dataset, Table
from pgentity.server import Server


@contextmanager
def scratch_server() -> Iterator[Server]:
    """A new embedded server with its default settings, removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="pgentity-bench-") as folder:
        Path(folder).chmod(0o755)
        server = Server(Path(folder))
        try:
            server.up()
            yield server
        finally:
            server.down()


def connect(server: Server) -> psycopg.Connection:
    return psycopg.connect(server.require_dsn(), autocommit=True)


def load_table(connection: psycopg.Connection, name: str, table: Table) -> None:
    """The key is the row's number, every other column is text, and an empty value is NULL."""
    columns = sql.SQL(", ").join(
        sql.SQL("{} text").format(sql.Identifier(column)) for column in table.columns
    )
    target = sql.Identifier(name)
    connection.execute(
        sql.SQL("DROP TABLE IF EXISTS {0}; CREATE TABLE {0} (id int, {1})").format(target, columns)
    )
    with connection.cursor().copy(sql.SQL("COPY {} FROM STDIN").format(target)) as copy:
        for number, row in enumerate(table.rows):
            copy.write_row([number, *(value or None for value in row)])
    connection.execute(sql.SQL("ALTER TABLE {} ADD PRIMARY KEY (id)").format(target))
    connection.execute(sql.SQL("VACUUM ANALYZE {}").format(target))


def load_dataset(connection: psycopg.Connection, dataset: Dataset) -> str:
    """Loads tables a and b, and returns the start of the call that blocks them, up to its argument k."""
    load_table(connection, "a", dataset.left)
    if dataset.right is None:
        return "dedupe_table('a'"
    load_table(connection, "b", dataset.right)
    return "block_tables('a', 'b'"


def _binary_row(**kinds: str) -> np.dtype:
    """A row of numbers with no NULL, as binary COPY lays it out."""
    fields = (field for name, kind in kinds.items() for field in ((f"{name}_size", ">i4"), (name, kind)))
    return np.dtype([("count", ">i2"), *fields])


def fetch_columns(connection: psycopg.Connection, query: str, **kinds: str) -> tuple[np.ndarray, ...]:
    """`kinds` has NumPy's name for the type of each column, such as >i4."""
    with connection.cursor().copy(f"COPY ({query}) TO STDOUT (FORMAT binary)") as copy:
        rows = np.frombuffer(memoryview(b"".join(copy))[19:-2], _binary_row(**kinds))
    return tuple(rows[name].astype(float if "f" in kind else int) for name, kind in kinds.items())


def store_columns(connection: psycopg.Connection, table: str, **columns: np.ndarray) -> None:
    """Makes a table of int and float8 columns, by the fastest way there is from NumPy."""
    floats = {name: values.dtype.kind == "f" for name, values in columns.items()}
    layout = _binary_row(**{name: ">f8" if is_float else ">i4" for name, is_float in floats.items()})
    rows = np.empty(len(next(iter(columns.values()))), layout)
    rows["count"] = len(columns)
    for name, values in columns.items():
        rows[name], rows[f"{name}_size"] = values, layout[name].itemsize
    listed = ", ".join(f"{name} {'float8' if is_float else 'int'}" for name, is_float in floats.items())
    connection.execute(f"CREATE TABLE {table} ({listed})")
    with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT binary)") as copy:
        copy.write(b"PGCOPY\n\xff\r\n" + bytes(9) + rows.tobytes() + b"\xff\xff")


def fetch_pairs(connection: psycopg.Connection, table: str = "pairs") -> tuple[np.ndarray, ...]:
    """The columns left_id, right_id, score and rank."""
    query = f"SELECT left_id::int, right_id::int, score, rank FROM {table}"
    return fetch_columns(connection, query, left=">i4", right=">i4", score=">f8", rank=">i4")


@dataclass
class Cost:
    seconds: float = 0.0
    megabytes: float = 0.0


def _resident(process: psutil.Process) -> int:
    """A worker may end at any moment, and the others must still count."""
    with suppress(psutil.NoSuchProcess):
        return process.memory_info().rss
    return 0


@contextmanager
def measured(processes: Callable[[], Iterable[psutil.Process]]) -> Iterator[Cost]:
    """Wall time, and the peak of the processes' summed resident memory, sampled 50 times a second."""
    cost, done = Cost(), threading.Event()

    def watch() -> None:
        for sample in count():
            # Finding the processes costs far more than reading their memory, and would slow what is timed.
            if sample % 10 == 0:
                watched = list(processes())
            cost.megabytes = max(cost.megabytes, sum(map(_resident, watched)) / 2**20)
            if done.wait(0.02):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    started = perf_counter()
    try:
        yield cost
    finally:
        cost.seconds = perf_counter() - started
        done.set()
        watcher.join()


def engine_pool(server: Server) -> psutil.Process:
    (pool,) = (
        process
        for process in psutil.process_iter(["cmdline", "cwd"])
        if process.info["cwd"] == str(server.data)
        and "pgentity_engine.runtime.pool" in process.info["cmdline"]
    )
    return pool


def warm_up(connection: psycopg.Connection) -> None:
    connection.execute(
        "CREATE TEMP TABLE warm (id, name) AS VALUES (1, 'a b'), (2, 'a c'); SELECT dedupe_table('warm')"
    )


def timed_query(server: Server, query: str) -> Cost:
    """Runs a statement on a new connection to a warm engine. Memory is the backend's plus the engine's."""
    with connect(server) as connection:
        warm_up(connection)
    pool = engine_pool(server)
    with connect(server) as connection:
        backend = psutil.Process(connection.info.backend_pid)
        with measured(lambda: [backend, pool, *pool.children()]) as cost:
            connection.execute(query)
    return cost


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    """Starts a Markdown table."""
    print()
    print_row(*titles)
    print("|---|" + "--:|" * (len(titles) - 1))


def print_machine() -> None:
    memory = psutil.virtual_memory().total / 2**30
    print(
        f"{os.cpu_count()} cores ({platform.machine()}), {memory:.0f} GB, Python {platform.python_version()}"
    )
