"""Kinds of job that are made out of an everyday one."""

import random
from datetime import date, timedelta
from itertools import count

import numpy as np

from bench.datasets import Table
from bench.training.clutter import merged, padded, with_columns, wordiest_column
from bench.training.everyday import everyday_job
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
