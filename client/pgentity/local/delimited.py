"""Reads CSV and its relatives as people save them. Every value is text, so keys keep their leading zeros."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from pgentity.local.formats import BATCH_ROWS, plain_heading
from pgentity.local.text_file import not_text, read_lines
from pgentity_engine.protocol.errors import InputError

_DELIMITERS = ",;\t|"
#: The header is looked for in this many lines.
_HEAD_LINES = 100
#: How other kinds of text begin.
_NOT_DELIMITED = {"JSON": r'\s*(\{\s*"|\[\s*[\[{])', "HTML or XML": r"\s*<(\?xml|!doctype|html|table)\b"}


class _Batch:
    def __init__(self, places: Sequence[int], rows: list[list[str]]) -> None:
        self.places = places
        self._columns = list(zip(*rows, strict=True))

    def words(self, column: int) -> list[str]:
        return list(map(str.strip, self._columns[column]))

    def raw(self, column: int) -> Sequence[str]:
        return self._columns[column]


class LineReader:
    """Each line is a text, and its number is its id."""

    unit = "line"
    index_columns: Sequence[int] = ()

    def __init__(self, name: str, encoding: str | None) -> None:
        self.names, self.types = ["id", "text"], ["int8", "text"]
        self._lines = read_lines(name, encoding)
        self.close = self._lines.close

    def batches(self) -> Iterator[_Batch]:
        numbered = enumerate(self._lines, 1)
        while part := list(islice(numbered, BATCH_ROWS)):
            yield _Batch(
                [number for number, _ in part], [[str(number), line.rstrip("\r\n")] for number, line in part]
            )


class _Header(NamedTuple):
    #: Of two readings of a file, the one with the greater merit is taken.
    merit: tuple[float, ...]
    #: The lines above it.
    start: int
    delimiter: str


def _filled(row: list[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def _head_rows(
    head: list[str], delimiter: str, is_header: Callable[[list[str]], bool]
) -> dict[int, list[str]]:
    """Rows by the number of lines above them."""
    rows: dict[int, list[str]] = {}
    start, parse = 0, partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    while start < len(head):
        reader = parse(head[start:], strict=True)
        try:
            rows[start] = next(reader, [])
            start += reader.line_num
        except csv.Error:
            # Below a header, this is a long text that the head cuts off. Above, it is a title's stray quote.
            if any(map(is_header, rows.values())):
                break
            rows[start] = next(parse([head[start]]), [])
            start += 1
    return rows


def _find_header(head: list[str], delimiter: str, heading: str) -> _Header:
    """The first row that has the heading and is fuller than any title above it.

    With no such row, it is the first that is as wide as most rows, and over half as full.
    """
    wanted = {plain_heading(name) for name in (heading, *heading.split(","))}

    def is_header(row: list[str]) -> bool:
        return not wanted.isdisjoint(map(plain_heading, row))

    rows = _head_rows(head, delimiter, is_header)
    filled = {start: count for start, row in rows.items() if (count := _filled(row))}
    if not filled:
        return _Header((), 0, delimiter)
    usual, fullest, headed = sorted(filled.values())[(len(filled) - 1) // 2], 0, []
    for start, count in filled.items():
        set_apart = start - 1 in rows and start - 1 not in filled
        if is_header(rows[start]) and count + set_apart > fullest:
            headed.append(start)
        fullest = max(fullest, count)
    if headed:
        # A title may have the word too, as in "ID,2024-17".
        start = next((row for row in headed if 2 * filled[row] > usual), headed[0])
        # Cut at the wrong delimiter, a row such as "7;Boise, ID" has it too, but the rows below do not fit.
        below = [len(rows[row]) == len(rows[start]) for row in filled if row > start]
        return _Header((2, filled[start] > 1, sum(below) / (len(below) + 1), filled[start]), start, delimiter)
    widths = [len(rows[start]) for start in filled]
    width = max(widths, key=widths.count)
    start = next((row for row, count in filled.items() if 2 * count > usual and len(rows[row]) >= width), 0)
    return _Header((width > 1, widths.count(width) / len(widths), width), start, delimiter)


class DelimitedReader:
    unit = "line"
    index_columns: Sequence[int] = ()

    def __init__(
        self,
        name: str,
        encoding: str | None,
        delimiter: str | None,
        heading: str,
        notice: Callable[[str], None],
    ) -> None:
        csv.field_size_limit(2**31 - 1)
        self._name, self._notice = name, notice
        lines = read_lines(name, encoding)
        self.close = lines.close
        head = list(islice(lines, _HEAD_LINES)) or [""]
        if "\0" in head[0]:
            raise not_text(name, encoding)
        for kind, start in _NOT_DELIMITED.items():
            if re.match(start, "".join(head), re.IGNORECASE):
                raise InputError(f'file "{name}" holds {kind}, not CSV', "Save it as CSV or Parquet.")
        if declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0]):
            delimiter, head[0] = delimiter or declared[1], ""
        found = [_find_header(head, candidate, heading) for candidate in delimiter or _DELIMITERS]
        header = max(found, key=lambda guess: guess.merit)
        if any(re.search(r"\w", line) for line in head[: header.start]):
            notice(
                f'file "{name}": the header is on line {header.start + 1}, and what is above it is left out'
            )
        self._above = header.start
        # Only a file that pads its header is taken to pad its values, as a space may start a text.
        padded = f"{header.delimiter} " in head[header.start]
        self._rows = csv.reader(
            chain(head[header.start :], lines),
            delimiter=header.delimiter,
            skipinitialspace=padded,
            strict=True,
        )
        self._numbered = self._read()
        self._header = next(self._numbered, (0, []))[1]
        if not any(re.search(r"\w", cell) for cell in self._header):
            raise InputError(f'file "{name}" is empty', "It needs a header row that names its columns.")
        #: Where the named columns are. One with no name is an index that a program added, or a margin.
        self._named = [at for at, cell in enumerate(self._header) if cell.strip()]
        self.names = [" ".join(self._header[at].split()) for at in self._named]
        self.types = ["text"] * len(self.names)

    def _read(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that are not blank, each with the line that it starts on."""
        line = self._above + 1
        try:
            for row in self._rows:
                if any(map(str.strip, row)) and row != ["\x1a"]:
                    yield line, row
                line = self._above + self._rows.line_num + 1
        except csv.Error as error:
            raise InputError(
                f'the row on line {line} of file "{self._name}" has a quote out of place: {error}',
                'A value in quotes must end with one, and a quote inside it is written twice: "5"" disk".',
            ) from None

    def batches(self) -> Iterator[_Batch]:
        width, short, unnamed = len(self._header), [], []
        others = [at for at in range(width) if at not in self._named]
        while part := list(islice(self._numbered, BATCH_ROWS)):
            places, rows = [], []
            for line, row in part:
                # Files that were joined end to end repeat their header.
                if row == self._header:
                    continue
                if len(row) != width:
                    self._require_fit(line, row)
                    short += [line] * (len(row) <= self._named[-1])
                    row = (row + [""] * width)[:width]
                if others:
                    unnamed += [line] * any(row[at].strip() for at in others)
                    row = [row[at] for at in self._named]
                places.append(line)
                rows.append(row)
            if rows:
                yield _Batch(places, rows)
        for lines, fault in (
            (short, "rows with fewer values than the header, whose last columns count as empty"),
            (unnamed, "rows with a value under no heading, which is left out"),
        ):
            if lines:
                self._notice(f'file "{self._name}": {fault}: {len(lines):,}, such as line {lines[0]}')

    def _require_fit(self, line: int, row: list[str]) -> None:
        if _filled(row[len(self._header) :]):
            delimiter = self._rows.dialect.delimiter
            raise InputError(
                f'line {line} of file "{self._name}" has {len(row)} values, '
                f"and the header has {len(self._header)}: {', '.join(self.names)}",
                f"Put a value that holds {delimiter!r} in double quotes, or give another --delimiter.",
            )
