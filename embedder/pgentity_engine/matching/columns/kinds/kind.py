"""What every kind declares."""

from collections.abc import Callable
from typing import NamedTuple

from pgentity_engine.matching.columns.column import Column
from pgentity_engine.matching.columns.sample import Sample
from pgentity_engine.matching.columns.spelling.blanks import COMMON, DOUBTFUL
from pgentity_engine.matching.columns.spelling.phrases import Source


class Kind(NamedTuple):
    name: str
    #: Asked only if no earlier kind has claimed the column.
    detect: Callable[[Sample], bool]
    #: Takes and gives a column's folded values, each ended by SEPARATOR. It keeps what does not fit.
    rewrite: Callable[[str, Column], str]
    #: Replaced after `rewrite`.
    phrases: Source | None = None
    #: Values that stand for none, in any spelling that comes to the same words.
    placeholders: tuple[str, ...] = COMMON + DOUBTFUL
    #: Whether a value belongs to few rows, so that one which many strangers share is a placeholder.
    personal: bool = False
    #: Whether its numbers are days.
    dated: bool = False
