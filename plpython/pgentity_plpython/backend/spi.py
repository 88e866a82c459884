"""Runs statements inside a backend, as the caller."""

from __future__ import annotations

import re

import plpy

from pgentity_plpython.sealed import run_inside

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any, TypeVar

    T = TypeVar("T")

# Each row runs the work that is waiting in sealed.py, under the snapshot of the cursor.
_SNAPSHOT = "WITH RECURSIVE n AS (SELECT 1 UNION ALL TABLE n) SELECT pgentity.sealed_as_caller() FROM n"
_PIN = "SELECT pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true)"

_plans: dict[tuple[str, ...], Any] = {}
_MOST_PLANS = 200
_AS_IS = ("UTF8", "SQL_ASCII")


def _encodable(sql: str) -> str:
    """PL/Python hands over a query as UTF-8 whatever the database's encoding, so only ASCII is sent."""
    if sql.isascii() or plpy.execute("SELECT pg_catalog.getdatabaseencoding() AS name")[0]["name"] in _AS_IS:
        return sql

    def escape(quoted: re.Match[str]) -> str:
        if quoted[0].isascii():
            return quoted[0]
        prefix, form = ("E", "\\U{:08X}") if quoted[0][0] == "'" else ("U&", "\\+{:06X}")
        return prefix + re.sub(r"[^\0-\x7f]|\\", lambda letter: form.format(ord(letter[0])), quoted[0])

    return re.sub("""(?:'[^']*')+|(?:"[^"]*")+""", escape, sql)


class Statements:
    """SQL has pinned search_path, so that no operator of the caller's can sway a check."""

    def __init__(self, search_path: str, writes: bool) -> None:
        self._search_path, self.writes = search_path, writes
        self._snapshot: Any = None

    def query(self, sql: str, *parameters: str | bytes | None) -> list[dict[str, Any]]:
        types = [
            "pg_catalog.bytea" if isinstance(value, bytes) else "pg_catalog.text" for value in parameters
        ]
        if (signature := (sql, *types)) not in _plans:
            if len(_plans) >= _MOST_PLANS:
                _plans.clear()
            _plans[signature] = plpy.prepare(_encodable(sql), types)
        return list(_plans[signature].execute(parameters))

    def on_tables(self, sql: str, *parameters: str | bytes | None) -> list[dict[str, Any]]:
        return self._unpinned(lambda: self.query(sql, *parameters))

    def batches(self, sql: str, size: int = 10_000) -> Iterator[list[dict[str, Any]]]:
        cursor = self._in_snapshot(lambda: self._unpinned(lambda: plpy.cursor(_encodable(sql))))
        while rows := self._unpinned(lambda: cursor.fetch(size)[:]):
            yield rows
        cursor.close()

    def _unpinned(self, work: Callable[[], T]) -> T:
        self.query("SELECT pg_catalog.set_config('search_path', $1, true)", self._search_path)
        try:
            return work()
        finally:
            self.query(_PIN)

    def _in_snapshot(self, work: Callable[[], T]) -> T:
        """A function that writes gets a new snapshot for each statement, but a cursor keeps its own."""
        if not self.writes:
            return work()
        if self._snapshot is None:
            self._snapshot = plpy.cursor(_SNAPSHOT)
        return run_inside("sealed_as_caller", lambda: self._snapshot.fetch(1), work)

    def release_snapshot(self) -> None:
        if self._snapshot is not None:
            self._snapshot.close()
            self._snapshot = None
