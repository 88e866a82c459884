"""A block index in the model store, and the table that it stands for."""

from __future__ import annotations

from pgentity_engine.errors import Error
from pgentity_engine.light_json import dumps, loads
from pgentity_plpython import models, sealed
from pgentity_plpython.change_log import ChangeLog
from pgentity_plpython.tables import Table, records_at_once

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    from pgentity_engine.wire import Spool
    from pgentity_plpython.session import Session
    from pgentity_plpython.tables import Column

KIND = "block_index"

_OF_MODEL = "name = $1 AND version = $2::int"
# The last piece of the delta and the keys that have been logged since, as a refresh moves keys between them.
_NEWS = f"""
SELECT position, token, keys_so_far,
       (SELECT json_agg(key) FROM pgentity.index_change WHERE tag = $3) AS logged
FROM pgentity.model LEFT JOIN (
  SELECT position, token, keys_so_far FROM pgentity.index_delta
  WHERE {_OF_MODEL} ORDER BY position DESC LIMIT 1) last ON true
WHERE {_OF_MODEL}
"""


class Source:
    """An indexed table. A row is found again by its locator: its key, or an array of the key's parts."""

    def __init__(self, table: Table, key: list[Column], columns: list[Column]) -> None:
        self.table, self.key, self.columns = table, key, columns
        parts = [table.render.exact(column.sql, column.type) for column in key]
        self.locator = parts[0] if len(parts) == 1 else f"ARRAY[{', '.join(parts)}]::pg_catalog.text"
        self.record = table.record_sql(columns)

    def copy(self, spool: Spool, fields: dict[str, str]) -> int:
        return self.table.copy(spool, "right", fields, self.key, records_at_once(self.columns))

    def located_sql(self) -> str:
        """The key's columns for each of the locators in the JSON array $1, with its last `place` there."""
        parts = (
            ["l"]
            if len(self.key) == 1
            else [f"(l::pg_catalog.text[])[{n + 1}]" for n in range(len(self.key))]
        )
        casts = [
            f"{part}::{self.table.render.name(it.type)}" for part, it in zip(parts, self.key, strict=True)
        ]
        named = ", ".join(f"{cast} AS key{n}" for n, cast in enumerate(casts))
        return (
            f"(SELECT {named}, pg_catalog.int8mi(pg_catalog.max(n), 1) AS place"
            " FROM pg_catalog.json_array_elements_text($1::pg_catalog.json) WITH ORDINALITY w (l, n)"
            f" GROUP BY {', '.join(casts)})"
        )

    def read(self, locators: Sequence[Any], fields: dict[str, str]) -> list[dict[str, Any]]:
        """Those of these rows that the caller can see, in key order, each with its `key` and `place`."""
        equal = self.table.render.equal
        same = " AND ".join(equal(f"t.{it.quoted}", f"w.key{n}", it.type) for n, it in enumerate(self.key))
        selected = {**fields, "key": self.table.key_sql(self.key), "place": "w.place"}
        select = ", ".join(f'{sql} AS "{field}"' for field, sql in selected.items())
        order = ", ".join(column.sql for column in self.key)
        joined = f"{self.located_sql()} w JOIN {self.table.quoted} t ON {same}"
        sql = f"SELECT {select} FROM {joined} ORDER BY {order}"
        rows = sealed.as_caller(self.table.session, sql, dumps(locators))
        self.table.check_keys(self.key, [row["key"] for row in rows], None)
        return rows

    def respelt(self, locators: Sequence[Any]) -> list[str]:
        """Logged keys as the index spells them. A trigger may not use the casts that `locator` does."""
        columns = ", ".join(f"key{n} AS {column.quoted}" for n, column in enumerate(self.key))
        sql = f"SELECT {self.locator} AS locator FROM (SELECT {columns} FROM {self.located_sql()} w) t"
        return [row["locator"] for row in self.table.session.query(sql, dumps(locators))]


class _Sealed(models.Model):
    """A part of an index, which goes to the engine and never to the caller."""

    def __init__(self, model: models.Model, table: str, digest: str) -> None:
        self.name, self.version, self.digest, self._table = model.name, model.version, digest, table

    def chunks(self, session: Session) -> Iterator[bytes]:
        sql, position = f"SELECT data FROM {self._table} WHERE {_OF_MODEL} AND position = $3::int", 0
        while found := sealed.read(session, sql, self.name, str(self.version), str(position)):
            yield found[0]["data"]
            position += 1


class StoredIndex:
    """One that the caller may use."""

    def __init__(self, session: Session, name: str | None) -> None:
        self.session, model = session, models.find(session, name, KIND)
        self.name, self.summary, self._id = model.name, model.summary, (model.name, str(model.version))
        self.log = ChangeLog(session, model.name)
        self.base = _Sealed(model, "pgentity.chunk", model.digest)
        if not (rows := sealed.read(session, _NEWS, *self._id, self.log.tag)):
            raise Error(f'block index "{self.name}" has just been rebuilt', "Try again.", "40001")
        news = rows[0]
        self.delta = _Sealed(model, "pgentity.index_delta", news["token"]) if news["token"] else None
        self._pieces = news["position"] + 1 if self.delta else 0
        self.delta_keys: int = news["keys_so_far"] or 0
        #: The keys in the log. None says that any row may have changed.
        self.changed: list[str | None] = list(dict.fromkeys(loads(news["logged"] or "[]")))

    def source(self) -> Source:
        """Found by name, which outlasts a dump and dbt's way of replacing a table."""
        sql = """SELECT c.oid FROM pg_catalog.pg_class c
                 JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
                 WHERE n.nspname = $1::pg_catalog.name AND c.relname = $2::pg_catalog.name"""
        schema, name = self.summary["source"]
        again = "Call create_block_index again."
        if not (found := self.session.query(sql, schema, name)):
            raise self.stale(f'there is no table "{schema}.{name}"', again)
        table = Table(self.session, found[0]["oid"], "source")
        for column in self.summary["key"] + self.summary["columns"]:
            if not any(it.name == column for it in table.columns):
                raise self.stale(f'"{table.name}" has no column "{column}"', again)
        return Source(
            table, table.named(self.summary["key"], "key"), table.named(self.summary["columns"], "columns")
        )

    def stale(self, why: str, hint: str | None = None) -> Error:
        return Error(f'block index "{self.name}" is out of date: {why}', hint or self.refresh_hint, "55000")

    @property
    def refresh_hint(self) -> str:
        quoted = self.name.replace("'", "''")
        return f"Its owner can run: SELECT refresh_block_index('{quoted}');"

    def extend_delta(self, records: dict[str, str | None]) -> None:
        """`records` go by locator, with None for a row that has gone."""
        self.delta_keys += len(records)
        sealed.write(
            self.session,
            "INSERT INTO pgentity.index_delta (name, version, position, keys_so_far, data)"
            " VALUES ($1, $2::int, $3::int, $4::bigint, $5)",
            *(*self._id, str(self._pieces), str(self.delta_keys), dumps(records).encode()),
        )
        self._pieces += 1
