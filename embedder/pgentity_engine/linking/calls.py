"""What the linking operations take from a call, and the columns that their results share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

from pgentity_engine.core.call import Call
from pgentity_engine.linking.tables import Document, Link, Problems, Table, attach_spans

if TYPE_CHECKING:
    from pgentity_engine.linking.linker import Linker


def linker_of(call: Call) -> "Linker":
    from pgentity_engine.linking.linker import Linker

    linker = call.model(call.request["linker"], Linker.from_stored)
    linker.encoder.use_threads(call.job)
    return linker


def tables_of(call: Call) -> dict[str, Table]:
    """By role. Their rows stream in, as a large table's strings would take gigabytes."""
    return {
        role: {column: _column(call, f"{role}.{column}") for column in columns}
        for role, columns in call.request["tables"].items()
    }


def texts_of(call: Call, activity: str) -> tuple[Iterator[Document], bool]:
    """The texts to link, which report progress as they are read, and whether their spans are given."""
    rows = zip(_column(call, "source.key"), _column(call, "source.text"), strict=True)
    documents: Iterable[Document] = (Document(key, text or "") for key, text in rows)
    if spans_given := "mentions" in call.request["tables"]:
        documents = list(documents)
        mark(call, documents, "mentions", {})
    total = sum(map(len, call.input.batches("source.key")))
    return call.job.counted(activity, documents, total), spans_given


def mark(call: Call, documents: list[Document], role: str, numbers: Mapping[str, int]) -> Problems:
    """Gives the documents the spans that one of the call's tables lists."""
    problems = Problems()
    attach_spans(documents, tables_of(call)[role], numbers, problems)
    problems.report(call.job)
    return problems


def place_columns(places: Sequence[tuple[Document, int, int] | Link]) -> list[list[Any]]:
    """For each document, start and end: the document's id, and `mention`, `start_pos` and `length`."""
    return [
        [it[0].id for it in places],
        [it[0].text[it[1] : it[2]] for it in places],
        [it[1] + 1 for it in places],
        [it[2] - it[1] for it in places],
    ]


def _column(call: Call, name: str) -> Iterator[Any]:
    return chain.from_iterable(call.input.batches(name))
