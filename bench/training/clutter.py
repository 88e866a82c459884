"""What real tables have besides the columns that identify a row, added to generated ones."""

import random
from collections import defaultdict
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial

import numpy as np

from bench.datasets import Table
from bench.training.generated import typo, vocabulary
from bench.training.sides import Side
from pgentity_engine.matching.columns.kinds.common_names import given_names

#: Makes a value from the number of a row's entity, and of its table.
Maker = Callable[[int, int], str]
# Where rows are things with names, and not events or codes.
_NAMED = ("people", "organisations", "places", "products", "works", "assets")
_LOOSELY_NAMED = ("organisations", "places", "products", "works")


def cluttered(rng: random.Random, domain: str, left: Side, right: Side | None) -> tuple[Side, Side | None]:
    if domain not in _NAMED:
        return left, right
    if domain in _LOOSELY_NAMED and rng.random() < 0.5:
        left, right = (padded(rng, side) if side and rng.random() < 0.7 else side for side in (left, right))
    return with_columns(rng, left, right, rng.choice((1, 1, 2, 3)), people=domain == "people")


def with_columns(
    rng: random.Random, left: Side, right: Side | None, count: int, people: bool
) -> tuple[Side, Side | None]:
    makers = [_loose_category, _loose_category, _last_purchase, _associates]
    makers += [_description, _description, _associates, _associates] * (not people)
    sides = [side for side in (left, right) if side]
    taken = {name for side in sides for name in side.table.columns}
    for make in rng.choices(makers, k=count):
        for names, maker in make(rng):
            name, gaps = rng.choice(names), rng.choice((0, 0, 0.1, 0.5))
            lacking = rng.choice((None, None, None, 0, 1)) if right else None
            for at, side in enumerate(sides if name not in taken else ()):
                if at != lacking:
                    values = [maker(entity, at) * (rng.random() >= gaps) for entity in side.entities.tolist()]
                    rows = [[*row, value] for row, value in zip(side.table.rows, values, strict=True)]
                    sides[at] = Side(Table([*side.table.columns, name], rows), side.entities)
            taken.add(name)
    return sides[0], sides[1] if right else None


def _loose_category(rng: random.Random) -> list[tuple[list[str], Maker]]:
    """One that each source chooses for itself, as a genre is."""
    word, steady = vocabulary(rng, rng.choice((3, 8, 20, 150))), rng.choice((0, 0.3, 0.6, 0.85))
    usual: defaultdict[int, str] = defaultdict(word)
    names = ["genre", "segment", "group", "source", "store", "department", "channel", "tag"]
    return [(names, lambda entity, _: usual[entity] if rng.random() < steady else word())]


def _last_purchase(rng: random.Random) -> list[tuple[list[str], Maker]]:
    day = (
        ["last_order", "visited_on", "listed", "datum"],
        lambda *_: str(date(2019, 1, 1) + timedelta(rng.randrange(2000))),
    )
    amount = (
        ["total", "amount", "spend", "stock"],
        lambda *_: str(rng.choice((10, 25, 50, 100, rng.randrange(900)))),
    )
    return rng.choice(([day], [amount], [day, amount]))


def _associates(rng: random.Random) -> list[tuple[list[str], Maker]]:
    """Each row lists a few of its entity's many, as of a film's cast or a firm's inventors."""
    given, family = vocabulary(rng, 300), vocabulary(rng, rng.choice((300, 5000)), 0.6)
    if rng.random() < 0.6:
        given = partial(rng.choice, sorted(given_names()))
    known, listed, words = rng.choice((3, 6, 20, 100)), rng.choice((1, 1, 3, 8)), rng.choice((1, 2, 2))
    circles: defaultdict[int, dict[int, str]] = defaultdict(
        partial(defaultdict, lambda: " ".join([given(), family()][-words:]).title())
    )

    def make(entity: int, _: int) -> str:
        return ", ".join(
            circles[entity][at] for at in rng.sample(range(known), min(rng.randint(1, listed), known))
        )

    return [(["contact", "credits", "team", "keywords", "rep", "with", "owner", "employee"], make)]


def _description(rng: random.Random) -> list[tuple[list[str], Maker]]:
    """Copied with changes, or written anew with the same subject."""
    word, length = vocabulary(rng, 4000), rng.choice((8, 20, 50))
    lost, slips, anew = rng.choice((0.02, 0.1, 0.3)), rng.choice((0, 0.03, 0.1)), rng.choice((0, 0.1, 0.5, 1))
    texts: defaultdict[int, list[str]] = defaultdict(
        lambda: [word() for _ in range(rng.randint(length // 2, length))]
    )

    def make(entity: int, _: int) -> str:
        text = texts[entity]
        if rng.random() < anew:
            return " ".join(rng.choice(text) if rng.random() < 0.2 else word() for _ in text)
        words = [typo(rng, each) if rng.random() < slips else each for each in text if rng.random() >= lost]
        return (
            " ".join(f"{at // 3 + 1} {each}" if at % 3 == 0 else each for at, each in enumerate(words))
            if rng.random() < 0.05
            else " ".join(words)
        )

    return [(["description", "contents", "summary", "details", "text"], make)]


def wordiest_column(side: Side) -> int:
    letters = [sum(map(str.isalpha, "".join(values))) for values in zip(*side.table.rows[:50], strict=True)]
    return letters.index(max(letters))


def padded(rng: random.Random, side: Side) -> Side:
    """The wordiest column gains words that say nothing: a shop's slogan, a year, a remark or a reference."""
    column = wordiest_column(side)
    word, share = vocabulary(rng, rng.choice((15, 100, 1000))), rng.choice((0.2, 0.5, 1))
    slogans = [" ".join(word() for _ in range(rng.randint(1, 7))) for _ in range(rng.choice((2, 20, 100)))]
    padding = rng.choice(
        [
            lambda: rng.choice(slogans),
            lambda: " ".join(word() for _ in range(rng.randint(1, 3))),
            lambda: f"({word()})",
            lambda: str(rng.randrange(1950, 2025)),
            lambda: f"{word()} {rng.randrange(10**6)}",
        ]
    )
    rows = [list(row) for row in side.table.rows]
    for row in rows:
        if row[column] and rng.random() < share:
            row[column] = (
                f"{row[column]} {padding()}" if rng.random() < 0.85 else f"{padding()} {row[column]}"
            )
    return Side(Table(side.table.columns, rows), side.entities)


def merged(rng: random.Random, side: Side) -> Side:
    """All the values as one text: in the first column, as a look-up by text comes, or as a shop's title."""
    columns = side.table.columns
    blanks = [""] * (len(columns) - 1) * (rng.random() < 0.35)
    rows = [[" ".join(filter(None, row)), *blanks] for row in side.table.rows]
    return Side(
        Table(columns if blanks else [rng.choice(("description", "label", "title"))], rows), side.entities
    )


def with_gibberish(rng: random.Random, left: Side, right: Side | None) -> tuple[Side, Side | None]:
    """Rows that lost their text to a wrong encoding or to a tester. They look alike, and match nothing."""
    scraps, share = vocabulary(rng, rng.choice((6, 20, 60)), 1.5), rng.choice((0.005, 0.02, 0.05))
    fresh, sides = 1 + max(side.entities.max(initial=0) for side in (left, right) if side), []
    for side in filter(None, (left, right)):
        models = rng.choices(side.table.rows, k=int(len(side.table.rows) * share))
        rows = [
            [
                " ".join(scraps()[:2] for _ in range(len(value) // 2))
                if len(value) > 9 and " " in value
                else value
                for value in row
            ]
            for row in models
        ]
        # One that has kept an identifying value would pass for its model.
        rows = [[value if " " in value or len(value) < 5 else "" for value in row] for row in rows]
        sides.append(side + Side(Table(side.table.columns, rows), fresh + np.arange(len(rows))))
        fresh += len(rows)
    return sides[0], sides[1] if right else None
