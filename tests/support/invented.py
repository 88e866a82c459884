"""Invented firms, and the same firms as another source might write them."""

import random
from string import ascii_lowercase

TOWNS = ["Leeds", "York", "Bath", "Derby", "Hull", "Luton", "Exeter", "Perth"]


def word(rng):
    return "".join(rng.choice("bcdfghklmnprstvz") + rng.choice("aeiou") for _ in range(rng.randint(2, 4)))


def misspell(rng, text):
    at = rng.randrange(len(text))
    return text[:at] + rng.choice(ascii_lowercase) + text[at + 1 :]


def firms(count, seed=0):
    """Rows of (id, name, town) for two tables. Rows with the same id match."""
    rng = random.Random(seed)
    words = [word(rng) for _ in range(count // 2 + 20)]
    names = {}
    while len(names) < count:
        names[" ".join(sorted(rng.sample(words, 3)))] = rng.choice(TOWNS)
    left = [(number, name.title(), town) for number, (name, town) in enumerate(names.items())]
    right = [(number, misspell(rng, name) + rng.choice(["", " Ltd"]), town) for number, name, town in left]
    rng.shuffle(right)
    return left, right


def load_firms(db, count, seed=0):
    """Makes them the tables a and b."""
    for name, rows in zip("ab", firms(count, seed), strict=True):
        db.table(name, "id int PRIMARY KEY, name text, town text", rows)


def load_names(db, table, names):
    db.table(table, "id int PRIMARY KEY, name text", enumerate(names))
