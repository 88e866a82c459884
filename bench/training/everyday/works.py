"""Things with titles: films, books, songs, papers, courses, wines and species."""

from bench.training.everyday.domain import Domain, Entity, Habits, plain
from bench.training.everyday.world import Record, World, slug

_NUMERALS = [
    ("1", "I", "One"),
    ("2", "II", "Two"),
    ("3", "III", "Three"),
    ("4", "IV", "Four"),
    ("5", "V", "Five"),
]
#: The most words in a title, the notes that may follow it, and the look-alikes.
_KINDS = {
    "film": (4, ("({year})", "(Director's Cut)", "[DVD]", ": {sub}"), ("sequel", "sequel", "remake", "word")),
    "book": (
        5,
        (": {sub}", "(Paperback)", "(Illustrated Edition)", ": A Novel"),
        ("sequel", "word", "namesake"),
    ),
    "song": (
        4,
        ("(feat. {guest})", "- Remastered", "(Album Version)"),
        ("word", "word", "album", "namesake"),
    ),
    "paper": (11, (": {sub}", "(extended abstract)", "."), ("word", "album", "sequel")),
    "course": (3, ("({year})", "(online)"), ("sequel", "word")),
    "wine": (3, ("750ml", "DOC", "(bottle)"), ("vintage", "vintage", "word")),
    "species": (0, ("({guest}, {year})", "L.", "{guest}"), ("word",)),
}


class Works(Domain):
    bare = 0.15

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.kind = world.pick((*_KINDS, "film", "book", "song", "paper"))
        self.longest, self.notes, self.relations = _KINDS[self.kind]
        title = "{article} {title} {part} {note}" + (" {year}" if self.kind == "wine" else "")
        named = ("title", "part", "creator")
        self.last_resort = self.decisive = (*named, *["year"] * (self.kind in ("film", "wine")))
        titles = [{"title": title, "creator": "{creator}"}] * 5 + [{"title": "{creator} - " + title}]
        self.units = [
            (1, titles if self.kind != "species" and world.chance(0.75) else [{"title": title}]),
            plain(0.7, "year"),
            plain(0.45, "within"),
            plain(0.3, "length"),
            plain(0.3, "category"),
        ]
        self.keys = [named, self.decisive]
        many = max(8, int(world.rows * world.pick((0.05, 0.3, 1))))
        self.creator = world.zipf([world.person() for _ in range(many)], 0.5)
        self.within = world.zipf([world.words(1, 4).title() for _ in range(world.pick((10, many)))])
        self.category = world.zipf([world.word() for _ in range(10)])

    def _title(self) -> str:
        world = self.world
        if self.kind == "species":
            return f"{self._latin(('us', 'a', 'ia')).title()} {self._latin(('is', 'ata', 'ensis', 'um'))}"
        title = world.words(self.longest // 3 + 1, self.longest)
        return (f"{world.rare()}{world.space}{title}" if world.chance(0.25) else title).title()

    def _latin(self, endings: tuple[str, ...]) -> str:
        return slug(self.world.rare())[:8] + self.world.pick(endings)

    def new(self) -> Record:
        world = self.world
        articled = self.kind in ("film", "book", "song") and world.language in (
            "en",
            "de",
            "fr",
            "es",
            "it",
            "nl",
        )
        return {
            "article": world.term("articles") if articled and world.chance(0.3) else "",
            "title": self._title(),
            "part": "",
            "creator": ", ".join(
                [self.creator() for _ in range(world.between(1, 4) if self.kind == "paper" else 1)]
            ),
            "year": str(2024 - min(90, int(world.rng.expovariate(0.07)))),
            "within": self.within(),
            "length": str(world.between(80, 420)),
            "category": self.category(),
            "sub": world.words(2, 4).title(),
            "guest": world.person(),
        }

    def siblings(self, record: Record) -> list[Record]:
        world, year = self.world, int(record["year"])
        relation, steps = world.pick(self.relations), range(1, world.pick((2, 2, 3, 5)))
        if relation in ("remake", "namesake"):
            other = self.new() | {"title": record["title"], "article": record["article"]}
            return [other | {"year": str(year - world.between(8, 40))}]
        if relation == "vintage":
            return [record | {"year": str(year - step)} for step in steps]
        if relation == "sequel":
            word = world.pick(("", world.term("parts_of") + " "))
            record["part"] = world.pick(("", word + "1")) if self.kind == "film" else word + "1"
            gap = world.pick((2, 3)) if self.kind == "film" else world.pick((0, 1))
            changes = [{"part": f"{word}{step + 1}", "year": str(year + step * gap)} for step in steps]
        elif relation == "album":
            changes = [{"title": self._title()} for _ in range(world.between(2, 10))]
        elif self.kind == "species":
            changes = [{"title": f"{record['title'].split()[0]} {self._title().split()[1]}"} for _ in steps]
        else:
            words = record["title"].split()
            if len(words) < 2:
                return []
            # A long title with one other word would pass for a revision.
            shared = " ".join(words[: (len(words) + 1) // 2])
            rest = len(words) // 2
            changes = [{"title": f"{shared} {world.words(rest, rest + 1).title()}"} for _ in steps]
        return [
            record | {"length": str(world.between(80, 420)), "sub": world.words(2, 4).title()} | c
            for c in changes
        ]

    def vary(self, row: Record, entity: Entity, habits: Habits, later: bool) -> None:
        world = self.world
        if habits.sometimes("note") or habits.sometimes("more notes"):
            row["note"] = world.pick(self.notes).format_map(row)
        if row["article"] and habits.always("article"):
            row["title"] += world.pick((f", {row['article']}", ""))
            row["article"] = ""
        if row["part"] and habits.always("numeral"):
            row["part"] = row["part"][:-1] + world.pick(
                _NUMERALS[int(row["part"][-1]) - 1][1 : 2 + (world.language == "en")]
            )
        if habits.always("short part"):
            row["part"] = world.abbreviate(row["part"])
        if not world.unspaced:
            names = [name.split(" ", 1) for name in row["creator"].split(", ")]
            if habits.always("initials") and self.kind != "song":
                names = [(given[0] + ".", family) for given, family in names]
            turned = habits.always("surname first")
            written = [f"{family}, {given}" if turned else f"{given} {family}" for given, family in names]
            row["creator"] = ("; " if turned else ", ").join(written)
            if len(names) > 2 and habits.sometimes("et al"):
                row["creator"] = written[0] + " et al."
        if habits.sometimes("year") and self.kind != "wine" and "part" not in entity.telling:
            row["year"] = str(int(row["year"]) + world.pick((-1, 1)))
        if habits.sometimes("short venue"):
            row["within"] = " ".join(word[:4] + "." for word in row["within"].split())
        if habits.sometimes("other category"):
            row["category"] = self.category()
        length = int(row["length"]) + (world.between(-3, 3) if habits.always("length") else 0)
        row["length"] = f"{length // 60}:{length % 60:02}" if self.kind == "song" else str(length)
