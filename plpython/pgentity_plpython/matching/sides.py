"""The tables of a blocking call, each with the key, columns and partition that the arguments pick."""

from __future__ import annotations

from pgentity_engine.protocol.errors import InputError
from pgentity_plpython.tables import Table, as_table, names_of, records_at_once

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from pgentity_engine.protocol.requests import MatchRequest, Options, TableDescription
    from pgentity_engine.protocol.wire import Spool
    from pgentity_plpython.session import Session

    #: Gives the columns to read of a table when the user names none, or None for all of them.
    DefaultColumns = Callable[[Table], list[str] | None]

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
    default_columns: DefaultColumns | None = None,
) -> dict[str, Side]:
    """There is no right side if it would be the left one again."""
    left = Side(as_table(session, left_table, "left_table"), reading, default_columns)
    right = Side(as_table(session, right_table, "right_table"), reading, default_columns, "right_")
    if len(left.partition) != len(right.partition):
        raise InputError("partition_by and right_partition_by must name the same number of columns")
    if left.table.oid == right.table.oid:
        if left.fields == right.fields and names_of(left.key) == names_of(right.key):
            return {"left": left}
        # Tells the engine which left row each right row is, so that no row pairs with itself.
        right.fields["left_key"] = left.table.key_sql(left.key)
    return {"left": left, "right": right}


class Side:
    """One of the tables. `prefix` is that of its arguments, such as `right_`."""

    def __init__(
        self,
        table: Table,
        reading: dict[str, Any],
        default_columns: DefaultColumns | None = None,
        prefix: str = "",
    ) -> None:
        columns, key, partition_by = (
            setting_of(reading, prefix + name) for name in ("columns", "key", "partition_by")
        )
        if columns is None and default_columns:
            columns = default_columns(table)
        self.table = table
        self.key = table.key(key, f"{prefix}key")
        self.partition = table.named(partition_by or [], f"{prefix}partition_by")
        self.columns = table.content(columns, self.key + self.partition, f"{prefix}columns")
        self.named = columns is not None
        #: How many have been copied.
        self.rows = 0
        #: The SQL of each column of the spool, besides the key.
        self.fields = {"record": table.record_sql(self.columns)}
        if self.partition:
            self.fields["partition"] = table.partition_sql(self.partition)

    def copy(self, spool: Spool, name: str) -> TableDescription:
        self.rows = self.table.copy(spool, name, self.fields, self.key, records_at_once(self.columns))
        return {"columns": names_of(self.columns), "named": self.named}


def match_request(
    spool: Spool, sides: dict[str, Side], k: int, methods: list[str], options: Options
) -> MatchRequest:
    """Copies the tables into the spool."""
    left = sides["left"].copy(spool, "left")
    request: MatchRequest = {"left": left, "k": k, "methods": methods, "options": options, "min_score": None}
    if "right" in sides:
        request["right"] = sides["right"].copy(spool, "right")
    return request
