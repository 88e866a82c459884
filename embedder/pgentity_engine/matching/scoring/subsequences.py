"""The longest common subsequence of two short strings, by the bit-parallel method of Hyyrö (2004)."""

import numpy as np

from pgentity_engine.core.compiled import popcount, step
from pgentity_engine.matching.columns.words import CODES

#: Only this much of a string is compared.
LONGEST = 64


@step
def prepare(text: np.ndarray, start: int, stop: int, masks: np.ndarray, row: int) -> None:
    """Sets masks[row, code] to the places of that code in text[start:stop], as bits."""
    for code in range(CODES):
        masks[row, code] = 0
    for place in range(min(stop - start, LONGEST)):
        masks[row, text[start + place]] |= np.uint64(1) << np.uint64(place)


@step
def common(masks: np.ndarray, row: int, text: np.ndarray, start: int, stop: int) -> int:
    """Its length for a prepared string and text[start:stop], at four instructions a letter."""
    free = ~np.uint64(0)
    for at in range(np.uint64(start), np.uint64(min(stop, start + LONGEST))):
        taken = free & masks[np.uint64(row), text[at]]
        free = (free + taken) | (free - taken)
    return popcount(~free)
