"""Coherence: finds the paths through the knowledge graph between the candidates of different mentions.

A candidate *reaches* itself and each of its neighbours. Two candidates that reach one entity, a *hub*, are
the same entity, or share an edge, or lie two hops apart, as two towns in one state do.
"""

from typing import NamedTuple

import numpy as np

from pgentity_engine.linking.catalogue.entities import Graph
from pgentity_engine.linking.catalogue.ragged import bounds_of, number_pairs, places_in

#: One mention counts for another in three ways: anywhere in the passage, nearby, and right beside it.
CLOSENESSES = 3
_NEARBY_WORDS = 15


class GraphPaths(NamedTuple):
    """A *visit* is one mention's reaching one hub, through any of its candidates."""

    #: For each reach: its candidate, its visit, its relation (0 is the candidate itself) and its hub's size.
    candidates: np.ndarray
    visits: np.ndarray
    relations: np.ndarray
    hub_sizes: np.ndarray
    #: Pairs of visits to one hub by mentions of different names, and how close those mentions are.
    receivers: np.ndarray
    senders: np.ndarray
    closeness: np.ndarray


def find_paths(
    graph: Graph,
    entities: np.ndarray,
    owners: np.ndarray,
    passages: np.ndarray,
    names: np.ndarray,
    extents: np.ndarray,
) -> GraphPaths:
    """`entities` and `owners` give each candidate's entity and mention. The rest describe the mentions:
    their passage, their name (numbered apart in each passage) and their first and last words.
    """
    neighbours = graph.neighbours.take(entities)
    candidates = np.concatenate([np.arange(len(entities)), neighbours.owners()])
    reached = np.concatenate([entities, neighbours.values])
    relations = np.concatenate([np.zeros_like(entities), graph.relations_by_entity.take(entities).values])
    mentions = owners[candidates]
    hubs = number_pairs(passages[mentions], reached)[1]
    # Most hubs are reached under one name only, and say nothing.
    shared = (np.bincount(hubs[number_pairs(hubs, names[mentions])[0]]) > 1)[hubs]
    candidates, reached, relations, mentions, hubs = (
        column[shared] for column in (candidates, reached, relations, mentions, hubs)
    )
    first, visits = number_pairs(hubs, mentions)
    visitors, visited = mentions[first], hubs[first]
    crowds = np.bincount(visited)
    receivers = np.repeat(np.arange(len(first)), crowds[visited])
    senders = bounds_of(crowds)[visited[receivers]] + places_in(crowds[visited])
    differ = names[visitors[receivers]] != names[visitors[senders]]
    receivers, senders = receivers[differ], senders[differ]

    here, there = visitors[receivers], visitors[senders]
    ahead = extents[there, 0] - extents[here, 1]
    apart = np.maximum(ahead, extents[here, 0] - extents[there, 1]).clip(0)
    # A name that is repeated is still one piece of evidence.
    once = 1 / np.bincount(names)[names[there]]
    beside = np.where(apart <= 1, np.where(ahead >= 0, 1, 0.3), 0)
    closeness = np.stack([once, np.exp(-apart / _NEARBY_WORDS), beside], 1)
    hub_sizes = np.log1p(graph.degrees[reached]) / 5
    return GraphPaths(candidates, visits, relations, hub_sizes, receivers, senders, closeness)
