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

    documents: list[str] = field(default_factory=list)
    mentions: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    #: For each label: its start, its end and its entity.
    spans: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int32))

    @classmethod
    def of(cls, documents: Iterable[Document]) -> "WeakLabels":
        labels = [(it, span) for it in documents for span in it.spans if span.source]
        return cls(
            [document.id for document, _ in labels],
            [document.text[span.start : span.end] for document, span in labels],
            [span.source for _, span in labels],
            np.array([span[:3] for _, span in labels], np.int32).reshape(-1, 3),
        )


@dataclass
class Knowledge:
    catalogue: Catalogue
    aliases: Aliases
    profiles: Profiles
    #: Each entity's row of the network's embeddings. Those that training never saw share row 0.
    embeddings: np.ndarray
    slices: Slices
    weak_labels: WeakLabels = field(default_factory=WeakLabels)

    def sizes(self) -> dict[str, int]:
        """For a linker's summary."""
        return {
            "entities": len(self.catalogue),
            "aliases": len(self.aliases.counts),
            "entity_embeddings": int(self.embeddings.max()),
        }

    def embedding(self, documents: Iterable[Document]) -> "Knowledge":
        """With a row of embeddings for each entity that the documents label."""
        labelled = np.unique([span.entity for it in documents for span in it.spans if span.entity >= 0])
        new = [entity for entity in labelled.astype(int) if not self.embeddings[entity]]
        embeddings = self.embeddings.copy()
        embeddings[new] = self.embeddings.max() + 1 + np.arange(len(new))
        return replace(self, embeddings=embeddings)
