"""Reads and writes Parquet. Values read as those of a table's columns do: see rendering.py."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from pgentity.local.formats import BATCH_ROWS
from pgentity_engine.protocol.errors import InputError

# Other programs keep such a column when they copy a file, and drop the metadata that explains it.
_UNNAMED_LEVEL = re.compile(r"__index_level_\d+__")
_WRITTEN = {
    "text": pa.string(),
    "bigint": pa.int64(),
    "integer": pa.int32(),
    "double precision": pa.float64(),
}


class _Batch:
    def __init__(self, start: int, batch: pa.RecordBatch) -> None:
        self.places: Sequence[int] = range(start + 1, start + 1 + len(batch))
        self._batch = batch

    def words(self, column: int) -> list[str]:
        render = _renderer(self._batch.schema.types[column])
        return ["" if value is None else render(value) for value in self.raw(column)]

    def raw(self, column: int) -> list[Any]:
        values = self._batch.column(column)
        if pa.types.is_timestamp(values.type):
            # Python has no nanoseconds, and needs no database of zones for UTC.
            values = values.cast(pa.timestamp("us"), safe=False)
        try:
            return values.to_pylist()
        except (OverflowError, ValueError) as error:
            name = self._batch.schema.names[column]
            hint = "Leave the column out, with --columns."
            raise InputError(f'could not read the Parquet column "{name}": {error}', hint) from None


class ParquetReader:
    unit = "row"

    def __init__(self, name: str) -> None:
        self._name = name
        with self._reading():
            self._file = pq.ParquetFile(name)
            schema = self._file.schema_arrow
            levels = (schema.pandas_metadata or {}).get("index_columns", [])
        self.close = self._file.close
        self._ranges = _named_ranges(levels, schema.names, self._file.metadata.num_rows)
        self.names: list[str] = [*schema.names, *self._ranges]
        self.types = [*map(_nearest_type, schema.types), *["int8"] * len(self._ranges)]
        # Whole numbers in an index only count rows. A level of any other type is data, if it has a name.
        self.index_columns: Sequence[int] = [
            number
            for number, (column, kind) in enumerate(zip(self.names, self.types, strict=True))
            if _UNNAMED_LEVEL.fullmatch(column) or (kind == "int8" and column in [*levels, *self._ranges])
        ]

    def batches(self) -> Iterator[_Batch]:
        start = 0
        with self._reading():
            for batch in self._file.iter_batches(BATCH_ROWS):
                for name, numbers in self._ranges.items():
                    batch = batch.append_column(
                        name, pa.array(numbers[start : start + len(batch)], pa.int64())
                    )
                yield _Batch(start, batch)
                start += len(batch)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError) as error:
            raise InputError(f'could not read "{self._name}" as a Parquet file: {error}') from None


def _named_ranges(levels: list[Any], columns: list[str], rows: int) -> dict[str, range]:
    """Of an evenly spaced index, pandas stores only the start, stop and step. It may well be the key."""
    ranges = {
        str(level["name"]): range(level["start"], level["stop"], level["step"])
        for level in levels
        if isinstance(level, dict) and level["name"] is not None
    }
    # A program that drops rows may keep the metadata, which is then wrong.
    return {name: numbers for name, numbers in ranges.items() if name not in columns and len(numbers) == rows}


def _nearest_type(kind: pa.DataType) -> str:
    if pa.types.is_dictionary(kind):
        return _nearest_type(kind.value_type)
    if hasattr(kind, "value_type"):
        return "vector" if pa.types.is_floating(kind.value_type) else "array"
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return "int8"
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return "text"
    return "bytea" if "binary" in str(kind).partition("<")[0] else "other"


def _renderer(kind: pa.DataType) -> Callable[[Any], str]:
    if kind in (pa.string(), pa.large_string()) or pa.types.is_integer(kind):
        return str
    return partial(_words, digits=6 if kind == pa.float32() else 15)


def _words(value: Any, digits: int) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        # pandas writes a missing number as NaN.
        return _words(Decimal(f"{value:.{digits}g}"), digits) if value == value else ""
    if isinstance(value, Decimal):
        return text.rstrip("0").removesuffix(".") if "." in (text := f"{value:f}") else text
    if isinstance(value, datetime):
        plain = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        return str(plain).rstrip("0") if plain.microsecond else str(plain).removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    if isinstance(value, dict | list | tuple):
        members = value.values() if isinstance(value, dict) else value
        return " ".join(_words(member, digits) for member in members if member is not None)
    return str(value)


def write_parquet(file: IO[bytes], columns: dict[str, str], batches: Iterable[list[list[Any]]]) -> None:
    """`columns` gives the PostgreSQL type of each."""
    schema = pa.schema({name: _WRITTEN[kind] for name, kind in columns.items()})
    with pq.ParquetWriter(file, schema) as writer:
        for batch in batches:
            writer.write_table(pa.Table.from_arrays([*map(pa.array, batch)], [*columns]).cast(schema))
