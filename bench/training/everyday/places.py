"""Postal addresses, and the shops and branches that stand at them."""

from bench.training.everyday.domain import HOME, Domain, Entity, Habits, address_layouts, plain, vary_address
from bench.training.everyday.organisations import stem
from bench.training.everyday.world import Record, World

_POINTS = [{"lat": "{lat}", "lon": "{lon}"}] * 5 + [{"point": "{lat}, {lon}"}]


def _located(world: World, record: Record, spread: float, around: str = "") -> Record:
    lat, lon = map(float, (around or record["_centre"]).split())
    return record | {
        "lat": f"{world.rng.gauss(lat, spread):.6f}",
        "lon": f"{world.rng.gauss(lon, spread):.6f}",
    }


def _near(world: World, record: Record, spread: float) -> Record:
    return _located(world, record, spread, f"{record['lat']} {record['lon']}")


class Addresses(Domain):
    last_resort = decisive = (*HOME, "flat", "city")
    bare = 0.7

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.units = [(1, address_layouts(world, whole=True)), (0.4, _POINTS), plain(0.5, "category")]
        self.keys = [self.last_resort, (*HOME, "flat", "postcode")]
        relations = ("number", "street", "letter", "flat", "direction", "numbered", "town")
        self.relations = world.rng.sample(relations, world.pick((1, 2, 7)))

    def new(self) -> Record:
        use = self.world.pick(("residential", "residential", "commercial", "mixed"))
        return _located(self.world, self.world.address(), 0.02) | {"category": use}

    def siblings(self, record: Record) -> list[Record]:
        world, number, street = self.world, int(record["number"]), record["street"]
        relation = world.pick(self.relations)
        if relation == "town":
            return [_located(world, record | world.address(street=street), 0.02) | {"number": str(number)}]
        if relation in ("number", "street"):
            step, count = (
                world.pick((1, 2)),
                world.between(8, 40) if relation == "street" else world.between(1, 3),
            )
            record["number"] = str(number := world.pick((1, number)))
            changes = [{"number": str(number + step * at)} for at in range(1, count + 1)]
        elif relation == "letter":
            changes = [{"number": f"{number}{letter}"} for letter in "ABC"[: world.between(1, 3)]]
        elif relation == "flat":
            first = world.pick((1, 1, 101, 201))
            record["flat"] = world.flat(first)
            changes = [{"flat": world.flat(first + at)} for at in range(1, world.between(2, 12))]
        else:
            if relation == "direction":
                form = world.pick((f"{{}}{world.space}{street}", f"{street}{world.space}{{}}"))
                marks = world.rng.sample(world.listed("directions"), 2)
            else:
                form, first = world.term("streets"), world.between(4, 17)
                ordinals = [
                    f"{at}th" if world.language == "en" else f"{at}. " for at in range(first, first + 3)
                ]
                marks = world.pick((ordinals, [f"{world.rare()} {{}}"]))
                marks = [marks[0].format(at) for at in ("II", "III", "IV")] if len(marks) == 1 else marks
            record["street"] = form.format(marks[0])
            return [_near(world, record, 0.005) | {"street": form.format(mark)} for mark in marks[1:]]
        return [_near(world, record, 0.0002) | change for change in changes]

    def vary(self, row: Record, entity: Entity, habits: Habits, later: bool) -> None:
        row |= _near(self.world, row, 0.00005)
        if habits.sometimes("spaced letter") and row["number"][-1].isalpha():
            row["number"] = f"{row['number'][:-1]} {row['number'][-1].lower()}"
        vary_address(row, entity, habits)


class Places(Domain):
    last_resort = ("stem", "trade", "city", "postcode")
    decisive = ("stem", "street", "lat", "city")
    bare = 0.02

    def __init__(self, world: World) -> None:
        super().__init__(world)
        name = world.pick(("{stem} {trade} {tail}", "{trade} {stem} {tail}"))
        self.units = [
            (1, [{"title": name}]),
            (0.8, address_layouts(world)),
            (0.65, _POINTS),
            plain(0.45, "phone"),
            plain(0.45, "category"),
        ]
        self.keys = [("stem", *HOME), ("stem", "lat", "lon")]
        self.jitter, self.chains = world.pick((0.00002, 0.0001, 0.0004)), world.pick((0.2, 0.5, 0.9))

    def new(self) -> Record:
        world = self.world
        address, shop = _located(world, world.address(), 0.03), world.term("shops")
        phone = world.phone(address["_area"])
        return address | {"stem": stem(world), "trade": shop, "category": shop.lower(), "phone": phone}

    def siblings(self, record: Record) -> list[Record]:
        world = self.world
        if world.chance(self.chains):
            shared = ("stem", "trade", "category", *["phone"] * world.chance(0.2))
            branches = [self.new() for _ in range(world.pick((1, 2, 4, 15)))]
            return [branch | {key: record[key] for key in shared} for branch in branches]
        others = [self.new() for _ in range(world.between(1, 5))]
        own = ("stem", "trade", "category", "phone")
        return [_near(world, record, 0.0001) | {key: other[key] for key in own} for other in others]

    def vary(self, row: Record, entity: Entity, habits: Habits, later: bool) -> None:
        world = self.world
        row |= _near(world, row, self.jitter)
        if habits.always("rounded"):
            row["lat"], row["lon"] = row["lat"][:-2], row["lon"][:-2]
        if habits.sometimes("no trade") and len(row["stem"]) > 5:
            row["trade"] = ""
        if habits.sometimes("branch"):
            row["tail"] = world.pick(("- {city}", "({street})", "{city}")).format_map(row)
        if habits.sometimes("category"):
            row["category"] = world.pick(("shop", "services", "other", "amenity"))
        if habits.always("and"):
            row["stem"] = row["stem"].replace("&", world.term("and"))
        vary_address(row, entity, habits)
