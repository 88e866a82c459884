"""Payments against invoices, expenses claimed twice, orders, bookings and visits."""

from datetime import date, timedelta

from bench.training.everyday.domain import Domain, Entity, Habits, plain
from bench.training.everyday.organisations import as_on_statement, stem
from bench.training.everyday.world import Record, World


def _after(day: str, days: int) -> str:
    return (date.fromisoformat(day) + timedelta(days)).isoformat()


class Transactions(Domain):
    last_resort = ("party", "date", "amount")
    decisive = (*last_resort, "reference")
    bare, crowds = 0.25, False

    def __init__(self, world: World) -> None:
        super().__init__(world)
        visits, firms = world.chance(0.2), world.chance(0.65)
        core = {"date": "{date}", "party": "{party}"} | ({} if visits else {"amount": "{amount}"})
        if world.chance(0.08):
            core = {"title": "{party} {date}"} | ({} if visits else {"amount": "{amount}"})
        references = [{"reference": "{reference}"}] * 3 + [{"text": "{memo} {reference}"}]
        self.units = [(1, [core]), (0.5, references), plain(0.9 if visits else 0.3, "category")]
        self.keys = [self.last_resort, (*self.last_resort, "reference")]
        self.statements = not visits and world.chance(0.5)
        self.lag = 0 if visits else world.pick((0, 0, 0, 1, 3, 5, 10, 30))
        # Recurring payments lie further apart than the lag, or nobody could pair them.
        self.periods = [days for days in (1, 7, 14, 30, 30, 91) if days > 2 * self.lag]
        self.span, self.start = world.pick((60, 365, 365, 1000)), f"{world.between(2015, 2025)}-01-01"
        self.round, self.fees = world.pick((0, 0.2, 0.7)), world.pick((0, 0, 0.05, 0.2))
        count = max(6, int(world.rows * world.pick((0.03, 0.15, 0.6))))
        names = [f"{stem(world)} {world.term('trades')}" if firms else world.person() for _ in range(count)]
        self.party, self.category = world.zipf(names), world.zipf([world.word() for _ in range(8)])
        self.serial, self.reference = (
            world.between(100, 90_000),
            world.pick(("INV-{}", "{}", "R{:07}", "24/{}")),
        )
        self.booked: dict[tuple[str, str], list[date]] = {}

    def _numbered(self, record: Record) -> Record:
        self.serial += 1
        return record | {"reference": self.reference.format(self.serial)}

    def _amount(self) -> str:
        world = self.world
        if world.chance(self.round):
            return f"{world.pick((10, 20, 25, 50, 99, 100, 150, 250, 500))}.00"
        return f"{world.rng.lognormvariate(4.5, 1.3):.2f}"

    def new(self) -> Record:
        world = self.world
        party, amount, day = self.party(), self._amount(), _after(self.start, world.between(0, self.span))
        others = self.booked.setdefault((party, amount), [])
        if any(abs(date.fromisoformat(day) - other).days <= 2 * self.lag for other in others):
            amount = f"{world.rng.uniform(5, 900):.2f}"
        others.append(date.fromisoformat(day))
        return self._numbered({"party": party, "amount": amount, "date": day, "category": self.category()})

    def siblings(self, record: Record) -> list[Record]:
        world = self.world
        relation = world.pick(("recurring", "recurring", "recurring", "same day", "refund", "other party"))
        if relation == "recurring":
            period, fixed = world.pick(self.periods), world.chance(0.75)
            changes = [
                {
                    "date": _after(record["date"], period * step),
                    "amount": record["amount"] if fixed else self._amount(),
                }
                for step in range(1, world.pick((2, 3, 6, 12)))
            ]
        elif relation == "same day":
            changes = [{"amount": self._amount()} for _ in range(world.between(1, 2))]
        elif relation == "refund":
            changes = [
                {"amount": "-" + record["amount"], "date": _after(record["date"], world.between(0, 5))}
            ]
            return [self._numbered(record | change) for change in changes if "amount" in self.shown]
        else:
            changes = [{"party": self.party()}]
        return [self._numbered(record | change) for change in changes]

    def vary(self, row: Record, entity: Entity, habits: Habits, later: bool) -> None:
        world = self.world
        row["memo"] = world.pick(("Payment", "Invoice", "Ref", "", world.word()))
        if habits.sometimes("bare number"):
            row["reference"] = row["reference"].lstrip("INVR-0")
        if later or habits.side:
            row["date"] = _after(row["date"], world.between(0, self.lag))
            amount = float(row["amount"])
            if world.chance(self.fees) and amount > 30:
                row["amount"] = f"{amount - world.pick((0.5, 1.5, amount * 0.02, amount * 0.029)):.2f}"
            if habits.sometimes("category"):
                row["category"] = self.category()
        if self.statements and habits.side:
            row["party"] = as_on_statement(world, row["party"], habits, whole=False)
        if habits.sometimes("short"):
            row["party"] = world.abbreviate(row["party"])
