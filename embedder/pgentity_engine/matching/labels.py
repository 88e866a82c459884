"""Pairs that the user knows to match, or not to. They correct other scores, and settle their own."""

from dataclasses import dataclass

import numpy as np

from pgentity_engine.matching.neighbours import BELOW_ONE, Neighbours, union
from pgentity_engine.matching.rows import Rows, listed_pairs
from pgentity_engine.protocol.wire import Spool

# The labelled left records that fitting reads, and the labels of each. More would slow it for little gain.
_MOST_QUERIES, _MOST_EACH = 4000, 50


@dataclass(frozen=True)
class Labels:
    #: In order, each as its left record above the 32 bits of its right record.
    pairs: np.ndarray
    is_match: np.ndarray

    def sample(self) -> np.ndarray:
        """Left records that have labels, in order."""
        return np.sort(np.random.default_rng(0).permutation(np.unique(self.pairs >> 32))[:_MOST_QUERIES])

    def partners(self, queries: np.ndarray) -> Neighbours:
        """The right records that each query is labelled with, either way, as very close neighbours."""
        starts, stops = np.searchsorted(self.pairs, [queries << 32, queries + 1 << 32])
        places = starts[:, None] + np.arange(min((stops - starts).max(), _MOST_EACH))
        records = np.where(places < stops[:, None], self.pairs.take(places, mode="clip") & 0xFFFFFFFF, -1)
        return Neighbours(records.astype(np.int32), np.full(records.shape, BELOW_ONE))

    def of(self, queries: np.ndarray, records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each pair is labelled as a match, and whether as a non-match."""
        pairs = queries[:, None] << 32 | records
        places = np.searchsorted(self.pairs, pairs).clip(max=len(self.pairs) - 1)
        labelled = self.pairs[places] == pairs
        return labelled & self.is_match[places], labelled & ~self.is_match[places]

    def overrule(self, queries: np.ndarray, found: Neighbours) -> Neighbours:
        found = union(found, self.partners(queries))
        matches, others = self.of(queries, found.records)
        scores = np.where(matches, found.scores.clip(BELOW_ONE), found.scores)
        return Neighbours(np.where(others, np.int32(-1), found.records), scores)


def read_labels(left: Rows, right: Rows, spool: Spool) -> Labels | None:
    """By distinct record. A NULL is no label, and nor are copies that were labelled both ways."""
    rows = listed_pairs(left, right, "labels")
    ours, theirs = left.record_of(rows[0]), right.record_of(rows[1])
    said = np.array(spool.strings("labels.is_match"), object)
    matches, ours = said == "true", np.where((said == "true") | (said == "false"), ours, -1)
    if left is right:
        ours, theirs, matches = np.append(ours, theirs), np.append(theirs, ours), np.tile(matches, 2)
    usable = (ours >= 0) & (theirs >= 0) & (left.partition[ours] == right.partition[theirs])
    usable &= (ours != theirs) | (left is not right)
    codes = np.unique((ours << 32 | theirs)[usable] * 2 + matches[usable])
    pairs, first, counts = np.unique(codes >> 1, return_index=True, return_counts=True)
    return Labels(pairs[counts == 1], codes[first[counts == 1]] & 1 == 1) if (counts == 1).any() else None
