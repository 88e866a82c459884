"""Turns records into rows, as one system would hold them: its layout, formats, gaps and slips."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache

from bench.training.everyday.damage import FRAGILE, mangle, may_slip, recode, slip
from bench.training.everyday.domain import Domain, Entity, Habits, Layout
from bench.training.everyday.world import DIALLING, LEXICON, Record, World

_DATES = ("{d}/{m}/{y}", "{d}.{m}.{y}", "{d}-{m}-{y}", "{day} {month} {y}", "{d}-{mon}-{y}", "{y}{m}{d}")
_US_DATES = ("{m}/{d}/{y}", "{n}/{day}/{y}", "{month} {day}, {y}", "{mon} {day} {y}")
#: C is the country's code, and T the trunk prefix.
_PHONES = (
    "T{}{}{}",
    "T{} {}{}",
    "(T{}) {}-{}",
    "T{}-{}-{}",
    "+C {} {} {}",
    "+C{}{}{}",
    "{}{}{}",
    "T{}.{}.{}",
)
_STAND_INS = {
    "email": ("none@none.com", "noemail@example.com", "test@test.com", "no@mail.invalid"),
    "phone": ("0000000000", "999-999-9999", "123456789", "0"),
    "birth": ("1900-01-01", "01/01/1900", "1970-01-01", "0000-00-00"),
    "id": ("000000000", "999999999", "PENDING"),
    "tax": ("000000000", "EXEMPT"),
    "postcode": ("00000", "99999"),
    "price": ("0.00", "0"),
    "lat": ("0",),
    "lon": ("0",),
}
_LOOSE_COMMAS = re.compile(r"(?: ?,)+ ?(?=,)| (?=[,:])")
NOISE = ("created", "status", "counter", "balance", "notes", "key")


@cache
def fields_of(template: str) -> tuple[str, ...]:
    return tuple(re.findall(r"{(\w+)}", template))


class Source:
    def __init__(self, domain: Domain, layout: Layout, side: int, damage: float, gaps: float) -> None:
        world = self.world = domain.world
        self.domain, self.damage = domain, damage
        self.habits = Habits(world, world.pick((0.3, 1, 1, 1.6)) if damage else world.pick((0, 0, 0.5)), side)
        self.scanned = world.chance(0.12)
        self.accents = world.weighted({"lost": 12, "spelt out": 5, "latex": 1, "html": 1, "misread": 1})
        # Kanji would be read as Chinese.
        self.ascii = {"ja": 0, "zh": world.pick((0, 0, 0, 0, 0.1))}.get(
            world.language, world.pick((0, 0, 0, 0.1, 0.5, 1))
        )
        self.recase = world.pick((str.upper, str.upper, str.lower))
        self.recased, self.unmarked = world.pick((0, 0, 0, 0.05, 0.3, 1)), world.pick((0, 0, 0, 0.1, 0.5))
        self.mangled, self.swapped = damage * world.pick((0, 0.2, 0.6)), damage * world.pick((0, 0, 0.15))
        self.sparse = world.pick((0, 0, 0, 0.03, 0.15)) * bool(gaps)
        used = {name for template in layout.values() for name in fields_of(template)}
        self.formats = {name: self._format(name) for name in sorted(used)}
        self.formats = {name: write for name, write in self.formats.items() if write}
        self.columns = []
        for header, template in layout.items():
            names = fields_of(template)
            # A few sources lack a column altogether.
            missing = 1 if gaps and world.chance(0.04) else gaps * world.pick((0, 0.1, 0.4, 1))
            blank = world.pick(_STAND_INS.get(header, world.listed("blanks"))) if world.chance(0.2) else ""
            fragile = [name for name in names if name in FRAGILE]
            self.columns.append((template, names, fragile, missing, blank))
        headers = list(layout)
        neighbours = [("given", "family"), ("title", "creator"), ("address", "flat"), ("phone", "mobile")]
        self.swaps = [
            (headers.index(one), headers.index(two)) for one, two in neighbours if {one, two} <= set(layout)
        ]

    def _format(self, name: str) -> Callable[[str], str] | None:
        world = self.world
        if name in ("birth", "date") and world.chance(0.5):
            forms = _US_DATES if world.locale == "en_US" else _DATES
            form = world.pick(("{y}/{m}/{d}", "{y}年{n}月{day}日") if world.unspaced else forms)
            months = world.listed("months")

            def write_date(value: str) -> str:
                y, m, d = value.split("-")
                month = months[int(m) - 1]
                return form.format(
                    y=y,
                    m=m,
                    d=d,
                    n=int(m),
                    day=int(d),
                    month=month,
                    mon=month[: 3 + (world.language == "fr")],
                )

            return write_date
        if name in ("phone", "mobile"):
            country, trunk, *_ = DIALLING[world.locale]
            forms = world.rng.sample(_PHONES, world.pick((1, 1, 3)))
            forms = [form.replace("C", country).replace("T", trunk) for form in forms]
            return lambda value: world.pick(forms).format(value[:3], value[3:6], value[6:])
        if name in ("amount", "price") and world.chance(0.35):
            if world.language == "en":
                sign, currency = ("$", "USD") if world.locale == "en_US" else ("£", "GBP")
                form = world.pick((sign + "{:,.2f}", "{:,.2f}", "{:.2f} " + currency, "{}"))
                return lambda value: form.format(float(value))
            currency = world.pick(("", "", " €"))
            return lambda value: value.replace(".", ",") + currency
        return None

    def row(self, entity: Entity, later: bool) -> list[str]:
        world, random = self.world, self.world.rng.random
        record: Record = defaultdict(str, entity.record)
        self.domain.vary(record, entity, self.habits, later)
        for _, _, fragile, _, _ in self.columns:
            if fragile and random() < self.damage:
                name = world.pick(fragile)
                if may_slip(name, record, entity):
                    record[name] = slip(world, name, record[name], self.scanned)
        for name, write in self.formats.items():
            record[name] = record[name] and write(record[name])
        sparse, recased, in_ascii = random() < self.sparse, random() < self.recased, random() < self.ascii
        unmarked, values = random() < self.unmarked, []
        for template, names, fragile, missing, blank in self.columns:
            if (sparse or random() < missing) and entity.kept.isdisjoint(names):
                values.append(blank)
                continue
            value = template.format_map(record).strip()
            if len(names) > 1:
                value = " ".join(value.split())
                value = (_LOOSE_COMMAS.sub("", value) if " ," in value or " :" in value else value).strip(
                    " ,"
                )
            if fragile and value and names[0] not in self.formats:
                if random() < self.mangled:
                    value = mangle(world, value, lossless=not entity.telling.isdisjoint(names))
                if unmarked and len(names) > 1:
                    value = " ".join(re.sub(r"(?<!\d)[.,'()]|[.,'()](?!\d)", "", value).split())
            if in_ascii and not value.isascii():
                value = recode(value, self.accents)
            values.append(self.recase(value) if recased else value)
        if self.swaps and random() < self.swapped:
            one, other = world.pick(self.swaps)
            values[one], values[other] = values[other], values[one]
        return values


def noise(world: World, kind: str, count: int) -> list[str]:
    """A column that says nothing of which rows match."""
    rows, form = range(count), world.rng.random()
    if kind == "counter":
        first = world.pick((1, 1, 1000, 48_213))
        return [str(first + at) for at in rows]
    if kind == "created":
        days = [
            f"20{world.between(19, 25)}-{world.between(1, 12):02}-{world.between(1, 28):02}" for _ in rows
        ]
        days = sorted(days[: world.pick((3, count, count))])
        times = [
            f" {world.between(7, 22):02}:{world.between(0, 59):02}:{world.between(0, 59):02}" for _ in rows
        ]
        return [days[at * len(days) // count] + times[at] * (form < 0.6) for at in rows]
    if kind == "status":
        states = ("active,inactive,pending", "web,store,phone,import", "true,false", "1,2,3,4", "gold,basic")
        draw = world.zipf(world.pick(states).split(","), 2)
        return [draw() for _ in rows]
    if kind == "balance":
        return [
            f"{world.rng.expovariate(0.1 if form < 0.4 else 0.002):.{0 if form < 0.6 else 2}f}" for _ in rows
        ]
    if kind == "notes":
        stock = [world.words(2, 5) for _ in range(6)]
        return [
            (world.pick(stock) if world.chance(0.5) else world.words(2, 10)) if world.chance(form) else ""
            for _ in rows
        ]
    pattern = world.pick(("%%%%%%%%-%%%%", "C######", "@@-#####", "#######"))
    return [world.code(pattern) for _ in rows]


def headers(world: World, kinds: list[str], opaque: bool, native: bool) -> list[str]:
    if opaque:
        form = world.pick(("c{}", "col_{}", "field{}", "V{}"))
        return [form.format(at + 1) for at in range(len(kinds))]
    own = LEXICON[world.language].get("headers") if native else None
    translated = dict(zip(LEXICON["translated"].split(","), own.split(","), strict=True)) if own else {}
    alike = {"product": "title", "party": world.pick(("name", "company"))}
    spaced = world.chance(0.15)
    prefix = world.pick(("",) * 12 + ("src_", "cust_", "billing_"))
    names: list[str] = []
    for kind in kinds:
        english = LEXICON["headers"].get(kind, kind.removeprefix("code_")).split(",")
        name = prefix + (translated.get(alike.get(kind, kind)) or world.pick(english))
        name = name.replace("_", " ").title() if spaced else name
        names.append(f"{name}_{len(names)}" if name.lower() in map(str.lower, names) else name)
    return names
