"""Links labelled documents once, for evaluate_linker, linker_errors and the report."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from pgentity_engine.core.job import Job
from pgentity_engine.linking import tables
from pgentity_engine.linking.candidates import MAX_CANDIDATES
from pgentity_engine.linking.evaluation import Result, Slicing, evaluate
from pgentity_engine.linking.linker import Linker
from pgentity_engine.linking.mistakes import BUCKETS, Mistake, Outcome, Outcomes, find_mistakes
from pgentity_engine.linking.slices import Slicer
from pgentity_engine.linking.tables import Document, Problems, Span, Table

_EXAMPLES = 6
#: An example shows about this many characters on each side.
_CONTEXT = 130


class Examination:
    def __init__(
        self, linker: Linker, given: Mapping[str, Table], spans_given: bool, min_score: float | None, job: Job
    ) -> None:
        """`given` holds documents and mentions, and may hold slices to use in place of the linker's own."""
        knowledge, problems = linker.knowledge, Problems()
        self.catalogue, self.spans_given = knowledge.catalogue, spans_given
        numbers = self.catalogue.numbers
        self.documents = tables.read_documents(given["documents"])
        tables.attach_spans(self.documents, given["mentions"], numbers, problems)
        slicer = (
            Slicer.read(given["slices"], numbers, problems) if "slices" in given else Slicer(knowledge.slices)
        )
        self.slicing = Slicing(knowledge.aliases.entity_mentions, slicer)
        problems.report(job)
        shown = [
            Document(it.id, it.text, [Span(*span[:2]) for span in it.spans] * spans_given)
            for it in self.documents
        ]
        self.outcomes: Outcomes = defaultdict(dict)
        for verdict in linker.judge(job.counted("linking", shown, len(shown)), spans_given, MAX_CANDIDATES):
            self.outcomes[verdict.reading.document.id][verdict.mention.span[:2]] = Outcome.of(
                verdict, min_score
            )

    def results(self) -> list[Result]:
        links = (it.link for own in self.outcomes.values() for it in own.values() if it.link)
        return evaluate(self.documents, links, self.slicing)

    def mistakes(self) -> Iterator[Mistake]:
        return find_mistakes(self.documents, self.outcomes, self.catalogue, self.spans_given)

    def slices_of(self, mistake: Mistake) -> list[str]:
        """As in `evaluate`, a link with no label goes by its own entity."""
        spurious = (
            mistake.link
            and mistake.bucket == "spurious"
            and mistake.span._replace(entity=mistake.link.entity)
        )
        return self.slicing.of(mistake.document, spurious or mistake.span)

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
            buckets[bucket] = {
                "counts": counts[bucket],
                "examples": [self._example(by_name[it]) for it in drawn],
            }
        return {"slices": [it._asdict() for it in self.results()], "buckets": buckets}

    def _example(self, mistake: Mistake) -> dict[str, Any]:
        document, span, link, _ = mistake
        first, last = max(span.start - _CONTEXT, 0), span.end + _CONTEXT
        return {
            "document": document.id,
            "before": "…" * (first > 0) + document.text[first : span.start],
            "mention": mistake.name,
            "after": document.text[span.end : last] + "…" * (last < len(document.text)),
            "label": self._entity(span.entity),
            "link": link and self._entity(link.entity),
            "score": link and link.score,
            "slices": self.slices_of(mistake),
        }

    def _entity(self, entity: int) -> dict[str, Any] | None:
        """Its neighbours tell it from others of the same title."""
        if entity < 0:
            return None
        titles, near = self.catalogue.titles, self.catalogue.graph.neighbours[entity][:3]
        return {
            "id": self.catalogue.ids[entity],
            "title": titles[entity],
            "neighbours": [titles[it] for it in near],
        }
