"""Reads records as words, each column in the way of its kind."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np

from pgentity_engine.core.compiled import kernel
from pgentity_engine.core.text import fold
from pgentity_engine.matching.columns.column import Column
from pgentity_engine.matching.columns.kinds import BY_NAME
from pgentity_engine.matching.columns.kinds.date import count_days
from pgentity_engine.matching.columns.spelling import phrases
from pgentity_engine.matching.columns.spelling.markup import without_markup
from pgentity_engine.matching.columns.words import END, Words, ideographs_of, split_folded
from pgentity_engine.protocol.wire import SEPARATOR


class _Plan(NamedTuple):
    book: phrases.Book
    #: For each column, its chapter of the book.
    chapters: np.ndarray
    #: The keys of each column's placeholders.
    blanks: np.ndarray
    dated: np.ndarray


def read_words(records: Sequence[str], columns: Sequence[Column]) -> Words:
    plan = _plan(tuple(columns))
    text = without_markup(SEPARATOR.join([*records, ""]))
    ideographs = ideographs_of(text, len(records) * len(columns))
    normal = _normalise(text, len(records), columns, plan)
    words = split_folded(normal, len(columns), ideographs)
    if len(plan.dated):
        count_days(words, plan.dated)
    for at, column in enumerate(columns):
        if column.own_codes:
            first, stop = words.values[at : -1 : len(columns)], words.values[at + 1 :: len(columns)]
            words.terms[first[stop > first], 0] ^= np.uint64(crc32(column.name.encode()) * 0xBF58476E)
    return words


def rehearse() -> None:
    """Runs every kernel that reading has."""
    read_words([SEPARATOR.join("文" * len(BY_NAME))], [Column(kind, kind) for kind in BY_NAME])


def _normalise(text: str, records: int, columns: Sequence[Column], plan: _Plan) -> bytes:
    # Latin-1 keeps one character to a byte. Only the few letters with no ASCII spelling are above 127.
    parts = _by_column(fold(text).encode().translate(None, b"'`"), len(columns))
    parts = [BY_NAME[column.kind].rewrite(part, column) for part, column in zip(parts, columns, strict=True)]
    cursors = np.array([0, *accumulate(map(len, parts[:-1]))])
    source = np.frombuffer("".join(parts).encode("latin-1"), np.uint8)
    out = np.empty(len(source) * phrases.GROWTH, np.uint8)
    return out[: _interleave(source, cursors, records, plan.book, plan.chapters, plan.blanks, out)].tobytes()


def _by_column(folded: bytes, columns: int) -> list[str]:
    source = np.frombuffer(folded, np.uint8)
    out, edges = np.empty(len(source), np.uint8), np.zeros(columns + 1, np.int64)
    _transpose(source, edges, out)
    text = str(out.data, "latin-1")
    return [text[start:stop] for start, stop in pairwise(edges.tolist())]


@kernel
def _transpose(source: np.ndarray, edges: np.ndarray, out: np.ndarray) -> None:
    """Puts each column's values together, and leaves in `edges` where the columns start and end."""
    columns, column, start = len(edges) - 1, 0, 0
    for at in range(len(source)):
        if source[at] == END:
            edges[column + 1] += at + 1 - start
            column, start = (column + 1 if column + 1 < columns else 0), at + 1
    total = 0
    for edge in range(1, columns + 1):
        edges[edge], total = total, total + edges[edge]
    to = 0
    for byte in source:
        out[to] = byte
        to += 1
        if byte == END:
            edges[column + 1] = to
            column = column + 1 if column + 1 < columns else 0
            to = edges[column + 1]


@kernel
def _interleave(
    source: np.ndarray,
    cursors: np.ndarray,
    records: int,
    book: phrases.Book,
    chapters: np.ndarray,
    blanks: np.ndarray,
    out: np.ndarray,
) -> int:
    """Puts the columns back into records, with phrases replaced and placeholders left out."""
    size = 0
    for _ in range(records):
        for column in range(len(cursors)):
            cursors[column], stop = phrases.replace(
                book, chapters[column], source, cursors[column], out, size
            )
            if stop > size and phrases.find(blanks, phrases.key_of(column, out, size, stop)) < 0:
                size = stop
            out[size] = END
            size += 1
    return size


@lru_cache(maxsize=256)
def _plan(columns: tuple[Column, ...]) -> _Plan:
    keys = [phrases.key(at, blank) for at, column in enumerate(columns) for blank in _blanks(column)]
    dated = [at for at, column in enumerate(columns) if BY_NAME[column.kind].dated]
    return _bare_plan(columns)._replace(blanks=phrases.table(keys), dated=np.array(dated, np.int64))


def _bare_plan(columns: Sequence[Column]) -> _Plan:
    sources = [BY_NAME[column.kind].phrases for column in columns]
    book, chapters = phrases.book_of(sources)
    return _Plan(book, chapters, phrases.table([]), np.zeros(0, np.int64))


def _blanks(column: Column) -> frozenset[int]:
    listed = _hashes(BY_NAME[column.kind].placeholders, Column("", column.kind))
    return listed | _hashes(column.placeholders, column) if column.placeholders else listed


@lru_cache(maxsize=256)
def _hashes(values: tuple[str, ...], column: Column) -> frozenset[int]:
    text = without_markup(SEPARATOR.join([*values, ""]))
    normal = _normalise(text, len(values), [column], _bare_plan([column]))
    return frozenset(map(phrases.hash_of, normal.split(SEPARATOR.encode())))
