"""The names of the catalogue's entities, and what labelled text says about how they are used."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pgentity_engine.linking.catalogue.entities import Catalogue
from pgentity_engine.linking.catalogue.names import Merged, Names
from pgentity_engine.linking.catalogue.ragged import Ragged, grown
from pgentity_engine.linking.text.tables import Document
from pgentity_engine.linking.text.words import Words, acronym_of, key_of, plain_title


class Share(NamedTuple):
    """What one labelled document added to the tallies of `Aliases`."""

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
    def build(
        cls,
        catalogue: Catalogue,
        listed: Sequence[tuple[str, int, float]],
        documents: Sequence[Document] = (),
    ) -> "Aliases":
        """Names come from titles, from the user's aliases and from labelled mentions."""
        none, no_keys = np.empty(0, np.int32), np.empty((0, 2), np.int32)
        names, acronyms = Names([], Ragged.blank(0)), Names([], Ragged.blank(0))
        blank = cls(names, acronyms, np.empty(0, np.float32), none, none, none, none, no_keys, no_keys)
        return blank.extended(catalogue, listed).tallied(catalogue, documents)

    def extended(self, catalogue: Catalogue, listed: Sequence[tuple[str, int, float]]) -> "Aliases":
        """With the titles of the entities that it has not met, and with more aliases."""
        new = range(len(self.entity_mentions), len(catalogue))
        plain = [key_of(plain_title(catalogue.titles[entity])) for entity in new]
        qualified = [
            entity for entity in new if plain_title(catalogue.titles[entity]) != catalogue.titles[entity]
        ]
        titles = plain + [key_of(catalogue.titles[entity]) for entity in qualified]
        keys = titles + [key_of(alias) for alias, _, _ in listed]
        entities = np.array([*new, *qualified, *(entity for _, entity, _ in listed)], np.int64)
        amounts = np.append(np.zeros(len(titles)), [amount for _, _, amount in listed])
        titled = np.arange(len(keys)) < len(titles)
        roomy = replace(
            self,
            acronyms=_acronyms(self.acronyms, plain, new, catalogue.fame),
            entity_mentions=grown(self.entity_mentions, len(catalogue)),
            entity_documents=grown(self.entity_documents, len(catalogue)),
        )
        merged = self.names.merged(keys, entities)
        counts, mentions, documents = map(merged.before, self._columns)
        amounts = merged.added(amounts)
        # An alias that is listed again is not counted again.
        counts = np.max([counts, amounts - mentions, np.minimum(merged.added(titled) + amounts, 1)], 0)
        return roomy._ranked(catalogue, merged, counts, mentions, documents)

    def tallied(
        self, catalogue: Catalogue, documents: Sequence[Document], corrections: bool = False
    ) -> "Aliases":
        """With the labels of more documents.

        Unlike labels, `corrections` are in no listed count, and say nothing of other names in their texts.
        """
        if not documents:
            return self
        entity_mentions, entity_documents = self.entity_mentions.copy(), self.entity_documents.copy()
        keys, rows = [], []
        for document in documents:
            spans = [span for span in document.spans if span.entity >= 0]
            uses = Counter(
                (key_of(document.text[it.start : it.end]), it.entity) for it in spans if not it.source
            )
            pairs = dict.fromkeys((key_of(document.text[it.start : it.end]), it.entity) for it in spans)
            keys += [key for key, _ in pairs]
            rows += [(entity, uses[key, entity]) for key, entity in pairs]
            np.add.at(entity_mentions, [span.entity for span in spans if not span.source], 1)
            entity_documents[list({span.entity for span in spans})] += 1
        entities, amounts = np.array(rows, np.int64).reshape(-1, 2).T
        merged = self.names.merged(keys, entities)
        counts, mentions, labelling = map(merged.before, self._columns)
        # The model must not see a labelled mention twice, in the count and as a label.
        counts = np.maximum(counts - merged.added(amounts) * (not corrections), np.minimum(counts, 1))
        mentions, labelling = mentions + merged.added(amounts), labelling + merged.added(np.ones(len(keys)))
        aliases = replace(self, entity_mentions=entity_mentions, entity_documents=entity_documents)
        aliases = aliases._ranked(catalogue, merged, counts, mentions, labelling)
        for document in documents:
            seen, linked = aliases._sightings(document, Words(document.text), corrections)
            for tally, sighted in (aliases.seen, seen), (aliases.linked, linked):
                tally.reshape(-1)[[2 * number + case for number, case in sighted]] += 1
        return aliases

    @property
    def _columns(self) -> tuple[np.ndarray, ...]:
        return self.counts, self.mentions, self.documents

    def _ranked(self, catalogue: Catalogue, merged: Merged, *amounts: np.ndarray) -> "Aliases":
        ranks = (
            amounts[0] + amounts[1],
            self.entity_mentions[merged.entities],
            catalogue.fame[merged.entities],
        )
        names, (counts, mentions, documents) = merged.ranked(ranks, *zip(self._columns, amounts, strict=True))
        seen, linked = grown(self.seen, len(names.keys)), grown(self.linked, len(names.keys))
        return replace(
            self, names=names, counts=counts, mentions=mentions, documents=documents, seen=seen, linked=linked
        )

    def share_of(self, document: Document, words: Words) -> Share:
        if document.origin:
            return self.share_of(document.origin, Words(document.origin.text))
        labels = {
            (key_of(words.text[it.start : it.end]), it.entity) for it in document.spans if it.entity >= 0
        }
        meant = self.names.entities.values
        rows = [row for key, entity in labels for row in self.names.rows(key) if meant[row] == entity]
        return Share(rows, [entity for _, entity in labels], *self._sightings(document, words))

    def _sightings(
        self, document: Document, words: Words, marked_only: bool = False
    ) -> tuple[set[tuple[int, int]], ...]:
        """The keys in a labelled document, each with its `case_of`, and those of them that it links."""
        labelled = {(span.start, span.end) for span in document.spans if span.entity >= 0}
        marked = {span[:2] for span in document.spans}
        seen, linked = set(), set()
        for number, first, last in self.names.matches(words):
            start, end = words.starts[first], words.ends[last - 1]
            if marked_only and (start, end) not in marked:
                continue
            seen.add(sighting := (number, case_of(words.text[start:end])))
            if (start, end) in labelled:
                linked.add(sighting)
        return seen, linked


def case_of(name: str) -> int:
    return 0 if name.islower() else 1


def _acronyms(known: Names, plain_keys: list[str], entities: range, fame: np.ndarray) -> Names:
    merged = known.merged([acronym_of(key) for key in plain_keys], np.arange(entities.start, entities.stop))
    return merged.ranked([fame[merged.entities]])[0]
