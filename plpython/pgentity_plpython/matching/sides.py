"""The tables of a blocking call, each with the key, columns and partition that the arguments pick."""

from __future__ import annotations

from pgentity_engine.protocol.errors import InputError
from pgentity_plpython.tables import Table, as_table, records_at_once

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from pgentity_engine.protocol.wire import Spool
    from pgentity_plpython.backend.session import Session
    from pgentity_plpython.matching.dense import Methods

#: The arguments that say how the tables are read.
READING = ("columns", "right_columns", "key", "right_key", "partition_by", "right_partition_by")


def take_reading(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: arguments.pop(name, None) for name in READING}


def setting_of(reading: dict[str, Any], name: str) -> Any:
    """An argument of the right table defaults to the left's."""
    own = reading.get(name)
    return reading.get(name.removeprefix("right_")) if own is None else own


def two_sides(
    session: Session,
    left_table: Table | str | None,
    right_table: Table | str | None,
    reading: dict[str, Any],
    methods: Methods | None = None,
) -> dict[str, Side]:
    """There is no right side if it would be the left one again."""
    left = Side(as_table(session, left_table, "left_table"), reading, methods)
    right = Side(as_table(session, right_table, "right_table"), reading, methods, "right_")
    if len(left.partition) != len(right.partition):
        raise InputError("partition_by and right_partition_by must name the same number of columns")
    if left.table.oid == right.table.oid:
        if left.fields == right.fields and [it.name for it in left.key] == [it.name for it in right.key]:
            return {"left": left}
        # Tells the engine which left row each right row is, so that no row pairs with itself.
        right.fields["left_key"] = left.table.key_sql(left.key)
    return {"left": left, "right": right}


class Side:
    def __init__(
        self, table: Table, reading: dict[str, Any], methods: Methods | None = None, prefix: str = ""
    ) -> None:
        columns, key, partition_by = (
            setting_of(reading, prefix + name) for name in ("columns", "key", "partition_by")
        )
        if columns is None and methods:
            columns = methods.default_columns(table)
        self.table = table
        self.key = table.key(key, f"{prefix}key")
        self.partition = table.named(partition_by or [], f"{prefix}partition_by")
        self.columns = table.content(columns, self.key + self.partition, f"{prefix}columns")
        self.named = columns is not None
        #: The SQL of each column of the spool, besides the key.
        self.fields = {"record": table.record_sql(self.columns)}
        if self.partition:
            self.fields["partition"] = table.partition_sql(self.partition)

    def copy(self, spool: Spool, name: str) -> dict[str, Any]:
        """Returns what the engine needs to know of the table."""
        rows = self.table.copy(spool, name, self.fields, self.key, records_at_once(self.columns))
        return {"rows": rows, "columns": [column.name for column in self.columns], "named": self.named}
