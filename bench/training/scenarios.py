"""The tasks that the ranker learns from: generated ones, and real sets cut and reshaped in many ways."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from bench.datasets import Dataset, family_of, load
from bench.training.clutter import cluttered, merged, with_gibberish
from bench.training.everyday import everyday_job
from bench.training.generated import catalogues, generate
from bench.training.homophones import homophones
from bench.training.near_misses import with_near_misses
from bench.training.reshaped import named_only, offers, partial_copies, plain_list, recurring, register
from bench.training.sides import Side
from bench.training.survey import survey

#: The openly licensed sets by family, and the scenarios made of each. No other real data trains the ranker.
TRAINING_SETS = {
    "products": {"abt_buy": 24, "amazon_google": 24},
    "papers": {"dblp_acm": 12, "dblp_scholar": 20},
    "people": {"historical_50k": 8, "pseudopeople_census": 8},
    "places": {"geo_settlements": 8, "geonames": 20},
    "music": {"musicbrainz_20k": 20},
    "organisations": {"affiliations": 14, "pudl_plants": 16},
}
GENERATED = "generated"
_EVERYDAY = 1700
_MOST_LEFT, _MOST_RIGHT = 1600, 12_000


def held_out_ranker(folder: Path, name: str) -> Path:
    """Among the rankers from bench.training, the one that saw nothing of a set's family."""
    family = family_of(name)
    return folder.resolve() / f"{'without_' + family if family in TRAINING_SETS else 'all'}.safetensors"


@dataclass
class Scenario:
    family: str
    left: Side
    right: Side | None


@cache
def recipes() -> dict[str, Callable[[], Scenario]]:
    """What makes each scenario, by its name."""
    makers: dict[str, tuple[Callable[[int], Scenario], int]] = {
        name: (partial(_real, family, name), count)
        for family, sets in TRAINING_SETS.items()
        for name, count in sets.items()
    }
    others = {
        "invented": (_generated, 280),
        "catalogue": (_catalogue, 40),
        "master_list": (_master_list, 30),
        "survey": (survey, 60),
        "homophones": (homophones, 24),
        "offers": (offers, 80),
        "named_only": (named_only, 120),
        "plain_list": (plain_list, 400),
        "partial_copies": (partial_copies, 60),
        "register": (register, 40),
        "recurring": (recurring, 70),
    }
    makers["everyday"] = _everyday, _EVERYDAY
    makers |= {name: (partial(_invented, make), count) for name, (make, count) in others.items()}
    return {
        f"{name}_{seed}": partial(make, seed)
        for name, (make, count) in makers.items()
        for seed in range(count)
    }


@cache
def _whole(name: str) -> tuple[Side, Side | None]:
    return with_entities(load(name))


def _real(family: str, name: str, seed: int) -> Scenario:
    rng = random.Random(f"{name}{seed}")
    return Scenario(family, *_roughened(rng, *_reshape(rng, *_whole(name))))


def _invented(make: Callable[[int], tuple[Side, Side | None]], seed: int) -> Scenario:
    rng = random.Random(seed)
    return Scenario(GENERATED, *_roughened(rng, *make(seed)))


def _everyday(seed: int) -> Scenario:
    job, rng = everyday_job(seed), random.Random(seed)
    left, right = Side(job.left, job.left_entities), job.right and Side(job.right, job.right_entities)
    if rng.random() < 0.6:
        left, right = with_near_misses(rng, job.domain, left, right)
    if rng.random() < 0.05:
        left, right = with_gibberish(rng, left, right)
    if rng.random() < 0.35:
        left, right = cluttered(rng, job.domain, left, right)
    if right and rng.random() < (0.3 if job.domain in ("products", "works") else 0.1):
        left, right = (merged(rng, left), right) if rng.random() < 0.6 else (left, merged(rng, right))
    return Scenario(GENERATED, left, right)


def _roughened(rng: random.Random, left: Side, right: Side | None) -> tuple[Side, Side | None]:
    """In most real tables few rows have a match, and some have rows of gibberish."""
    if rng.random() < 0.12:
        left, right = with_gibberish(rng, left, right)
    if len(left.entities) < 100 or rng.random() > 0.3:
        return left, right
    if right and left.table.columns == right.table.columns and rng.random() < 0.3:
        left, right = left + right, None
    return thinned(rng, 10 ** rng.uniform(-1.8, -0.5), left, right)


def _catalogue(seed: int) -> tuple[Side, Side]:
    left, right, *entities = catalogues(seed, 700)
    return Side(left, entities[0]), Side(right, entities[1])


def with_entities(dataset: Dataset) -> tuple[Side, Side | None]:
    lefts = len(dataset.left.rows)
    offset, size = (lefts, lefts + len(dataset.right.rows)) if dataset.right else (0, lefts)
    edges = dataset.matches[:, 0], dataset.matches[:, 1] + offset
    _, entities = connected_components(
        coo_matrix((np.ones(len(edges[0])), edges), (size, size)), directed=False
    )
    return Side(dataset.left, entities[:lefts]), dataset.right and Side(dataset.right, entities[lefts:])


def _reshape(rng: random.Random, left: Side, right: Side | None) -> tuple[Side, Side | None]:
    draws = np.random.default_rng(rng.randrange(1 << 30))
    if right is None and rng.random() < 0.6:
        # One row of each entity as a master list, or an even split.
        order = draws.permutation(len(left.entities))
        firsts = np.unique(left.entities[order], return_index=True)[1]
        listed = (
            np.isin(np.arange(len(order)), firsts) if rng.random() < 0.7 else draws.random(len(order)) < 0.5
        )
        left, right = left.rows(order[~listed]), left.rows(order[listed])
    if right and rng.random() < 0.4:
        left, right = right, left
    left, right = _shrink(rng, left, right)
    if rng.random() < 0.4:
        kept = [name for name in left.table.columns if rng.random() < 0.6]
        main = next((name for name in left.table.columns if name in ("title", "name")), left.table.columns[0])
        left, right = (
            side and side.columns([at for at, name in enumerate(side.table.columns) if name in (main, *kept)])
            for side in (left, right)
        )
    if right and rng.random() < 0.5:
        right = right.rows(np.flatnonzero(draws.random(len(right.entities)) < rng.uniform(0.25, 1)))
    if right and left.table.columns == right.table.columns and rng.random() < 0.15:
        return _shrink(rng, left + right, None)
    return left, right


def thinned(rng: random.Random, share: float, left: Side, right: Side | None) -> tuple[Side, Side | None]:
    """Only a share of the entities keep their matches. Each of the others keeps one row, or one side."""
    draws = np.random.default_rng(rng.randrange(1 << 30))
    fates = draws.random(max(side.entities.max(initial=0) for side in (left, right) if side) + 1)
    if right is None:
        order = draws.permutation(len(left.entities))
        firsts = order[np.unique(left.entities[order], return_index=True)[1]]
        return left.rows(np.union1d(firsts, np.flatnonzero(fates[left.entities] < share))), None
    on_left = fates > rng.uniform(0.3, 0.7)
    return tuple(
        side.rows(
            np.flatnonzero(((fates < share) | stays)[side.entities] | ~np.isin(side.entities, other.entities))
        )
        for side, other, stays in ((left, right, on_left), (right, left, ~on_left))
    )


def _shrink(rng: random.Random, left: Side, right: Side | None) -> tuple[Side, Side | None]:
    """Takes runs of entities that are neighbours in one column's order, which keeps look-alikes together."""
    most = rng.choice((60, 400, *[_MOST_LEFT] * 6))
    column = rng.choice(left.table.columns)
    keys: dict[int, str] = {}
    for side in filter(None, (left, right)):
        at = side.table.columns.index(column) if column in side.table.columns else 0
        for entity, row in zip(side.entities, side.table.rows, strict=True):
            keys.setdefault(entity, row[at].lower())
    runs = np.array_split(sorted(keys, key=keys.__getitem__), 300)
    rng.shuffle(runs)
    places = np.zeros(max(keys) + 1, int)
    places[np.concatenate(runs)] = np.arange(len(keys))

    def cut(side: Side, rows: int) -> Side:
        return side.rows(np.sort(np.argsort(places[side.entities], kind="stable")[:rows]))

    return cut(left, most), right and cut(right, rng.choice((most, _MOST_RIGHT, _MOST_RIGHT)))


def _generated(seed: int) -> tuple[Side, Side | None]:
    rng = random.Random(seed)
    shape = rng.choice(
        ("one to one",) * 5 + ("many to one",) * 2 + ("one to many", "many to many", *["single"] * 3)
    )
    crowd = rng.choice((0.3, 1, 3, 8, 15))
    repeats = [crowd * (shape not in ("one to one", other)) for other in ("one to many", "many to one")]
    listed = [rng.choice((1, rng.uniform(0.1, 1))) for _ in repeats]

    def copies() -> tuple[int, int]:
        left, right = (
            (rng.random() < share) * (1 + int(rng.expovariate(1) ** 1.5 * more))
            for share, more in zip(listed, repeats, strict=True)
        )
        return left, right

    per_entity = [share * (1 + more) for share, more in zip(listed, repeats, strict=True)]
    rows = rng.choice((8, 30, 200, *[1200] * 7))
    entities = (
        int(rows / (sum(per_entity) if shape == "single" else max(per_entity[0], per_entity[1] / 4))) + 3
    )
    tables = generate(seed, entities, copies, look_alikes=rng.choice((1, 1, 0.1)))
    left, right = Side(tables[0], tables[2]), Side(tables[1], tables[3])
    return (left + right, None) if shape == "single" else (left, right)


def _master_list(seed: int) -> tuple[Side, Side]:
    """Some entries get many short rows and some none, so a rival's claim says little against a pair."""
    rng = random.Random(f"master{seed}")
    kinds = [rng.choice(("name", "name", "title")), *["category"] * rng.randint(0, 2)]
    named, crowd = rng.uniform(0.2, 0.9), rng.choice((1, 3, 8))

    def copies() -> tuple[int, int]:
        return (rng.random() < named) * (1 + int(rng.expovariate(1) ** 1.5 * crowd)), 1

    entities = int(1600 / named / (1 + 1.3 * crowd))
    left, right, *owners = generate(10_000 + seed, entities, copies, kinds, damage=rng.uniform(1, 3))
    return Side(left, owners[0]), Side(right, owners[1])
