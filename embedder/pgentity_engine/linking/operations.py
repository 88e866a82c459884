"""The engine's side of the linking functions: from a call's spool to Python's values, and back to rows.

PyTorch takes seconds to import, so it waits until the input has been checked.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from pgentity_engine.core.call import Call
from pgentity_engine.core.literals import array_literal
from pgentity_engine.core.pretrained import require_allowed
from pgentity_engine.linking.catalogue.entities import Catalogue
from pgentity_engine.linking.mentions.candidates import MAX_CANDIDATES
from pgentity_engine.linking.text import tables
from pgentity_engine.linking.text.tables import MISSING_ENTITY, NO_ENTITY, Document, Link, Problems, Table
from pgentity_engine.linking.training.inputs import read_inputs
from pgentity_engine.protocol import requests
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.options import LinkerOptions, parse_options
from pgentity_engine.protocol.requests import EvaluateLinkerRequest, LinkerRequest, LinkRequest

if TYPE_CHECKING:
    from pgentity_engine.linking.evaluation.evaluate import Evaluation
    from pgentity_engine.linking.model.linker import Linker

_LINKS_PER_BATCH, _VECTORS_PER_BATCH = 20_000, 500
_PART_CHARACTERS = 250_000


def train(call: Call[requests.TrainLinkerRequest]) -> dict[str, Any]:
    options, given = parse_options(LinkerOptions, call.request["options"]), _tables(call)
    functions = {name: given.pop(role) for role, name in call.request["functions"].items()}
    inputs = read_inputs(given, options, call.job, functions)
    require_allowed(options.encoder, call.job)
    from pgentity_engine.linking.model.stored import write_linker
    from pgentity_engine.linking.training.train import train_linker

    linker, summary = train_linker(inputs, options, call.job)
    call.return_model(write_linker(linker))
    return summary


def link(call: Call[LinkRequest]) -> None:
    documents, spans_given = _texts(call, "linking")
    linker, min_score, top = _linker(call), call.request["min_score"], call.request["top"]
    # A score's last digits depend on its batch, so batches end where a cluster's tasks do.
    links = chain.from_iterable(
        linker.link(islice(documents, size), spans_given, min_score, top) for size in part_sizes(call)
    )
    while batch := list(islice(links, _LINKS_PER_BATCH)):
        call.return_rows(
            *_place_columns(batch),
            *_entity_columns(linker.knowledge.catalogue, [link.entity for link in batch]),
            np.array([link.score for link in batch]),
            [link.rank for link in batch],
        )


def part_sizes(call: Call[LinkRequest]) -> list[int]:
    """The number of texts in each part of the input. A part, if cut again, is one part."""
    counts, size = [0], 0
    for text in _column(call, "source.text"):
        if size >= _PART_CHARACTERS:
            counts.append(size := 0)
        counts[-1] += 1
        size += len(text or "") + 1
    return counts


def embed_entities(call: Call[requests.EntityVectorsRequest]) -> dict[str, int]:
    """Returns the page of entities from `start` to `stop`."""
    from pgentity_engine.linking.model.vectors import entity_vectors

    linker = _linker(call)
    catalogue, page = linker.knowledge.catalogue, slice(call.request["start"], call.request["stop"])
    vectors = entity_vectors(linker, np.arange(len(catalogue))[page]).numpy()
    call.return_rows(catalogue.ids[page], catalogue.titles[page], _vector_column(vectors))
    return {"entities": len(catalogue), "dimensions": vectors.shape[1]}


def embed_mentions(call: Call[LinkRequest]) -> None:
    """Gives a row wherever `link` gives one of rank 1."""
    documents, spans_given = _texts(call, "embedding mentions")
    from pgentity_engine.linking.model.vectors import mention_vectors

    linker, min_score = _linker(call), call.request["min_score"]
    predictions = linker.predict(documents, spans_given, MAX_CANDIDATES)
    mentions = (list(prediction.links(0)) for prediction in predictions if any(prediction.links(min_score)))
    while batch := list(islice(mentions, _VECTORS_PER_BATCH)):
        best = [links[0] for links in batch]
        call.return_rows(
            *_place_columns(best),
            [linker.knowledge.catalogue.ids[link.entity] for link in best],
            np.array([link.score for link in best]),
            _vector_column(mention_vectors(linker, batch).numpy()),
        )


def evaluate(call: Call[EvaluateLinkerRequest]) -> None:
    call.return_rows(*zip(*_evaluation(call).results(), strict=True))


def list_mistakes(call: Call[EvaluateLinkerRequest]) -> None:
    evaluation = _evaluation(call)
    mistakes, catalogue = list(evaluation.mistakes()), evaluation.catalogue
    links = [mistake.link for mistake in mistakes]
    call.return_rows(
        *_place_columns([(mistake.document, mistake.span.start, mistake.span.end) for mistake in mistakes]),
        [mistake.bucket for mistake in mistakes],
        *_entity_columns(catalogue, [mistake.span.entity for mistake in mistakes]),
        *_entity_columns(catalogue, [link.entity if link else NO_ENTITY for link in links]),
        [link and link.score for link in links],
        [array_literal(evaluation.slices_of(mistake)) for mistake in mistakes],
    )


def report(call: Call[EvaluateLinkerRequest]) -> dict[str, Any]:
    return _evaluation(call).facts()


def list_weak_labels(call: Call[LinkerRequest]) -> None:
    knowledge = _linker(call).knowledge
    labels = knowledge.weak_labels
    starts, ends, entities = labels.spans.T
    named = _entity_columns(knowledge.catalogue, entities.tolist())
    call.return_rows(labels.documents, labels.mentions, starts + 1, ends - starts, *named, labels.sources)


def tune(call: Call[LinkerRequest]) -> dict[str, Any]:
    from pgentity_engine.linking.training import tuning

    linker, documents = _linker(call), tables.read_documents(_tables(call)["documents"])
    problems = _attach_spans(call, documents, "corrections", linker.knowledge.catalogue.numbers)
    for document in documents:
        document.spans = [span for span in document.spans if span.entity != MISSING_ENTITY]
        if len({span.place for span in document.spans}) < len(document.spans):
            raise InputError(f'corrections gives one span of document "{document.id}" two entities')
    if not any(document.spans for document in documents):
        raise InputError("corrections has no row that can be used", "extend_linker adds a missing entity.")
    tuned, counts = tuning.tune(linker, documents, call.job)
    return _new_version(call, tuned, {"corrections": counts, "problems": dict(problems.counts)})


def extend(call: Call[LinkerRequest]) -> dict[str, Any]:
    from pgentity_engine.linking.training import changes

    return _new_version(call, *changes.extend(_linker(call), _tables(call), call.job))


def compress(call: Call[requests.CompressRequest]) -> dict[str, Any]:
    from pgentity_engine.linking.training import changes

    return _new_version(call, changes.compress(_linker(call), call.request["keep"]), {})


def _linker(call: Call[LinkerRequest]) -> "Linker":
    from pgentity_engine.linking.model.stored import read_linker

    linker = call.model(call.request["linker"], read_linker)
    linker.encoder.use_threads(call.job)
    return linker


def _new_version(call: Call[LinkerRequest], linker: "Linker", summary: dict[str, Any]) -> dict[str, Any]:
    """It stays open here, as it shares much with the old version that takes seconds to build."""
    from pgentity_engine.linking.model.stored import write_linker

    call.return_model(write_linker(linker))
    call.warm[call.output.strings("model.about")[0]] = linker
    return linker.knowledge.sizes() | summary


def _evaluation(call: Call[EvaluateLinkerRequest]) -> "Evaluation":
    from pgentity_engine.linking.evaluation.evaluate import evaluate_linker

    spans_given, min_score = call.request["spans_given"], call.request["min_score"]
    return evaluate_linker(_linker(call), _tables(call), spans_given, min_score, call.job)


def _column(call: Call[Any], name: str) -> Iterator[Any]:
    return chain.from_iterable(call.input.batches(name))


def _tables(call: Call[LinkerRequest | requests.TrainLinkerRequest]) -> dict[str, Table]:
    """By role. Their rows stream in, as a large table's strings would take gigabytes."""
    listed = call.request["tables"]
    return {role: {name: _column(call, f"{role}.{name}") for name in listed[role]} for role in listed}


def _texts(call: Call[LinkRequest], activity: str) -> tuple[Iterator[Document], bool]:
    """The texts to link, which report progress as they are read, and whether their spans are given."""
    rows = zip(_column(call, "source.key"), _column(call, "source.text"), strict=True)
    documents: Iterable[Document] = (Document(key, text or "") for key, text in rows)
    if spans_given := "mentions" in call.request["tables"]:
        _attach_spans(call, documents := list(documents), "mentions", {})
    total = sum(map(len, call.input.batches("source.key")))
    return call.job.counted(activity, documents, total), spans_given


def _attach_spans(
    call: Call[LinkerRequest], documents: list[Document], role: str, numbers: Mapping[str, int]
) -> Problems:
    tables.attach_spans(documents, _tables(call)[role], numbers, problems := Problems())
    problems.report(call.job)
    return problems


def _place_columns(places: Sequence[tuple[Document, int, int] | Link]) -> list[list[Any]]:
    """For each document, start and end: the document's id, and `mention`, `start_pos` and `length`."""
    rows = [(text.id, text.text[start:end], start + 1, end - start) for text, start, end, *_ in places]
    return [[row[column] for row in rows] for column in range(4)]


def _entity_columns(catalogue: Catalogue, entities: list[int]) -> list[list[str | None]]:
    """Ids and titles, with NULL for no entity."""
    columns = catalogue.ids, catalogue.titles
    return [[column[entity] if entity >= 0 else None for entity in entities] for column in columns]


def _vector_column(vectors: np.ndarray) -> list[str]:
    """In pgvector's text form. `array_literal` writes numbers of one width, so rows can be cut from it."""
    text = array_literal(vectors.ravel())
    width = (len(text) - 1) // len(vectors)
    return [f"[{text[start + 1 : start + width]}]" for start in range(0, len(text) - 1, width)]
