"""Error analysis: finds where links and labels differ, and puts each case in a bucket."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pgentity_engine.linking.catalogue.entities import Catalogue
from pgentity_engine.linking.text.tables import MISSING_ENTITY, NO_ENTITY, Document, Link, Span
from pgentity_engine.linking.text.words import key_of, plain_title

#: A mistake goes in the first that fits it.
BUCKETS = """spurious not_found missing_candidate abstained numerical granularity multi_hop exact_match
    other""".split()  # noqa: SIM905


class Mistake(NamedTuple):
    document: Document
    #: With the entity that its label gives.
    span: Span
    link: Link | None
    bucket: str

    @property
    def name(self) -> str:
        return self.document.under(self.span)


class Outcome(NamedTuple):
    """What is kept of a prediction, which is too large to keep as it holds its whole text's words."""

    candidates: list[int]
    link: Link | None


#: By document, and by start and end.
Outcomes = dict[str, dict[tuple[int, int], Outcome]]


def find_mistakes(
    documents: Iterable[Document], outcomes: Outcomes, catalogue: Catalogue, spans_given: bool
) -> Iterator[Mistake]:
    """One for each label that is not linked as it says, and for each link that has no label."""
    for document in documents:
        own = outcomes.get(document.id, {})
        labels = [span for span in document.spans if span.entity != NO_ENTITY]
        labelled = {span.place for span in labels}
        context = {span.entity for span in labels if span.entity >= 0}
        mistakes = [
            Mistake(document, Span(*place), outcome.link, "spurious")
            for place, outcome in own.items()
            if outcome.link and place not in labelled
        ]
        for span in labels:
            candidates, link = own.get(span.place, ([], None))
            if link and link.entity == span.entity:
                continue
            if not (candidates or spans_given or span.entity == MISSING_ENTITY):
                bucket = "not_found"
            elif span.entity not in candidates:
                bucket = "missing_candidate"
            elif span.entity == candidates[0]:
                bucket = "abstained"
            else:
                name = document.under(span)
                bucket = bucket_of(name, span.entity, candidates[0], context, catalogue)
            mistakes.append(Mistake(document, span, link, bucket))
        yield from sorted(mistakes, key=lambda mistake: mistake.span)


def bucket_of(name: str, meant: int, chosen: int, context: set[int], catalogue: Catalogue) -> str:
    """The paper's bucket for a wrong choice. `context` has the entities that the text is known to name."""
    graph, titles = catalogue.graph, (catalogue.titles[meant], catalogue.titles[chosen])
    right, wrong = (set(key_of(title).split()) for title in titles)
    plain_right, plain_wrong = (set(key_of(plain_title(title)).split()) for title in titles)
    if any(map(str.isdecimal, "".join(right ^ wrong))):
        return "numerical"
    if graph.adjoins(meant, chosen) or plain_right < plain_wrong or plain_wrong < plain_right:
        return "granularity"
    others = context - {meant}
    # A hub that the wrong entity reaches too would not have helped.
    hubs = set(graph.neighbours[meant].tolist()).difference(graph.neighbours[chosen].tolist())
    if not hubs & others and any(hubs.intersection(graph.neighbours[other].tolist()) for other in others):
        return "multi_hop"
    return "exact_match" if key_of(name) == key_of(titles[0]) != key_of(titles[1]) else "other"
