"""What one job's values are drawn from: a language, and pools of names, words and towns."""

import random
import re
import tomllib
import zlib
from bisect import bisect
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from itertools import accumulate
from pathlib import Path
from string import ascii_uppercase
from typing import TypeVar

from anyascii import anyascii
from faker import Faker
from rapidfuzz.distance.Levenshtein import distance

T = TypeVar("T")
Record = dict[str, str]

LOCALES = {"en_US": 26, "en_GB": 14, "de_DE": 9, "fr_FR": 8, "es_ES": 8, "it_IT": 5, "nl_NL": 5, "pl_PL": 4}
LOCALES |= {"pt_BR": 5, "tr_TR": 3, "sv_SE": 3, "ru_RU": 4, "zh_CN": 3, "ja_JP": 2}
LEXICON = tomllib.loads(Path(__file__).with_name("lexicon.toml").read_text(encoding="utf-8"))
_POSTCODES = {"en_GB": "@@# #@@", "nl_NL": "#### @@", "pl_PL": "##-###", "pt_BR": "#####-###"}
_POSTCODES |= {"sv_SE": "### ##", "ru_RU": "######", "zh_CN": "######", "ja_JP": "###-####"}


#: The country's code, the trunk prefix, how landlines and mobiles begin, and how many digits they have.
DIALLING = {
    "en_US": ("1", "", "212 312 415 503 617 702 813 919", "347 646 773 949", 10),
    "en_GB": ("44", "0", "113 117 121 131 161 207", "74 77 78 79", 10),
    "de_DE": ("49", "0", "30 40 69 89 221 711", "160 170 171 175", 10),
    "fr_FR": ("33", "0", "14 24 32 47 55", "61 62 66 68", 9),
    "es_ES": ("34", "", "91 93 95 96", "60 61 65 67", 9),
    "it_IT": ("39", "", "02 06 011 055 081", "333 340 347", 10),
    "nl_NL": ("31", "0", "10 20 30 70", "61 62 64", 9),
    "pl_PL": ("48", "", "12 22 58 61", "50 60 79", 9),
    "pt_BR": ("55", "0", "113 213 313 413", "118 219 319", 10),
    "tr_TR": ("90", "0", "212 216 232 312", "505 532 542", 10),
    "sv_SE": ("46", "0", "8 31 40", "70 73 76", 9),
    "ru_RU": ("7", "8", "343 383 495 812", "903 916 926", 10),
    "zh_CN": ("86", "", "138 139 186", "135 150 189", 11),
    "ja_JP": ("81", "0", "50", "70 80 90", 10),
}


@cache
def _stock(locale: str, kind: str) -> list[str]:
    faker = Faker("en_US" if (locale, kind) == ("en_GB", "word") else locale)
    faker.seed_instance(0)
    # Some of Faker's lists are made from sets, whose order differs between processes.
    for provider in faker.providers:
        for name in ("cities", "first_names", "first_names_female", "first_names_male", "last_names"):
            if isinstance(values := getattr(provider, name, None), list | tuple):
                setattr(provider, name, sorted(values))
    drawn = dict.fromkeys(getattr(faker, kind)() for _ in range(2500 if "name" in kind else 1200))
    shortest = 4 if kind == "word" and locale[:2] not in ("zh", "ja") else 1
    # A comma parts one author from the next.
    return [value.strip() for value in drawn if len(value) >= shortest and "," not in value]


@cache
def _invented(locale: str, kind: str) -> list[str]:
    """Halves of two real words: they look like the language, but not like a slip of either."""
    rng, real = random.Random(0), [value for value in _stock(locale, kind) if " " not in value]
    made = {}
    for _ in range(12_000):
        one, other = rng.sample(real, 2)
        word = one[: len(one) // 2 + 1] + other[len(other) // 2 :]
        if locale[:2] in ("zh", "ja") or min(distance(word, one), distance(word, other)) > 2:
            made[word] = None
    known = set(real)
    return [word for word in made if word not in known]


@cache
def _listed(language: str, kind: str) -> list[str]:
    return [item.split("=")[0] for item in LEXICON[language].get(kind, LEXICON["en"][kind]).split(",")]


@cache
def _abbreviator(language: str) -> Callable[[str], str]:
    lists = (LEXICON["en"] | LEXICON[language]).values()
    short = dict(item.split("=") for items in lists for item in items.split(",") if "=" in item)
    pattern = re.compile("(?:" + "|".join(map(re.escape, sorted(short, key=len, reverse=True))) + r")\b")
    return cache(lambda text: pattern.sub(lambda found: short[found[0]], text))


@cache
def slug(text: str) -> str:
    return re.sub("[^a-z0-9]", "", anyascii(text).lower())


class World:
    def __init__(self, rng: random.Random, rows: int) -> None:
        self.rng, self.rows = rng, rows
        self.locale = self.weighted(LOCALES)
        self.language = self.locale[:2]
        self.unspaced = self.language in ("zh", "ja")
        self.space = "" if self.unspaced else " "
        self.abbreviate = _abbreviator(self.language)
        self.skew = rng.uniform(0.2, 1.1)
        #: Few names in a large table make namesakes.
        self.variety = rng.choice((0.06, 0.25, 1, 1, 1))

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, values: Sequence[T]) -> T:
        return values[int(self.rng.random() * len(values))]

    def between(self, low: int, high: int) -> int:
        return low + int(self.rng.random() * (high - low + 1))

    def weighted(self, weights: dict[T, float]) -> T:
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def zipf(self, values: Sequence[T], skew: float | None = None) -> Callable[[], T]:
        power = self.skew if skew is None else skew
        sums = list(accumulate((rank + 3) ** -power for rank in range(len(values))))
        return lambda: values[bisect(sums, self.rng.random() * sums[-1])]

    def listed(self, kind: str) -> list[str]:
        return _listed(self.language, kind)

    def term(self, kind: str, but: str = "") -> str:
        return self.pick([term for term in self.listed(kind) if term != but] if but else self.listed(kind))

    def code(self, pattern: str) -> str:
        """A digit for each # and a letter for each @."""
        alphabets = {"#": "0123456789", "@": ascii_uppercase, "%": "0123456789ABCDEF"}
        return "".join([self.pick(alphabets[mark]) if mark in alphabets else mark for mark in pattern])

    def pool(self, kind: str, size: int) -> Callable[[], str]:
        real = _stock(self.locale, kind)
        values = self.rng.sample(real, min(size, len(real)))
        if size > len(real) and kind in ("last_name", "word", "city"):
            more = _invented(self.locale, kind)
            values += self.rng.sample(more, min(size - len(real), len(more)))
        return self.zipf(values)

    @cached_property
    def given(self) -> dict[str, Callable[[], str]]:
        size = int(600 * self.variety)
        return {"F": self.pool("first_name_female", size), "M": self.pool("first_name_male", size)}

    @cached_property
    def family(self) -> Callable[[], str]:
        return self.pool("last_name", 200 if self.language == "zh" else int(3000 * self.variety**1.5) + 20)

    @cached_property
    def word(self) -> Callable[[], str]:
        return self.pool("word", self.pick((400, 900, 3000)))

    def rare(self) -> str:
        return self.pick(_invented(self.locale, self.pick(("last_name", "word")))).capitalize()

    def words(self, low: int, high: int) -> str:
        return self.space.join([self.word() for _ in range(self.between(low, high))])

    def person(self) -> str:
        given, family = self.given[self.pick("FM")](), self.family()
        return family + given if self.unspaced else f"{given} {family}"

    @cached_property
    def town(self) -> Callable[[], Record]:
        count = self.pick((1, 3, 10, 30, 100, 300))
        # Faker has no Turkish towns or regions.
        kinds = ("last_name",) * 2 if self.language == "tr" else ("city", "administrative_unit")
        cities, region = _stock(self.locale, kinds[0]), self.pool(kinds[1], self.pick((1, 5, 30)))
        lat, lon, spread = self.rng.uniform(-35, 58), self.rng.uniform(-120, 130), self.pick((0.5, 4))
        towns = [
            {
                "city": city,
                "region": region(),
                "_postcode": self.code(_POSTCODES.get(self.locale, "#####")),
                "_area": self.pick(DIALLING[self.locale][2].split()),
                "_centre": f"{self.rng.gauss(lat, spread)} {self.rng.gauss(lon, spread)}",
            }
            for city in self.rng.sample(cities, min(count, len(cities)))
        ]
        return self.zipf(towns, self.rng.uniform(0.5, 1.5))

    @cached_property
    def street(self) -> Callable[[], str]:
        count = max(12, min(2000, int(self.rows * self.pick((0.03, 0.2, 1)))))
        stems = (self.pick((self.family, self.word, self.rare))().capitalize() for _ in range(count))
        return self.zipf([self.term("streets").format(stem) for stem in stems], 0.5)

    @cached_property
    def flats(self) -> float:
        return self.pick((0, 0, 0.1, 0.4))

    def flat(self, number: int) -> str:
        kind = self.listed("flats")[self.rows % len(self.listed("flats"))]
        return f"{number}{kind}" if self.unspaced else f"{kind} {number}"

    def address(self, town: Record | None = None, street: str = "") -> Record:
        """The postcode follows from the town and street, so these columns depend on each other."""
        town, street = town or self.town(), street or self.street()
        base, mark = town["_postcode"], zlib.crc32(street.encode())
        ending = chr(65 + mark % 26) + chr(65 + mark // 26 % 26) if base[-1].isalpha() else f"0{mark % 6}"
        return {key: town[key] for key in ("city", "region", "_postcode", "_area", "_centre")} | {
            "street": street,
            "number": str(
                int(self.pick((40, 200, 3000 if self.locale == "en_US" else 90)) * self.rng.random()) + 1
            ),
            "flat": self.flat(self.between(1, 30)) if self.chance(self.flats) else "",
            "postcode": base[:-2] + ending,
        }

    def phone(self, area: str = "") -> str:
        *_, mobiles, digits = DIALLING[self.locale]
        area = area or self.pick(mobiles.split())
        least = 10 ** (digits - len(area) - 1)
        return f"{area}{self.between(2 * least, 10 * least - 1)}"
