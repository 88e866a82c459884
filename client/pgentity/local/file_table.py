"""A file in the place of a table. Table picks its key and columns, and this copies its rows."""

import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import filterfalse, pairwise
from typing import Any

from pgentity.local.formats import BATCH_ROWS, Batch, Reader, plain_heading
from pgentity.local.progress import Progress
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.wire import SEPARATOR, Spool
from pgentity_plpython.session import Session
from pgentity_plpython.tables import LONGEST_VALUE, Column, Table, condensed
from pgentity_plpython.tables.rendering import Renderer

Field = Callable[[Batch], Sequence[str | None]]

_ROW_NUMBER = "row number"
_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1"), "true") | dict.fromkeys(
    ("false", "f", "no", "n", "0"), "false"
)
_WHOLE = re.compile(r"-?[0-9]{1,40}")
_NEEDS_QUOTES = re.compile(r'["\\(),\s]', re.ASCII)


class _Types(Renderer):
    """A column's number stands for its type."""

    def __init__(self, names: list[str]) -> None:
        self._types = {
            number: {"name": name, "element": None, "textual": name == "text"}
            for number, name in enumerate(names)
        }


class FileTable(Table):
    """Where a table gives the SQL of a field, this gives a name under which it keeps a function."""

    def __init__(
        self,
        session: Session,
        name: str,
        reader: Reader,
        progress: Progress,
        numbered: bool = False,
        flag: str | None = None,
    ) -> None:
        """With `numbered`, the key is the number of the row. The column `flag` holds true or false."""
        self.session, self.name = session, name
        self._reader, self._progress = reader, progress
        self._fields: dict[str, Field] = {}
        self._read = 0
        # No table has a negative OID, and one file under two names is still one file.
        found = os.stat(name)
        self.oid = -1 - (found.st_dev << 64 | found.st_ino)
        names, types = reader.names + [_ROW_NUMBER] * numbered, reader.types + ["int8"] * numbered
        self.columns = [
            Column(
                {
                    "name": heading,
                    "quoted": heading,
                    "number": at,
                    "type": at,
                    "readable": True,
                    "collatable": False,
                }
            )
            for at, heading in enumerate(names)
        ]
        self._primary_key = self.columns[len(reader.names) :]
        self._flag = self.find(flag)
        self.render = _Types(
            ["bool" if column is self._flag else types[column.number] for column in self.columns]
        )

    def find(self, name: str | None) -> Column | None:
        """Headings are typed by people, so `Entity ID` will do for `entity_id`."""
        exact = [column for column in self.columns if column.name == name]
        alike = exact or [
            column for column in self.columns if name and plain_heading(column.name) == plain_heading(name)
        ]
        if len(alike) > 1:
            raise InputError(
                f'file "{self.name}" has {len(alike)} columns named "{name}"', "Rename the others."
            )
        return alike[0] if alike else None

    def key(self, name: str | None, argument: str = "key") -> list[Column]:
        if name is None and not self.has_key:
            raise InputError(
                f'file "{self.name}" has no column "id". Its header has: {", ".join(self._reader.names)}',
                f"Name the column that identifies a row with {argument} =>, or pass --number-rows.",
            )
        return super().key(name, argument)

    def content(self, names: Sequence[str] | None, apart: Sequence[Column], argument: str) -> list[Column]:
        index = [self.columns[number] for number in self._reader.index_columns]
        for column in index:
            if names is None and column not in apart:
                self._progress.notice(f'file "{self.name}": pandas\' index "{column.name}" is not compared')
        return super().content(names, [*apart, *index], argument)

    def field(self, name: str, function: Field) -> str:
        """Names a function, for `copy`."""
        self._fields[name] = function
        return name

    def key_sql(self, key: Sequence[Column]) -> str:
        return self._field_of(self._keys, key)

    def record_sql(self, columns: Sequence[Column]) -> str:
        return self._field_of(self._records, columns)

    def partition_sql(self, columns: Sequence[Column]) -> str:
        return self._field_of(self._row_literals, columns)

    def _field_of(self, function: Callable[..., Sequence[str | None]], columns: Sequence[Column]) -> str:
        return self.field(
            f"{function.__name__}{[column.number for column in columns]}", partial(function, columns)
        )

    def _words(self, column: Column, batch: Batch) -> list[str]:
        if column in self._primary_key:
            return [str(self._read + at + 1) for at in range(len(batch.places))]
        words = batch.words(column.number)
        if column is not self._flag:
            return words
        for place, word in zip(batch.places, words, strict=True):
            if word and word.lower() not in _TRUTH:
                raise InputError(f'{column.name} must be true or false, not "{word}", {self._at(place)}')
        return [_TRUTH.get(word.lower(), "") for word in words]

    def _keys(self, key: Sequence[Column], batch: Batch) -> Sequence[str | None]:
        if len(key) > 1:
            return self._row_literals(key, batch)
        return [word or None for word in self._words(key[0], batch)]

    def _records(self, columns: Sequence[Column], batch: Batch) -> list[str]:
        parts = [self._words(column, batch) for column in columns]
        for at, words in enumerate(parts):
            if max(map(len, words)) > LONGEST_VALUE or SEPARATOR in "".join(words):
                parts[at] = [condensed(word).replace(SEPARATOR, " ") for word in words]
        return list(map(SEPARATOR.join, zip(*parts, strict=True)))

    def _row_literals(self, columns: Sequence[Column], batch: Batch) -> list[str]:
        parts = [map(_member, self._words(column, batch)) for column in columns]
        return [f"({','.join(row)})" for row in zip(*parts, strict=True)]

    def copy(
        self,
        spool: Spool,
        side: str,
        fields: dict[str, str],
        key: Sequence[Column] = (),
        batch: int = BATCH_ROWS,
    ) -> int:
        fields = fields | ({"key": self.key_sql(key)} if key else {})
        values: dict[str, list[Any]] = {name: [] for name in fields}
        key_parts: list[list[str]] = [[] for _ in key]
        places: list[int] = []
        for rows in self._reader.batches():
            for name, field in fields.items():
                values[name] += _without_nul(self._fields[field](rows))
            for part, column in zip(key_parts, key, strict=True):
                part += self._words(column, rows)
            places += rows.places
            self._read = len(places)
            self._progress.show(f"reading {os.path.basename(self.name)}", self._read)
        for whole in values.values():
            self.check_lengths(whole)
        order = self._key_order(key, key_parts, values["key"], places) if key else range(len(places))
        for start in range(0, len(order), batch):
            for name, whole in values.items():
                spool.write_strings(f"{side}.{name}", map(whole.__getitem__, order[start : start + batch]))
        return len(order)

    def _key_order(
        self, key: Sequence[Column], parts: list[list[str]], keys: list[str], places: list[int]
    ) -> list[int]:
        """Whole numbers go by value, as they would in a table, and other keys by their code points."""
        what = f"key ({', '.join(column.name for column in key)})"
        hint = "Every row needs a key of its own. Fix the row, or choose another --key, or --number-rows."
        order = sorted(range(len(keys)), key=lambda at: keys[at] or "")
        for part in reversed(parts):
            if "" in part:
                raise InputError(f"{what} is empty {self._at(places[part.index('')])}", hint, "22004")
            others = list(filterfalse(_WHOLE.fullmatch, part))
            if len(part) > 2 and others == part[-1:]:
                self._progress.notice(
                    f'the last key, "{part[-1]}" {self._at(places[-1])}, is the only one that is not a '
                    "number. If that row is a total or a note, delete it: it counts as a row."
                )
            ranks: list[Any] = part if others else list(map(int, part))
            order.sort(key=ranks.__getitem__)
        for one, other in pairwise(order):
            if keys[one] == keys[other]:
                where = f"{self._at(places[one])} and again on {self._reader.unit} {places[other]}"
                raise InputError(f'{what} has the value "{keys[one]}" {where}', hint)
        return order

    def _at(self, place: int) -> str:
        return f'on {self._reader.unit} {place} of file "{self.name}"'


def _member(word: str) -> str:
    """A value as PostgreSQL writes it in a row literal."""
    return '"' + word.replace("\\", "\\\\").replace('"', '""') + '"' if _NEEDS_QUOTES.search(word) else word


def _without_nul(values: Sequence[str | None]) -> Sequence[str | None]:
    """A file can hold the NUL that ends each string in a spool."""
    if "\0" not in "".join(filter(None, values)):
        return values
    return [value and value.replace("\0", " ") for value in values]
