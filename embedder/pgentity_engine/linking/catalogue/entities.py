"""The entities that a linker chooses from, with their types and their graph."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgentity_engine.linking.catalogue.ragged import Ragged, grown, number_pairs, places_in

#: An entity keeps its edges to this many neighbours, the best connected first. An edge that a hub drops
#: is still seen from its other end.
MAX_NEIGHBOURS = 32
#: Rarer types and relations share one embedding.
MAX_KINDS = 4096


@dataclass
class Graph:
    neighbours: Ragged
    #: Beside each neighbour, the edge's relation and direction as a number from 1. 0 is "the same entity".
    relations: np.ndarray
    degrees: np.ndarray

    @classmethod
    def empty(cls) -> "Graph":
        return cls(Ragged.blank(0), np.empty(0, np.int32), np.empty(0, np.int32))

    def extended(self, subjects: np.ndarray, kinds: np.ndarray, objects: np.ndarray, size: int) -> "Graph":
        """With more edges, among `size` entities. `kinds` number the relations from the commonest."""
        kinds = np.minimum(kinds, MAX_KINDS)
        ends, others = np.concatenate([subjects, objects]), np.concatenate([objects, subjects])
        relations = np.concatenate([2 * kinds + 1, 2 * kinds + 2])
        # Of several edges between two entities, the rarest relation says the most.
        order = np.argsort(-relations, kind="stable")
        order = order[ends[order] != others[order]]
        order = order[number_pairs(ends[order], others[order])[0]]

        # Only the lists of the new edges' ends are sorted again.
        old, touched = self.neighbours.grown(size), np.flatnonzero(np.bincount(ends))
        held = old.places(touched)
        held_ends, held_others = touched[held.owners()], old.values[held.values].astype(np.int64)
        known = np.concatenate([held_ends * size + held_others, held_others * size + held_ends])
        order = order[~np.isin(ends[order] * size + others[order], known)]
        degrees = grown(self.degrees, size) + np.bincount(ends[order], minlength=size).astype(np.int32)

        ends, others = np.append(held_ends, ends[order]), np.append(held_others, others[order])
        relations = np.append(self.relations[held.values], relations[order])
        order = np.lexsort((others, -degrees[others], ends))
        order = order[places_in(np.bincount(ends)) < MAX_NEIGHBOURS]
        columns = (old.values, others[order]), (self.relations, relations[order])
        bounds, others, relations = old.spliced(ends[order], *columns)
        return Graph(Ragged(bounds, others), relations, degrees)

    def adjoins(self, one: int, other: int) -> bool:
        return other in self.neighbours[one] or one in self.neighbours[other]

    @property
    def relations_by_entity(self) -> Ragged:
        return Ragged(self.neighbours.bounds, self.relations)


@dataclass
class Catalogue:
    """Entities are numbered in the order of their ids, so nothing depends on the order of rows.

    Those added after training come last, and never change another's number.
    """

    ids: list[str]
    titles: list[str]
    types: Ragged
    popularity: np.ndarray
    graph: Graph
    #: The types and relations that the network has embeddings for, the commonest first.
    type_names: list[str]
    relation_names: list[str]
    #: The mean and the standard deviation of the logarithm of popularity, as training found them.
    scale: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return dict(zip(self.ids, range(len(self)), strict=True))

    @cached_property
    def popularity_z(self) -> np.ndarray:
        """Popularity in standard deviations of its logarithm, so that its unit does not matter."""
        mean, deviation = self.scale
        return ((np.log1p(self.popularity) - mean) / (deviation + 1e-6)).astype(np.float32)
