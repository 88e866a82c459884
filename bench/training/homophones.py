"""Names in Han characters, of which many sound alike and so are spelt alike in ASCII."""

import random
from collections import defaultdict

import numpy as np

from bench.datasets import Table
from bench.training.sides import Side
from pgentity_engine.core.text import fold


def homophones(seed: int) -> tuple[Side, Side | None]:
    rng, alike = random.Random(f"homophones {seed}"), defaultdict(list)
    for point in range(0x4E00, 0x9FA5, 3):
        alike[fold(chr(point))].append(chr(point))
    sounds = rng.sample([group for group in alike.values() if len(group) > 2], rng.choice((40, 150)))
    towns, share = (
        ["".join(rng.choice(sounds)[0] for _ in range(2)) for _ in range(30)],
        rng.choice((0.01, 0.05, 0.2)),
    )
    columns = ["name", "town"][: rng.choice((1, 1, 2))]
    people: dict[str, str] = {}
    for _ in range(rng.choice((200, 1200))):
        name, town = rng.choices(sounds, k=rng.choice((2, 3, 3))), rng.choice(towns)
        for nth in range(1 + (rng.random() < share)):
            people["".join(group[nth] for group in name)] = town
    sides, overlap = [], rng.uniform(0.4, 0.9)
    for spaced in (rng.random(), 0):
        kept = [(at, name, town) for at, (name, town) in enumerate(people.items()) if rng.random() < overlap]
        rows = [
            [f"{name[0]} {name[1:]}" if rng.random() < spaced else name, town][: len(columns)]
            for _, name, town in kept
        ]
        sides.append(Side(Table(columns, rows), np.array([at for at, _, _ in kept])))
    return (sides[0], sides[1]) if rng.random() < 0.6 else (sides[0] + sides[1], None)
