"""Draws a job's size, shape, columns and entities, and writes its tables."""

import random
from collections import Counter
from typing import NamedTuple

import numpy as np

from bench.datasets import Table
from bench.training.everyday.domain import Domain, Entity, Layout
from bench.training.everyday.organisations import Organisations
from bench.training.everyday.people import People
from bench.training.everyday.places import Addresses, Places
from bench.training.everyday.products import Products
from bench.training.everyday.registers import Assets, Coded
from bench.training.everyday.sources import NOISE, Source, fields_of, headers, noise
from bench.training.everyday.transactions import Transactions
from bench.training.everyday.works import Works
from bench.training.everyday.world import Record, World

_DOMAINS: dict[str, tuple[type[Domain], int]] = {
    "people": (People, 30),
    "organisations": (Organisations, 15),
    "addresses": (Addresses, 8),
    "places": (Places, 7),
    "products": (Products, 12),
    "works": (Works, 10),
    "transactions": (Transactions, 10),
    "coded": (Coded, 5),
    "assets": (Assets, 3),
}
DOMAINS = list(_DOMAINS)
_SIZES = {(4, 30): 15, (30, 300): 15, (300, 600): 6, (600, 2000): 56, (5000, 12_000): 8}
_ONE_TABLE = {"clean": 5, "few": 11, "some": 16, "most": 8, "crowds": 5}
_TWO_TABLES = {"one to one": 27, "master list": 15, "listed twice": 7, "many to many": 6}
#: An entity's number, and a row of it.
Rows = list[tuple[int, list[str]]]


class Job(NamedTuple):
    """Rows of one entity number match."""

    domain: str
    left: Table
    left_entities: np.ndarray
    right: Table | None
    right_entities: np.ndarray | None


def everyday_job(seed: int, domain: str | None = None) -> Job:
    rng = random.Random(f"everyday {seed}")
    drawn = rng.choices(DOMAINS, [weight for _, weight in _DOMAINS.values()])[0]
    low, high = rng.choices(list(_SIZES), list(_SIZES.values()))[0]
    world = World(rng, round(low * (high / low) ** rng.random()))
    things = _DOMAINS[domain or drawn][0](world)
    shape = world.weighted(_ONE_TABLE | _TWO_TABLES)
    if shape == "crowds" and not (things.crowds and world.rows > 60):
        shape = "most"
    single = shape in _ONE_TABLE
    layouts = _layouts(things, single)
    fields = [{name for template in layout.values() for name in fields_of(template)} for layout in layouts]
    things.shown = set.intersection(*fields)
    coincidences = things.coincidences and len(things.shown & {*things.last_resort, "street", "birth"}) > 2
    copies = _copies(world, shape, things.crowds)
    entities = _entities(things, len(copies), coincidences)
    sides = _rows(things, layouts, single, shape, entities, copies)
    if not coincidences:
        sides = _without_doubles(sides)
    opaque, native = world.chance(0.2), world.chance(0.6)
    kinds = [list(layout) for layout in layouts[: len(sides)]]
    extra = (
        rng.sample(NOISE, world.pick((0, 0, 0, 1, 1, 2, 3))) if len(kinds[0]) > 1 or world.chance(0.2) else []
    )
    tables, same = [], kinds[0] == kinds[-1] and world.chance(0.7)
    # With one state for both, tables of one layout get the same headers in the same order.
    state = rng.random()
    for side, (columns, rows) in enumerate(zip(kinds, sides, strict=True)):
        _add_empty_rows(world, columns, rows, len(entities) + side * 100)
        rng.shuffle(rows)
        added = [kind for kind in extra if same or world.chance(0.7)][: max(0, 12 - len(columns))]
        noises = [noise(world, kind, len(rows)) for kind in added]
        values = [row + [column[at] for column in noises] for at, (_, row) in enumerate(rows)]
        resume = rng.random()
        rng.seed(state if same else resume)
        order = list(range(len(columns) + len(added)))
        if world.chance(0.25):
            rng.shuffle(order)
        names = headers(world, [(columns + added)[at] for at in order], opaque, native)
        rng.seed(resume + 1)
        table = Table(names, [[row[at] for at in order] for row in values])
        tables += [table, np.array([number for number, _ in rows], np.int64)]
    if not single and shape == "one to one" and world.chance(0.5):
        tables = tables[2:] + tables[:2]
    return Job(domain or drawn, *tables, *[None] * (4 - len(tables)))


def _layouts(things: Domain, single: bool) -> list[Layout]:
    """One for each source. Those of one table have the same headers."""
    world = things.world
    richness = 0 if world.chance(things.bare) else world.pick((0.7, 1, 1, 1.4))
    units = [
        things.units[0][1],
        *(ways for share, ways in things.units[1:] if world.chance(share * richness)),
    ]
    layouts: list[Layout] = [{} for _ in range(world.pick((1, 2, 3)) if single else 2)]
    differ = world.chance(0.5)
    for at, ways in enumerate(units):
        narrow = [way for way in ways if len(way) == 1 and not richness and world.chance(0.8)]
        first = world.pick(narrow or ways)
        if at and max(map(len, layouts)) + len(first) > 12:
            continue
        alike = [
            way for way in ways if list(way) == list(first) or (not single and len(way) <= len(first) + 2)
        ]
        lacking = world.pick((0, 1)) if at and differ and not single and world.chance(0.2) else None
        for source, layout in enumerate(layouts):
            if source != lacking:
                layout |= world.pick(alike) if source and differ else first
    return layouts


def _copies(world: World, shape: str, crowds: bool) -> list[tuple[int, int]]:
    """How many rows each entity has on the left and on the right."""
    rng = world.rng

    def several(more: float) -> int:
        return 1 + int(rng.expovariate(1) * more)

    repeated = {
        "few": 0.003 * 10 ** rng.random(),
        "some": rng.uniform(0.06, 0.3),
        "most": rng.uniform(0.6, 1),
    }
    overlap = world.pick((1, rng.uniform(0.5, 1), rng.uniform(0.1, 0.6), 0.02 * 8 ** rng.random()))
    lean, twice = world.pick((0.5, 0.5, 0.1, 0.9, 0)), rng.uniform(0.03, 0.4)
    more, largest = (
        world.pick((0.4, 1, 3) if crowds else (0.3, 0.6)),
        min(world.pick((20, 60, 200)), world.rows // 4),
    )
    copies, rows = [], 0
    while rows < world.rows:
        if shape == "crowds":
            counts = (world.between(10, largest) if world.chance(0.3) else several(2)), 0
        elif shape in _ONE_TABLE:
            counts = 1 + world.chance(repeated.get(shape, 0)) * several(more), 0
        else:
            left = several(more * 2) if shape in ("master list", "many to many") else 1
            right = (
                several(more + 0.5)
                if shape == "many to many"
                else 1 + (shape == "listed twice" and world.chance(twice))
            )
            counts = (
                (left, right) if world.chance(overlap) else (left, 0) if world.chance(lean) else (0, right)
            )
        copies.append(counts)
        rows += sum(counts)
    if shape != "clean":
        # At least one match, and so no side is empty.
        copies[0] = (
            (max(copies[0][0], 2), 0) if shape in _ONE_TABLE else (max(copies[0][0], 1), max(copies[0][1], 1))
        )
    return copies


def _entities(things: Domain, count: int, coincidences: bool) -> list[Entity]:
    world, shown = things.world, things.shown
    keys = [key for key in things.keys if shown.issuperset(key)]
    keys = keys or [tuple(name for name in things.last_resort if name in shown)]
    decisive = [name for name in things.decisive if name in shown]
    share = world.pick((0, 0, 1.5 / count, 0.02, 0.08, 0.2, 0.2, 0.5, 1, 1))
    if count < 30 and share:
        share = max(share, 0.3)
    entities: list[Entity] = []
    seen: Counter[tuple[str, ...]] = Counter()

    def marks(record: Record) -> list[tuple[str, ...]]:
        return [(*key, *[record[name] for name in key]) for key in keys]

    for _ in range(count * 3):
        if len(entities) >= count:
            break
        first = things.new()
        family: list[Entity] = []
        for record in [first, *(things.siblings(first)[: count // 2] if world.chance(share) else ())]:
            differences = [
                [name for name in decisive if record[name] != other.record[name]] for other in family
            ]
            own = marks(record)
            if not all(differences) or (all(mark in seen for mark in own) and (family or not coincidences)):
                continue
            entity = Entity(record)
            for other, names in zip(family, differences, strict=True):
                entity.telling.add(names[0])
                other.telling.add(names[0])
            family.append(entity)
            seen.update(own)
        entities += family
    for entity in entities:
        # A key that another entity shares, such as a family's email, identifies nobody.
        unique = [key for key, mark in zip(keys, marks(entity.record), strict=True) if seen[mark] == 1]
        entity.kept = entity.telling.union(*([world.pick(unique)] if unique else keys))
    del entities[count:]
    world.rng.shuffle(entities)
    return entities


def _rows(
    things: Domain,
    layouts: list[Layout],
    single: bool,
    shape: str,
    entities: list[Entity],
    copies: list[tuple[int, int]],
) -> list[Rows]:
    world = things.world
    damage = world.pick((0.1, 0.25, 0.4) if shape == "crowds" else (0, 0, 0.02, 0.05, 0.1, 0.15, 0.25, 0.4))
    gaps = world.pick((0, 0, 0.05, 0.2, 0.35, 0.6))
    # The right table is often a master list, and better kept.
    care = [1, 1, 1] if single else [1, world.pick((0, 0.3, 1))]
    sources = [
        Source(things, layout, int(at > 0 if single else at == 0), damage * care[at], gaps * care[at])
        for at, layout in enumerate(layouts)
    ]
    # In some tables the first row of each entity is clean, and only what was entered again is not.
    clean = Source(things, layouts[0], 0, 0, gaps / 2) if single and world.chance(0.25) else None
    sides: list[Rows] = [[] for _ in range(2 - single)]
    for number, (entity, (left, right)) in enumerate(zip(entities, copies, strict=False)):
        for copy in range(left + right):
            if single:
                source = clean if clean and not copy else world.pick(sources)
            else:
                source = sources[copy < right]
            sides[copy < right].append((number, source.row(entity, copy > 0)))
    return sides


def _without_doubles(sides: list[Rows]) -> list[Rows]:
    """Drops a row that gaps or slips have made the same as another entity's."""
    owners: dict[str, int] = {}
    kept = [
        [
            (number, row)
            for number, row in rows
            if owners.setdefault("|".join(row).casefold(), number) == number
        ]
        for rows in sides
    ]
    return [rows or before[:1] for rows, before in zip(kept, sides, strict=True)]


def _add_empty_rows(world: World, columns: list[str], rows: Rows, first: int) -> None:
    """Rows that hold only a common value, and match nothing."""
    common = [
        at
        for at, kind in enumerate(columns)
        if kind in ("city", "region", "sex", "category", "year", "brand")
    ]
    if common and len(columns) > 1 and world.chance(0.2):
        blank, at = world.pick(("", "", world.term("blanks"))), world.pick(common)
        for number in range(min(99, world.between(2, 2 + len(rows) // 30))):
            row = [blank if kind in (columns[0], "family", "email") else "" for kind in columns]
            row[at] = world.pick(rows)[1][at]
            rows.append((first + number, row))
