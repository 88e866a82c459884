"""Brings whatever is looked up into the columns of an index, so that it reads the same in any form."""

from __future__ import annotations

from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.wire import to_json
from pgentity_plpython.tables import record_of, record_sql
from pgentity_plpython.tables.rendering import TEXT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from pgentity_plpython.index.indexed_table import IndexedTable
    from pgentity_plpython.tables import Column, Table

_JSONB = 3802  # The type's fixed OID.
# Types whose JSON reads otherwise than their text in a table.
_RECAST = ("numeric", "float4", "float8", "timestamp", "timestamptz")


def from_text(text: str, source: IndexedTable, text_column: str) -> str:
    return record_of([text if column.name == text_column else None for column in source.columns])


def from_json(record: str, source: IndexedTable, text_column: str) -> str:
    """Columns of the table that are not indexed are passed over, so that to_jsonb of a whole row will do."""
    table = source.table
    if not record.startswith("{"):
        raise InputError(
            "record must be a JSON object of columns and their values", "Pass free text as text."
        )
    names = {}
    for row in table.session.query("SELECT pg_catalog.json_object_keys($1::pg_catalog.json) AS name", record):
        if not (column := table.find(name := row["name"])):
            known = ", ".join(column.name for column in source.columns)
            raise InputError(f'relation "{table.name}" has no column "{name}"', f"The index has: {known}.")
        if column in names:
            raise InputError(f'record has the column "{column.name}" more than once')
        names[column] = name
    parameters = record, to_json([names.get(column) for column in source.columns])

    def render(typed: bool) -> str:
        values = []
        for number, column in enumerate(source.columns):
            value = f"($1::pg_catalog.jsonb -> ($2::pg_catalog.json ->> {number}))"
            if typed and table.render.type(column.type)["name"] in _RECAST:
                cast = f"({value} #>> '{{}}')::{table.render.name(column.type)}"
                values.append(table.render.content(cast, column.type))
            else:
                values.append(table.condensed_sql(table.render.content(value, _JSONB), _JSONB))
        return table.session.query(f"SELECT {record_sql(values)} AS record", *parameters)[0]["record"]

    try:
        return render(typed=True)
    except Exception as error:
        # A value such as "$12" is no number, but it is still something to go by.
        if not str(getattr(error, "sqlstate", "")).startswith("22"):
            raise
        return render(typed=False)


def table_sql(
    table: Table,
    columns: list[str] | None,
    key: Sequence[Column],
    source: IndexedTable,
    text_column: str | None,
) -> str:
    """The record of each row of a table. A column goes to its namesake, or else counts as free text.

    Named columns that have no namesakes go in order, if there are as many as the index has.
    """
    chosen = table.content(columns, key, "columns")
    places = {column: source.table.find(column.name) for column in chosen}
    if columns is not None and len(chosen) == len(source.columns) and {*places.values()} != {*source.columns}:
        places = dict(zip(chosen, source.columns, strict=True))
    parts: dict[str | None, list[str]] = {}
    for column, place in places.items():
        if place in source.columns or place is None or columns is not None:
            name = place.name if place and place in source.columns else text_column
            parts.setdefault(name, []).append(table.value_sql(column))
    if not parts:
        hint = "Name them: columns => ARRAY['name']."
        raise InputError(f'relation "{table.name}" has no columns to compare with the index', hint)
    joined = {
        name: table.condensed_sql(f"pg_catalog.array_to_string(ARRAY[{', '.join(values)}], ' ')", TEXT)
        if values[1:]
        else values[0]
        for name, values in parts.items()
    }
    return record_sql([joined.get(column.name, "NULL") for column in source.columns])
