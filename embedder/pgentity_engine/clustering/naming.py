"""Keeps the ids of clusters from one clustering to the next."""

from collections import Counter
from collections.abc import Sequence
from itertools import count

import numpy as np


def inherit(firsts: np.ndarray, held: Sequence[str | None]) -> dict[int, str]:
    """Gives each old id to at most one cluster, largest overlaps first.

    For each node, `firsts` has the first node of its cluster, which stands for it, and `held` its old id.
    """
    overlaps = Counter(pair for pair in zip(firsts.tolist(), held, strict=True) if pair[1] is not None)
    heirs: dict[int, str] = {}
    given = set()
    # Equal overlaps stay in the order of their first nodes.
    for (first, name), _ in overlaps.most_common():
        if first not in heirs and name not in given:
            heirs[first] = str(name)
            given.add(name)
    return heirs


def name_clusters(proposed: list[str], heirs: dict[int, str], firsts: np.ndarray, old: set[str]) -> list[str]:
    """A new cluster never takes an old id, even one that has lapsed, as that id meant something else."""
    taken, names = old | set(proposed), []
    for first, name in zip(firsts.tolist(), proposed, strict=True):
        if first in heirs:
            name = heirs[first]
        elif name in old:
            name = next(spare for spare in (f"{name}#{number}" for number in count(2)) if spare not in taken)
            taken.add(name)
        names.append(name)
    return names
