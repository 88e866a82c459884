"""Two made-up product catalogues, whose rows of the same number match."""

import random

import numpy as np

from pgentity_engine.core.job import Job


def catalogues(rows, seed=0):
    rng = random.Random(seed)

    def word():
        return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(3))

    brands, kinds, filler = ([word() for _ in range(count)] for count in (20, 30, 300))
    left, right = [], []
    for _ in range(rows):
        brand, kind, line, notes = rng.choice(brands), rng.choice(kinds), word(), rng.sample(filler, 6)
        series, number = line[:2].upper(), rng.randrange(100, 9999)
        left.append((f"{brand} {line} {kind} {series}-{number}", " ".join(notes[:4])))
        right.append((f"{line[:-1]} {kind} {series.lower()}{number} {brand.title()}", " ".join(notes[3:])))
    return left, right


def records(rows):
    return ["\x1f".join(row) for row in rows]


def load_catalogues(db, rows):
    for name, table in zip("ab", catalogues(rows), strict=True):
        db.table(
            name, "id int PRIMARY KEY, name text, notes text", [(n, *row) for n, row in enumerate(table)]
        )


def recall(left, right, k):
    similarities = left @ right.T
    return ((similarities > np.diag(similarities)[:, None]).sum(axis=1) < k).mean()


def one_thread(**settings):
    job = Job()
    job.settings |= {"threads": 1, "device": "cpu", **settings}
    return job
