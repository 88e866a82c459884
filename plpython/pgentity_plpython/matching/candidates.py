"""block_into and dedupe_into, and the tables of results that pgentity keeps."""

from __future__ import annotations

from pgentity_engine.protocol.option_checks import options_object
from pgentity_plpython import models
from pgentity_plpython.matching import blocking
from pgentity_plpython.matching.sides import setting_of
from pgentity_plpython.tables import Table, as_table
from pgentity_plpython.tables.rendering import key_part_sql
from pgentity_plpython.tables.target import Target, batch_sql, marked

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any, ClassVar

    from pgentity_plpython.session import Session
    from pgentity_plpython.tables import Column

_TYPES = """
SELECT attname AS name, pg_catalog.format_type(atttypid, atttypmod) AS type,
       CASE WHEN attcollation <> 0::pg_catalog.oid
            THEN ' COLLATE ' || attcollation::pg_catalog.regcollation::pg_catalog.text
            ELSE '' END AS collation
FROM pg_catalog.pg_attribute WHERE attrelid = $1::pg_catalog.oid AND attnum > 0 AND NOT attisdropped
"""
# Keys of these types are parsed once, with their batch.
_WHOLE = ("smallint", "integer", "bigint")
_TABLES = ("rule_pairs", "labels")
#: The type of each noted argument that is read again.
_NOTED: dict[str, type] = {
    **dict.fromkeys(("left_table", "right_table", "labels", "method", "key", "right_key"), str),
    **dict.fromkeys(("columns", "right_columns", "partition_by", "right_partition_by"), list),
    "k": int,
    "options": dict,
}


def block_into(session: Session, target: str | None, **arguments: Any) -> Iterator[list[str]]:
    left, right = (as_table(session, arguments.pop(name), name) for name in ("left_table", "right_table"))
    about = _about(session, left, right, arguments)
    if isinstance(index := about["options"].get("index"), str):
        # The index settles these, and may be gone by the time that they are wanted.
        summary = models.find(session, index, "block_index").summary
        about = {"right_key": ", ".join(summary["key"]), "right_columns": summary["columns"]} | about
        about["options"] = summary.get("options", {}) | about["options"]
    keys = left.key(arguments["key"]), right.key(setting_of(about, "right_key"), "right_key")
    kept = Candidates(session, target, left=(left, keys[0]), right=(right, keys[1]))
    yield [str(kept.fill(blocking.block_tables(session, left, right, **arguments), about))]


def dedupe_into(session: Session, target: str | None, **arguments: Any) -> Iterator[list[str]]:
    table = as_table(session, arguments.pop("source"), "source")
    side, about = (table, table.key(arguments["key"])), _about(session, table, table, arguments)
    kept = Candidates(session, target, left=side, right=side)
    yield [str(kept.fill(blocking.dedupe_table(session, table, **arguments), about))]


def _about(session: Session, left: Table, right: Table, arguments: dict[str, Any]) -> dict[str, Any]:
    """Tables go by name, which outlasts a dump."""
    about = {"left_table": left.quoted, "right_table": right.quoted}
    for name, value in arguments.items():
        if value is not None:
            about[name] = as_table(session, value, name).quoted if name in _TABLES else value
    return dict(sorted((about | {"options": options_object(arguments["options"])}).items()))


def origin(pairs: Table) -> dict[str, Any]:
    """The arguments that made a kept table. Empty for any other. Version 0.1.0 noted fewer of them."""
    # Its owner can write anything in a comment.
    noted = marked(pairs, Candidates.maker)
    return {name: value for name, value in noted.items() if type(value) is _NOTED.get(name)}


class KeptTable:
    """Makes or locks the target at once, so that a refusal comes before the long job.

    A row is a key of each side, as `left_id` for the side `left`, and then the `values`.
    """

    #: What writes this kind of table.
    maker: ClassVar[str]
    #: The type of each column that follows the keys.
    values: ClassVar[dict[str, str]]
    primary_key: ClassVar[str]
    indexed: ClassVar[str]

    def __init__(self, session: Session, target: str | None, **sides: tuple[Table, list[Column]]) -> None:
        self.session, self.query = session, session.on_tables
        #: The columns of a batch, and their types there.
        self.batch = {f"{side}_id": "pg_catalog.text" for side in sides} | self.values
        #: Each column's type and collation, and the SQL of its value.
        self.columns: dict[str, tuple[str, str, str]] = {}
        self.indexes: list[list[str]] = [[self.indexed]]
        parts: dict[str, tuple[str, str, str]] = {}
        for side, (table, key) in sides.items():
            value = f"p.{side}_id"
            types = [self._types(table)[column.name] for column in key]
            if len(key) == 1:
                self.columns[f"{side}_id"] = (*types[0], value)
                if types[0][0] in _WHOLE:
                    self.batch[f"{side}_id"] = types[0][0]
                continue
            self.columns[f"{side}_id"] = ("text", ' COLLATE "C"', value)
            self.indexes.append([f"{side}_key_{column.name}" for column in key])
            for number, (part, kind) in enumerate(zip(self.indexes[-1], types, strict=True), 1):
                parts[part] = (*kind, key_part_sql(value, str(number)))
        for name, held in self.values.items():
            self.columns[name] = (held, ' COLLATE "default"' if held == "text" else "", f"p.{name}")
        self.columns |= parts
        self._target = Target(session, target, self.maker)
        self.name = self._target.name
        # PostgreSQL cuts a long name.
        names = [name.encode()[:63].decode(errors="ignore") for name in self.columns]
        existing = self._target.locked(names, sources=[table for table, _ in sides.values()])
        self.is_new = not existing
        if existing:
            self.types = dict(zip(self.columns, map(self._types(existing).__getitem__, names), strict=True))
        else:
            listed = (f"{_quoted(name)} {kind}{order}" for name, (kind, order, _) in self.columns.items())
            self.query(f"CREATE TABLE {self.name} ({', '.join(listed)})")

    def _types(self, table: Table) -> dict[str, tuple[str, str]]:
        return {
            row["name"]: (row["type"], row["collation"]) for row in self.session.query(_TYPES, str(table.oid))
        }

    def fill(self, batches: Iterable[list[str]], about: dict[str, Any]) -> int:
        """The rows are found by now, so the job may have read the target. `about` goes into the comment."""
        if not self.is_new:
            self._target.empty()
            for name, (kind, order, _) in self.columns.items():
                if self.types[name] != (kind, order):
                    self.query(f"ALTER TABLE {self.name} ALTER {_quoted(name)} TYPE {kind}{order} USING NULL")
        insert = f"""
            WITH written AS (
              INSERT INTO {self.name} ({", ".join(map(_quoted, self.columns))})
              SELECT {", ".join(f"{value}::{kind}" for kind, _, value in self.columns.values())}
              FROM ({batch_sql(self.batch)}) p
              RETURNING 1)
            SELECT pg_catalog.count(*) AS count FROM written"""
        written = sum(self.query(insert, *batch)[0]["count"] for batch in batches)
        if self.is_new:
            self.query(f"ALTER TABLE {self.name} ADD PRIMARY KEY ({self.primary_key})")
            for index in self.indexes:
                self.query(f"CREATE INDEX ON {self.name} ({', '.join(map(_quoted, index))})")
        self._target.mark(about)
        self.query(f"ANALYZE {self.name}")
        return written


class Candidates(KeptTable):
    maker = "block_into"
    values: ClassVar[dict[str, str]] = {"score": "double precision", "rank": "integer"}
    primary_key = "left_id, right_id"
    indexed = "right_id"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
