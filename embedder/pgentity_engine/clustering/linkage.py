"""Average linkage on the sparse graph that blocking leaves, and one-to-one matching.

Two clusters merge if some pair between them reaches `min_score` and the mean score between them reaches half
of it, where a pair that is not listed counts as 0. Blocking lists only k pairs a row, so a large cluster can
never show all of its pairs: the mean is over at most _PARTNERS pairs for each row of the smaller cluster.
"""

from typing import NamedTuple

import numpy as np

from pgentity_engine.core.compiled import kernel, step

_PARTNERS = 4
_SUPPORT = 0.5
# Pairs below this hardly move a mean, and are most of the pairs.
_NEGLIGIBLE = 0.01
_LEVELS = 20
# A pass about halves the clusters that can merge, so this only bounds the cost of a contrived graph.
_MOST_PASSES = 64


class Links(NamedTuple):
    """Each unordered pair of distinct nodes once, in order, with its best score."""

    low: np.ndarray
    high: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, left: np.ndarray, right: np.ndarray, scores: np.ndarray, min_score: float) -> "Links":
        kept = (scores >= min(min_score, _NEGLIGIBLE)) & (left != right)
        left, right, scores = left[kept], right[kept], scores[kept]
        codes = np.minimum(left, right).astype(np.int64) << 32 | np.maximum(left, right)
        order = np.argsort(codes)
        codes = codes[order]
        starts = np.flatnonzero(np.diff(codes, prepend=-1))
        codes = codes[starts]
        best = np.maximum.reduceat(scores[order], starts)
        return cls((codes >> 32).astype(np.int32), codes.astype(np.int32), best)


class _Graph(NamedTuple):
    bounds: np.ndarray
    others: np.ndarray
    scores: np.ndarray


class _Clusters(NamedTuple):
    """A cluster is known by one of its nodes."""

    labels: np.ndarray
    #: Each cluster's nodes form a ring.
    following: np.ndarray
    #: The nodes from each table.
    sizes: np.ndarray
    #: No neighbour was closer when the cluster last looked. One that grows closer looks for itself.
    closest: np.ndarray
    #: Scratch: the sum and the best of the scores to each neighbouring cluster, and a list of those.
    sums: np.ndarray
    bests: np.ndarray
    touched: np.ndarray


def agglomerate(links: Links, nodes: int, lefts: int | None, min_score: float) -> np.ndarray:
    """A label for each node. With two tables, the first `lefts` nodes are the left one's.

    The bar falls in steps, so that the closest clusters merge first with no priority queue.
    """
    degrees = np.bincount(links.low, minlength=nodes) + np.bincount(links.high, minlength=nodes)
    bounds = np.concatenate([[0], np.cumsum(degrees)])
    graph = _Graph(bounds, np.empty(bounds[-1], np.int32), np.empty(bounds[-1]))
    _fill(links, bounds[:-1].copy(), graph)
    sizes = np.zeros((nodes, 2), np.int64)
    sizes[:lefts, 0] = 1
    sizes[:, 1] = 1 - sizes[:, 0]
    own = np.arange(nodes, dtype=np.int32)
    clusters = _Clusters(
        own, own.copy(), sizes, np.ones(nodes), np.zeros(nodes), np.full(nodes, -1.0), own.copy()
    )
    for bar in np.linspace(1, _SUPPORT * min_score, _LEVELS):
        for _ in range(_MOST_PASSES):
            due = np.flatnonzero(clusters.closest >= bar)
            if not _merge_pass(graph, clusters, due, bar, float(min_score), lefts is None):
                break
    return clusters.labels


@kernel
def _fill(links: Links, ends: np.ndarray, graph: _Graph) -> None:
    for link in range(len(links.scores)):
        for node, other in ((links.low[link], links.high[link]), (links.high[link], links.low[link])):
            graph.others[ends[node]], graph.scores[ends[node]] = other, links.scores[link]
            ends[node] += 1


@kernel
def _merge_pass(
    graph: _Graph, clusters: _Clusters, due: np.ndarray, bar: float, min_score: float, same: bool
) -> int:
    """Each cluster that is due joins its closest neighbour, if that clears the bar. Reads each link twice."""
    merges = 0
    for one in due:
        clusters.closest[one] = 0
    for one in due:
        # One that has merged in this pass waits for the next, or a chain would be read over and over.
        if clusters.closest[one] != 0:
            continue
        other, linkage = _closest(graph, clusters, one, min_score, same)
        clusters.closest[one] = linkage
        if linkage >= bar:
            _join(clusters, one, other)
            merges += 1
    return merges


@step
def _closest(graph: _Graph, clusters: _Clusters, one: int, min_score: float, same: bool) -> tuple[int, float]:
    found, node = 0, one
    while True:
        for at in range(graph.bounds[node], graph.bounds[node + 1]):
            other = clusters.labels[graph.others[at]]
            if other != one:
                if clusters.bests[other] < 0:
                    clusters.touched[found] = other
                    found += 1
                clusters.sums[other] += graph.scores[at]
                clusters.bests[other] = max(clusters.bests[other], graph.scores[at])
        node = clusters.following[node]
        if node == one:
            break
    chosen, highest, ours = -1, -1.0, clusters.sizes[one]
    for other in clusters.touched[:found]:
        theirs = clusters.sizes[other]
        possible = ours[0] * theirs[0] if same else ours[0] * theirs[1] + ours[1] * theirs[0]
        expected = min(possible, _PARTNERS * min(ours[0] + ours[1], theirs[0] + theirs[1]))
        # Only exact copies score 1, and being a copy is transitive.
        linkage = np.inf if clusters.bests[other] >= 1 else clusters.sums[other] / expected
        if clusters.bests[other] >= min_score and linkage > highest:
            chosen, highest = other, linkage
        clusters.sums[other], clusters.bests[other] = 0, -1
    return chosen, highest


@step
def _join(clusters: _Clusters, one: int, other: int) -> None:
    """Relabels the smaller, so that a node is relabelled log n times at most."""
    sizes, following = clusters.sizes, clusters.following
    if sizes[one, 0] + sizes[one, 1] > sizes[other, 0] + sizes[other, 1]:
        one, other = other, one
    node = one
    while clusters.labels[node] == one:
        clusters.labels[node] = other
        node = following[node]
    following[one], following[other] = following[other], following[one]
    sizes[other, 0] += sizes[one, 0]
    sizes[other, 1] += sizes[one, 1]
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
