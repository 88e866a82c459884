"""A table that a function makes or refreshes. One that pgentity did not make is never written."""

from __future__ import annotations

import json

from pgentity_engine.protocol.errors import InputError, PrivilegeError
from pgentity_plpython.tables import Table, names_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from pgentity_plpython.session import Session

# A comment that starts with this marks the table as ours, and goes on with its origin.
_MARK = "Kept by pgentity's {}. "

_NAME = """
SELECT pg_catalog.quote_ident(part) AS quoted, part::pg_catalog.name::pg_catalog.text = part AS fits
FROM pg_catalog.unnest(pg_catalog.parse_ident($1)) part
"""
_EXISTING = """
SELECT c.oid, c.relkind AS kind, pg_catalog.obj_description(c.oid, 'pg_class') AS comment,
       pg_catalog.pg_has_role(c.relowner, 'USAGE') AS owned,
       pg_catalog.row_security_active(c.oid) AS filtered,
       EXISTS (SELECT FROM pg_catalog.pg_constraint k WHERE k.confrelid = c.oid) AS referenced
FROM pg_catalog.pg_class c WHERE c.oid = $1::pg_catalog.oid
"""


class Target:
    def __init__(self, session: Session, target: str | None, maker: str) -> None:
        if target is None:
            raise InputError("target must not be NULL", sqlstate="22004")
        parts = session.query(_NAME, target)
        if len(parts) > 2 or not all(part["fits"] for part in parts):
            raise InputError(f'target must be a name or schema.name, of up to 63 bytes each, not "{target}"')
        self.name = ".".join(part["quoted"] for part in parts)
        self._session, self._maker = session, maker

    def lock_sql(self) -> str | None:
        """Readers go on, and a second refresh waits. None while there is no such table."""
        return f"LOCK TABLE ONLY {self.name} IN EXCLUSIVE MODE" if self._refreshable() else None

    def locked(self, columns: Sequence[str], sources: Sequence[Table] = ()) -> Table | None:
        """The table, if it is there, once it has been seen to hold no column of the user's."""
        if not (lock := self.lock_sql()):
            return None
        self._session.on_tables(lock)
        # Again, as it may have been replaced or altered before the lock came.
        table = Table(self._session, self._refreshable(), "target")
        if table.oid in [source.oid for source in sources]:
            raise InputError(f"{self.name} cannot be both the target and a table to read")
        if {*(names := names_of(table.columns))} != {*columns}:
            raise InputError(
                f"{self.name} has the columns ({', '.join(names)}), not ({', '.join(columns)})",
                "Keep your own columns in another table. If the key has changed, drop the target first.",
            )
        return table

    def oid(self) -> int | None:
        sql = "SELECT pg_catalog.to_regclass($1)::pg_catalog.oid AS oid"
        return self._session.on_tables(sql, self.name)[0]["oid"]

    def _refreshable(self) -> int | None:
        """Its OID, if any. A refresh replaces every row, so nothing of the user's may hang on them."""
        if not (oid := self.oid()):
            return None
        if not (rows := self._session.query(_EXISTING, str(oid))):
            raise InputError(f"relation {self.name} is newer than this transaction", sqlstate="40001")
        found = rows[0]
        if found["kind"] != "r" or not (found["comment"] or "").startswith(_MARK.format(self._maker)):
            raise InputError(
                f"relation {self.name} exists, and {self._maker} did not make it",
                f"Choose another target. A table is known by the comment that {self._maker} puts on it.",
            )
        if not found["owned"] or found["filtered"]:
            raise PrivilegeError(f"only the owner of {self.name} may refresh it, free of row security")
        if found["referenced"]:
            raise InputError(
                f"a foreign key refers to {self.name}, whose rows a refresh replaces",
                "Refer to the rows of the source tables instead.",
            )
        return oid

    def empty(self) -> None:
        # Unlike TRUNCATE, this neither blocks readers nor shows an older snapshot an empty table.
        self._session.on_tables(f"DELETE FROM ONLY {self.name}")

    def mark(self, about: dict[str, Any], column: str | None = None) -> None:
        on = f"COLUMN {self.name}.{column}" if column else f"TABLE {self.name}"
        comment(self._session, on, _MARK.format(self._maker) + json.dumps(about))


def marked(table: Table, maker: str) -> dict[str, Any]:
    """What `Target.mark` noted on a table. Empty for any other."""
    sql = "SELECT pg_catalog.obj_description($1::pg_catalog.oid, 'pg_class') AS comment"
    return noted_in(table.session.query(sql, str(table.oid))[0]["comment"], _MARK.format(maker))


def noted_in(text: str | None, mark: str) -> dict[str, Any]:
    """The JSON object that follows a mark in a comment, if any. A user may have written more after it."""
    try:
        return (
            dict(json.JSONDecoder().raw_decode(text, len(mark))[0]) if text and text.startswith(mark) else {}
        )
    except (TypeError, ValueError):
        return {}


def comment(session: Session, on: str, text: str) -> None:
    literal = session.query("SELECT pg_catalog.quote_literal($1) AS quoted", text)[0]["quoted"]
    session.on_tables(f"COMMENT ON {on} IS {literal}")


def batch_sql(types: dict[str, str]) -> str:
    """A query for the rows of a batch that is given as $1, $2 and so on, by its columns and their types."""
    # Without the subqueries, the planner would parse each array too, to count its rows.
    return "SELECT " + ", ".join(
        f"pg_catalog.unnest((SELECT ${number}::{kind}[])) AS {name}"
        for number, (name, kind) in enumerate(types.items(), 1)
    )
