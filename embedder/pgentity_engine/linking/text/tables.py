"""Documents and their spans, read from the user's tables, which arrive as columns of strings."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple

from pgentity_engine.core.job import Job
from pgentity_engine.protocol.errors import InputError

#: Columns by name. Each may be read only once.
Table = Mapping[str, Iterable[str | None]]

MAX_NAME = 300
#: Entities are numbered from 0. These stand for no entity id, and for an id that the catalogue lacks.
NO_ENTITY, MISSING_ENTITY = -1, -2


class Span(NamedTuple):
    start: int
    end: int
    entity: int = NO_ENTITY
    #: Looked up in place of the span's own text. Only synthetic examples have one.
    looked_up: str = ""
    #: What made a weak label. The user's own labels have no source.
    source: str = ""
    #: The numbers of the slices that list this very span, or its document.
    slices: tuple[int, ...] = ()

    @property
    def place(self) -> tuple[int, int]:
        return self.start, self.end


@dataclass
class Document:
    id: str
    text: str
    spans: list[Span] = field(default_factory=list)
    #: The entity that the text is about.
    page_of: int | None = None
    #: The labelled document that this one is an altered copy of.
    origin: "Document | None" = None

    def under(self, span: Span) -> str:
        return self.text[span.start : span.end]

    @property
    def size(self) -> int:
        """About how many words it has, in any script."""
        return max(self.text.count(" "), len(self.text) // 8)


class Link(NamedTuple):
    document: Document
    start: int
    end: int
    entity: int
    score: float
    rank: int


class Problems:
    """Counts the rows that could not be used as they stand, by reason, and keeps one of each to show."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._shown: dict[str, str] = {}

    def add(self, reason: str, row: Sequence[str | None]) -> None:
        self.counts[reason] += 1
        self._shown[reason] = min(show(row), self._shown.get(reason, "~"))

    def report(self, job: Job) -> None:
        for reason, count in sorted(self.counts.items()):
            job.notice(f"{reason}: {count:,}, such as {self._shown[reason]}")


def read_documents(documents: Table) -> list[Document]:
    """In the order of their ids."""
    return [Document(key, text or "") for key, text in by_id("documents", documents, "text")]


def attach_spans(
    documents: list[Document], mentions: Table, numbers: Mapping[str, int], problems: Problems
) -> None:
    """Gives each document its spans, in order and once each."""
    spans = read_spans(documents, mentions, numbers, problems, source="")
    for document in documents:
        document.spans = spans.get(document.id, [])


def read_spans(
    documents: list[Document], mentions: Table, numbers: Mapping[str, int], problems: Problems, source: str
) -> dict[str, list[Span]]:
    """The spans of each document that has any. `source` names their labelling function, or is empty."""
    texts, spans = {document.id: document.text for document in documents}, defaultdict(set)
    origin = f' from "{source}"' if source else ""
    for row in rows_of(mentions, "document_id", "start_pos", "length", "entity_id"):
        document_id, start_pos, size, entity_id = row
        if (text := texts.get(document_id)) is None:
            problems.add(f"mentions{origin} of a missing document", row)
            continue
        start, length = whole(start_pos, "start_pos", row) - 1, whole(size, "length", row)
        if start < 0 or length < 1 or start + length > len(text):
            raise InputError(
                f"mention {show(row)}{origin} lies outside its document of {len(text):,} characters",
                "start_pos counts characters from 1, as substr does, and length is at least 1.",
                "22011",
            )
        if length > MAX_NAME:
            problems.add(f"mentions{origin} over {MAX_NAME} characters", row)
            continue
        entity = NO_ENTITY if entity_id is None else numbers.get(entity_id, MISSING_ENTITY)
        if entity == MISSING_ENTITY:
            problems.add(f"mentions{origin} of a missing entity", row)
        spans[document_id].add(Span(start, start + length, entity, source=source))
    return {document_id: sorted(own) for document_id, own in spans.items()}


def rows_of(table: Table, first: str, *others: str) -> Iterator[tuple[Any, ...]]:
    """A column that the table lacks reads as NULL."""
    return zip(table.get(first, ()), *(table.get(column, repeat(None)) for column in others), strict=False)


def by_id(role: str, table: Table, *columns: str) -> list[tuple[Any, ...]]:
    rows = {}
    for row in rows_of(table, "id", *columns):
        if row[0] is None:
            raise InputError(f"{role} has a row whose id is NULL: {show(row)}", sqlstate="22004")
        if row[0] in rows:
            raise InputError(f'{role} has more than one row with id "{row[0]}"')
        rows[row[0]] = row
    return [rows[row_id] for row_id in sorted(rows)]


def amount_of(value: str | None, default: float, column: str, row: Sequence[str | None]) -> float:
    try:
        amount = default if value is None else float(value)
    except ValueError:
        amount = math.nan
    if not 0 <= amount < 1e30:
        raise InputError(f'{column} must be a finite number from 0 up, not "{value}", in {show(row)}')
    return amount


def whole(value: str | None, column: str, row: Sequence[str | None]) -> int:
    try:
        return int(value or "")
    except ValueError:
        raise InputError(f"{column} must be a whole number in mention {show(row)}") from None


def show(row: Sequence[str | None]) -> str:
    values = ", ".join("NULL" if value is None else value[:60] for value in row)
    return f"({values.removesuffix(', NULL')})"
