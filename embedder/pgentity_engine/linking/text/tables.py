"""Checks the user's tables, which arrive as columns of strings, and gives them types."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple

from pgentity_engine.core.job import Job
from pgentity_engine.protocol.errors import InputError

#: Columns by name. Each may be read only once.
Table = Mapping[str, Iterable[str | None]]

MAX_NAME = 300
#: A span's entity when it names nothing in the catalogue, or when nobody has said.
NO_ENTITY = -1
#: A span's entity when its label is an id that the catalogue lacks.
MISSING_ENTITY = -2


class Span(NamedTuple):
    start: int
    end: int
    entity: int = NO_ENTITY
    #: Looked up in place of the span's own text. Only made-up examples have one.
    decoy: str = ""
    #: What made a weak label. The user's own labels have no source.
    source: str = ""
    #: The numbers of the slices that list this very span, or its document.
    slices: tuple[int, ...] = ()


@dataclass
class Document:
    id: str
    text: str
    spans: list[Span] = field(default_factory=list)
    #: The entity that the text is about.
    page_of: int = NO_ENTITY
    #: The labelled document that this one is an altered copy of.
    origin: "Document | None" = None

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


def sample_of(
    documents: list[Document], words: float, seed: int, first: Callable[[Document], bool] = lambda _: False
) -> list[Document]:
    """Documents in a random order, up to so many words. Some can be put `first`."""
    chosen = []
    for document in sorted(
        random.Random(seed).sample(documents, len(documents)), key=lambda it: not first(it)
    ):
        if words <= 0:
            break
        chosen.append(document)
        words -= document.size
    return chosen


def attach_spans(
    documents: list[Document], mentions: Table, numbers: Mapping[str, int], problems: Problems
) -> None:
    """Gives each document its spans, in order and once each."""
    spans = read_spans(documents, mentions, numbers, problems)
    for document in documents:
        document.spans = spans.get(document.id, [])


def read_spans(
    documents: list[Document],
    mentions: Table,
    numbers: Mapping[str, int],
    problems: Problems,
    source: str = "",
) -> dict[str, list[Span]]:
    """The spans of each document that has any. `source` names the labelling function that they are from."""
    texts, spans = {document.id: document.text for document in documents}, defaultdict(set)
    origin = f' from "{source}"' * bool(source)
    for row in rows_of(mentions, "document_id", "start_pos", "length", "entity_id"):
        if (text := texts.get(row[0])) is None:
            problems.add(f"mentions{origin} of a missing document", row)
            continue
        start, length = whole(row[1], "start_pos", row) - 1, whole(row[2], "length", row)
        if start < 0 or length < 1 or start + length > len(text):
            raise InputError(
                f"mention {show(row)}{origin} lies outside its document of {len(text):,} characters",
                "start_pos counts characters from 1, as substr does, and length is at least 1.",
                "22011",
            )
        if length > MAX_NAME:
            problems.add(f"mentions{origin} over {MAX_NAME} characters", row)
            continue
        entity = NO_ENTITY if row[3] is None else numbers.get(row[3], MISSING_ENTITY)
        if entity == MISSING_ENTITY:
            problems.add(f"mentions{origin} of a missing entity", row)
        spans[row[0]].add(Span(start, start + length, entity, source=source))
    return {document_id: sorted(own) for document_id, own in spans.items()}


def rows_of(table: Table, *columns: str) -> Iterator[tuple[Any, ...]]:
    """A column that the table lacks reads as NULL."""
    return zip(table.get(columns[0], ()), *(table.get(it, repeat(None)) for it in columns[1:]), strict=False)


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
    return (
        "(" + ", ".join("NULL" if value is None else value[:60] for value in row).removesuffix(", NULL") + ")"
    )
