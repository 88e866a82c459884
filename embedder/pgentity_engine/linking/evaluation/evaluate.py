"""Links labelled documents once, for evaluate_linker, linker_errors and the report."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pgentity_engine.core.job import Job
from pgentity_engine.linking.catalogue.entities import Catalogue
from pgentity_engine.linking.catalogue.slices import Slicer
from pgentity_engine.linking.evaluation.metrics import Result, Slicing, score_links
from pgentity_engine.linking.evaluation.mistakes import BUCKETS, Mistake, Outcome, Outcomes, find_mistakes
from pgentity_engine.linking.mentions.candidates import MAX_CANDIDATES
from pgentity_engine.linking.model.linker import Linker
from pgentity_engine.linking.text.tables import Document, Problems, Span, Table, attach_spans, read_documents

_EXAMPLES = 6
#: An example shows about this many characters on each side.
_CONTEXT = 130


class Evaluation(NamedTuple):
    documents: list[Document]
    outcomes: Outcomes
    catalogue: Catalogue
    slicing: Slicing
    spans_given: bool

    def results(self) -> list[Result]:
        links = (link for outcomes in self.outcomes.values() for _, link in outcomes.values() if link)
        return score_links(self.documents, links, self.slicing)

    def mistakes(self) -> Iterator[Mistake]:
        return find_mistakes(self.documents, self.outcomes, self.catalogue, self.spans_given)

    def slices_of(self, mistake: Mistake) -> list[str]:
        """As in `score_links`, a link with no label goes by its own entity."""
        document, span, link, bucket = mistake
        entity = link.entity if link and bucket == "spurious" else span.entity
        return self.slicing.of(document, span._replace(entity=entity))

    def facts(self) -> dict[str, Any]:
        """What the report shows. Its examples are the same each time, and have no name twice."""
        counts: dict[str, Counter[str]] = {bucket: Counter() for bucket in BUCKETS}
        examples: dict[str, dict[str, Mistake]] = {bucket: {} for bucket in BUCKETS}
        for mistake in self.mistakes():
            counts[mistake.bucket].update(["all", *self.slices_of(mistake)])
            examples[mistake.bucket].setdefault(mistake.name.casefold(), mistake)
        buckets = {}
        for bucket, by_name in examples.items():
            drawn = sorted(by_name, key=lambda name: zlib.crc32(name.encode()))[:_EXAMPLES]
            shown = [self._example(by_name[name]) for name in drawn]
            buckets[bucket] = {"counts": counts[bucket], "examples": shown}
        return {"slices": [result._asdict() for result in self.results()], "buckets": buckets}

    def _example(self, mistake: Mistake) -> dict[str, Any]:
        document, span, link, _ = mistake
        first, last = max(span.start - _CONTEXT, 0), span.end + _CONTEXT
        return {
            "document": document.id,
            "before": ("…" if first else "") + document.text[first : span.start],
            "mention": mistake.name,
            "after": document.text[span.end : last] + ("…" if last < len(document.text) else ""),
            "label": self._entity(span.entity) if span.entity >= 0 else None,
            "link": link and self._entity(link.entity),
            "score": link and link.score,
            "slices": self.slices_of(mistake),
        }

    def _entity(self, entity: int) -> dict[str, Any]:
        """Its neighbours tell it from others of the same title."""
        titles = self.catalogue.titles
        neighbours = [titles[neighbour] for neighbour in self.catalogue.graph.neighbours[entity][:3]]
        return {"id": self.catalogue.ids[entity], "title": titles[entity], "neighbours": neighbours}


def evaluate_linker(
    linker: Linker, given: Mapping[str, Table], spans_given: bool, min_score: float | None, job: Job
) -> Evaluation:
    """`given` holds documents and mentions, and may hold slices to use in place of the linker's own."""
    knowledge, numbers, problems = linker.knowledge, linker.knowledge.catalogue.numbers, Problems()
    documents = read_documents(given["documents"])
    attach_spans(documents, given["mentions"], numbers, problems)
    slicer = Slicer(knowledge.slices)
    if "slices" in given:
        slicer = Slicer.read(given["slices"], numbers, problems)
    problems.report(job)
    shown = [
        Document(document.id, document.text, [Span(*span.place) for span in document.spans if spans_given])
        for document in documents
    ]
    outcomes: Outcomes = defaultdict(dict)
    for prediction in linker.predict(job.counted("linking", shown, len(shown)), spans_given, MAX_CANDIDATES):
        ranked, link = [entity for entity, _ in prediction.ranked], next(prediction.links(min_score), None)
        outcomes[prediction.parsed.document.id][prediction.mention.span.place] = Outcome(ranked, link)
    slicing = Slicing(knowledge.aliases.entity_mentions, slicer)
    return Evaluation(documents, outcomes, knowledge.catalogue, slicing, spans_given)
