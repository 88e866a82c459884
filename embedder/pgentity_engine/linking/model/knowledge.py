"""Everything that a linker knows apart from its weights."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from pgentity_engine.linking.catalogue.aliases import Aliases
from pgentity_engine.linking.catalogue.entities import Catalogue
from pgentity_engine.linking.catalogue.slices import Slices
from pgentity_engine.linking.model.profiles import Profiles
from pgentity_engine.linking.text.tables import Document


@dataclass
class WeakLabels:
    """The weak labels that training used, kept so that they can be inspected."""

    documents: list[str]
    mentions: list[str]
    sources: list[str]
    #: For each label: its start, its end and its entity.
    spans: np.ndarray

    @classmethod
    def of(cls, documents: Iterable[Document]) -> "WeakLabels":
        labels = [(document, span) for document in documents for span in document.spans if span.source]
        return cls(
            [document.id for document, _ in labels],
            [document.under(span) for document, span in labels],
            [span.source for _, span in labels],
            np.array([(*span.place, span.entity) for _, span in labels], np.int32).reshape(-1, 3),
        )


@dataclass
class Knowledge:
    catalogue: Catalogue
    aliases: Aliases
    profiles: Profiles
    #: Each entity's row of the network's embeddings. Those that training never saw share row 0.
    embeddings: np.ndarray
    slices: Slices
    weak_labels: WeakLabels = field(default_factory=lambda: WeakLabels.of([]))

    def sizes(self) -> dict[str, int]:
        """For a linker's summary."""
        aliases, embeddings = len(self.aliases.counts), int(self.embeddings.max())
        return {"entities": len(self.catalogue), "aliases": aliases, "entity_embeddings": embeddings}

    def with_embeddings(self, documents: Iterable[Document]) -> "Knowledge":
        """With a row of embeddings for each entity that the documents label."""
        labelled = {span.entity for document in documents for span in document.spans if span.entity >= 0}
        new = [entity for entity in sorted(labelled) if not self.embeddings[entity]]
        embeddings = self.embeddings.copy()
        embeddings[new] = self.embeddings.max() + 1 + np.arange(len(new))
        return replace(self, embeddings=embeddings)
