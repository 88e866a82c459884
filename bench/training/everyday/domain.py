"""What a domain supplies, and the parts that several domains share."""

from dataclasses import dataclass, field

from bench.training.everyday.world import Record, World

#: Headers, and for each the template that fills it from a record's fields.
Layout = dict[str, str]
#: Columns that come or go together: how likely a job is to have them, and the ways to lay them out.
Unit = tuple[float, list[Layout]]

HOME = ("street", "number")


@dataclass
class Entity:
    record: Record
    #: Fields that every row holds, so that any two rows share something telling.
    kept: set[str] = field(default_factory=set)
    #: Those among them that tell it from a look-alike. They suffer no more than a light slip.
    telling: set[str] = field(default_factory=set)


class Habits:
    """How one source writes. Each habit's rate is drawn when it is first asked for."""

    def __init__(self, world: World, drift: float, side: int) -> None:
        self.world, self.drift = world, drift
        #: 1 for a feed, such as a bank statement, and 0 for the books that it is matched against.
        self.side = side
        self._rates: dict[str, float] = {}
        self._random = world.rng.random

    def always(self, habit: str) -> bool:
        """A matter of style, which may hold for a whole source."""
        if habit not in self._rates:
            self._rates[habit] = self.world.pick((0, 0, 0, 0.1, 0.4, 1))
        return self._random() < self._rates[habit]

    def sometimes(self, habit: str) -> bool:
        if habit not in self._rates:
            self._rates[habit] = self.drift * self.world.pick((0, 0.04, 0.12, 0.3))
        return self._random() < self._rates[habit]


class Domain:
    #: The first is in every job.
    units: list[Unit]
    #: Sets of fields on which two rows are plainly one thing.
    keys: list[tuple[str, ...]]
    #: The key of a job that has none of those, cut down to the fields that it has.
    last_resort: tuple[str, ...]
    #: Fields in which another value means another thing. A sibling must differ in one that the job shows.
    decisive: tuple[str, ...]
    #: The share of jobs with only the first unit.
    bare = 0.15
    #: Whether unrelated entities may look the same, in a table of three columns or more.
    coincidences = False
    #: Whether an entity may have dozens of rows.
    crowds = True
    #: The fields that every source has. Set once the columns are chosen.
    shown: set[str]

    def __init__(self, world: World) -> None:
        self.world = world

    def new(self) -> Record:
        raise NotImplementedError

    def siblings(self, record: Record) -> list[Record]:
        """Other things that look like this one."""
        raise NotImplementedError

    def vary(self, row: Record, entity: Entity, habits: Habits, later: bool) -> None:
        """Turns a copy of the record into what a source holds. `later` is false for an entity's first row."""
        raise NotImplementedError


def address_layouts(world: World, whole: bool = False) -> list[Layout]:
    line = "{number} {street}" if world.language in ("en", "fr") else "{street} {number}"
    town = "{city}, {postcode}" if world.language == "en" else "{postcode} {city}"
    apart = {"city": "{city}", "postcode": "{postcode}"}
    layouts = [
        {"address": f"{line} {{flat}}, {town}"},
        {"address": f"{{flat}}, {line}, {{city}}"},
        {"address": f"{line}, {{flat}}, {{city}}, {{region}} {{postcode}}"},
        {"address": f"{line} {{flat}}"} | apart,
        {"address": f"{line} {{flat}}"} | apart,
        {"address": f"{line}, {{flat}}", "city": "{city}"},
        {"address": line, "flat": "{flat}", **apart, "region": "{region}"},
        {"street": "{street}", "number": "{number}", "flat": "{flat}"} | apart,
    ]
    if world.unspaced:
        layouts[:3] = [
            {"address": "{region}{city}{street}{number} {flat}"},
            {"address": "{city}{street}{number} {flat}"},
        ]
    if whole or world.chance(0.7):
        return layouts
    return [world.pick(({"city": "{city}"}, apart, {"postcode": "{postcode}"}, {"address": line}))]


def plain(share: float, name: str, header: str = "") -> Unit:
    return share, [{header or name: f"{{{name}}}"}]


def vary_address(row: Record, entity: Entity, habits: Habits) -> None:
    if habits.always("short street"):
        row["street"] = habits.world.abbreviate(row["street"])
        row["flat"] = habits.world.abbreviate(row["flat"])
    if row["flat"] and habits.sometimes("flat sign"):
        row["flat"] = "#" + row["flat"].split()[-1]
    for part in ("flat", "postcode", "region", "city"):
        if habits.sometimes("no " + part) and part not in entity.kept:
            row[part] = ""
