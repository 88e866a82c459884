"""Agglomerative clustering of the sparse graph that blocking leaves, and one-to-one matching.

Two clusters are put to a vote of the smaller one's rows, and merge if the mean vote is likely. A row votes
its mean score with the other cluster, so a sparse row that fits both has one vote, however many pairs it has.

Blocking lists only k pairs a row. So a row with places to spare that lists nothing of the other cluster votes
0, while one whose places are all taken by likely matches could not have listed it, and all but abstains.
"""

from typing import NamedTuple

import numpy as np

from pgentity_engine.clustering.links import Links
from pgentity_engine.core.compiled import kernel, step

_LIKELY = 0.5
# A row's mean is over at least this many of the other cluster's rows, so that one pair cannot carry it.
_PARTNERS = 2
# A row with this many likely matches, the default k, is full. So many that abstain weigh as one vote of 0.
_FULL = 10
# A doubtful pair says little against a merge, so its score is multiplied, up to just short of a likely one.
_DOUBT, _UNDECIDED = 3, 0.998
_LEVELS = 20
# A pass about halves the clusters that can merge, so this only bounds the cost of a contrived graph.
_MOST_PASSES = 64
# The mean of equal scores can fall short of them.
_ROUNDING = 1e-12
_SUM, _WEIGHT = range(2)


class _Graph(NamedTuple):
    bounds: np.ndarray
    others: np.ndarray
    scores: np.ndarray
    #: The table of each node, 0 or 1.
    sides: np.ndarray
    #: The weight of a node's vote against a cluster of which it lists nothing.
    voices: np.ndarray


class _Rules(NamedTuple):
    min_score: float
    same_table: bool
    #: How much the missing pair of a chain of three rows counts against it.
    open_end: float


class _Clusters(NamedTuple):
    """A cluster is known by one of its nodes."""

    labels: np.ndarray
    #: Each cluster's nodes form a ring.
    following: np.ndarray
    #: The nodes from each table.
    sizes: np.ndarray
    #: The sum of its nodes' voices.
    voices: np.ndarray
    #: No neighbour was closer when the cluster last looked. One that grows closer looks for itself.
    closest: np.ndarray


class _Tally(NamedTuple):
    """Scratch: a sum and a weight for some nodes or clusters, and a list of those that have any weight."""

    cells: np.ndarray
    touched: np.ndarray
    used: np.ndarray


class _Tallies(NamedTuple):
    #: One row's pairs by cluster, the pairs of smaller clusters by row, and the votes by cluster.
    ours: _Tally
    theirs: _Tally
    votes: _Tally


def agglomerate(links: Links, nodes: int, lefts: int | None, min_score: float) -> np.ndarray:
    """A label for each node. With two tables, the first `lefts` nodes are the left one's.

    The bar falls in steps, so that the closest clusters merge first with no priority queue.
    """
    links, firsts = links.without_copies(nodes, lefts)
    likely = min(min_score, _LIKELY)
    graph = _graph(links, nodes, lefts, likely)
    # A table that holds only high scores does not say that a missing one is low.
    rules = _Rules(float(min_score), lefts is None, min((1 - links.lowest) / (1 - likely), 1.0))
    own, best = np.arange(nodes, dtype=np.int32), np.full(nodes, -1.0)
    for ends in (links.low, links.high):
        np.maximum.at(best, ends, links.scores)
    sizes = np.eye(2, dtype=np.int32)[graph.sides]
    clusters = _Clusters(own, own.copy(), sizes, graph.voices.copy(), best)
    tallies = _Tallies(
        *(_Tally(np.zeros((nodes, 2)), own.copy(), np.zeros(1, np.int64)) for _ in _Tallies._fields)
    )
    for bar in np.linspace(1, likely, _LEVELS) - _ROUNDING:
        for _ in range(_MOST_PASSES):
            due = np.flatnonzero(clusters.closest >= bar)
            if not _merge_pass(graph, clusters, tallies, rules, due, bar):
                break
    return clusters.labels[firsts]


def _graph(links: Links, nodes: int, lefts: int | None, likely: float) -> _Graph:
    def degrees(chosen: np.ndarray | slice) -> np.ndarray:
        return np.bincount(links.low[chosen], None, nodes) + np.bincount(links.high[chosen], None, nodes)

    bounds = np.concatenate([[0], np.cumsum(degrees(slice(None)))])
    sides = (np.arange(nodes) >= (nodes if lefts is None else lefts)).astype(np.int8)
    voices = np.where(degrees(links.scores >= likely) >= _FULL, 1 / _FULL, 1.0)
    graph = _Graph(bounds, np.empty(bounds[-1], np.int32), np.empty(bounds[-1]), sides, voices)
    doubtful = np.minimum(_DOUBT * links.scores, _UNDECIDED * likely)
    _fill(links._replace(scores=np.maximum(links.scores, doubtful)), bounds[:-1].copy(), graph)
    return graph


@kernel
def _fill(links: Links, ends: np.ndarray, graph: _Graph) -> None:
    for link in range(len(links.scores)):
        for node, other in ((links.low[link], links.high[link]), (links.high[link], links.low[link])):
            graph.others[ends[node]], graph.scores[ends[node]] = other, links.scores[link]
            ends[node] += 1


@kernel
def _merge_pass(
    graph: _Graph, clusters: _Clusters, tallies: _Tallies, rules: _Rules, due: np.ndarray, bar: float
) -> int:
    """Each cluster that is due joins its closest neighbour, if that clears the bar."""
    merges = 0
    for one in due:
        clusters.closest[one] = 0
    for one in due:
        # One that has merged in this pass waits for the next, or a chain would be read over and over.
        if clusters.closest[one] != 0:
            continue
        _open_votes(graph, clusters, tallies.votes, rules.min_score, one)
        if tallies.votes.used[0]:
            _poll(graph, clusters, tallies, rules, one)
        other, linkage = _winner(tallies.votes)
        clusters.closest[one] = linkage
        if linkage >= bar:
            _join(clusters, one, other)
            merges += 1
    return merges


@step
def _open_votes(graph: _Graph, clusters: _Clusters, votes: _Tally, min_score: float, one: int) -> None:
    """Opens a vote with each neighbour that has a pair of `min_score`, in which no row has voted yet."""
    node = one
    while True:
        for at in range(graph.bounds[node], graph.bounds[node + 1]):
            if graph.scores[at] >= min_score:
                other = clusters.labels[graph.others[at]]
                if other != one and votes.cells[other, _WEIGHT] == 0:
                    voters = one if _size(clusters, one) <= _size(clusters, other) else other
                    _add(votes, other, 0.0, clusters.voices[voters])
        node = clusters.following[node]
        if node == one:
            break


@step
def _poll(graph: _Graph, clusters: _Clusters, tallies: _Tallies, rules: _Rules, one: int) -> None:
    """Counts the votes of the rows that list a pair between the clusters. Each has a whole vote."""
    ours, theirs, votes = tallies.ours, tallies.theirs, tallies.votes
    node = one
    while True:
        for at in range(graph.bounds[node], graph.bounds[node + 1]):
            other = clusters.labels[graph.others[at]]
            if votes.cells[other, _WEIGHT] == 0:
                continue
            if _size(clusters, one) <= _size(clusters, other):
                _add(ours, other, graph.scores[at], 1.0)
            else:
                _add(theirs, graph.others[at], graph.scores[at], 1.0)
        for other in ours.touched[: _drain(ours)]:
            _add(
                votes,
                other,
                _vote(graph, clusters, rules, node, other, _take(ours, other)),
                1 - graph.voices[node],
            )
        node = clusters.following[node]
        if node == one:
            break
    for voter in theirs.touched[: _drain(theirs)]:
        vote = _vote(graph, clusters, rules, voter, one, _take(theirs, voter))
        _add(votes, clusters.labels[voter], vote, 1 - graph.voices[voter])


@step
def _vote(
    graph: _Graph, clusters: _Clusters, rules: _Rules, node: int, on: int, listed: tuple[float, float]
) -> float:
    """A node's mean score with a cluster."""
    total, pairs = listed
    possible = clusters.sizes[on, 0 if rules.same_table else 1 - graph.sides[node]]
    missing = max(min(possible, _PARTNERS) - pairs, 0.0)
    if _size(clusters, on) + _size(clusters, clusters.labels[node]) == 3:
        missing *= rules.open_end
    return total / (pairs + missing)


@step
def _winner(votes: _Tally) -> tuple[int, float]:
    chosen, highest = -1, -1.0
    for other in votes.touched[: _drain(votes)]:
        total, weight = _take(votes, other)
        if total / weight > highest:
            chosen, highest = other, total / weight
    return chosen, highest


@step
def _add(tally: _Tally, at: int, value: float, weight: float) -> None:
    if tally.cells[at, _WEIGHT] == 0:
        tally.touched[tally.used[0]] = at
        tally.used[0] += 1
    tally.cells[at, _SUM] += value
    tally.cells[at, _WEIGHT] += weight


@step
def _drain(tally: _Tally) -> int:
    """The number of cells in use, each of which must then be taken."""
    used, tally.used[0] = tally.used[0], 0
    return used


@step
def _take(tally: _Tally, at: int) -> tuple[float, float]:
    taken = tally.cells[at, _SUM], tally.cells[at, _WEIGHT]
    tally.cells[at, _SUM] = tally.cells[at, _WEIGHT] = 0
    return taken


@step
def _size(clusters: _Clusters, one: int) -> int:
    return clusters.sizes[one, 0] + clusters.sizes[one, 1]


@step
def _join(clusters: _Clusters, one: int, other: int) -> None:
    """Relabels the smaller, so that a node is relabelled log n times at most."""
    sizes, following = clusters.sizes, clusters.following
    if _size(clusters, one) > _size(clusters, other):
        one, other = other, one
    node = one
    while clusters.labels[node] == one:
        clusters.labels[node] = other
        node = following[node]
    following[one], following[other] = following[other], following[one]
    sizes[other, 0] += sizes[one, 0]
    sizes[other, 1] += sizes[one, 1]
    clusters.voices[other] += clusters.voices[one]
    clusters.closest[one], clusters.closest[other] = -1, 1


def match(links: Links, nodes: int, min_score: float) -> np.ndarray:
    """A label for each node, which it shares with at most one other. The best pairs choose first."""
    likely = np.flatnonzero(links.scores >= min_score)
    labels = np.arange(nodes, dtype=np.int32)
    order = likely[np.argsort(-links.scores[likely], kind="stable")]
    _pair_off(links, order, np.zeros(nodes, np.bool_), labels)
    return labels


@kernel
def _pair_off(links: Links, order: np.ndarray, taken: np.ndarray, labels: np.ndarray) -> None:
    for link in order:
        low, high = links.low[link], links.high[link]
        if not (taken[low] or taken[high]):
            taken[low] = taken[high] = True
            labels[high] = low
