"""The tasks that the ranker learns from: generated ones, and real sets cut and reshaped in many ways."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from bench.datasets import Dataset, Table, load
from bench.matching.generated import catalogues, generate

#: The openly licensed sets. No other real data trains the ranker.
TRAINING_SETS = {
    "products": ["abt_buy", "amazon_google"],
    "papers": ["dblp_acm", "dblp_scholar"],
    "people": ["febrl3", "febrl4", "historical_50k"],
    "places": ["geo_settlements", "geonames"],
    "songs": ["musicbrainz_20k"],
    "institutions": ["affiliations"],
}
_RELATED_SETS = {
    "products": ("amazon_google", "walmart_amazon", "sigmod22", "products_tr"),
    "papers": ("dblp", "cora"),
    "places": ("alternate_names",),
    "songs": ("musicbrainz",),
}
_FOR_EACH_DOMAIN = {"products": 36, "papers": 24, "people": 18, "places": 24, "songs": 12, "institutions": 8}
_GENERATED, _CATALOGUES, _MASTER_LISTS = 200, 45, 45
_THIN, _THIN_AND_CLEAN, _THIN_CATALOGUES = 90, 150, 15
_MOST_LEFT, _MOST_RIGHT = 2000, 12_000


def held_out_ranker(folder: Path, name: str) -> Path:
    """Among the rankers from bench.matching.train_ranker, the one that saw nothing of a set's domain."""
    named = (
        family
        for family, sets in TRAINING_SETS.items()
        if name.startswith((*sets, *_RELATED_SETS.get(family, ())))
    )
    domain = next(named, None)
    return folder.resolve() / (f"without_{domain}.safetensors" if domain else "all.safetensors")


@dataclass
class Side:
    table: Table
    #: Rows of one entity match.
    entities: np.ndarray

    def rows(self, kept: np.ndarray) -> "Side":
        return Side(Table(self.table.columns, [self.table.rows[at] for at in kept]), self.entities[kept])

    def columns(self, kept: list[int]) -> "Side":
        rows = [[row[at] for at in kept] for row in self.table.rows]
        return Side(Table([self.table.columns[at] for at in kept], rows), self.entities)

    def __add__(self, other: "Side") -> "Side":
        table = Table(self.table.columns, self.table.rows + other.table.rows)
        return Side(table, np.concatenate([self.entities, other.entities]))


@dataclass
class Scenario:
    domain: str
    left: Side
    right: Side | None
    #: Whether few of its rows have a match.
    thin: bool = False


def scenarios() -> Iterator[Scenario]:
    for name, sets in TRAINING_SETS.items():
        whole = [with_entities(load(name)) for name in sets]
        for seed in range(_FOR_EACH_DOMAIN[name]):
            yield Scenario(name, *_reshape(random.Random(f"{name}{seed}"), *whole[seed % len(whole)]))
    for seed in range(_GENERATED):
        yield Scenario("generated", *_generated(seed))
    for seed in range(_CATALOGUES):
        left, right, *entities = catalogues(seed, 700)
        yield Scenario("generated", *map(Side, (left, right), entities))
    yield from (Scenario("generated", *_master_list(seed)) for seed in range(_MASTER_LISTS))
    yield from _thin_scenarios()


def _thin_scenarios() -> Iterator[Scenario]:
    """As most real tables are. Some have no look-alikes, so that a rare close pair is not always one."""
    rng = random.Random(0)

    def thin(domain: str, left: Side, right: Side | None) -> Iterator[Scenario]:
        if right and left.table.columns == right.table.columns and rng.random() < 0.3:
            left, right = left + right, None
        if len(left.entities) > 20:
            yield Scenario(domain, *thinned(rng, 10 ** rng.uniform(-2.2, -0.6), left, right), thin=True)

    for name, sets in TRAINING_SETS.items():
        whole = [with_entities(load(name)) for name in sets]
        for number in range(_FOR_EACH_DOMAIN[name] // 2):
            yield from thin(name, *_reshape(rng, *whole[number % len(whole)]))
    seeds = count(_GENERATED)
    for seed in islice(seeds, _THIN):
        yield from thin("generated", *_generated(seed))
    for seed in islice(seeds, _THIN_AND_CLEAN):
        manner = {"damage": rng.uniform(0.1, 0.7), "look_alikes": rng.choice((0, 0, 0.02, 0.1))}
        yield from thin("generated", *_generated(seed, **manner))
    for seed in islice(seeds, _THIN_CATALOGUES):
        left, right, *entities = catalogues(seed, 700)
        yield from thin("generated", *map(Side, (left, right), entities))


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


def _generated(seed: int, **manner: float) -> tuple[Side, Side | None]:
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
    tables = generate(seed, entities, copies, **manner)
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
