"""Reads and checks what training learns from. It needs no PyTorch, so bad input is refused at once."""

import random
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

from pgentity_engine.core.job import Job
from pgentity_engine.linking.catalogue.reading import Entries, read_entries
from pgentity_engine.linking.catalogue.slices import Slicer
from pgentity_engine.linking.text import tables
from pgentity_engine.linking.text.tables import Document, Problems, Span, Table
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.options import LinkerOptions


class Inputs(NamedTuple):
    entries: Entries
    documents: list[Document]
    #: What the labelling functions say of each document, by its id.
    votes: dict[str, list[Span]]
    slicer: Slicer
    problems: dict[str, int]


def read_inputs(
    given: Mapping[str, Table], options: LinkerOptions, job: Job, functions: Mapping[str, Table] | None = None
) -> Inputs:
    """`given` holds entities, and any of aliases, relations, documents, mentions and slices."""
    problems = Problems()
    entries = read_entries(given, options, problems)
    numbers = entries.catalogue.numbers
    documents = _read_documents(given.get("documents", {}), numbers, problems)
    tables.attach_spans(documents, given.get("mentions", {}), numbers, problems)
    votes: dict[str, list[Span]] = defaultdict(list)
    for name, function in sorted((functions or {}).items()):
        for document_id, spans in tables.read_spans(documents, function, numbers, problems, name).items():
            votes[document_id] += [span for span in spans if span.entity != tables.MISSING_ENTITY]
    slicer = Slicer.read(given.get("slices", {}), numbers, problems)
    problems.report(job)
    if functions and not options.refine:
        raise InputError('labelling functions give weak labels, which option "refine" turns off')
    unlabelled = sum(not document.spans for document in documents)
    if unlabelled and not options.refine:
        job.notice(f"documents without mentions, which training does not use: {unlabelled:,}")
    if unlabelled == len(documents) and (options.model == "ned_base" or options.examples == 0):
        raise InputError("with these options, training needs labelled text", "Pass documents and mentions.")
    return Inputs(entries, documents, dict(votes), slicer, dict(problems.counts))


def _read_documents(documents: Table, numbers: dict[str, int], problems: Problems) -> list[Document]:
    read = []
    for document_id, text, page_of in tables.by_id("documents", documents, "text", "page_of"):
        read.append(Document(document_id, text or "", page_of=numbers.get(page_of)))
        if page_of is not None and page_of not in numbers:
            problems.add("pages of a missing entity", (document_id, page_of))
    return read


def sample_of(
    documents: list[Document], words: float, seed: int, first: Callable[[Document], bool] = lambda _: False
) -> list[Document]:
    """Documents in a random order, up to so many words. Some can be put `first`."""
    chosen = []
    for document in sorted(random.Random(seed).sample(documents, len(documents)), key=first, reverse=True):
        if words <= 0:
            break
        chosen.append(document)
        words -= document.size
    return chosen
