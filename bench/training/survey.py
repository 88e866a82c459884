"""Two waves of a survey: coded answers that depend on one another, so that many strangers look alike."""

import numpy as np

from bench.datasets import Table
from bench.training.sides import Side


def survey(seed: int) -> tuple[Side, Side | None]:
    random = np.random.default_rng(seed)
    people, overlap = int(random.integers(900, 1800)), random.uniform(0.15, 0.9)
    kinds = random.choice(12, people, p=random.dirichlet(np.full(12, 0.7)))
    sizes = [random.choice((8, 25, 70)), *random.choice((2, 2, 3, 5, 7, 12), random.integers(4, 11))]
    columns: list[np.ndarray] = []
    waves: list[list[np.ndarray]] = [[], []]
    for at, size in enumerate(sizes):
        # An answer follows from the kind of person, or from an earlier answer.
        cause = columns[random.integers(at)] if at and random.random() < 0.3 else kinds
        chances = random.dirichlet(np.full(size, random.choice((0.1, 0.4, 2)) if at else 3), cause.max() + 1)
        answer, another = (
            (chances[cause].cumsum(axis=1) < random.random((people, 1))).sum(axis=1) for _ in range(2)
        )
        columns.append(answer)
        changed = random.random(people) < random.choice((0, 0, 0.02, 0.1, 0.3, 0.6) if at else (0, 0.02))
        for wave, values in zip(waves, (answer, np.where(changed, another, answer)), strict=True):
            wave.append(values + (1 if at else 1935))
    names = [random.choice(("birth_year", "born", "v0")), *(f"v{at}" for at in range(1, len(sizes)))]
    fates, sides = random.random(people), []
    for wave, stays in zip(waves, (fates < (1 + overlap) / 2, fates > (1 - overlap) / 2), strict=True):
        sides.append(
            Side(
                Table([*map(str, names)], np.array(wave).T[stays].astype(str).tolist()), np.flatnonzero(stays)
            )
        )
    return sides[0], sides[1]
