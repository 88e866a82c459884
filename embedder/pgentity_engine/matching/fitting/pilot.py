"""The likely matches of a pilot search, which stand in for labels, and what they show about columns."""

from typing import NamedTuple

import numpy as np

from pgentity_engine.matching.columns.words import whole_values
from pgentity_engine.matching.neighbours import Neighbours
from pgentity_engine.matching.retrieval.text_index import Corpus, TextIndex
from pgentity_engine.matching.scoring.comparison import Comparer

#: The candidates that a pilot search needs for each query.
DEPTH = 8
#: Fewer pairs than this show little.
ENOUGH = 15

# Of the queries, at most this share is kept, and only those whose best cosine leads by the margin.
_SURE_SHARE, _LEAST_MARGIN = 0.65, 0.12
# Where few rows have a match, the rest have mere neighbours, which would teach the wrong columns.
_BESIDE_THE_BEST = 0.2
# These bound the cost of aligning: the pairs of columns kept, the columns tried, and the pairs of rows.
_MOST_ALIGNED, _MOST_TRIED, _ALIGNING_PAIRS = 16, 20, 200
# The share of likely matches that must agree on a blocking key.
_KEY_AGREEMENT = 0.6


class Pilot(NamedTuple):
    """Queries, as records of the index's sample, each with a likely match and then its nearest rivals."""

    queries: np.ndarray
    candidates: np.ndarray

    def agreements(self, index: TextIndex, alignment: np.ndarray, most: int | None = None) -> np.ndarray:
        """For each query: with its match, and with another query's, which shows what chance gives."""
        queries, matches = self.queries[:most], self.candidates[:most, 0]
        both = np.stack([matches, np.roll(matches, len(matches) // 2)], axis=1)
        agreements = Comparer(index, index.left, alignment)(queries, both).agreements
        return agreements.reshape(len(queries), 2, agreements.shape[1])


def clearest(queries: np.ndarray, found: Neighbours) -> Pilot:
    """Keeps the queries whose best candidate stands out most."""
    cosines = np.where(found.records < 0, 0, found.scores)
    margins = cosines[:, 0] - cosines[:, -1] * (cosines.shape[1] >= DEPTH)
    standing = margins * cosines[:, 0]
    order = np.argsort(-standing, kind="stable")[: max(int(len(queries) * _SURE_SHARE), 3 * ENOUGH)]
    clear = standing[order] >= _BESIDE_THE_BEST * np.median(standing[order[:5]])
    kept = order[clear & (margins[order] >= _LEAST_MARGIN)]
    return Pilot(queries[kept], found.records[kept])


def align_columns(
    index: TextIndex, pilot: Pilot, left_names: list[str], right_names: list[str]
) -> np.ndarray:
    """Pairs each column with at most one on the other side, the most telling pair first."""
    masses = _mass(index.left), _mass(index.right)
    tops = [np.argsort(-mass, kind="stable")[:_MOST_TRIED] for mass in masses]
    same = index.left is index.right
    tried = np.array([(one, other) for one in tops[0] for other in ([one] if same else tops[1])])
    agreements = pilot.agreements(index, tried, _ALIGNING_PAIRS)[:, :, -2 * len(tried) :]
    match, chance = agreements.clip(0).sum(axis=0) / ((agreements >= 0).sum(axis=0) + 3)
    lift = (match - chance).reshape(-1, 2).max(axis=1)
    lift += [0.2 * (left_names[one].lower() == right_names[other].lower()) for one, other in tried]
    aligned: list[tuple[int, int]] = []
    for best in np.argsort(-lift, kind="stable"):
        one, other = tried[best]
        if (lift[best] > 0.12 or not aligned) and not any(one == a or other == b for a, b in aligned):
            aligned.append((one, other))
    aligned.sort(key=lambda pair: -min(masses[0][pair[0]], masses[1][pair[1]]))
    return np.array(aligned[:_MOST_ALIGNED])


def _mass(corpus: Corpus) -> np.ndarray:
    """Each column's part in the squared length of a record's vector."""
    running = np.concatenate([[0], np.cumsum(corpus.weights**2, dtype=np.float64)])
    return np.diff(running[corpus.words.values]).reshape(-1, corpus.words.columns).mean(axis=0)


def find_blocking_keys(index: TextIndex, pilot: Pilot, alignment: np.ndarray) -> np.ndarray:
    """Up to two aligned columns, such as country and state, whose blocks a match seldom leaves."""
    # A long record has enough else to find its match by.
    if len(pilot.queries) < 3 * ENOUGH or not index.terms.short_records:
        return alignment[:0]
    keys = []
    for place, (one, other) in enumerate(alignment):
        ours = whole_values(index.left.words, one)[pilot.queries]
        theirs = whole_values(index.right.words, other)
        matched = theirs[pilot.candidates[:, 0]]
        if np.mean((ours == matched) & (ours > 0)) >= _KEY_AGREEMENT:
            size = np.median(np.bincount(theirs)[matched])
            if 2 * DEPTH < size < len(theirs) / 4:
                keys.append((size, place))
    return alignment[[place for _, place in sorted(keys)[:2]]]
