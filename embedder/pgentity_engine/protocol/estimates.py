"""Recall with no labels, from the ranker's scores."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

# In a domain that is new to it, the ranker underrates a row's first candidates. It overrates the later ones,
# which are many and mostly look-alikes of the first.
_ODDS_AT_RANK_ONE = 10
# For the matches that look nothing alike, which no score shows.
_WEIGHT_OF_A_MISS = 2


def expected_match(score: Any, rank: Any) -> Any:
    """The score, with its odds multiplied by 10 / rank². Takes numbers or arrays."""
    return _ODDS_AT_RANK_ONE * score / (_ODDS_AT_RANK_ONE * score + (1 - score) * rank * rank)


def estimated_recalls(matches: Sequence[float], beyond: float = 0.0) -> list[float]:
    """From the expected matches at each rank, and beyond the last. Empty if not even half a match is."""
    found = list(accumulate(matches))
    if not found or (total := found[-1] + beyond) < 0.5:
        return []
    return [within / (within + _WEIGHT_OF_A_MISS * (total - within)) for within in found]
