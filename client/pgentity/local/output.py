"""Writes the engine's rows as CSV or Parquet."""

import csv
import io
import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import IO, Any

from pgentity.local.formats import COMPRESSED, PARQUET, UNSUPPORTED, suffix
from pgentity.local.progress import Progress
from pgentity.own_file import OwnFile
from pgentity.platforms import say
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.wire import Spool
from pgentity_plpython.tables import Column, Table

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@]")
# A key must come out as it went in. These, such as -12, +44 20 7946 and @name, can call no function.
_HARMLESS = re.compile(r"[-+@][\w .-]*")
_AT_START = re.compile(rb"\0([\s=+@-][^\0]*)")


def key_type(table: Table, key: list[Column]) -> str:
    whole = len(key) == 1 and table.render.type(key[0].type)["name"] in ("int2", "int4", "int8")
    return "bigint" if whole else "text"


class Output:
    def __init__(self, args: Namespace, inputs: list[str | None]) -> None:
        path = None if str(args.output) == "-" else args.output
        self._suffix = suffix(path) if path else ".csv"
        if self._suffix in (*UNSUPPORTED, *COMPRESSED):
            raise InputError(f"cannot write {self._suffix} files", "Name a .csv, .tsv or .parquet file.")
        self._file = OwnFile(path, inputs) if path else None
        self._escapes_formulas = not args.verbatim and not args.into and self._suffix not in PARQUET
        self._bom = args.bom
        self._name, self._quiet = args.into or path or "standard output", args.quiet

    def check_keys(self, inputs: Spool) -> None:
        """Refuses a key before the long job, and not after it."""
        for side in ("left", "right", "source") * self._escapes_formulas:
            for frame in inputs.frames(f"{side}.key"):
                _require_harmless(key.decode() for key in _AT_START.findall(b"\0" + frame))

    def report(self, count: int, noun: str) -> None:
        if not self._quiet:
            say(f"Wrote {count:,} {noun}{'s' * (count != 1)} to {self._name}.")

    def write(self, columns: dict[str, str], literals: Iterable[list[str]]) -> int:
        """`columns` gives the PostgreSQL type of each. Returns the number of rows."""
        # A bar would get among rows that go to the terminal.
        count, progress = 0, Progress(self._quiet or not self._file)

        def batches() -> Iterator[list[list[Any]]]:
            nonlocal count
            for batch in literals:
                parsed = [_values(*column) for column in zip(batch, columns.values(), strict=True)]
                count += len(parsed[0])
                progress.show("writing", count)
                yield parsed

        with (
            closing(progress),
            self._file.writing() if self._file else _standard_output() as file,
        ):
            if self._suffix in PARQUET:
                from pgentity.local.parquet import write_parquet

                write_parquet(file, columns, batches())
            else:
                self._write_csv(file, columns, batches())
        return count

    def _write_csv(
        self, file: IO[bytes], columns: dict[str, str], batches: Iterable[list[list[Any]]]
    ) -> None:
        def encoded(columns: list[list[Any]], quoting: Any = csv.QUOTE_MINIMAL) -> bytes:
            text, delimiter = io.StringIO(), "\t" if self._suffix == ".tsv" else ","
            writer = csv.writer(text, delimiter=delimiter, lineterminator="\n", quoting=quoting)
            writer.writerows(zip(*columns, strict=True))
            # Some versions of Python leave a carriage return unquoted, where it would start a new row.
            if quoting == csv.QUOTE_MINIMAL and "\r" in text.getvalue():
                return encoded(columns, csv.QUOTE_ALL)
            return text.getvalue().encode()

        file.write("\ufeff".encode() * self._bom + encoded([[name] for name in columns]))
        for batch in batches:
            cells = [
                self._cells(*column, values) for column, values in zip(columns.items(), batch, strict=True)
            ]
            file.write(encoded(cells))

    def _cells(self, name: str, kind: str, values: list[Any]) -> list[Any]:
        if kind == "double precision":
            from pgentity_engine.core.literals import DECIMALS

            form = f"%.{DECIMALS}f"
            return [None if value is None else form % value for value in values]
        if kind != "text" or not self._escapes_formulas:
            return values
        if name.endswith("_id"):
            _require_harmless(set(values))
            return values
        return ["'" + value if _FORMULA.match(value) else value for value in values]


def _standard_output() -> IO[bytes]:
    """Under PYTHONUNBUFFERED, Python's own may write only a part of what it is given."""
    return open(sys.stdout.fileno(), "wb", closefd=False)


def _require_harmless(keys: Iterable[str]) -> None:
    for key in filter(_FORMULA.match, keys):
        if not _HARMLESS.fullmatch(key):
            raise InputError(
                f"a spreadsheet would run the key {key!r} as a formula, and if escaped it would not join",
                "Write Parquet, or pass --verbatim to have it in the CSV as it is.",
            )


def _values(literal: str, kind: str) -> list[Any]:
    """Reads back what literals.array_literal wrote. Only numbers are ever NULL."""
    csv.field_size_limit(2**31 - 1)
    values = next(csv.reader([literal[1:-1]], escapechar="\\", doublequote=False))
    if kind in ("text", "bigint"):
        return values
    number = int if kind == "integer" else float
    return [None if value == "NULL" else number(value) for value in values]
