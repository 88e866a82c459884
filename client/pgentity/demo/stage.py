"""Loads the demo's tables, and prints its queries with their results."""

from collections.abc import Iterable, Sequence
from textwrap import dedent, indent
from time import perf_counter
from typing import Any

import psycopg

from pgentity.platforms import say
from pgentity_engine.protocol.errors import Error

_SCHEMA = "pgentity_demo"
_MARK = "Made by pgentity demo"


class Stage:
    def __init__(self, connection: psycopg.Connection) -> None:
        self.connection = connection
        connection.add_notice_handler(lambda notice: say(f"NOTICE:  {notice.message_primary}"))
        connection.execute(f"SET search_path = {_SCHEMA}, public")
        if not connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", [_SCHEMA]).fetchone():
            connection.execute(f"CREATE SCHEMA {_SCHEMA}")
        print(f"-- The demo's tables are in the schema {_SCHEMA}.\n")

    def load(self, table: str, columns: str, rows: Iterable[Sequence[Any]]) -> None:
        """Makes a table, or fills again the one that an earlier demo made."""
        name = f"{_SCHEMA}.{table}"
        with self.connection.transaction(), self.connection.cursor() as cursor:
            exists = "SELECT obj_description(oid, 'pg_class') FROM pg_class WHERE oid = to_regclass(%s)"
            if cursor.execute(exists, [name]).fetchone() not in (None, (_MARK,)):
                raise Error(f"table {name} was not made by the demo", "Rename it, or use another --dir.")
            cursor.execute(
                f"SET LOCAL client_min_messages = warning; CREATE TABLE IF NOT EXISTS {name} ({columns});"
                f"COMMENT ON TABLE {name} IS '{_MARK}'; TRUNCATE {name}".encode()
            )
            with cursor.copy(f"COPY {name} FROM STDIN".encode()) as copy:
                for row in rows:
                    copy.write_row(row)
            cursor.execute(f"ANALYZE {name}".encode())

    def run(self, about: str, query: str) -> None:
        query = dedent(query).strip()
        print(indent(dedent(about).strip(), "-- "), query + ";", "", sep="\n", flush=True)
        started = perf_counter()
        cursor = self.connection.execute(query.encode())
        seconds = perf_counter() - started
        lines = [[column.name for column in cursor.description or ()], *([*map(str, row)] for row in cursor)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        for line in lines:
            print("  " + "  ".join(map(str.ljust, line, widths)).rstrip())
        print(f"  ({seconds:.2f} s)\n", flush=True)
