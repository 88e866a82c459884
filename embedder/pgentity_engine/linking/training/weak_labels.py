"""Weak supervision: labels what the user's own labels leave open.

The sources speak in order of trust, and each only where no earlier one has: labelling functions, pages, and
then rules over what a first linker makes of the text.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from statistics import fmean

from pgentity_engine.core.job import Job
from pgentity_engine.linking.mentions.candidates import MAX_CANDIDATES
from pgentity_engine.linking.model.linker import Linker, Prediction
from pgentity_engine.linking.text.tables import NO_ENTITY, Document, Span
from pgentity_engine.linking.training.pages import page_labels

#: How likely a name must be to mean something, and then to mean one entity, for that to become a label.
_SURE, _CLEAR = 0.95, 0.8
#: How unlikely it must be to become a counterexample, to a linker that had labels and to one that had none.
_UNLIKELY, _DOUBTFUL = 0.1, 0.5
#: Of neighbours that share a name, the narrowest is meant if it has this share of the greatest popularity.
_COMPARABLE = 0.2
#: Names of a kind are proper names when this share of at least this many has capitals.
_PROPER_SHARE, _FEWEST_NAMES = 0.8, 20


def is_open(document: Document, complete_labels: bool) -> bool:
    """Whether a name that the document leaves unmarked may yet mean something."""
    return not complete_labels or not document.spans


def with_weak_labels(
    linker: Linker, documents: Sequence[Document], votes: Mapping[str, list[Span]], job: Job
) -> list[Document]:
    """Copies of the documents that get any, with weak labels among their spans."""
    copies, unsettled = {}, []
    for document in documents:
        paged = [] if document.page_of is None else page_labels(linker, document.text, document.page_of)
        copies[document.id] = _with(document, _elected(votes.get(document.id, [])) + paged)
        if is_open(document, linker.options.complete_labels):
            unsettled.append(copies[document.id])
    rules, shown = _Rules(linker), job.counted("making weak labels", unsettled, len(unsettled))
    by_document = groupby(linker.predict(shown, False, MAX_CANDIDATES), attrgetter("parsed.document.id"))
    weighed = {key: rules.weigh(list(predictions)) for key, predictions in by_document}
    for key, labels in weighed.items():
        copies[key] = _with(copies[key], rules.settled(labels), avoided=votes.get(key, []))
    return [copy for copy in copies.values() if any(span.source for span in copy.spans)]


def _elected(votes: list[Span]) -> list[Span]:
    """For each span, the entity that most labelling functions give. A tie gives none."""
    by_place = defaultdict(list)
    for vote in votes:
        by_place[vote.place].append(vote)
    elected = []
    for own in by_place.values():
        (entity, most), *others = Counter(vote.entity for vote in own).most_common(2)
        if not others or others[0][1] < most:
            sources = ", ".join(vote.source for vote in own if vote.entity == entity)
            elected.append(own[0]._replace(entity=entity, source=sources))
    return sorted(elected, key=lambda span: (span.start - span.end, span))


def _with(document: Document, labels: Iterable[Span], avoided: Iterable[Span] = ()) -> Document:
    """Adds each label that overlaps no earlier one."""
    spans, taken = list(document.spans), bytearray(len(document.text))
    for span in (*spans, *avoided):
        taken[span.start : span.end] = b"\1" * (span.end - span.start)
    for label in labels:
        if 1 not in taken[label.start : label.end]:
            taken[label.start : label.end] = b"\1" * (label.end - label.start)
            spans.append(label)
    return replace(document, spans=sorted(spans))


class _Rules:
    """Judges all of a document's uses of a name together, and learns how the documents write names."""

    def __init__(self, linker: Linker) -> None:
        self.catalogue, self.kinds = linker.knowledge.catalogue, linker.knowledge.profiles.kinds
        #: Labels teach a linker all that the rules for counterexamples know, and better.
        self.supervised = linker.network.supervised
        #: By kind of entity and by whether they are in lower case, the names that are no everyday word.
        self.cases: Counter[tuple[int, bool]] = Counter()

    def weigh(self, predictions: list[Prediction]) -> list[tuple[Span, int | None]]:
        """A document's labels. One in lower case comes with its entity's kind, and awaits `settled`."""
        document = predictions[0].parsed.document
        given, by_name = defaultdict(set), defaultdict(list)
        for span in document.spans:
            given[document.under(span)].add(span.entity)
        for prediction in predictions:
            span = prediction.mention.span
            if not span.source:
                by_name[prediction.mention.key, document.under(span).islower()].append(prediction)
        labels: list[tuple[Span, int | None]] = []
        has_case = not document.text.islower()
        for (_, lower), uses in by_name.items():
            entity, source = self._label(uses)
            kind = int(self.kinds[uses[0].ranked[0][0]])
            if has_case and uses[0].mention.candidates.named and not uses[0].mention.ordinary:
                self.cases[kind, lower] += 1
            for use in uses:
                span = use.mention.span
                if len(meant := given.get(document.under(span), ())) == 1:
                    labels.append((span._replace(entity=min(meant), source="repeat"), None))
                else:
                    label = span._replace(entity=entity, source=source)
                    labels.append((label, kind if lower and has_case else None))
        return labels

    def settled(self, labels: list[tuple[Span, int | None]]) -> list[Span]:
        """Call this once every document has been weighed."""
        spans = []
        for span, kind in labels:
            if kind is not None and not self.supervised and self._is_proper(kind):
                spans.append(span._replace(entity=NO_ENTITY, source="lower_case"))
            elif span.source:
                spans.append(span)
        return spans

    def _is_proper(self, kind: int) -> bool:
        total = self.cases[kind, False] + self.cases[kind, True]
        return total >= _FEWEST_NAMES and self.cases[kind, False] >= _PROPER_SHARE * total

    def _label(self, uses: list[Prediction]) -> tuple[int, str]:
        """An entity and a source, which is empty where no rule speaks."""
        gate, mention = fmean(use.gate for use in uses), uses[0].mention
        named = mention.candidates.named
        short_form = any(use.mention.candidates.is_short_form for use in uses)
        if gate < (_UNLIKELY if self.supervised else _DOUBTFUL):
            return NO_ENTITY, "unlikely"
        if gate < _SURE and not self.supervised and not short_form:
            return NO_ENTITY, "longer_name" if mention.ends_longer else "" if named else "near_spelling"
        if gate < _SURE or not named:
            return NO_ENTITY, ""
        probs: dict[int, float] = defaultdict(float)
        for use in uses:
            for entity, prob in use.ranked:
                probs[entity] += prob / len(uses)
        best = max(probs, key=probs.__getitem__)
        if named == [best]:
            return best, "unambiguous"
        if self.supervised:
            return (best, "confident") if probs[best] >= _CLEAR else (NO_ENTITY, "")
        # Between a town and its county of the same name, a linker without labels only guesses.
        popularity, graph = self.catalogue.popularity, self.catalogue.graph
        nested = [best, *(other for other in named if other != best and graph.adjoins(best, other))]
        if sum(probs[entity] for entity in nested) < _CLEAR:
            return NO_ENTITY, ""
        least = _COMPARABLE * popularity[nested].max()
        comparable = (entity for entity in nested if popularity[entity] >= least)
        return min(comparable, key=graph.degrees.__getitem__), "narrowest" if nested[1:] else "confident"
