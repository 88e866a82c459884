"""Customers, patients, voters, staff, donors and students."""

from collections import defaultdict
from functools import cache

from nicknames import NickNamer

from bench.training.everyday.domain import HOME, Domain, Entity, Habits, address_layouts, plain, vary_address
from bench.training.everyday.world import Record, World, slug

_NAME = ("given", "family")
_HOSTS = ("gmail.com", "yahoo.com", "hotmail.com", "outlook.com", "icloud.com", "gmx.net", "mail.com")
_MAILBOXES = (
    "{0}.{1}",
    "{0}{1}{2}",
    "{0[0]}{1}{2}",
    "{0}_{1}{2}",
    "{1}.{0}",
    "{0}{3}",
    "{0}.{1}{2}",
    "{1}{3}",
)
_RELATIONS = ("household", "spouse", "twin", "junior", "flatmate", "colleague", "neighbour", "namesake")
_namer = cache(NickNamer)


@cache
def _nicknames(name: str) -> list[str]:
    """The long ones in the package are mostly out of use."""
    return sorted(nickname.title() for nickname in _namer().nicknames_of(name) if 2 < len(nickname) < 6)


@cache
def _homophones() -> dict[str, list[str]]:
    characters = defaultdict(list)
    for character in map(chr, range(0x4E00, 0x9FA6)):
        if character.encode("gb2312", "ignore"):
            characters[slug(character)].append(character)
    return characters


class People(Domain):
    last_resort = (*_NAME, "city", "postcode", "born_year")
    decisive = ("given", "family", "suffix", "birth", "born_year", "id", "street")
    bare, coincidences = 0.1, True

    def __init__(self, world: World) -> None:
        super().__init__(world)
        middle = "{middle} " if world.chance(0.4) else ""
        names = [
            {"name": f"{{honorific}} {{given}} {middle}{{family}} {{suffix}}"},
            {"name": f"{{given}} {middle}{{family}} {{suffix}}"},
            {"name": f"{{family}} {{suffix}}, {{given}} {middle}"},
            {"name": f"{{family}} {{given}} {middle}{{suffix}}"},
            {"given": f"{{given}} {middle}", "family": "{family} {suffix}"},
            *[{"given": "{given}", "family": "{family}"}] * 3,
            {"given": "{given}", "middle": "{middle}", "family": "{family}", "suffix": "{suffix}"},
        ]
        if world.unspaced:
            names = [{"name": "{family}{given}"}] * 3 + [{"name": "{family} {given}"}, names[5]]
        parts = {name: f"{{{name}}}" for name in ("born_year", "born_month", "born_day")}
        births = world.pick([{"birth": "{birth}"}] * 6 + [parts, parts, {"born_year": "{born_year}"}])
        self.units = [
            (1, names),
            (0.6, [births]),
            (0.75, address_layouts(world)),
            plain(0.55, "email"),
            plain(0.45, "phone"),
            plain(0.12, "mobile"),
            plain(0.25, "sex"),
            plain(0.2, "id"),
            plain(0.15, "employer"),
            plain(0.1, "job"),
        ]
        own = [("birth",), tuple(parts), ("email",), ("mobile",), ("id",)]
        self.keys = [(*_NAME, *more) for more in (*own, HOME, ("phone",), ("employer",))]
        if world.chance(0.6):
            # These survive a change of surname.
            self.keys += [("given", "birth", *more) for more in (HOME, ("phone",), ("email",), ("id",))]
            self.keys += [("given", "email")]
        if world.chance(0.25):
            self.keys += [("email",), ("id",), ("family", "email")]
        self.relations = world.rng.sample(_RELATIONS, world.pick((1, 2, 4, 8))) + ["household"] * world.pick(
            (0, 3)
        )
        self.years = world.pick(((1930, 2005), (1945, 2000), (1960, 2002), (2000, 2008)))
        self.landlines, self.family_email = world.pick((0, 0.5, 1)), world.pick((0, 0, 0.3, 0.9))
        self.middles, self.at_work = world.pick((0.2, 0.6, 1)), world.chance(0.15)
        self.serial, self.prefix = world.between(1000, 900_000), world.pick(("", "", "P", "M-", "00"))
        self.ids = world.pick(("", "", "###-##-####", "#########", "########@", "@@######@"))
        self.job = world.pool("job", 40)
        firms = [f"{world.rare()} {world.term('trades')}" for _ in range(world.rows // 8 + 5)]
        self.employer = world.zipf(firms)

    def new(self) -> Record:
        world = self.world
        home = world.address() | {"family": self._surname(), "employer": self.employer()}
        return self._person(home | {"phone": world.phone(home["_area"])}, world.between(*self.years))

    def _surname(self) -> str:
        world = self.world
        if world.language in ("es", "pt"):
            return f"{world.family()} {world.family()}"
        return (
            f"{world.family()}-{world.family()}"
            if not world.unspaced and world.chance(0.02)
            else world.family()
        )

    def _person(self, shared: Record, year: int, **fixed: str) -> Record:
        world = self.world
        sex, month, day = fixed.get("sex") or world.pick("FM"), world.between(1, 12), world.between(1, 28)
        self.serial += 1
        person = shared | {
            "sex": sex,
            "given": world.given[sex](),
            "middle": world.given[sex]() if world.chance(self.middles) else "",
            "suffix": "",
            "birth": f"{year}-{month:02}-{day:02}",
            "born_year": str(year),
            "born_month": str(month),
            "born_day": str(day),
            "mobile": world.phone(),
            "job": self.job(),
        }
        if "id" in self.shown:
            person["id"] = world.code(self.ids) if self.ids else f"{self.prefix}{self.serial}"
        if not world.chance(self.landlines):
            person["phone"] = world.phone()
        person |= fixed
        return person | {"email": self._email(person, self.at_work)}

    def _email(self, person: Record, at_work: bool) -> str:
        world = self.world
        given, family = slug(person["given"]) or "x", slug(person["family"])
        if at_work:
            return f"{given}.{family}@{slug(person['employer'].split()[0])}.com"
        box = world.pick(_MAILBOXES).format(given, family, world.between(1, 99), world.between(100, 9999))
        return f"{box}@{_HOSTS[int(world.rng.random() ** 2 * len(_HOSTS))]}"

    def siblings(self, record: Record) -> list[Record]:
        world, year = self.world, int(record["born_year"])
        relation, anyone = world.pick(self.relations), world.between(*self.years)
        name = {key: record[key] for key in (*_NAME, "sex")}
        if relation == "junior":
            if world.language == "en" and world.chance(0.6):
                record["suffix"], name["suffix"] = "Sr", "Jr"
            return [self._person(record, year + world.between(20, 36) * (1 if year < 1980 else -1), **name)]
        if relation == "namesake":
            if world.language == "zh" and world.chance(0.5):
                last = name["given"][-1]
                name["given"] = name["given"][:-1] + world.pick(_homophones().get(slug(last), [last]))
            elsewhere = world.address(record if world.chance(0.4) else None)
            return [self._person(self.new() | elsewhere, anyone, **name)]
        if relation in ("flatmate", "colleague", "neighbour"):
            # A stranger with the same given name at one address would pass for a change of surname.
            strangers = [self._stranger(record, relation) for _ in range(world.between(1, 4))]
            return [other for other in strangers if other["given"] != record["given"]]
        if relation == "twin":
            birth = {key: value for key, value in record.items() if key.startswith(("birth", "born"))}
            family = [self._person(record, year, **birth)]
        else:
            family = [self._person(record, year + world.between(-5, 5), sex="FM"[record["sex"] == "F"])]
            for _ in range(world.between(0, 3) * (relation == "household")):
                family.append(
                    self._person(record, min(year + world.between(20, 38), world.between(2010, 2022)))
                )
        if world.chance(self.family_email):
            if world.chance(0.5):
                record["email"] = (
                    f"{slug(record['family'])}{world.pick(('family', 'home', '77'))}@{world.pick(_HOSTS)}"
                )
            family = [other | {"email": record["email"]} for other in family]
        return family

    def _stranger(self, record: Record, relation: str) -> Record:
        world, other = self.world, self.new()
        if relation == "colleague":
            other |= {"employer": record["employer"], "phone": record["phone"]}
            record["email"], other["email"] = self._email(record, True), self._email(other, True)
            if not self.at_work:
                return other
        other |= {key: record[key] for key in (*HOME, "flat", "city", "region", "postcode")}
        if relation == "neighbour":
            other["number"] = str(int(record["number"]) + world.between(1, 6))
        return other

    def vary(self, row: Record, entity: Entity, habits: Habits, later: bool) -> None:
        world, kept = self.world, entity.kept
        # Whether the row has more than a name to go by.
        backed = bool(kept & {"birth", "born_day", "email", "mobile", "id", "street", "phone"})
        if later:
            if habits.sometimes("moved") and backed and kept.isdisjoint(("street", "city", "postcode")):
                row |= world.address(row if world.chance(0.5) else None) | {"_moved": "yes"}
                if "phone" not in kept and world.chance(0.6):
                    row["phone"] = world.phone(row["_area"])
            if habits.sometimes("married") and "family" not in kept and row["sex"] == "F":
                row["family"] = world.pick(("{1}", "{1}", "{0}-{1}")).format(row["family"], world.family())
            if habits.sometimes("second email") and "email" not in kept:
                row["email"] = self._email(row, world.chance(0.3))
            for name, other in (("phone", world.phone), ("mobile", world.phone), ("job", self.job)):
                if habits.sometimes("new " + name) and name not in kept:
                    row[name] = other()
            if (
                habits.sometimes("wrong year")
                and kept & {"born_day", "email", "id"}
                and "born_year" not in entity.telling
            ):
                row["born_year"] = str(int(row["born_year"]) + world.pick((-1, 1)))
        if not world.unspaced:
            # A relative may share an initial, or the start of a name.
            vague = backed and ("given" not in entity.telling or bool(kept & {"mobile", "id"}))
            if habits.sometimes("nickname"):
                given = row["given"]
                short = (given.split()[0] if " " in given else given[:4]) if vague else given
                row["given"] = world.pick(_nicknames(given) or [short])
            elif habits.sometimes("initial") and vague:
                row["given"] = row["given"][0] + world.pick((".", ""))
            if habits.sometimes("one surname") and backed and world.language in ("es", "pt"):
                row["family"] = row["family"].split()[-(world.language == "pt")]
        for part in _NAME:
            if part not in kept and habits.sometimes("half a name"):
                row[part] = ""
                break
        if (
            habits.sometimes("day for month")
            and int(row["born_day"]) < 13
            and world.chance(0.3)
            and "family" in kept
            and not row["_moved"]
        ):
            row["born_day"], row["born_month"] = row["born_month"], row["born_day"]
        if habits.always("middle initial"):
            row["middle"] = row["middle"][:1]
        if habits.always("no middle"):
            row["middle"] = ""
        if habits.sometimes("honorific"):
            row["honorific"] = world.pick(("Dr", "Mr" if row["sex"] == "M" else world.pick(("Ms", "Mrs."))))
        if habits.side and self.middles == 1:
            row["sex"] = {"F": "female", "M": "male"}[row["sex"]]
        vary_address(row, entity, habits)
