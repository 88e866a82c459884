"""The alias table: the names of entities, with the counts that give the prior and the link probability."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pgentity_engine.linking.catalogue.entities import Catalogue
from pgentity_engine.linking.catalogue.names import Merged, Names
from pgentity_engine.linking.catalogue.ragged import Ragged, grown
from pgentity_engine.linking.text.tables import Document, Span
from pgentity_engine.linking.text.words import Words, acronym_of, key_of, plain_title

#: The columns of `seen` and `linked`.
LOWER_CASE, OTHER_CASE = 0, 1


class OwnCounts(NamedTuple):
    """What one labelled document added to the counts of `Aliases`."""

    rows: list[int]
    entities: list[int]
    seen: set[tuple[int, int]]
    linked: set[tuple[int, int]]


@dataclass
class Aliases:
    """Never changed in place: versions of a linker share what they have in common."""

    names: Names
    acronyms: Names
    #: For each row of `names`: its count apart from labels, its labels, and the documents that hold them.
    counts: np.ndarray
    mentions: np.ndarray
    documents: np.ndarray
    #: For each entity: its labels other than weak ones, and the documents with a label of any kind.
    entity_mentions: np.ndarray
    entity_documents: np.ndarray
    #: For each key, written in lower case and otherwise: the labelled documents that hold it and link it.
    seen: np.ndarray
    linked: np.ndarray

    @classmethod
    def build(cls, catalogue: Catalogue, listed: Sequence[tuple[str, int, float]]) -> "Aliases":
        """From titles, and from the user's aliases, each `listed` with its entity and its count."""
        none, no_keys = np.empty(0, np.int32), np.empty((0, 2), np.int32)
        names, acronyms = Names([], Ragged.blank(0)), Names([], Ragged.blank(0))
        blank = cls(names, acronyms, np.empty(0, np.float32), none, none, none, none, no_keys, no_keys)
        return blank.extended(catalogue, listed)

    def extended(self, catalogue: Catalogue, listed: Sequence[tuple[str, int, float]]) -> "Aliases":
        """With the titles of the entities that it has not met, and with more aliases."""
        new, written = range(len(self.entity_mentions), len(catalogue)), catalogue.titles
        plain = [key_of(plain_title(written[entity])) for entity in new]
        qualified = [entity for entity in new if plain_title(written[entity]) != written[entity]]
        titles = plain + [key_of(written[entity]) for entity in qualified]
        keys = titles + [key_of(alias) for alias, _, _ in listed]
        entities = np.array([*new, *qualified, *(entity for _, entity, _ in listed)], np.int64)
        amounts = np.append(np.zeros(len(titles)), [amount for _, _, amount in listed])
        titled = np.arange(len(keys)) < len(titles)
        roomy = replace(
            self,
            acronyms=_acronyms(self.acronyms, plain, new, catalogue.popularity_z),
            entity_mentions=grown(self.entity_mentions, len(catalogue)),
            entity_documents=grown(self.entity_documents, len(catalogue)),
        )
        merged = self.names.merged(keys, entities)
        counts, mentions, documents = map(merged.before, self._columns)
        amounts = merged.added(amounts)
        # An alias that is listed again is not counted again.
        counts = np.max([counts, amounts - mentions, np.minimum(merged.added(titled) + amounts, 1)], 0)
        return roomy._ranked(catalogue, merged, counts, mentions, documents)

    def with_labels(
        self, catalogue: Catalogue, texts: list[Document], corrections: bool = False
    ) -> "Aliases":
        """With the labels of more documents.

        Unlike labels, `corrections` are in no listed count, and say nothing of other names in their texts.
        """
        if not texts:
            return self
        entity_mentions, entity_documents = self.entity_mentions.copy(), self.entity_documents.copy()
        keys, rows = [], []
        for document in texts:
            labels = _labels(document)
            uses = Counter((key, span.entity) for key, span in labels if not span.source)
            pairs = dict.fromkeys((key, span.entity) for key, span in labels)
            keys += [key for key, _ in pairs]
            rows += [(entity, uses[key, entity]) for key, entity in pairs]
            np.add.at(entity_mentions, [span.entity for _, span in labels if not span.source], 1)
            entity_documents[list({entity for _, entity in pairs})] += 1
        entities, amounts = np.array(rows, np.int64).reshape(-1, 2).T
        merged = self.names.merged(keys, entities)
        counts, mentions, documents = map(merged.before, self._columns)
        if not corrections:
            # The model must not see a labelled mention twice, in the count and as a label.
            counts = np.maximum(counts - merged.added(amounts), np.minimum(counts, 1))
        mentions, documents = mentions + merged.added(amounts), documents + merged.added(np.ones(len(keys)))
        aliases = replace(self, entity_mentions=entity_mentions, entity_documents=entity_documents)
        aliases = aliases._ranked(catalogue, merged, counts, mentions, documents)
        for document in texts:
            seen, linked = aliases._occurrences(document, Words(document.text), corrections)
            for tally, occurrences in (aliases.seen, seen), (aliases.linked, linked):
                tally.reshape(-1)[[2 * number + case for number, case in occurrences]] += 1
        return aliases

    @property
    def _columns(self) -> tuple[np.ndarray, ...]:
        return self.counts, self.mentions, self.documents

    def _ranked(self, catalogue: Catalogue, merged: Merged, *amounts: np.ndarray) -> "Aliases":
        """Takes the merged rows' `_columns`. A name's most used entities go first, then the most popular."""
        (counts, mentions, _), entities = amounts, merged.entities
        ranks = counts + mentions, self.entity_mentions[entities], catalogue.popularity_z[entities]
        names, (counts, mentions, documents) = merged.ranked(ranks, *zip(self._columns, amounts, strict=True))
        seen, linked = grown(self.seen, len(names.keys)), grown(self.linked, len(names.keys))
        return replace(
            self, names=names, counts=counts, mentions=mentions, documents=documents, seen=seen, linked=linked
        )

    def own_counts(self, document: Document, words: Words) -> OwnCounts:
        if document.origin:
            return self.own_counts(document.origin, Words(document.origin.text))
        labels, meant = {(key, span.entity) for key, span in _labels(document)}, self.names.entities.values
        rows = [row for key, entity in labels for row in self.names.rows(key) if meant[row] == entity]
        return OwnCounts(rows, [entity for _, entity in labels], *self._occurrences(document, words, False))

    def _occurrences(self, document: Document, words: Words, marked_only: bool) -> list[set[tuple[int, int]]]:
        """The keys in a labelled document, each with its `case_of`, and those of them that it links."""
        labelled = {span.place for span in document.spans if span.entity >= 0}
        marked = {span.place for span in document.spans}
        seen, linked = set(), set()
        for number, first, last in self.names.matches(words):
            start, end = words.starts[first], words.ends[last - 1]
            if marked_only and (start, end) not in marked:
                continue
            seen.add(occurrence := (number, case_of(words.text[start:end])))
            if (start, end) in labelled:
                linked.add(occurrence)
        return [seen, linked]


def case_of(name: str) -> int:
    return LOWER_CASE if name.islower() else OTHER_CASE


def _labels(document: Document) -> list[tuple[str, Span]]:
    """The spans that name an entity of the catalogue, each with its key."""
    return [(key_of(document.under(span)), span) for span in document.spans if span.entity >= 0]


def _acronyms(known: Names, plain_keys: list[str], entities: range, popularity_z: np.ndarray) -> Names:
    merged = known.merged([acronym_of(key) for key in plain_keys], np.arange(entities.start, entities.stop))
    return merged.ranked([popularity_z[merged.entities]])[0]
