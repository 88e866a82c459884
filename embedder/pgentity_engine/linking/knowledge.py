"""Everything that a linker knows apart from its weights, and how that is stored."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

import numpy as np

from pgentity_engine.core.stored import pack_strings, unpack_strings
from pgentity_engine.linking.aliases import Aliases
from pgentity_engine.linking.catalogue import Catalogue
from pgentity_engine.linking.profiles import Profiles
from pgentity_engine.linking.ragged import Ragged, bounds_of
from pgentity_engine.linking.slices import Slices
from pgentity_engine.linking.tables import Document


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

    def to_tensors(self) -> dict[str, np.ndarray]:
        return _flatten(self, "knowledge")

    @classmethod
    def from_tensors(cls, tensors: dict[str, np.ndarray]) -> "Knowledge":
        return _rebuild(cls, "knowledge", tensors)


def _flatten(value: Any, path: str) -> dict[str, np.ndarray]:
    if isinstance(value, Ragged):
        # This halves a large model, and with it the time to store a change.
        return {f"{path}.sizes": _narrowed(value.sizes()), f"{path}.values": _narrowed(value.values)}
    if is_dataclass(value):
        parts = [_flatten(getattr(value, it.name), f"{path}.{it.name}") for it in fields(value)]
        return {name: tensor for part in parts for name, tensor in part.items()}
    return {path: pack_strings(value) if isinstance(value, list) else value}


def _narrowed(numbers: np.ndarray) -> np.ndarray:
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))


def _rebuild(declared: Any, path: str, tensors: dict[str, np.ndarray]) -> Any:
    """The classes come from the declarations here, never from the stored data."""
    if declared is Ragged:
        return Ragged(bounds_of(tensors[f"{path}.sizes"]), tensors[f"{path}.values"].astype(np.int32))
    if isinstance(declared, type) and is_dataclass(declared):
        return declared(*(_rebuild(it.type, f"{path}.{it.name}", tensors) for it in fields(declared)))
    return tensors[path] if declared is np.ndarray else unpack_strings(tensors[path])
