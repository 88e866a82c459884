"""Particular kinds of job, most of them made out of an everyday one."""

import random
from collections import Counter
from datetime import date, timedelta
from itertools import count

import numpy as np

from bench.datasets import Table
from bench.training.clutter import merged, padded, with_columns, wordiest_column
from bench.training.everyday import everyday_job
from bench.training.generated import typo, vocabulary
from bench.training.near_misses import with_near_misses
from bench.training.sides import Side

Sides = tuple[Side, Side | None]


def _job(name: str, seed: int, domains: tuple[str, ...], repeated: float = 0) -> tuple[random.Random, Sides]:
    """The first of some size in which a share of the rows are `repeated`."""
    rng = random.Random(f"{name} {seed}")
    jobs = (everyday_job(rng.randrange(10**6, 10**9), rng.choice(domains)) for _ in count())
    for job in jobs:
        entities = np.append(job.left_entities, job.right_entities if job.right else []).astype(int)
        if 300 < len(entities) < 3000 and len(np.unique(entities)) <= (1 - repeated) * len(entities):
            break
    return rng, (Side(job.left, job.left_entities), job.right and Side(job.right, job.right_entities))


def offers(seed: int) -> Sides:
    """Shops' titles: all that is known of a thing in one text, in any order, with slogans and repeats."""
    rng, (left, right) = _job("offers", seed, ("products", "products", "works", "assets"), repeated=0.2)
    lost, sides = rng.choice((0.1, 0.2, 0.35)), []
    for side in filter(None, (left, right)):
        rows = []
        for title, *_ in merged(rng, side).table.rows:
            words = [word for word in title.split() if rng.random() > lost / (1 + 2 * (not word.isalpha()))]
            cut = rng.randrange(len(words) + 1) * (rng.random() < 0.3)
            rows.append([" ".join(words[cut:] + words[:cut] + words[: rng.choice((0, 0, 3, 6))])])
        sides.append(padded(rng, padded(rng, Side(Table(["title"], rows), side.entities))))
    return (sides[0], sides[1]) if right and rng.random() < 0.4 else (sum(sides[1:], sides[0]), None)


def named_only(seed: int) -> Sides:
    """A name identifies the row, and the other columns agree seldom or by luck."""
    rng, (left, right) = _job("named", seed, ("organisations", "works", "works"), repeated=0.01)
    left, right = (side and side.columns([wordiest_column(side)]) for side in (left, right))
    if right and rng.random() < 0.5:
        right = padded(rng, right)
    return with_columns(rng, left, right, rng.randint(2, 4), people=False)


def recurring(seed: int) -> Sides:
    """Each row comes again and again, as a rent or a flight does, and only the day tells which time it is."""
    rng, (left, right) = _job("recurring", seed, ("people", "organisations", "assets"), repeated=0.2)
    times, step = rng.randint(3, 14), rng.choice((1, 7, 14, 30, 30, 30))
    early, late = rng.choice((0, step // 6)), rng.choice((0, step // 6, step // 3))
    kept = rng.sample(sorted({*left.entities.tolist()}), min(1300 // times, len({*left.entities.tolist()})))
    first = {entity: rng.randrange(step) * (seed % 2) for entity in kept}
    amounts, listed = {entity: 25 * rng.randint(10, 60) for entity in kept}, rng.uniform(0.6, 1)
    sides, extra = [], [rng.choice(("date", "day", "due")), "amount"][: rng.randint(1, 2)]
    for side, lags in (left, (0, 0)), (right or left, (-early, late)):
        versions = {entity: np.flatnonzero(side.entities == entity).tolist() for entity in kept}
        rows, entities = [], []
        for entity, nth in ((entity, nth) for entity in kept if versions[entity] for nth in range(times)):
            if rng.random() < listed:
                day = date(2024, 1, 1) + timedelta(first[entity] + nth * step + rng.randint(*lags))
                rows.append(
                    [
                        *side.table.rows[rng.choice(versions[entity])],
                        *[str(day), str(amounts[entity])][: len(extra)],
                    ]
                )
                entities.append(entity * times + nth)
        sides.append(
            Side(
                Table([*side.table.columns, *(f"{name}_0" for name in extra)], rows), np.array(entities, int)
            )
        )
    return sides[0], sides[1]


def plain_list(seed: int) -> Sides:
    """One column of names, each written the same way but for a slip, among which a few are near misses."""
    domain = ("organisations", "organisations", "works", "works", "products", "people")[seed % 6]
    rng, (left, _) = _job("plain", seed, (domain,))
    left = merged(
        rng,
        left.columns([wordiest_column(left), *range(len(left.table.columns))][: rng.choice((1, 1, 1, 2))]),
    )
    firsts = np.unique(left.entities, return_index=True)[1]
    names = [
        *{
            left.table.rows[at][0].lower(): left.table.rows[at][0] for at in firsts if left.table.rows[at][0]
        }.values()
    ]
    names = rng.sample(names, min(len(names), rng.choice((5, 12, 40, 1500, 1500, 1500))))
    share, slips = (
        rng.choice((0.3, 0.8)) if len(names) < 50 else rng.choice((0.01, 0.1, 0.1, 0.5)),
        rng.random(),
    )
    again = [at for at in range(len(names)) if not at or rng.random() < share]
    rewritten = [_slipped(rng, names[at]) if rng.random() < slips else names[at].upper() for at in again]
    header = [rng.choice(("name", "title", "entry"))]
    sides = (
        Side(Table(header, [[name] for name in rewritten]), np.array(again)),
        Side(Table(header, [[name] for name in names]), np.arange(len(names))),
    )
    for _ in range(2):
        sides = with_near_misses(rng, domain, *sides)
    return (sides[0] + sides[1], None) if rng.random() < 0.35 else sides[:: rng.choice((1, -1))]


def _slipped(rng: random.Random, name: str) -> str:
    words = name.split()
    if long := [at for at, word in enumerate(words) if len(word) > 3 and word.isalpha()]:
        at = rng.choice(long)
        words[at] = typo(rng, words[at])
    return " ".join(words)


def register(seed: int) -> Sides:
    """Many people with few names, and little but a date of birth, in parts, to tell them apart."""
    rng = random.Random(f"register {seed}")
    given, family, town = (
        vocabulary(rng, rng.choice(sizes), rng.uniform(0.4, 1))
        for sizes in ((100, 600), (100, 2000), (10, 300))
    )
    makers = {
        "first_name": given,
        "last_name": family,
        "birth_year": lambda: str(rng.randint(1925, 2010)),
        "birth_month": lambda: str(rng.randint(1, 12)),
        "birth_day": lambda: str(rng.randint(1, 28)),
        **dict(rng.sample([("town", town), ("sex", lambda: rng.choice("FM"))], rng.choice((0, 0, 1, 2)))),
    }
    rows = [[make() for make in makers.values()] for _ in range(rng.choice((1200, 4000, 9000)))]
    again, sloppy = (
        rng.sample(range(len(rows)), int(len(rows) * rng.choice((0.03, 0.1, 0.3)))),
        [rng.random() for _ in makers],
    )
    copies = [list(rows[at]) for at in again]
    for row in copies:
        for at in rng.choices(range(len(row)), sloppy, k=rng.choice((0, 1, 1, 1, 2))):
            row[at] = (
                str(max(int(row[at]) + rng.choice((-1, 1)), 1))
                if row[at].isdigit()
                else _slipped(rng, row[at])
            )
    sides = (
        Side(Table([*makers], copies), np.array(again)),
        Side(Table([*makers], rows), np.arange(len(rows))),
    )
    return (sides[0] + sides[1], None) if rng.random() < 0.7 else sides[::-1]


def partial_copies(seed: int) -> Sides:
    """People, a few of whom come again with their own email and little else, as from a newsletter."""
    for attempt in count():
        rng, (left, _) = _job("partial", seed + 1000 * attempt, ("people",))
        shares = [sum("@" in value for value in values) for values in zip(*left.table.rows, strict=True)]
        if 2 * max(shares) > len(left.entities):
            break
    email, left = shares.index(max(shares)), left.rows(np.unique(left.entities, return_index=True)[1])
    holders = Counter(row[email].lower() for row in left.table.rows)
    own = [
        at for at, row in enumerate(left.table.rows) if "@" in row[email] and holders[row[email].lower()] == 1
    ]
    again, kept = left.rows(np.array(own[: rng.choice((3, 10, 60))], int)), rng.choice((0, 0.2, 0.5))
    rows = [
        [value * (at == email or rng.random() < kept) for at, value in enumerate(row)]
        for row in again.table.rows
    ]
    return left + Side(Table(left.table.columns, rows), again.entities), None
