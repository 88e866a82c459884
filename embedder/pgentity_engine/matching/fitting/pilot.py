"""The likely matches of a pilot search, which stand in for labels, and what they show about columns."""

from typing import NamedTuple

import numpy as np

from pgentity_engine.matching.columns.words import whole_values
from pgentity_engine.matching.neighbours import Neighbours
from pgentity_engine.matching.retrieval.lexical import LexicalIndex
from pgentity_engine.matching.retrieval.text_index import TextIndex
from pgentity_engine.matching.scoring.comparison import Compared, Comparer
from pgentity_engine.matching.scoring.fields import Fields, Frequencies

#: The candidates that a pilot search needs for each query.
DEPTH = 8
#: Fewer pairs than this show little.
ENOUGH = 15

# Of the queries, at most this share is kept, and only those whose best cosine leads by the margin.
_SURE_SHARE, _LEAST_MARGIN = 0.65, 0.12
# Where few rows have a match, the rest have mere neighbours, which would teach the wrong columns.
_BESIDE_THE_BEST = 0.2
# The share of likely matches that must agree on a blocking key.
_KEY_AGREEMENT = 0.6


class Pilot(NamedTuple):
    """Queries, as records of the index's sample, each with a likely match and then its nearest rivals."""

    queries: np.ndarray
    candidates: np.ndarray

    def compare(self, index: LexicalIndex, columns: np.ndarray, most: int | None = None) -> Compared:
        """Each query with its match, and then with another query's, which shows what chance gives."""
        queries, matches = self.queries[:most], self.candidates[:most, 0]
        both = np.stack([matches, np.roll(matches, len(matches) // 2)], axis=1)
        fields, unknown = (
            Fields.of(columns, index.tokens.schema),
            Frequencies.none(index.text.right.words.columns),
        )
        return Comparer(index.text, index.text.left, fields, unknown, index.task.self_join)(queries, both)


def clearest(queries: np.ndarray, found: Neighbours) -> Pilot:
    """Keeps the queries whose best candidate stands out most."""
    cosines = np.where(found.records < 0, 0, found.scores)
    margins = cosines[:, 0] - cosines[:, -1] * (cosines.shape[1] >= DEPTH)
    standing = margins * cosines[:, 0]
    order = np.argsort(-standing, kind="stable")[: max(int(len(queries) * _SURE_SHARE), 3 * ENOUGH)]
    clear = standing[order] >= _BESIDE_THE_BEST * np.median(standing[order[:5]])
    kept = order[clear & (margins[order] >= _LEAST_MARGIN)]
    return Pilot(queries[kept], found.records[kept])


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
