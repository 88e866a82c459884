"""Makes one call through each interface that has it."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import psycopg
import sqlalchemy as sa
from pgvector.psycopg import register_vector
from psycopg import sql
from psycopg.types.json import Jsonb

import pgentity.sqlalchemy as helpers
from bench.wide.dbt import Project
from bench.wide.inputs import SIZES
from bench.wide.times import Results, Time, once, typical
from pgentity.server import Server

_EMPTY = """
DROP SCHEMA IF EXISTS marts, work CASCADE; CREATE SCHEMA work; SET search_path = work, public;
ALTER DATABASE pgentity SET search_path = work, public; SELECT drop_model(name) FROM pgentity.models;
CREATE TABLE two (id, name) AS VALUES (1, 'Acme Tools'), (2, 'Acme Tool Co')
"""
_SAME = "the SQL call"


class Stage:
    """An empty schema and folder, for one part at one size."""

    def __init__(
        self,
        server: Server,
        connection: psycopg.Connection,
        folder: Path,
        size: str,
        through: Sequence[str],
        results: Results,
    ) -> None:
        self.connection, self.folder, self.dsn = connection, folder, server.require_dsn()
        self.size, self.small, self.through = SIZES[size], size == "small", through
        self.add = partial(results.add, size=size)
        self.dbt = Project(folder / "dbt", connection)
        #: Runs before each timing, to warm the worker that the pool will choose, which may be a new one.
        self.warm_up = "SELECT dedupe_table('two')"
        connection.execute(_EMPTY)
        register_vector(connection)
        # On the same connection, whose transactions are left to `once`.
        engine = sa.create_engine(
            "postgresql+psycopg://", creator=lambda: connection, pool_reset_on_return=None
        )
        self._alchemy = engine.connect()

    def once(self, work: Callable[[], object] | str, name: str = "", keep: bool = False) -> Time:
        """What it writes is undone, unless it is to `keep` it."""
        with self.connection.transaction(force_rollback=not keep):
            return once(partial(self._fetch, work) if isinstance(work, str) else work, name)

    def time(self, work: Callable[[], object] | str, name: str = "") -> Time:
        return typical(lambda: self.once(work, name))

    def _fetch(self, statement: str) -> object:
        cursor = self.connection.execute(statement.encode())
        return cursor.description and cursor.fetchall()

    def ours(self, work: Callable[[], object] | str, keep: bool = False) -> Time:
        self.once(self.warm_up)
        return self.once(work, _SAME, keep) if keep else self.time(work, _SAME)

    def call(
        self, function: str, peer: Time, note: str = "", bulk: bool = False, keep: bool = False, **given: Any
    ) -> Time:
        """Times a function in SQL, SQLAlchemy and dbt. An argument that is an iterator changes with each run.

        A `bulk` result goes into a table. Only that can cost an interface more at the large size, so no other
        call is repeated there. Nor is one whose writes are to `keep`.
        """

        def arguments() -> dict[str, Any]:
            return {name: next(it) if isinstance(it, Iterator) else it for name, it in given.items()}

        def fetch(start: str = "") -> object:
            return self._fetch(start + self.query(function, **arguments()))

        def select() -> object:
            return self._alchemy.execute(sa.select(getattr(helpers, function)(**arguments()))).all()

        title = f"`{function}`{note and ', '}{note}"
        ours = self.ours(partial(fetch, "CREATE TABLE result AS " * bulk), keep)
        self.add("sql", title, ours=ours, peer=peer)
        if keep or not (bulk or self.small):
            return ours
        if "sqlalchemy" in self.through and hasattr(helpers, function):
            plain = self.ours(fetch) if bulk else ours
            self.add("sqlalchemy", title, ours=self.ours(select), peer=plain)
        if "dbt" in self.through and self.dbt.has(function):
            self.once(self.warm_up)
            self.add("dbt", title, ours=self.dbt.time(function, arguments()), peer=ours)
        return ours

    def query(self, function: str, **arguments: Any) -> str:
        listed = (
            f"{name} => {sql.Literal(Jsonb(it) if isinstance(it, dict) else it).as_string(self.connection)}"
            for name, it in arguments.items()
        )
        return f"SELECT * FROM {function}({', '.join(listed)})"

    def export(self, *tables: str) -> None:
        """Writes TABLE.csv for each."""
        for table in tables:
            with self.connection.cursor().copy(f"COPY {table} TO STDOUT (FORMAT csv, HEADER)") as copy:
                (self.folder / f"{table}.csv").write_bytes(b"".join(copy))

    def process(self, module: str, line: str) -> str:
        """Runs `python -m`, with {} in a word standing for the folder. Returns what it prints."""
        words = [word.replace("{}", str(self.folder)) for word in line.split()]
        dsn = ["--dsn", self.dsn] * (words[-1] == "--dsn")
        command = [sys.executable, "-m", module, *words[: len(words) - bool(dsn)], *dsn]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def command(self, title: str, line: str, peer: Callable[[], Time]) -> None:
        """Times `pgentity LINE`. A line that ends in --dsn reads tables, and may write the table `result`."""

        def run() -> Time:
            try:
                return once(lambda: self.process("pgentity", line))
            finally:
                self.connection.execute("DROP TABLE IF EXISTS result")

        if (interface := "dsn" if line.endswith("--dsn") else "files") in self.through:
            self.add(interface, title, ours=typical(run), peer=peer())
