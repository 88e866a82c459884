"""Rows with no names: coded answers to surveys, and assets known by their numbers."""

import re

from bench.training.everyday.domain import Domain, Entity, Habits, plain
from bench.training.everyday.world import Record, World

_QUESTIONS = (
    "sex,region,educ,marital,tenure,hh_size,occ,sector,birthplace,area,q1,q2,q7,emp_status,children,lang"
)


class Coded(Domain):
    bare, coincidences, crowds = 0, True, False

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.names = [
            "code_" + name for name in world.rng.sample(_QUESTIONS.split(","), world.between(6, 14))
        ]
        self.answers, self.changes = {}, {}
        for at, name in enumerate(self.names):
            count = world.pick((20, 50, 100) if at == 0 else (2, 2, 3, 5, 6, 8, 12, 20))
            letters = count <= 20 and world.chance(0.2)
            self.answers[name] = world.zipf(
                [chr(65 + code) if letters else str(code + 1) for code in range(count)]
            )
            self.changes[name] = world.pick((0, 0.01) if at < 4 else (0, 0.02, 0.1, 0.3))
        #: An answer that follows from the one before it, this often.
        self.ties = {name: world.pick((0, 0, 0.5, 0.9)) for name in self.names[1:]}
        self.follows: dict[tuple[str, str], str] = {}
        self.last_resort, self.decisive = ("born_year", *self.names[:4]), ("born_year", *self.names[:4])
        self.units = [(1, [{name: f"{{{name}}}" for name in ("born_year", *self.names)}])]
        self.keys = [self.last_resort]

    def new(self) -> Record:
        record, before = {"born_year": str(self.world.between(1930, 2004))}, ""
        for name in self.names:
            answer = self.answers[name]()
            if self.world.chance(self.ties.get(name, 0)):
                answer = self.follows.setdefault((name, before), answer)
            record[name] = before = answer
        return record

    def siblings(self, record: Record) -> list[Record]:
        """Members of one household give many of the same answers."""
        return [self.new() | {name: record[name] for name in self.names[::2]}]

    def vary(self, row: Record, entity: Entity, habits: Habits, later: bool) -> None:
        for name, rate in self.changes.items():
            if later and self.world.chance(rate) and name not in entity.telling:
                row[name] = self.answers[name]()


class Assets(Domain):
    last_resort = decisive = ("serial", "plate")
    bare = 0.05

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.serials = world.pick(
            ("@@@#@##@#@@######", "SN-########", "@##@@####", "###############", "%%:%%:%%:%%:%%")
        )
        self.plates = world.pick(("@@## @@@", "@@-###-@@", "#@@@###", "IT-#####"))
        makes = [world.rare() for _ in range(world.between(3, 15))]
        models = [(world.pick(makes), world.pick((world.rare(), world.code("@###")))) for _ in range(40)]
        self.model = world.zipf(models)
        self.units = [
            plain(1, "serial"),
            plain(0.6, "plate"),
            (0.9, [{"brand": "{brand}", "model": "{line}"}, {"text": "{brand} {line}"}]),
            plain(0.5, "year"),
            plain(0.4, "colour"),
            plain(0.4, "owner", "name"),
            plain(0.3, "city"),
        ]
        self.keys = [("serial",), ("serial", "brand", "line"), ("plate", "brand", "line")]

    def new(self) -> Record:
        world = self.world
        return dict(zip(("brand", "line"), self.model(), strict=True)) | {
            "serial": world.code(self.serials),
            "plate": world.code(self.plates),
            "year": str(world.between(2005, 2024)),
            "colour": world.term("colours"),
            "owner": world.person(),
            "city": world.town()["city"],
        }

    def siblings(self, record: Record) -> list[Record]:
        """A batch that was bought together."""
        world, first = self.world, self.world.between(10, 80)
        record["serial"] = record["serial"][:-2] + str(first)
        fleet = world.chance(0.5)
        return [
            record
            | {"serial": record["serial"][:-2] + str(first + step), "plate": world.code(self.plates)}
            | ({} if fleet else {"owner": world.person()})
            for step in range(1, world.pick((2, 3, 10)))
        ]

    def vary(self, row: Record, entity: Entity, habits: Habits, later: bool) -> None:
        if later and habits.sometimes("handed on"):
            row["owner"], row["city"] = self.world.person(), self.world.town()["city"]
        for name in self.decisive:
            if habits.always("bare " + name):
                row[name] = re.sub(r"\W", "", row[name])
