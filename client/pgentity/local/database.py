"""A connection that answers queries as PL/Python's SPI does, all in one transaction and one snapshot."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import dict_row
from psycopg.types.string import StrDumper

from pgentity_engine.protocol.errors import Error, InputError

_OLDEST = 15
# The connection is silent while the engine works, and a firewall may drop it for that.
_DEFAULTS = {"keepalives_idle": 60, "fallback_application_name": "pgentity"}
_BEGIN = """
SET LOCAL idle_in_transaction_session_timeout = 0;
SET LOCAL cursor_tuple_fraction = 1
"""
_FIND = """
SELECT oid, oid::pg_catalog.regclass::pg_catalog.text AS quoted, relkind AS kind
FROM pg_catalog.pg_class WHERE oid = pg_catalog.to_regclass($1)
"""


class Database:
    def __init__(self, connection: psycopg.Connection[dict[str, Any]]) -> None:
        self._connection = connection
        connection.adapters.register_dumper(str, StrDumper)

    def query(self, sql: str, *parameters: str | bytes | None) -> list[dict[str, Any]]:
        with psycopg.RawCursor(self._connection) as cursor:
            cursor.execute(sql.encode(), parameters or None)
            return cursor.fetchall() if cursor.description is not None else []

    def batches(self, sql: str, size: int) -> Iterator[list[dict[str, Any]]]:
        self.query(f"DECLARE pgentity_rows NO SCROLL CURSOR FOR {sql}")
        while rows := self.query(f"FETCH {size} FROM pgentity_rows"):
            yield rows
        self.query("CLOSE pgentity_rows")

    def begin(self, writes: bool, lock: str | None) -> None:
        """A lock takes no snapshot. So one who waits for it here sees all that its holder wrote."""
        self.query(f"BEGIN ISOLATION LEVEL REPEATABLE READ{'' if writes else ', READ ONLY'}; {_BEGIN}")
        if lock:
            self.query(lock)

    def find(self, name: str) -> str:
        """The OID of a table that is named as in SQL."""
        if not (found := self.query(_FIND, name)):
            raise InputError(
                f'database "{self._connection.info.dbname}" has no table or view {name}',
                "Name a table as in SQL. A file's name ends in .csv or .parquet, or has a slash in it.",
            )
        if found[0]["kind"] in "rvmpf":
            # Locks it now: a TRUNCATE before its turn came would empty it in this snapshot too.
            self.query(f"SELECT FROM {found[0]['quoted']} LIMIT 0")
        return str(found[0]["oid"])


@contextmanager
def connected(dsn: str) -> Iterator[Database]:
    """Commits at the end. On any other way out, closing the connection undoes everything."""
    defaults: dict[str, Any] = {
        name: value for name, value in _DEFAULTS.items() if name not in conninfo_to_dict(dsn)
    }
    try:
        # A pooler may not know of prepared statements.
        connection = psycopg.connect(
            dsn,
            autocommit=True,
            prepare_threshold=None,
            row_factory=dict_row,
            client_encoding="UTF8",
            **defaults,
        )
        try:
            if (major := connection.info.server_version // 10_000) < _OLDEST:
                raise Error(f"pgentity needs PostgreSQL {_OLDEST} or later, and this is {major}")
            yield Database(connection)
            connection.commit()
        finally:
            connection.close()
    except psycopg.Error as error:
        said = error.diag
        message = said.message_primary or str(error).strip()
        raise Error(message, said.message_hint or said.message_detail, error.sqlstate) from None
