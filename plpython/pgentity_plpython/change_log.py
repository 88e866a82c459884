"""The triggers of a block index, and the keys that they log."""

from __future__ import annotations

from pgentity_engine.errors import Error, InputError, PrivilegeError
from pgentity_engine.light_json import dumps
from pgentity_plpython import sealed, store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from pgentity_plpython.session import Session
    from pgentity_plpython.tables import Column, Table

# None is enabled in the usual way, so one that has been disabled and enabled again can be told. Logical
# replication fires only row triggers.
_TRIGGERS = {
    "insert": ("INSERT", "REFERENCING NEW TABLE AS after", "ALWAYS"),
    "update": ("UPDATE", "REFERENCING OLD TABLE AS before NEW TABLE AS after", "ALWAYS"),
    "delete": ("DELETE", "REFERENCING OLD TABLE AS before", "ALWAYS"),
    "truncate": ("TRUNCATE", "", "ALWAYS"),
    "replica": ("INSERT OR UPDATE OR DELETE", "FOR EACH ROW", "REPLICA"),
}

_OURS = "g.tgfoid = 'pgentity.log_change'::regproc AND split_part(g.tgname, '_', 2) = $1"
# A statement fires the triggers of the table that it names, so each partition or child needs its own.
_FAMILY = """WITH RECURSIVE family (oid) AS (
  SELECT $2::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid)"""
_MEMBERS = f"""{_FAMILY}
SELECT c.oid::regclass::text AS quoted, c.relkind AS kind, c.relpersistence = 't' AS temporary,
       EXISTS (SELECT FROM pg_inherits i
               WHERE i.inhrelid = c.oid AND i.inhparent NOT IN (SELECT oid FROM family)) AS adopted,
       (SELECT count(*) FROM pg_trigger g WHERE g.tgrelid = c.oid AND {_OURS}
        AND g.tgenabled = CASE WHEN g.tgname LIKE '%replica' THEN 'R' ELSE 'A' END)
       = 4 + (c.relkind = 'r')::int AS logged
FROM pg_class c WHERE c.oid = ANY (ARRAY(SELECT oid FROM family)) ORDER BY c.oid <> $2::oid, c.oid
"""
_PLACED = f"""{_FAMILY}
SELECT format('%I ON %s', g.tgname, g.tgrelid::regclass) AS quoted, g.tgrelid IN (TABLE family) AS inside,
       encode(g.tgargs, 'hex') AS arguments
FROM pg_trigger g WHERE {_OURS} ORDER BY g.tgrelid, g.tgname
"""
_ARGUMENTS = r"""
SELECT format('%L, %L', keys, watched) AS quoted,
       encode(convert_to(keys, getdatabaseencoding()) || '\x00'::bytea
              || convert_to(watched, getdatabaseencoding()) || '\x00'::bytea, 'hex') AS arguments
FROM (SELECT ARRAY(SELECT json_array_elements_text($1::json))::text AS keys,
             ARRAY(SELECT json_array_elements_text($2::json))::text AS watched) a
"""


class ChangeLog:
    """A key of None says that any row may have changed. The caller's right to the index has been checked."""

    def __init__(self, session: Session, name: str) -> None:
        self._session = session
        self.tag = session.query("SELECT right(pgentity.guard_name($1), 32) AS tag", name)[0]["tag"]

    def _members(self, table: Table) -> list[dict[str, Any]]:
        return self._session.query(_MEMBERS, self.tag, str(table.oid))

    def follows(self, table: Table) -> bool:
        """Whether every write to the table is being logged."""
        return all(it["logged"] and not it["adopted"] for it in self._members(table))

    def require_followable(self, table: Table) -> None:
        for member in self._members(table):
            if member["kind"] not in "rp" or member["temporary"]:
                raise InputError(
                    f'"{member["quoted"]}" is not a lasting table, so an index cannot follow its changes',
                    "Index a table, or call block_tables with no index, which reads any view.",
                )
            if member["adopted"]:
                raise InputError(
                    f'"{member["quoted"]}" is a partition or a child of another table',
                    "Index the table at the top.",
                )
        # That owner could make the same triggers, and would see every row.
        sql = """SELECT pg_catalog.pg_has_role(relowner, 'USAGE') AS owned,
                        pg_catalog.row_security_active(oid) AS filtered
                 FROM pg_catalog.pg_class WHERE oid = $1::pg_catalog.oid"""
        (rights,) = self._session.query(sql, str(table.oid))
        if not rights["owned"]:
            raise PrivilegeError(f'must be owner of table "{table.name}"')
        if rights["filtered"]:
            raise PrivilegeError(
                f'row security hides rows of "{table.name}" from its owner, so the index would lack them',
                "Use a role that has BYPASSRLS.",
            )

    def take(self) -> list[str | None]:
        """Removes the keys that have been committed. Read their rows afterwards, never before."""
        sql = """DELETE FROM pgentity.index_change WHERE ctid = ANY (ARRAY(
                   SELECT ctid FROM pgentity.index_change WHERE tag = $1 FOR UPDATE SKIP LOCKED))
                 RETURNING key"""
        return list(dict.fromkeys(row["key"] for row in sealed.write(self._session, sql, self.tag)))

    def add(self, keys: Sequence[str | None]) -> None:
        sql = "INSERT INTO pgentity.index_change SELECT $1, json_array_elements_text($2::json)"
        sealed.write(self._session, sql, self.tag, dumps(keys))

    def watches(self, table: Table, key: Sequence[Column], columns: Sequence[Column]) -> bool:
        """Whether the triggers are all in place, and for these columns."""
        wanted = self._arguments(table, key, columns)["arguments"]
        placed = self._session.query(_PLACED, self.tag, str(table.oid))
        return self.follows(table) and all(it["arguments"] == wanted for it in placed if it["inside"])

    def require_fresh_snapshots(self) -> None:
        """Rows that were committed just before the triggers were made must not go unseen."""
        if not store.sees_commits(self._session):
            hint = "Use a READ COMMITTED transaction."
            raise Error("a block index cannot be attached at this isolation level", hint, "25000")

    def attach(self, table: Table, key: Sequence[Column], columns: Sequence[Column]) -> None:
        """The table's writers wait from here until the transaction ends."""
        self._session.query(f"LOCK TABLE {table.quoted} IN SHARE ROW EXCLUSIVE MODE")
        self.require_followable(table)
        arguments = self._arguments(table, key, columns)["quoted"]
        for member in self._members(table):
            for suffix, (events, clause, enabled) in _TRIGGERS.items():
                if member["kind"] == "r" or enabled == "ALWAYS":
                    name, on = f"pgentity_{self.tag}_{suffix}", member["quoted"]
                    for sql in (
                        f"CREATE OR REPLACE TRIGGER {name} AFTER {events} ON {on} {clause}"
                        f" EXECUTE FUNCTION pgentity.log_change({arguments})",
                        f"ALTER TABLE ONLY {on} ENABLE {enabled} TRIGGER {name}",
                        f"ALTER TRIGGER {name} ON {on} DEPENDS ON EXTENSION pgentity",
                    ):
                        sealed.write(self._session, sql)

    def detach(self, apart_from: Table | None = None) -> None:
        """Triggers stay behind on a table that has been renamed, and on a partition that has left."""
        for trigger in self._session.query(_PLACED, self.tag, str(apart_from.oid if apart_from else 0)):
            if not trigger["inside"]:
                sealed.write(self._session, f"DROP TRIGGER {trigger['quoted']}")

    def remove(self) -> None:
        self.detach()
        self.take()

    def _arguments(self, table: Table, key: Sequence[Column], columns: Sequence[Column]) -> dict[str, Any]:
        sql = "SELECT attname FROM pg_attribute WHERE attrelid = $1::oid AND attgenerated = 'v'"
        virtual = {row["attname"] for row in self._session.query(sql, str(table.oid))}
        if virtual.intersection(it.name for it in key):
            raise InputError("the key of a block index cannot be a virtual column")
        # A trigger cannot see a virtual column, only those that it may be made from.
        watched = table.columns if virtual.intersection(it.name for it in columns) else [*key, *columns]
        names = list(dict.fromkeys(it.name for it in watched if it.name not in virtual))
        return self._session.query(_ARGUMENTS, dumps([it.name for it in key]), dumps(names))[0]
