"""The engine's side of the linking functions.

PyTorch takes seconds to import, so it waits until the input has been checked.
"""

from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from pgentity_engine.core.call import Call
from pgentity_engine.core.literals import array_literal
from pgentity_engine.core.pretrained import require_allowed
from pgentity_engine.linking.calls import linker_of, mark, place_columns, tables_of, texts_of
from pgentity_engine.linking.catalogue import Catalogue
from pgentity_engine.linking.inputs import read_inputs
from pgentity_engine.linking.parts import part_sizes
from pgentity_engine.linking.tables import MISSING_ENTITY, NO_ENTITY, read_documents
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.options import LinkerOptions, parse_options

if TYPE_CHECKING:
    from pgentity_engine.linking.examination import Examination
    from pgentity_engine.linking.linker import Linker

_LINKS_PER_BATCH = 20_000


def train(call: Call) -> dict[str, Any]:
    options, given = parse_options(LinkerOptions, call.request["options"]), tables_of(call)
    functions = {name: given.pop(role) for role, name in call.request.get("functions", {}).items()}
    inputs = read_inputs(given, options, call.job, functions)
    require_allowed(options.encoder, call.job)
    from pgentity_engine.linking import training

    linker, summary = training.train(inputs, options, call.job)
    call.return_model(linker.to_stored())
    return summary


def link(call: Call) -> None:
    documents, spans_given = texts_of(call, "linking")
    linker, min_score, top = linker_of(call), call.request["min_score"], call.request["top"]
    # A score's last digits depend on its batch, so batches end where a cluster's tasks do.
    links = chain.from_iterable(
        linker.link(islice(documents, size), spans_given, min_score, top) for size in part_sizes(call)
    )
    while batch := list(islice(links, _LINKS_PER_BATCH)):
        call.return_rows(
            *place_columns(batch),
            *_entity_columns(linker.knowledge.catalogue, [it.entity for it in batch]),
            np.array([it.score for it in batch]),
            [it.rank for it in batch],
        )


def evaluate(call: Call) -> None:
    call.return_rows(*zip(*_examination(call).results(), strict=True))


def list_mistakes(call: Call) -> None:
    examination = _examination(call)
    mistakes, catalogue = list(examination.mistakes()), examination.catalogue
    call.return_rows(
        *place_columns([(it.document, it.span.start, it.span.end) for it in mistakes]),
        [it.bucket for it in mistakes],
        *_entity_columns(catalogue, [it.span.entity for it in mistakes]),
        *_entity_columns(catalogue, [it.link.entity if it.link else NO_ENTITY for it in mistakes]),
        [it.link and it.link.score for it in mistakes],
        [array_literal(examination.slices_of(it)) for it in mistakes],
    )


def report(call: Call) -> dict[str, Any]:
    return _examination(call).facts()


def list_weak_labels(call: Call) -> None:
    knowledge = linker_of(call).knowledge
    labels, catalogue = knowledge.weak_labels, knowledge.catalogue
    starts, ends, entities = labels.spans.T
    call.return_rows(
        *(labels.documents, labels.mentions, starts + 1, ends - starts),
        *_entity_columns(catalogue, entities.tolist()),
        labels.sources,
    )


def tune(call: Call) -> dict[str, Any]:
    from pgentity_engine.linking import tuning

    linker, documents = linker_of(call), read_documents(tables_of(call)["documents"])
    problems = mark(call, documents, "corrections", linker.knowledge.catalogue.numbers)
    for document in documents:
        document.spans = [span for span in document.spans if span.entity != MISSING_ENTITY]
        if len({span[:2] for span in document.spans}) < len(document.spans):
            raise InputError(f'corrections gives one span of document "{document.id}" two entities')
    if not any(document.spans for document in documents):
        raise InputError("corrections has no row that can be used", "extend_linker adds a missing entity.")
    tuned, counts = tuning.tune(linker, documents, call.job)
    return _changed(call, tuned, {"corrections": counts, "problems": dict(problems.counts)})


def extend(call: Call) -> dict[str, Any]:
    from pgentity_engine.linking import changes

    return _changed(call, *changes.extend(linker_of(call), tables_of(call), call.job))


def compress(call: Call) -> dict[str, Any]:
    from pgentity_engine.linking import changes

    return _changed(call, changes.compress(linker_of(call), call.request["keep"]), {})


def _changed(call: Call, linker: "Linker", summary: dict[str, Any]) -> dict[str, Any]:
    """The new version stays open here, as it shares much with the old that takes seconds to build."""
    call.return_model(linker.to_stored())
    call.warm[call.output.strings("model.about")[0]] = linker
    return linker.knowledge.sizes() | summary


def _entity_columns(catalogue: Catalogue, entities: list[int]) -> list[list[str | None]]:
    """Ids and titles, with NULL for no entity."""
    return [
        [column[it] if it >= 0 else None for it in entities] for column in (catalogue.ids, catalogue.titles)
    ]


def _examination(call: Call) -> "Examination":
    from pgentity_engine.linking.examination import Examination

    arguments = call.request
    return Examination(
        linker_of(call), tables_of(call), arguments["spans_given"], arguments["min_score"], call.job
    )
