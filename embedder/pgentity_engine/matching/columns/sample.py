"""What a kind is told from: a column's name, and some of its values."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from pgentity_engine.core.text import fold
from pgentity_engine.matching.columns.spelling.blanks import COMMON, DOUBTFUL
from pgentity_engine.protocol.wire import SEPARATOR

_EXAMINED = 120
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_BLANK = frozenset(COMMON + DOUBTFUL)
_WORD = re.compile(r"[0-9a-z]+")


def spaced_out(values: Sequence[str], most: int) -> Sequence[str]:
    return values if len(values) <= most else [values[at * len(values) // most] for at in range(most)]


class Sample:
    def __init__(self, name: str, sides: Sequence[Sequence[str]], rows: int) -> None:
        """`sides` has values from each table with a column of this name. The longest table has `rows`."""
        self.header = re.findall("[a-z]+", fold(_HUMP.sub(" ", name)))
        self.rows = rows
        filled = [[*filter(None, side)] for side in sides]
        #: The values of the fullest side.
        self.column = max(filled, key=len)
        raw = [value[:400] for side in filled for value in spaced_out(side, _EXAMINED // len(sides))]
        folded = fold(SEPARATOR.join(raw)).replace("'", "").split(SEPARATOR) if raw else []
        words = [_WORD.findall(value) for value in folded]
        kept = [at for at, each in enumerate(words) if each and " ".join(each) not in _BLANK]
        self.raw = [raw[at] for at in kept]
        #: Folded, and none blank or a common placeholder.
        self.values = [folded[at].strip() for at in kept]
        self.words = [words[at] for at in kept]

    @cached_property
    def _terms(self) -> set[str]:
        words = self.header
        runs = {"".join(words[at : at + length]) for at in range(len(words)) for length in (1, 2, 3)}
        # A compound is named by its last part: Kundennummer, billingaddress.
        return runs | {word[at:] for word in words for at in range(3, len(word) - 4)}

    def named(self, names: frozenset[str]) -> bool:
        """Whether a word of the name, or a few of them joined, is among `names`."""
        return not names.isdisjoint(self._terms)

    def called(self, names: frozenset[str]) -> bool:
        """Whether the whole name is among `names`."""
        return "".join(self.header) in names

    def ends_with(self, names: frozenset[str]) -> bool:
        return bool(self.header) and self.header[-1] in names

    def share(self, pattern: re.Pattern[str]) -> float:
        """Of the values, those that match from their start."""
        return len([*filter(pattern.match, self.values)]) / max(len(self.values), 1)

    def mostly(self, pattern: re.Pattern[str], share: float = 0.6) -> bool:
        # A few values rule most kinds out.
        return (
            any(map(pattern.match, self.values[:: len(self.values) // 12 + 1]))
            and self.share(pattern) >= share
        )

    def allows(self, pattern: re.Pattern[str], share: float = 0.5) -> bool:
        """Whether the values leave standing what the name suggests."""
        return not self.values or self.share(pattern) >= share

    def share_with(self, words: frozenset[str]) -> float:
        return sum(not words.isdisjoint(each) for each in self.words) / max(len(self.words), 1)

    @cached_property
    def length(self) -> float:
        """In words, on average."""
        return sum(map(len, self.words)) / max(len(self.words), 1)

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(spaced_out(self.column, 2000))

    @cached_property
    def variety(self) -> float:
        """1 if no value repeats, and near 0 if all do."""
        return len(self.counts) / max(self.counts.total(), 1)


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())
