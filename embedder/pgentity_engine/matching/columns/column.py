"""What is known of a column, and its stored form."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    #: Values seen in the table that stand for no value. Those that the kind lists are blanked as well.
    placeholders: tuple[str, ...] = ()
    #: Whether 03/04/2020 is in April.
    day_first: bool = False
    #: Whether 1,250 is less than 2.
    decimal_comma: bool = False
    #: Whether its values are short codes, which mean nothing in a column of another name.
    own_codes: bool = False


def write_columns(columns: Iterable[Column]) -> list[dict[str, Any]]:
    return [
        {
            "name": column.name,
            "kind": column.kind,
            "placeholders": list(column.placeholders),
            "day_first": column.day_first,
            "decimal_comma": column.decimal_comma,
            "own_codes": column.own_codes,
        }
        for column in columns
    ]


def read_columns(stored: Iterable[dict[str, Any]]) -> tuple[Column, ...]:
    return tuple(
        Column(
            name=entry["name"],
            kind=entry["kind"],
            placeholders=tuple(entry["placeholders"]),
            day_first=entry["day_first"],
            decimal_comma=entry["decimal_comma"],
            own_codes=entry["own_codes"],
        )
        for entry in stored
    )
