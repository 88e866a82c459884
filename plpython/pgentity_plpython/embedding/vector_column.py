"""A column of vectors that embed_table keeps, with its column of stamps."""

from __future__ import annotations

import json

from pgentity_engine.protocol.errors import Error, InputError, PrivilegeError
from pgentity_engine.protocol.wire import to_json
from pgentity_plpython.embedding import stamps
from pgentity_plpython.embedding.stamps import MARK, STAMP, STAMP_MARK, same_sql, stamp_of, stamp_sql
from pgentity_plpython.models import store, versions
from pgentity_plpython.sealed import write_as_definer
from pgentity_plpython.tables.target import comment, noted_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from pgentity_plpython.models import Model
    from pgentity_plpython.tables import Table

_TABLE = """
SELECT relkind AS kind, pg_catalog.pg_has_role(relowner, 'USAGE') AS owned,
       pg_catalog.row_security_active(oid) AS filtered, pg_catalog.quote_ident($2) AS vector,
       pg_catalog.quote_ident($3) AS stamp, $3::pg_catalog.name::pg_catalog.text = $3 AS fits
FROM pg_catalog.pg_class WHERE oid = $1::pg_catalog.oid
"""
# ADD COLUMN would merge with a column of the same name in a table that inherits from this one.
_EXISTING = """
WITH RECURSIVE family (oid) AS (
  SELECT $1::pg_catalog.oid UNION SELECT inhrelid FROM pg_catalog.pg_inherits, family WHERE inhparent = oid)
SELECT attname AS name, atttypmod AS dimensions,
       CASE WHEN attrelid = $1::pg_catalog.oid THEN pg_catalog.col_description(attrelid, attnum)
       END AS comment
FROM pg_catalog.pg_attribute, family
WHERE attrelid = family.oid AND attname IN ($2, $3) AND (attislocal OR attrelid = $1::pg_catalog.oid)
"""
_INDEXED = """
SELECT FROM pg_catalog.pg_index i, pg_catalog.pg_opclass o, pg_catalog.pg_am m, pg_catalog.pg_attribute a
WHERE i.indrelid = $1::pg_catalog.oid AND a.attrelid = i.indrelid AND a.attname = $2
  AND i.indkey[0] = a.attnum AND i.indisvalid AND i.indpred IS NULL
  AND o.oid = i.indclass[0] AND o.opcname = 'vector_cosine_ops' AND m.oid = o.opcmethod AND m.amname = 'hnsw'
"""
_KEEPER = "~pgentity_keep_row"  # Triggers fire in the order of their names.
# The tables that have a BEFORE UPDATE row trigger of the user's.
_TRIGGERED = f"""
SELECT tgrelid::text AS oid, tgrelid::regclass::text AS quoted, bool_or(tgname = '{_KEEPER}') AS kept
FROM pgentity.family($1::oid) JOIN pg_trigger ON tgrelid = relation JOIN pg_class c ON c.oid = relation
WHERE tgtype & 19 = 19 AND relkind <> 'p' GROUP BY tgrelid
"""
# The subquery makes PostgreSQL parse the vectors once, and ANY makes it fetch the rows by address.
_WRITE = """
WITH written AS (
  UPDATE {table} t SET {vector} = new.vector, {stamp} = {stamped}
  FROM (SELECT relation, address, record_hash,
               CASE WHEN pg_catalog.float8gt({pgvector}.vector_norm(vector), 0) THEN vector END AS vector
        FROM ROWS FROM (pg_catalog.unnest($1::pg_catalog.oid[]), pg_catalog.unnest($2::pg_catalog.tid[]),
                        pg_catalog.unnest($3::pg_catalog.bytea[]))
             WITH ORDINALITY given (relation, address, record_hash, n),
             pg_catalog.int8mul(n, {size}) stop,
             LATERAL (SELECT (SELECT $4::pg_catalog.float4[])[pg_catalog.int8mi(stop, {rest}) : stop]
                             ::{pgvector}.vector AS vector OFFSET 0) sliced) new
  WHERE t.ctid OPERATOR(pg_catalog.=) ANY ((SELECT $2::pg_catalog.tid[])::pg_catalog.tid[])
    AND t.ctid OPERATOR(pg_catalog.=) new.address AND t.tableoid OPERATOR(pg_catalog.=) new.relation
  RETURNING 1)
SELECT pg_catalog.count(*) AS count FROM written
"""


def build_index(table: Table, name: str) -> None:
    session = table.session
    if not session.query(_INDEXED, str(table.oid), name):
        session.notice(f'building an HNSW index on "{name}"')
        indexed = f"{table.column(name).quoted} {stamps.pgvector_schema(session)}.vector_cosine_ops"
        session.on_tables(f"CREATE INDEX ON {table.quoted} USING hnsw ({indexed})")


def places(rows: list[dict[str, Any]]) -> list[str]:
    """Where rows of `stale_sql` are and what they held, as three array literals."""
    columns = (
        [str(row["relation"]) for row in rows],
        [f'"{row["address"]}"' for row in rows],
        ["\\\\x" + row["record_hash"].hex() for row in rows],
    )
    return ["{" + ",".join(column) + "}" for column in columns]


class VectorColumn:
    def __init__(self, table: Table, name: str | None) -> None:
        if not name:
            raise InputError("into_column must not be NULL or empty")
        self.table, self.session, self.query = table, table.session, table.session.on_tables
        self.name, self.stamp = name, stamps.stamp_name(table, name)
        about = self.session.query(_TABLE, str(table.oid), self.name, self.stamp)[0]
        if about["kind"] not in "rp":
            raise InputError(f'"{table.name}" is not a table, so it cannot keep a column of vectors')
        if not about["fits"]:
            raise InputError(f'into_column is too long: "{self.stamp}" must also be a valid name')
        self._vector, self._stamp = about["vector"], about["stamp"]
        self._owned, self._filtered = about["owned"], about["filtered"]
        self._pgvector = stamps.pgvector_schema(table.session)
        self._existing = {}
        for row in self.session.query(_EXISTING, str(table.oid), self.name, self.stamp):
            if not (row["comment"] or "").startswith(MARK):
                raise InputError(
                    f'relation "{table.name}" has a column "{row["name"]}" that embed_table did not make',
                    "Choose another name with into_column =>.",
                )
            self._existing[row["name"]] = row

    @classmethod
    def locked(cls, table: Table, name: str | None) -> VectorColumn:
        """Two runs take turns, or one could write old vectors behind the other's new ones."""
        lock = "pg_catalog.hashtext('pgentity.column'), pg_catalog.hashtext($1)"
        table.session.query(f"SELECT pg_catalog.pg_advisory_xact_lock({lock})", f"{table.oid}.{name}")
        return cls(table, name)

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments of the last run, which the column's comment keeps."""
        return noted_in(self._existing.get(self.name, {}).get("comment"), MARK)

    def choose_model(self, embedder: str | None) -> Model:
        """A caller who could not replace every row's vector keeps the column on its version."""
        partial = self._filtered or not self._owned
        return versions.for_writing(self.session, embedder, "embedder", self.table, self.name, stay=partial)

    def prepare(self, model: Model, settings: dict[str, Any]) -> bool:
        """Alters only what has to change, so that a refresh needs no more than the right to update.

        Returns whether the column is moving from another model's vectors.
        """
        mark, dimensions = versions.mark(self.session, model), int(model.summary["dimensions"])
        if moving := self.name in self._existing and self.settings.get("model") != mark:
            self._require_every_row()
        alter, kind = f"ALTER TABLE {self.table.quoted}", f"{self._pgvector}.vector({dimensions})"
        if self.name not in self._existing:
            self._free_the_stamps_name()
            self.query(f"{alter} ADD {self._vector} {kind}")
        elif self._existing[self.name]["dimensions"] != dimensions:
            self.query(f"{alter} ALTER {self._vector} TYPE {kind} USING NULL")
        if self.stamp not in self._existing:
            self.query(f"{alter} ADD {self._stamp} pg_catalog.bytea")
        for name, quoted, text in (
            (
                self.name,
                self._vector,
                json.dumps({"model": mark, "embedder": model.name, **settings}),
            ),
            (self.stamp, self._stamp, STAMP_MARK + to_json({"model": mark})),
        ):
            if self._existing.get(name, {}).get("comment") != MARK + text:
                comment(self.session, f"COLUMN {self.table.quoted}.{quoted}", MARK + text)
        self._keep_rows()
        return moving

    def _free_the_stamps_name(self) -> None:
        """It may still be that of a column that has been renamed, or of one that has been dropped."""
        if not self._existing.pop(self.stamp, None):
            return
        change = f"DROP {self._stamp}"
        for column in self.table.columns:
            if (stamp := stamp_of(self.table, column)) and stamp.name == self.stamp:
                quoted = self.session.query("SELECT quote_ident($1) AS name", column.name + STAMP)[0]["name"]
                change = f"RENAME {self._stamp} TO {quoted}"
        self.query(f"ALTER TABLE {self.table.quoted} {change}")

    def _keep_rows(self) -> None:
        """Sees to it that the user's triggers change no other column while vectors are written."""
        triggered = self.session.query(_TRIGGERED, str(self.table.oid))
        if lacking := [row["quoted"] for row in triggered if not row["kept"]]:
            # With no right to write the vectors, this fails before anything is done with the owner's rights.
            self.query(f"EXPLAIN UPDATE {self.table.quoted} SET {self._vector} = NULL")
        for quoted in lacking:
            write_as_definer(
                self.session,
                f"""CREATE TRIGGER "{_KEEPER}" BEFORE UPDATE ON {quoted} FOR EACH ROW
                    WHEN (current_setting('pgentity.embedding', true) <> '')
                    EXECUTE FUNCTION pgentity.keep_row()""",
            )
            write_as_definer(
                self.session, f'ALTER TRIGGER "{_KEEPER}" ON {quoted} DEPENDS ON EXTENSION pgentity'
            )
        self._writing = to_json(
            {"tables": [row["oid"] for row in triggered], "vector": self.name, "stamp": self.stamp}
        )

    def _update(self, sql: str, *parameters: str) -> list[dict[str, Any]]:
        announce = "SELECT set_config('pgentity.embedding', $1, true)"
        self.session.query(announce, self._writing)
        rows = self.query(sql, *parameters)
        self.session.query(announce, "")
        return rows

    def _require_every_row(self) -> None:
        what = f'column "{self.name}" of "{self.table.name}" to another version or model'
        if self._filtered or not self._owned:
            raise PrivilegeError(f"only the table's owner, free of row security, may move {what}")
        if not store.sees_commits(self.session):
            raise Error(f"cannot move {what} at this isolation level", "Use READ COMMITTED.", "25000")

    def stale_sql(self, model: Model, record: str, fields: str = "") -> str:
        """A query for the rows whose vectors are not current."""
        record_hash = stamps.record_hash_sql(model, record)
        place = f"t.tableoid AS relation, t.ctid AS address, {record_hash} AS record_hash"
        fields = fields or f"{place}, {record} AS record"
        current = stamp_sql(model, record_hash, f"t.{self._vector}", self._pgvector)
        return f"SELECT {fields} FROM {self.table.quoted} t WHERE NOT {same_sql(f't.{self._stamp}', current)}"

    def reason_sql(self, model: Model) -> str:
        """Why a row of `stale_sql` is there."""
        return (
            f"CASE WHEN t.{self._stamp} IS NULL THEN 'missing'"
            f" WHEN {self._foreign_sql(model)} THEN 'other version' ELSE 'changed' END"
        )

    def _foreign_sql(self, model: Model) -> str:
        return "NOT " + same_sql(f"pg_catalog.substr(t.{self._stamp}, 1, 8)", stamps.header_sql(model))

    def write(self, model: Model, batch: list[str]) -> int:
        """Takes `places` and vectors. A row updated since has moved, and waits for the next run."""
        sql = _WRITE.format(
            table=self.table.quoted,
            vector=self._vector,
            stamp=self._stamp,
            stamped=stamp_sql(model, "new.record_hash", "new.vector", self._pgvector),
            pgvector=self._pgvector,
            size=(size := int(model.summary["dimensions"])),
            rest=size - 1,
        )
        return self._update(sql, *batch)[0]["count"]

    def clear_leftovers(self, model: Model) -> None:
        """A row that `write` passed over must not keep a vector of the version before."""
        table, left = f"{self.table.quoted} t", f"t.{self._vector} IS NOT NULL AND {self._foreign_sql(model)}"
        self._update(f"UPDATE {table} SET {self._vector} = NULL, {self._stamp} = NULL WHERE {left}")
        if self.query(f"SELECT FROM {table} WHERE {left} LIMIT 1"):
            raise Error(
                f'some rows of "{self.table.name}" would keep vectors of another version',
                "A trigger or a rule is holding back their updates.",
                "55000",
            )
