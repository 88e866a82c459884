"""A block index in the model store."""

from __future__ import annotations

import json

from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.wire import to_json
from pgentity_plpython import models
from pgentity_plpython.index.change_log import ChangeLog, oids
from pgentity_plpython.index.indexed_table import IndexedTable
from pgentity_plpython.sealed import read_as_definer, write_as_definer
from pgentity_plpython.tables import Table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from pgentity_plpython.index.change_log import Member
    from pgentity_plpython.session import Session

KIND = "block_index"
#: A look-up reads so many changed rows at little cost.
FEW_KEYS = 250

_OF_MODEL = "name = $1 AND version = $2::int"
# The last part of the delta and the log, in one statement, as a refresh moves keys between them.
_CHANGES = f"""
WITH log AS (
  SELECT batch, keys FROM pgentity.change_log WHERE tag = $3 AND relation = ANY (0::oid || $4::oid[]))
SELECT position, blob, keys_so_far, (SELECT json_object_agg(batch, cardinality(keys)) FROM log) AS batches,
       (SELECT json_agg(key) FROM (SELECT unnest(keys) FROM log LIMIT {FEW_KEYS}) few (key)) AS keys
FROM pgentity.stored_model LEFT JOIN (
  SELECT position, blob, keys_so_far FROM pgentity.stored_delta
  WHERE {_OF_MODEL} ORDER BY position DESC LIMIT 1) last ON true
WHERE {_OF_MODEL}
"""


class _Part(models.Model):
    """A part of an index, which goes to the engine and never to the caller."""

    def __init__(self, model: models.Model, table: str, digest: str) -> None:
        self.name, self.version, self.digest, self._table = model.name, model.version, digest, table

    def chunks(self, session: Session) -> Iterator[bytes]:
        sql = f"""SELECT pgentity.read_blob(blob) AS data FROM {self._table}
                  WHERE {_OF_MODEL} AND position = $3::int"""
        position = 0
        while found := read_as_definer(session, sql, self.name, str(self.version), str(position)):
            yield found[0]["data"] or b""
            position += 1


class StoredIndex:
    """One that the caller may use."""

    def __init__(self, session: Session, name: str | None) -> None:
        self.session, self._model = session, models.find(session, name, KIND)
        self.name, self.summary = self._model.name, self._model.summary
        self.log = ChangeLog(session, self.name)
        self.base = _Part(self._model, "pgentity.stored_chunk", self._model.digest)

    def source(self) -> IndexedTable:
        schema, name = self.summary["source"]
        if not (oid := table_named(self.session, schema, name)):
            raise self._stale(f'there is no table "{schema}.{name}"')
        table = Table(self.session, oid, "source")
        for column in self.summary["key"] + self.summary["columns"]:
            if not any(found.name == column for found in table.columns):
                raise self._stale(f'"{table.name}" has no column "{column}"')
        return IndexedTable(
            table, table.named(self.summary["key"], "key"), table.named(self.summary["columns"], "columns")
        )

    def changes(self, members: Sequence[Member] = ()) -> Changes:
        """Ask after the members' states are known, or a refresh could vouch for rows that the delta lacks."""
        return Changes(self.session, self._model, self.log.tag, members)

    def _stale(self, why: str) -> Error:
        return Error(
            f'block index "{self.name}" is out of date: {why}', "Call create_block_index again.", "55000"
        )


class Changes:
    """What has happened since an index was built: the delta that refreshes have made, and the log."""

    def __init__(self, session: Session, model: models.Model, tag: str, members: Sequence[Member]) -> None:
        self._session, self._id = session, (model.name, str(model.version))
        if not (rows := read_as_definer(session, _CHANGES, *self._id, tag, oids(members))):
            raise Error(f'block index "{model.name}" has just been rebuilt', "Try again.", "40001")
        (found,) = rows
        self.delta = _Part(model, "pgentity.stored_delta", found["blob"]) if found["blob"] else None
        self._parts = found["position"] + 1 if self.delta else 0
        self.delta_keys: int = found["keys_so_far"] or 0
        #: The size of each batch in the log. None says that any row may have changed.
        self.batches: dict[str, int | None] = json.loads(found["batches"] or "{}")
        #: The first FEW_KEYS keys in the log.
        self.keys: list[str | None] = json.loads(found["keys"] or "[]")

    def extend_delta(self, records: dict[str, str | None]) -> None:
        """`records` go by locator, with None for a row that has gone."""
        self.delta_keys += len(records)
        write_as_definer(
            self._session,
            "INSERT INTO pgentity.index_delta (name, version, position, keys_so_far, data)"
            " VALUES ($1, $2::int, $3::int, $4::bigint, $5)",
            *(*self._id, str(self._parts), str(self.delta_keys), to_json(records).encode()),
        )
        self._parts += 1


def table_named(session: Session, schema: str, name: str) -> int | None:
    """An index knows its table by name, which outlasts a dump and dbt's way of replacing a table."""
    sql = """SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
             WHERE n.nspname = $1::name AND c.relname = $2::name"""
    return next((row["oid"] for row in session.query(sql, schema, name)), None)
