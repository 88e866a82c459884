"""The engine's side of cluster_pairs: keys → a graph → clusters → their ids."""

from collections.abc import Sequence

import numpy as np

from pgentity_engine.clustering.keys import Keys
from pgentity_engine.clustering.linkage import agglomerate, match
from pgentity_engine.clustering.links import Links
from pgentity_engine.clustering.naming import inherit, name_clusters
from pgentity_engine.core.call import Call
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.requests import ClusterRequest, ClusterSummary
from pgentity_engine.protocol.wire import Spool

_SIDES = ("left", "right")
# A cosine in single precision can pass 1 by this much.
_ROUNDING = 1e-5
# As a spool writes it.
_NULL = b"\xff"


def cluster(call: Call[ClusterRequest]) -> ClusterSummary:
    """Returns a row for each key, with its cluster.

    Nodes are the left keys and then the right keys, each in order, so that row order has no say.
    """
    same, min_score = call.request["same_table"], call.request["min_score"]
    if same:
        keys, (left, right) = _number(call.input, _SIDES)
        lefts = len(keys)
    else:
        keys, (left,) = _number(call.input, ["left"])
        others, (right,) = _number(call.input, ["right"])
        lefts, keys = len(keys), keys + others
        right += lefts
    call.job.progress("clustering rows", 0, len(keys))
    links = Links.of(left, right, _scores(call.input), min_score)
    if call.request["one_to_one"]:
        labels = match(links, len(keys), min_score)
    else:
        labels = agglomerate(links, len(keys), None if same else lefts, min_score)
    _, firsts, clusters, sizes = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
    sides = ["left"] * lefts + ["right"] * (len(keys) - lefts)
    names = [keys[node] if same else f"{sides[node]}:{keys[node]}" for node in firsts.tolist()]
    if before := _previous(call.input, same):
        held = [before.get(node) for node in zip(sides, keys, strict=True)]
        names = name_clusters(names, inherit(firsts[clusters], held), firsts, set(before.values()))
    call.return_rows(sides, keys, np.array(names, object)[clusters].tolist(), sizes[clusters])
    sizes, counts = np.unique(sizes, return_counts=True)
    return ClusterSummary(sizes=sizes.tolist(), counts=counts.tolist())


def _number(spool: Spool, sides: Sequence[str]) -> tuple[list[str], list[np.ndarray]]:
    """The distinct keys of some columns, and each column as places among them."""
    seen, columns = Keys(), []
    for side in sides:
        parts = [np.empty(0, np.int32)]
        for frame in spool.frames(f"pairs.{side}_id"):
            if _NULL in frame:
                raise InputError(f"pairs has a NULL {side}_id", sqlstate="22004")
            parts.append(seen.number(frame))
        columns.append(np.concatenate(parts))
    keys = seen.strings()
    # Shorter keys first puts whole numbers in their own order, whether they came as numbers or as text.
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)
    order = order[np.argsort(np.fromiter(map(len, keys), np.int64)[order], kind="stable")]
    places = np.argsort(order).astype(np.int32)
    return [keys[number] for number in order.tolist()], [places[column] for column in columns]


def _scores(spool: Spool) -> np.ndarray:
    """A NULL comes as minus infinity."""
    scores = np.frombuffer(b"".join(spool.frames("pairs.score")), ">f8").astype(np.float64)
    if not (usable := scores <= 1 + _ROUNDING).all():
        raise InputError(f"pairs has the score {scores[~usable][0]:g}", "Scores must be numbers up to 1.")
    return scores.clip(max=1)


def _previous(spool: Spool, same: bool) -> dict[tuple[str, str], str]:
    keys, names = spool.strings("previous.id"), spool.strings("previous.cluster_id")
    sides = ["left"] * len(keys) if same else spool.strings("previous.side")
    before: dict[tuple[str, str], str] = {}
    for side, key, name in zip(sides, keys, names, strict=True):
        if None in (side, key, name):
            raise InputError("previous has a NULL side, id or cluster_id", sqlstate="22004")
        if side not in _SIDES:
            raise InputError(f'previous has the side "{side}"', "A side is 'left' or 'right'.")
        if before.setdefault((side, key), name) != name:
            raise InputError(f'previous puts the id "{key}" in more than one cluster')
    return before


def rehearse() -> None:
    """Runs every kernel of clustering once."""
    nodes = Keys().number(b"a\0b\0c\0")
    links = Links.of(nodes[:2], nodes[1:], np.ones(2), 0.5)
    agglomerate(links, 3, None, 0.5)
    match(links, 3, 0.5)
