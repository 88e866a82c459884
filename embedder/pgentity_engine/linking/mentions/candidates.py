"""Lists the entities that a name might mean, and measures how well each one's title fits it."""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import OSA, Indel, LCSseq, Prefix

from pgentity_engine.linking.catalogue.aliases import Aliases
from pgentity_engine.linking.catalogue.entities import Catalogue
from pgentity_engine.linking.mentions.spelling import Spellings
from pgentity_engine.linking.text.words import (
    abbreviates,
    acronym_of,
    key_of,
    letters_of,
    plain_title,
    stems_of,
)

MAX_CANDIDATES = 30
FIT_FEATURES = 25
#: How many candidates come from similar names, when the name is an alias and when it is not.
_SIMILAR = 3, 24
_NEAREST_KEYS = 24
#: Of those, how many a misspelling is looked for among.
_LIKELY_KEYS = 8
_PER_SIMILAR_KEY = 4
_PER_ACRONYM = 6
_PER_LONG_FORM = 3
_CACHED = 1 << 15


class Candidates(NamedTuple):
    entities: np.ndarray
    #: Each one's row in the alias table, or -1 where the name is not among its aliases.
    rows: np.ndarray
    fit: np.ndarray

    @property
    def named(self) -> list[int]:
        """The entities that have the name among their aliases."""
        return self.entities[self.rows >= 0].tolist()

    @property
    def is_short_form(self) -> bool:
        """Whether the text has given a longer name that this one may stand for."""
        return bool(self.fit[:, 1].any())


class _Spelled(NamedTuple):
    """A name, in the forms that are compared."""

    key: str
    letters: str
    stems: list[str]
    numbers: frozenset[str]

    @classmethod
    def of(cls, name: str) -> "_Spelled":
        key = key_of(name)
        return cls(key, letters_of(key), stems_of(key), frozenset(filter(str.isdecimal, key.split())))


class _Title(NamedTuple):
    #: Without its qualifier, as written and as spelled.
    written: str
    plain: _Spelled
    whole: _Spelled

    @classmethod
    def of(cls, title: str) -> "_Title":
        plain, whole = plain_title(title), _Spelled.of(title)
        return cls(plain, whole if plain == title else _Spelled.of(plain), whole)


class _Route(NamedTuple):
    """How an entity became a candidate."""

    #: Whether the name is one of its aliases.
    exact: bool = False
    #: The alias that led to it, and that alias's place among the similar ones.
    key: str = ""
    place: int = 0
    long_form: bool = False


class CandidateFinder:
    """Names repeat, so every answer is cached."""

    def __init__(self, catalogue: Catalogue, aliases: Aliases) -> None:
        self.catalogue, self.aliases = catalogue, aliases
        names = aliases.names
        best = names.entities.values[names.entities.bounds[:-1]]
        renown = catalogue.fame[best].clip(0, 3) + np.log1p(aliases.entity_documents[best]).clip(0, 3)
        spellings = Spellings(names.keys, 1 + 0.05 * renown)
        self._nearest = lru_cache(_CACHED)(partial(spellings.nearest, count=_NEAREST_KEYS))
        self.find = lru_cache(_CACHED)(self._find)
        self._title = lru_cache(4 * _CACHED)(_Title.of)
        self._similar_keys = lru_cache(_CACHED)(self._search)

    def is_misspelling(self, key: str) -> bool:
        """Whether an alias differs only in punctuation, by a plural, or by a slip in a long name."""
        letters = letters_of(key)
        slips = 0 if len(letters) < 6 else 1 if len(letters) < 12 else 2
        keys = self.aliases.names.keys
        for other in (letters_of(keys[number]) for number in self._nearest(key)[:_LIKELY_KEYS]):
            if letters == other + "s" or OSA.distance(letters, other, score_cutoff=slips) <= slips:
                return len(other) > 3
        return False

    def _find(self, name: str, long_forms: tuple[str, ...] = (), hidden: int = -1) -> Candidates:
        """`long_forms` are keys, given earlier in the text, that `name` may be short for.

        Training can have the `hidden` row of the alias table treated as if it were not there.
        """
        names, spelled = self.aliases.names, _Spelled.of(name)
        entities = names.entities.values
        exact = {int(entities[row]): row for row in names.rows(spelled.key)[:MAX_CANDIDATES] if row != hidden}
        routes = dict.fromkeys(exact, _Route(True, spelled.key))
        wider = {}
        for key in long_forms:
            for row in names.rows(key)[:_PER_LONG_FORM]:
                entity = int(entities[row])
                wider[entity] = routes.get(entity, _Route())._replace(long_form=True)
        # An entity that the text has already named goes first, so that a crowded alias cannot push it out.
        routes = wider | routes | wider
        if name.isupper():
            for row in self.aliases.acronyms.rows(spelled.letters)[:_PER_ACRONYM]:
                routes.setdefault(int(self.aliases.acronyms.entities.values[row]), _Route())
        limit = len(routes) + _SIMILAR[not exact]
        # A crowded name has no room for similar ones, which are slow to find.
        for place, key in enumerate(self._similar_keys(spelled.key) if len(routes) < MAX_CANDIDATES else ()):
            if len(routes) >= limit:
                break
            for row in names.rows(key)[: _PER_SIMILAR_KEY * (1 if exact or place > 1 else 3)]:
                routes.setdefault(int(entities[row]), _Route(False, key, place))
        chosen = list(routes)[: min(limit, MAX_CANDIDATES)]
        # Namesakes fit alike, and are measured once.
        alike: dict[tuple[str, _Route], int] = {}
        which = [alike.setdefault((self.catalogue.titles[it], routes[it]), len(alike)) for it in chosen]
        fit = [_fit(name, spelled, self._title(title), route) for title, route in alike]
        return Candidates(
            np.array(chosen, np.int64),
            np.array([exact.get(it, -1) for it in chosen], np.int64),
            np.array(fit, np.float32).reshape(-1, FIT_FEATURES)[which],
        )

    def _search(self, key: str) -> list[str]:
        """Other keys that resemble this one, the closest first."""
        if not key:
            return []
        keys, stems = self.aliases.names.keys, stems_of(key)
        own, scored = set(stems), []
        for place, number in enumerate(self._nearest(key)):
            if (other := keys[number]) != key:
                other_stems = stems_of(other)
                shared = len(own.intersection(other_stems)) / max(min(len(stems), len(other_stems)), 1)
                score = (
                    Indel.normalized_similarity(key, other)
                    + 0.3 * shared
                    + 0.3 * abbreviates(stems, other_stems)
                )
                if score >= 0.6:
                    scored.append((0.01 * place - score, other))
        return [other for _, other in sorted(scored)]

    def title(self, entity: int) -> _Title:
        return self._title(self.catalogue.titles[entity])


def _fit(written: str, name: _Spelled, titled: _Title, route: _Route) -> tuple[float, ...]:
    title, plain, whole = titled
    shared = len(set(name.stems).intersection(whole.stems))
    length = max(len(name.letters), 1)
    return (
        route.exact,
        route.long_form,
        0 if route.exact else 1 / (1 + route.place),
        Indel.normalized_similarity(name.key, route.key),
        not route.exact and name.stems == stems_of(route.key),
        name.key == whole.key,
        name.key == plain.key,
        written == title,
        # Titles tend to begin with a capital whether or not they are proper names.
        written[1:] == title[1:],
        name.letters == plain.letters,
        name.stems == plain.stems,
        abbreviates(name.stems, plain.stems),
        Indel.normalized_similarity(name.letters, plain.letters),
        Prefix.similarity(name.letters, plain.letters) / length,
        LCSseq.similarity(name.letters, whole.letters) / length,
        shared / max(len(name.stems), 1),
        shared / max(len(plain.stems), 1),
        name.stems[:1] == plain.stems[:1],
        name.stems[-1:] == plain.stems[-1:],
        name.letters == acronym_of(plain.key),
        plain is not whole,
        title[1:].islower(),
        min(len(plain.stems), 6) / 3,
        bool(whole.numbers),
        bool(name.numbers - whole.numbers),
    )
