"""Suppliers, clients, institutions and funds."""

import re

from bench.training.everyday.domain import Domain, Entity, Habits, address_layouts, plain, vary_address
from bench.training.everyday.world import Record, World, slug

_PROCESSORS = ("SQ *", "PAYPAL *", "POS ", "DD ", "CARD PURCHASE ", "SEPA ", "SUMUP *", "ACH DEBIT ", "TFR ")
_BOILERPLATE = (
    "(Accounts Payable)",
    "- Head Office",
    "DO NOT USE",
    "(old)",
    "Attn: Billing",
    "and subsidiaries",
)
_SERIES = (
    ("I", "II", "III", "IV", "V"),
    ("Fund I", "Fund II", "Fund III"),
    ("Class A", "Class B", "Class C"),
)
_SERIES += (("No. 1", "No. 2", "No. 3", "No. 4"), ("2018", "2019", "2021"))


def stem(world: World) -> str:
    form = world.rng.random()
    if form < 0.35:
        return world.rare()
    if form < 0.5:
        return world.family() + (world.word() if world.unspaced else "")
    if form < 0.62:
        return world.space.join((world.family(), "&", world.family()))
    if form < 0.68:
        return world.code("@@@")
    return world.person() if form < 0.76 else world.words(2, 2).title()


def as_on_statement(world: World, name: str, habits: Habits, whole: bool) -> str:
    """`whole` keeps the end of the name, where a look-alike differs."""
    name = world.abbreviate(name).upper()
    if habits.sometimes("no vowels"):
        name = re.sub(r"(?<=\w)[AEIOU](?=\w\w)", "", name)
    if habits.always("cut") and not whole:
        name = name[:18]
    if habits.sometimes("run together"):
        name = name.replace(" ", "")
    before = world.pick(_PROCESSORS) if world.chance(0.5) else ""
    return f"{before}{name} {world.code(world.pick(('', '####', 'REF ########', '*@#@##', '0#/1#')))}"


class Organisations(Domain):
    last_resort = ("stem", "trade", "branch")
    decisive = (*last_resort, "tax")
    bare = 0.3

    def __init__(self, world: World) -> None:
        super().__init__(world)
        leads = world.language in ("fr", "es", "it") and world.chance(0.6)
        self.name = world.space.join(
            ("{trade}", "{stem}", "{branch}") if leads else ("{stem}", "{trade}", "{branch}")
        )
        whole = f"{{legal}} {self.name}" if world.language == "ru" else f"{self.name}{world.space}{{legal}}"
        self.units = [
            (
                1,
                [{"company": whole + " {tail}"}] * 9
                + [{"company": self.name + " {tail}", "legal": "{legal}"}],
            ),
            (0.75, address_layouts(world)),
            plain(0.35, "phone"),
            plain(0.3, "tax"),
            plain(0.25, "site"),
            plain(0.2, "email"),
            plain(0.2, "category"),
            plain(0.12, "contact", "name"),
        ]
        self.keys = [self.last_resort, *((*self.last_resort, more) for more in ("tax", "phone", "site"))]
        self.tax = world.pick(
            ("##-#######", "########", world.locale[3:] + "#########", "##.###.###/0001-##")
        )
        self.trade, self.statements = world.zipf(world.listed("trades")), world.chance(0.25)
        self.taken: set[tuple[str, str]] = set()
        self.relations = world.rng.sample(
            ("trade", "region", "series", "word", "tax", "tenant"), world.pick((1, 3, 6))
        )

    def new(self) -> Record:
        world = self.world
        name, trade, address = stem(world), self.trade(), world.address()
        # Unrelated firms share only a short stem, and then in other trades.
        while (mark := (name, trade if len(name) < 7 else "")) in self.taken:
            name = stem(world)
        self.taken.add(mark)
        site = slug(name) + world.pick(("", slug(trade))) + world.pick((".com", ".com", ".net", ".org"))
        return address | {
            "stem": name,
            "trade": trade if len(name) < 7 or world.chance(0.8) else "",
            "branch": "",
            "legal": world.term("legal") if world.chance(0.85) else "",
            "phone": world.phone(address["_area"]),
            "tax": world.code(self.tax),
            "site": site,
            "email": f"{world.pick(('info', 'office', 'sales'))}@{site}",
            "category": trade,
            "contact": world.person(),
        }

    def siblings(self, record: Record) -> list[Record]:
        world = self.world
        relation, count = world.pick(self.relations), world.pick((1, 1, 2, 3))
        name = {key: record[key] for key in ("stem", "trade", "legal", "category")}
        if relation == "tax":
            return [self.new() | name]
        if relation == "tenant":
            building = {key: record[key] for key in ("street", "number", "city", "postcode", "region")}
            return [self.new() | building for _ in range(count)]
        if relation == "word":
            first = record["stem"].split()[0]
            return [self.new() | name | {"stem": f"{first}{world.space}{world.rare()}"}] * (
                first != record["stem"]
            )
        if relation == "trade":
            name["trade"] = record["trade"] = record["category"]
            trades = [world.term("trades", record["trade"]) for _ in range(count)]
            changes = [{"trade": trade, "category": trade} for trade in trades]
        else:
            regions = world.pick((world.listed("directions"), ("UK", "France", "Asia", "Europe", "Canada")))
            record["branch"], *others = world.rng.sample(
                regions if relation == "region" else world.pick(_SERIES), 3
            )
            changes = [{"branch": other} for other in others[:count]]
        together = world.chance(0.5)
        return [
            (record | {"tax": world.code(self.tax)} if together else self.new() | name) | change
            for change in changes
        ]

    def vary(self, row: Record, entity: Entity, habits: Habits, later: bool) -> None:
        world = self.world
        # A short name is a common one, and at another address it would be another firm.
        if later and habits.sometimes("moved") and len(row["stem"]) > 6:
            row |= world.address(row if world.chance(0.6) else None)
            row["phone"] = world.pick((row["phone"], world.phone(row["_area"])))
        if later and habits.sometimes("contact"):
            row["contact"] = world.person()
            row["email"] = f"{slug(row['contact'])}@{row['site']}"
        if not habits.always("long form"):
            row["legal"] = world.abbreviate(row["legal"])
        if habits.always("no form"):
            row["legal"] = ""
        elif habits.sometimes("other form") and not entity.telling and world.chance(0.4):
            row["legal"] = world.abbreviate(world.term("legal"))
        if habits.always("and"):
            row["stem"] = row["stem"].replace("&", world.term("and"))
        if habits.sometimes("short trade"):
            row["trade"] = world.abbreviate(row["trade"])
        if habits.always("www"):
            row["site"] = world.pick(("www.", "https://www.", "http://")) + row["site"]
        if habits.sometimes("boilerplate"):
            row["tail"] = world.pick(_BOILERPLATE)
        vary_address(row, entity, habits)
        if self.statements and habits.side:
            name = as_on_statement(world, self.name.format_map(row).strip(), habits, bool(entity.telling))
            row |= dict.fromkeys(row.keys() - entity.telling, "") | {"stem": name, "trade": "", "branch": ""}
        elif not entity.telling and not world.unspaced:
            words = row["stem"].replace("& ", "").split() + row["trade"].split()
            if habits.sometimes("acronym") and len(words) > 2:
                acronym = "".join(word[0] for word in words).upper()
                backed = sorted(self.shown & {"tax", "phone", "site"})
                # Alone it is a guess, so it stands beside the name unless something else identifies the row.
                if backed and entity.kept.issuperset(backed[:1]):
                    row["stem"], row["trade"] = acronym, ""
                else:
                    row["tail"] = f"({acronym})"
            elif habits.sometimes("no trade") and len(row["stem"]) > 9:
                row["trade"] = ""
