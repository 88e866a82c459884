"""Reads the table of a block index, as the caller."""

from __future__ import annotations

from collections import Counter

from pgentity_engine.protocol.wire import to_json
from pgentity_plpython.index.change_log import oids
from pgentity_plpython.sealed import read_as_invoker
from pgentity_plpython.tables import any_null, records_at_once

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

    from pgentity_engine.protocol.wire import Spool
    from pgentity_plpython.index.change_log import Member
    from pgentity_plpython.tables import Column, Table

# Beyond this, reading the whole table is quicker than finding rows by their keys.
_MOST_LOCATED = 50_000
# A bound that is written under other settings may not read back the same.
_BOUNDS = """
SELECT CASE WHEN pg_catalog.starts_with(pg_catalog.current_setting('DateStyle'), 'ISO')
             AND pg_catalog.int4gt(pg_catalog.current_setting('extra_float_digits')::pg_catalog.int4, 0)
            THEN pg_catalog.pg_get_partition_constraintdef(member) END AS bounds
FROM pg_catalog.unnest($1::pg_catalog.oid[]) member
"""


class IndexedTable:
    """A row is found again by its locator: its key, or an array of the key's parts."""

    def __init__(self, table: Table, key: list[Column], columns: list[Column]) -> None:
        self.table, self.key, self.columns = table, key, columns
        parts = [table.render.lasting(column.sql, column.type) for column in key]
        self.locator = parts[0] if len(parts) == 1 else f"ARRAY[{', '.join(parts)}]::pg_catalog.text"
        self.record = table.record_sql(columns)
        #: The fields that an index keeps of a row. One with no key counts as blank, and is never proposed.
        self.stored = {
            "record": f"CASE WHEN NOT {any_null(key)} THEN {self.record} END",
            "locator": self.locator,
        }
        self._order = ", ".join(column.sql for column in key)

    def copy(self, spool: Spool, side: str, fields: dict[str, str]) -> Copied:
        """Like Table.copy, but a bad key is noted and not refused."""
        return Copied(spool, side, self.table.batches(fields, self.key, records_at_once(self.columns)))

    def read(self, locators: Sequence[str | None], fields: dict[str, str]) -> list[dict[str, Any]]:
        """Those of these rows that the caller can see, in key order, each with its `key` and `place`.

        A locator of None stands for the rows that have no key.
        """
        session, equal = self.table.session, self.table.render.equal
        same = " AND ".join(
            equal(f"t.{column.quoted}", f"w.key{n}", column.type) for n, column in enumerate(self.key)
        )
        select = ", ".join(f'{sql} AS "{field}"' for field, sql in fields.items())
        sql = f"""SELECT {select}, {self.table.key_sql(self.key)} AS key, w.place
                  FROM {self._located_sql()} w JOIN {self.table.quoted} t ON {same} ORDER BY {self._order}"""
        rows = read_as_invoker(session, sql, to_json(locators))
        if None in locators:
            keyless = " OR ".join(f"t.{column.quoted} IS NULL" for column in self.key)
            found = session.on_tables(f"SELECT {select} FROM {self.table.quoted} t WHERE {keyless}")
            rows += [row | {"key": None, "place": len(locators)} for row in found]
        return rows

    def first_records(self, count: int) -> list[str]:
        sql = (
            f"SELECT {self.record} AS record FROM {self.table.quoted} t ORDER BY {self._order} LIMIT {count}"
        )
        return [row["record"] for row in self.table.session.on_tables(sql)]

    def locators(self, condition: str, *parameters: str) -> list[str | None] | None:
        """Of the rows `t` that meet a condition. None if there are too many."""
        sql = f"""SELECT CASE WHEN NOT {any_null(self.key)} THEN {self.locator} END AS locator
                  FROM {self.table.quoted} t WHERE {condition} LIMIT {_MOST_LOCATED + 1}"""
        found = [row["locator"] for row in self.table.session.on_tables(sql, *parameters)]
        return found if len(found) <= _MOST_LOCATED else None

    def rows_of(self, members: Sequence[Member]) -> str:
        """The condition for the rows of some partitions or children. Their bounds spare the others a scan."""
        if not members:
            return "false"
        within = f"t.tableoid OPERATOR(pg_catalog.=) ANY ('{oids(members)}'::pg_catalog.oid[])"
        bounds = [row["bounds"] for row in self.table.session.on_tables(_BOUNDS, oids(members))]
        return f"{within} AND ({' OR '.join(bounds)})" if all(bounds) else within

    def respelt(self, locators: Sequence[str | None]) -> list[str]:
        """Logged keys as the index spells them. A trigger may not use the casts that `locator` does."""
        columns = ", ".join(f"key{n} AS {column.quoted}" for n, column in enumerate(self.key))
        sql = f"SELECT {self.locator} AS locator FROM (SELECT {columns} FROM {self._located_sql()} w) t"
        known = [locator for locator in locators if locator is not None]
        return [row["locator"] for row in self.table.session.query(sql, to_json(known))]

    def _located_sql(self) -> str:
        """The key's columns for each of the locators in the JSON array $1, with its last `place` there."""
        parts = (
            ["l"]
            if len(self.key) == 1
            else [f"(l::pg_catalog.text[])[{n + 1}]" for n in range(len(self.key))]
        )
        casts = [
            f"{part}::{self.table.render.name(column.type)}"
            for part, column in zip(parts, self.key, strict=True)
        ]
        named = ", ".join(f"{cast} AS key{n}" for n, cast in enumerate(casts))
        return (
            f"(SELECT {named}, pg_catalog.int8mi(pg_catalog.max(n), 1) AS place"
            " FROM pg_catalog.json_array_elements_text($1::pg_catalog.json) WITH ORDINALITY w (l, n)"
            f" GROUP BY {', '.join(casts)})"
        )


class Copied:
    """Rows that have been written to a spool, in key order, as `side.key` and so on."""

    def __init__(self, spool: Spool, side: str, batches: Iterable[list[dict[str, Any]]]) -> None:
        self.count = 0
        #: The rows whose key is NULL or repeated, by number.
        self.bad: dict[int, dict[str, Any]] = {}
        last: list[dict[str, Any]] = []
        for rows in batches:
            for field in rows[0].keys() - {"place"} if rows else ():
                spool.write_strings(f"{side}.{field}", [row[field] or "" for row in rows])
            self.bad |= bad_keys(last + rows, self.count - len(last))
            self.count, last = self.count + len(rows), rows[-1:]


def bad_keys(rows: list[dict[str, Any]], start: int = 0) -> dict[int, dict[str, Any]]:
    """Those whose key is NULL or repeated, by their numbers from `start`."""
    keys = [row["key"] for row in rows]
    if len(distinct := {*keys}) == len(keys) and None not in distinct:
        return {}
    counts = Counter(keys)
    return {n: row for n, row in enumerate(rows, start) if row["key"] is None or counts[row["key"]] > 1}


def locators_of(rows: Iterable[dict[str, Any]]) -> list[str | None]:
    return list(dict.fromkeys(None if row["key"] is None else row["locator"] for row in rows))
