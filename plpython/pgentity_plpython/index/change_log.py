"""What sql/10_changes.sql keeps for a block index: the keys that have changed, and its tables' states."""

from __future__ import annotations

import json

from pgentity_engine.protocol.wire import to_json
from pgentity_plpython.sealed import read_as_definer, write_as_definer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

    from pgentity_plpython.session import Session
    from pgentity_plpython.tables import Table

_MEMBERS = """
SELECT c.oid, f.parents, c.relkind AS kind, now.state::text,
       c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AS lasting,
       (SELECT count(*) FROM pg_inherits WHERE inhrelid = c.oid) > cardinality(f.parents) AS adopted,
       pgentity.still_holds(was.state, now.state) IS TRUE AS intact,
       (was.placement = $3::jsonb AND now.state @> (was.state - '{columns, types, declared, file}'::text[]))
       IS TRUE AS logged
FROM (SELECT relation, array_remove(array_agg(parent), NULL) AS parents
      FROM pgentity.family($2::oid) GROUP BY 1) f
CROSS JOIN LATERAL (SELECT * FROM pg_class WHERE oid = f.relation OFFSET 0) c
LEFT JOIN pgentity.followed_table was ON (was.tag, was.relation) = ($1, c.oid)
CROSS JOIN pgentity.table_state($1, c.oid, COALESCE($3::jsonb, was.placement)) now (state)
ORDER BY c.oid <> $2::oid, c.oid
"""
_RECORD = """
WITH given AS (SELECT key::oid AS relation, value AS state FROM jsonb_each($3::jsonb)),
gone AS (DELETE FROM pgentity.followed_table WHERE tag = $1 AND relation NOT IN (SELECT relation FROM given))
INSERT INTO pgentity.followed_table AS was SELECT $1, relation, $2::jsonb, state FROM given
ON CONFLICT (tag, relation) DO UPDATE SET placement = excluded.placement, state = excluded.state
WHERE (was.placement, was.state) <> (excluded.placement, excluded.state)
"""
_TAKE = """
WITH taken AS (
  DELETE FROM pgentity.change_log WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM pgentity.change_log WHERE tag = $1 FOR UPDATE SKIP LOCKED))
  RETURNING relation, keys)
SELECT to_json(keys)::text AS keys FROM taken WHERE relation = 0 OR relation = ANY ($2::oid[])
"""


class Member:
    """The indexed table, or a partition or child of it. A flag holds only if it holds for the parents too."""

    def __init__(self, row: dict[str, Any]) -> None:
        self.oid: int = row["oid"]
        self.kind: str = row["kind"]
        self.parents: list[int] = row["parents"]
        self._state: str = row["state"]
        self.lasting: bool = row["lasting"]
        #: Whether triggers can see every write to it.
        self.followable: bool = row["lasting"] and not row["adopted"]
        #: Whether the index and its log tell what is in it.
        self.intact: bool = row["intact"]
        #: Whether its triggers have been in place, for these columns, since its state was recorded.
        self.logged: bool = row["logged"]

    @property
    def state(self) -> dict[str, Any]:
        return json.loads(self._state)


def oids(members: Iterable[Member]) -> str:
    return "{" + ",".join([str(member.oid) for member in members]) + "}"


class ChangeLog:
    """A key of None says that some row has no key. The caller's right to the index has been checked."""

    def __init__(self, session: Session, name: str) -> None:
        self._session = session
        self.tag = session.query("SELECT right(pgentity.guard_name($1), 32) AS tag", name)[0]["tag"]

    def members(self, table: Table, placement: str | None = None) -> list[Member]:
        """The table comes first. States are for the columns of a `placement`, or else for those recorded."""
        rows = read_as_definer(self._session, _MEMBERS, self.tag, str(table.oid), placement)
        members = {row["oid"]: Member(row) for row in rows}
        for flag in ("followable", "intact", "logged"):
            failing = {oid for oid, member in members.items() if not getattr(member, flag)}
            while heirs := [
                member
                for member in members.values()
                if getattr(member, flag) and not failing.isdisjoint(member.parents)
            ]:
                for member in heirs:
                    setattr(member, flag, False)
                    failing.add(member.oid)
        return list(members.values())

    def recorded(self) -> set[int]:
        sql = "SELECT relation FROM pgentity.followed_table WHERE tag = $1"
        return {row["relation"] for row in read_as_definer(self._session, sql, self.tag)}

    def record(self, placement: str, states: dict[int, dict[str, Any]]) -> None:
        """From now on, look-ups trust the index for these tables, as long as they are in these states."""
        listed = to_json({str(oid): state for oid, state in states.items()})
        write_as_definer(self._session, _RECORD, self.tag, placement, listed)

    def take(self, members: Sequence[Member]) -> list[str | None] | None:
        """Removes the keys that have been committed, or None if any row may have changed.

        Read their rows afterwards, never before.
        """
        return _distinct(write_as_definer(self._session, _TAKE, self.tag, oids(members)))

    def keys_in(self, batches: Sequence[str]) -> list[str | None] | None:
        """None also if a refresh has taken one of the batches meanwhile."""
        sql = """SELECT to_json(keys)::text AS keys FROM json_array_elements_text($2::json) wanted
                 LEFT JOIN pgentity.change_log ON tag = $1 AND batch = wanted::uuid"""
        return _distinct(read_as_definer(self._session, sql, self.tag, to_json(batches))) if batches else []

    def add(self, keys: Sequence[str | None] | None) -> None:
        sql = """SELECT pgentity.log_keys($1, 0,
                   CASE WHEN $2 IS NOT NULL THEN ARRAY(SELECT json_array_elements_text($2::json)) END)"""
        if keys is None or keys:
            write_as_definer(self._session, sql, self.tag, to_json(keys) if keys else None)


def _distinct(batches: list[dict[str, Any]]) -> list[str | None] | None:
    if any(batch["keys"] is None for batch in batches):
        return None
    return list(dict.fromkeys([key for batch in batches for key in json.loads(batch["keys"])]))
