"""Generated matching tasks, in invented words: many schemas, kinds of damage and shapes of cluster."""

import random
import string
from bisect import bisect
from collections.abc import Callable
from itertools import accumulate

import numpy as np

from bench.datasets import Table

_ONSETS = [
    *"bcdfghjklmnprstvwz",
    *("br", "ch", "cl", "dr", "fl", "gr", "pr", "sh", "st", "th", "tr"),
    *[""] * 5,
]
_NUCLEI = [*"aaaeeeiioouy", "ai", "ea", "ie", "io", "ou"]
_CODAS = [*"nnrrssltmdk", "ng", "nt", "ck", "rd", "ss", "x", *[""] * 16]
_SOUNDS = ["aeiouy", "ckq", "sz", "bp", "vwf", "dt", "jy", "gh"]

Value = list[str]


def _word(rng: random.Random, syllables: int) -> str:
    return "".join(rng.choice(_ONSETS) + rng.choice(_NUCLEI) + rng.choice(_CODAS) for _ in range(syllables))


def vocabulary(rng: random.Random, size: int, skew: float = 1.0) -> Callable[[], str]:
    """Draws words by Zipf's law. The common ones are short."""
    words = [_word(rng, rng.choice((1, 2) if rank < 60 else (1, 2, 2, 2, 3, 3))) for rank in range(size)]
    weights = list(accumulate((rank + 2.5) ** -skew for rank in range(size)))
    return lambda: words[bisect(weights, rng.random() * weights[-1])]


def _code(rng: random.Random) -> str:
    letters = "".join(rng.choices(string.ascii_lowercase, k=rng.randint(1, 4)))
    suffix = "".join(rng.choices(string.ascii_lowercase, k=rng.choice((0, 0, 1, 2))))
    return f"{letters}{rng.choice(['', '-'])}{rng.randrange(10 ** rng.randint(2, 5))}{suffix}"


def typo(rng: random.Random, word: str) -> str:
    at = rng.randrange(len(word) or 1)
    letter = rng.choice(string.digits if word[at : at + 1].isdigit() else string.ascii_lowercase)
    front, here, after, back = word[:at], word[at : at + 1], word[at + 1 : at + 2], word[at + 2 :]
    return front + rng.choice([letter + after, after, letter + here + after, after + here]) + back


def _respell(rng: random.Random, word: str) -> str:
    """As another script's spelling of it might come back."""
    vowels = rng.choice((0, 0, 0.7))

    def sound(letter: str) -> str:
        group = next((group for group in _SOUNDS if letter in group), letter)
        return (
            ""
            if "a" in group and rng.random() < vowels
            else rng.choice(group)
            if rng.random() < 0.3
            else letter
        )

    return "".join(map(sound, word))


class Column:
    """Makes an entity's value, the value of a near relative, and the way each source writes them."""

    def __init__(self, rng: random.Random, kind: str, rows: int, damage: float) -> None:
        self.rng, self.kind = rng, kind
        self.words = vocabulary(
            rng, min(int(rows * rng.uniform(0.4, 3)) + 200, 300_000), rng.uniform(0.7, 1.1)
        )
        self.common = vocabulary(rng, rng.choice((3, 10, 40, 300)))
        self.length = rng.uniform(*{"title": (2, 10), "text": (10, 50), "name": (1, 2.5)}.get(kind, (1, 3)))
        self.codes, self.numbers = rng.choice((0, 0, 0.3, 0.9)), rng.choice((0, 0.1, 0.5))
        self.inherited = (
            rng.uniform(0.6, 1) if kind in ("category", "title", "name", "text") else rng.uniform(0, 0.6)
        )
        self.scatter = rng.choice((0, 0.001, 0.02, 0.2))
        self.synonyms: dict[str, str] = {}
        self.habits = [self._habits(damage), self._habits(damage)]
        self.fillers = [vocabulary(rng, rng.choice((5, 30, 300))) for _ in self.habits]

    def _habits(self, damage: float) -> dict[str, float]:
        """The chance of each kind of damage in one source. Most kinds are rare in any one."""
        most = {"typo": 0.2, "drop": 0.35, "shorten": 0.15, "synonym": 0.2, "respell": 0.4, "join": 0.15}
        most |= {
            "add": 0.8,
            "fill": 0.8,
            "cut": 0.4,
            "shuffle": 0.5,
            "missing": 0.6,
            "wrong": 0.15,
            "initials": 0.05,
        }
        return {
            name: limit * damage * self.rng.random() * (self.rng.random() < 0.55)
            for name, limit in most.items()
        }

    def _phrase(self) -> Value:
        return [self.words() for _ in range(max(1, round(self.rng.lognormvariate(0, 0.4) * self.length)))]

    def new(self) -> Value:
        rng = self.rng
        match self.kind:
            case "title":
                number = [str(rng.choice((rng.randint(1, 12), rng.randint(1990, 2020), rng.randrange(1000))))]
                code = [_code(rng)] * (rng.random() < self.codes)
                return [self.common(), *self._phrase(), *number * (rng.random() < self.numbers), *code]
            case "people":
                return [
                    word
                    for _ in range(rng.randint(1, round(self.length)))
                    for word in (self.common(), self.words())
                ]
            case "address":
                return [str(int(rng.lognormvariate(3, 1.5)) + 1), self.words(), self.common()]
            case "category":
                return [self.common()]
            case "code":
                return [
                    _code(rng) if self.codes else str(rng.randrange(10**4, 10 ** round(4 + 2 * self.length)))
                ]
            case "amount":
                return [f"{rng.lognormvariate(4, 1.2):.2f}"]
            case "measure":
                return [f"{rng.uniform(-90, 90) / self.length**3:.5f}"]
            case "date":
                year = str(rng.randint(1990 - int(20 * self.length), 2020))
                return [year if self.codes else f"{year}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"]
        return self._phrase()

    def relative(self, value: Value) -> Value:
        """The next model in a range, say."""
        rng = self.rng
        if rng.random() > self.inherited:
            return self.new()
        if self.kind in ("category", "date", "amount"):
            return value
        if self.kind == "measure":
            return [f"{float(value[0]) + rng.gauss(0, 1):.5f}"]
        changed = [typo(rng, word) if not word.isalpha() and rng.random() < 0.7 else word for word in value]
        for _ in range(rng.randint(changed == value and len(value) > 1, 1 + len(value) // 3)):
            at = rng.randrange(len(changed) + 1)
            changed[at : at + rng.randint(0, 1)] = [self.words()]
        return changed

    def write(self, value: Value, source: int) -> str:
        rng, habits = self.rng, self.habits[source]
        # Some rows are kept much worse than others.
        care = rng.expovariate(1)

        def happens(name: str) -> bool:
            return rng.random() < min(habits[name] * care, 0.9)

        if self.kind == "category" and self.numbers:  # Such as a country, which sources seldom get wrong.
            return value[0]
        if happens("missing") and (self.kind not in ("title", "name") or rng.random() < 0.15):
            return ""
        words = self.new() if happens("wrong") and (self.kind != "title" or rng.random() < 0.2) else value
        if self.kind == "amount":
            return f"{float(words[0]) * rng.lognormvariate(0, self.scatter):.2f}"
        if self.kind == "measure":
            return f"{float(words[0]) + rng.gauss(0, self.scatter / 4):.{rng.randint(1, 5)}f}"
        if self.kind in ("code", "date", "category"):
            return (
                typo(rng, words[0])
                if happens("typo")
                else words[0].replace("-", "" if happens("cut") else "-")
            )
        if len(words) > 2 and happens("initials"):
            return "".join(word[:1] for word in words)
        if self.kind == "text" and habits["cut"]:
            words = [word if rng.random() < 0.4 else self.words() for word in words]
        words = [self._spell(word, happens) for word in words if not happens("drop")] or words[:1]
        if happens("cut"):
            words = words[: rng.randint(1 + len(words) // 3, len(words))]
        if happens("shuffle"):
            at = rng.randrange(len(words))
            words = words[at:] + words[:at]
        for name, draw in (("add", self.words), ("fill", self.fillers[source])):
            if happens(name):
                at = rng.choice((0, len(words), len(words), rng.randint(0, len(words))))
                words[at:at] = [draw() for _ in range(rng.randint(1, 1 + len(value) // 2))]
        if self.kind == "title" and self.codes and happens("add") and rng.random() < 0.4:
            words.append(_code(rng))
        return "".join(
            word + ("" if happens("join") and rng.random() < 0.5 else " ") for word in words
        ).strip()

    def _spell(self, word: str, happens: Callable[[str], bool]) -> str:
        rng = self.rng
        if not word.isalpha():
            word = word.replace("-", rng.choice(("-", "", " ")))
            return word + rng.choice(string.ascii_lowercase) if happens("shorten") else word
        if happens("synonym"):
            return self.synonyms.setdefault(word, _word(rng, 2))
        if happens("shorten"):
            return word[: rng.choice((1, 1, 3, 4))]
        if happens("respell"):
            return _respell(rng, word)
        return typo(rng, word) if happens("typo") else word


def generate(
    seed: int,
    entities: int,
    copies: Callable[[], tuple[int, int]],
    kinds: list[str] | None = None,
    damage: float | None = None,
    planned: int = 0,
    look_alikes: float = 1.0,
) -> tuple[Table, Table, np.ndarray, np.ndarray]:
    """Two tables, and the entity of each row. `copies` says how often each source lists an entity.

    Fewer `entities` than were `planned` are the first of those. `look_alikes` scales how many entities
    are near relatives or namesakes of another.
    """
    rng = random.Random(seed)
    others = [
        "name",
        "people",
        "address",
        "category",
        "category",
        "code",
        "amount",
        "measure",
        "date",
        "text",
    ]
    kinds = kinds or [
        rng.choice(("title", "title", "title", "name", "name", "text")),
        *rng.choices(others, k=rng.choice((0, 0, 1, 2, 2, 3, 4, 5, 8))),
    ]
    damage = damage or rng.uniform(0.3, 1.5)
    columns = [Column(rng, kind, planned or entities, damage) for kind in kinds]
    related, misplaced = look_alikes * rng.uniform(0.1, 0.85), rng.choice((0, 0, 0, 0, 0.3))
    namesakes = look_alikes * rng.choice((0, 0.03, 0.3))
    sides: list[list[tuple[int, list[str]]]] = [[], []]
    values = None
    for entity in range(entities):
        if values and len(columns) > 1 and rng.random() < namesakes:
            values = [values[0], *(column.new() for column in columns[1:])]
        elif values and rng.random() < related:
            values = [column.relative(value) for column, value in zip(columns, values, strict=True)]
        else:
            values = [column.new() for column in columns]
        for source, count in enumerate(copies()):
            for _ in range(count):
                row = [column.write(value, source) for column, value in zip(columns, values, strict=True)]
                for at in range(1, len(row)):
                    if rng.random() < misplaced:
                        row[0], row[at] = f"{row[0]} {row[at]}", ""
                sides[source].append((entity, row))
    return _tables(rng, [f"{kind}_{at}" for at, kind in enumerate(kinds)], sides)


def catalogues(seed: int, ranges: int) -> tuple[Table, Table, np.ndarray, np.ndarray]:
    """Like `generate`, for two shops. The models of a range differ only in a size, a colour and a code."""
    rng = random.Random(seed)
    title, text = Column(rng, "title", ranges, rng.uniform(0.2, 0.9)), Column(rng, "text", ranges, 1)
    title.codes = 0
    colours, listed = vocabulary(rng, 15), (rng.uniform(0.1, 0.6), rng.uniform(0.35, 0.95))
    in_title, in_column = ([rng.random(), rng.random()] for _ in range(2))
    scatter, depth, kept = (
        rng.choice((0.03, 0.2)),
        rng.uniform(1, 6),
        rng.sample(range(1, 5), rng.randint(0, 4)),
    )
    sides: list[list[tuple[int, list[str]]]] = [[], []]
    for family in range(ranges):
        words, blurb, stem, price = title.new(), text.new(), _code(rng), rng.lognormvariate(4, 1)
        sizes = [str(rng.choice((2, 4, 8, 16, rng.randint(10, 200)))) for _ in range(rng.randint(1, 4))]
        models = {(rng.choice(sizes), colours()): None for _ in range(1 + int(rng.expovariate(1 / depth)))}
        for model, (size, colour) in enumerate(models):
            code = f"{stem}{size}{colour[:2]}" if family % 3 else str(rng.randrange(10**4, 10**6))
            for source in (source for source in range(2) if rng.random() < listed[source]):
                details = [detail for detail in (size, colour) if rng.random() < 0.9]
                named = [title.write(words, source), *details, *[code] * (rng.random() < in_title[source])]
                cost = f"{price * int(size) ** 0.3 * rng.lognormvariate(0, scatter):.2f}"
                row = [" ".join(named), code * (rng.random() < in_column[source] ** 0.4), words[0], cost]
                row.append(text.write(blurb, source))
                sides[source].append((family * 100 + model, [row[at] for at in (0, *kept)]))
    return _tables(rng, [str(at) for at in (0, *kept)], sides)


def _tables(
    rng: random.Random, names: list[str], sides: list[list[tuple[int, list[str]]]]
) -> tuple[Table, Table, np.ndarray, np.ndarray]:
    for side in sides:
        rng.shuffle(side)
    left, right = (Table(names, [row for _, row in side]) for side in sides)
    return left, right, *(np.array([entity for entity, _ in side], int) for side in sides)
