"""Candidate generation: lists the entities that a name might mean, and compares their titles with it."""

from functools import lru_cache, partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import OSA, Indel, LCSseq, Prefix

from pgentity_engine.linking.catalogue.aliases import Aliases
from pgentity_engine.linking.catalogue.entities import Catalogue
from pgentity_engine.linking.mentions.spelling import TrigramIndex
from pgentity_engine.linking.text import words
from pgentity_engine.linking.text.words import abbreviates, acronym_of, key_of, letters_of, stems_of

MAX_CANDIDATES = 30
#: The layout of `Candidates.features`.
TITLE_FEATURES = """exact long_form alias_rank alias_similarity alias_stems same_title same_plain_title
    as_written as_written_after_first same_letters same_stems abbreviation similarity prefix subsequence
    name_stems_shared title_stems_shared same_first_stem same_last_stem acronym qualified lower_case_title
    title_words title_has_number number_missing""".split()  # noqa: SIM905
_LONG_FORM, _laid_out = TITLE_FEATURES.index("long_form"), itemgetter(*TITLE_FEATURES)
#: How many candidates come from similar names, when the name is an alias and when it is not.
_SIMILAR_TO_ALIAS, _SIMILAR_TO_OTHER = 3, 24
_NEAREST_KEYS = 24
#: Of those, how many a misspelling is looked for among.
_LIKELY_KEYS = 8
_PER_SIMILAR_KEY, _PER_ACRONYM, _PER_LONG_FORM = 4, 6, 3
_CACHED = 1 << 15


class Candidates(NamedTuple):
    entities: np.ndarray
    #: Each one's row in the alias table, or -1 where the name is not among its aliases.
    rows: np.ndarray
    features: np.ndarray

    @property
    def named(self) -> list[int]:
        """The entities that have the name among their aliases."""
        return self.entities[self.rows >= 0].tolist()

    @property
    def is_short_form(self) -> bool:
        """Whether the text has given a longer name that this one may stand for."""
        return bool(self.features[:, _LONG_FORM].any())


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
        plain, whole = words.plain_title(title), _Spelled.of(title)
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
        popularity, use = catalogue.popularity_z[best], np.log1p(aliases.entity_documents[best])
        index = TrigramIndex(names.keys, 1 + 0.05 * (popularity.clip(0, 3) + use.clip(0, 3)))
        self._nearest = lru_cache(_CACHED)(partial(index.nearest, count=_NEAREST_KEYS))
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

    def _find(self, name: str, long_forms: tuple[str, ...] = (), hidden: int | None = None) -> Candidates:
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
        limit = len(routes) + (_SIMILAR_TO_ALIAS if exact else _SIMILAR_TO_OTHER)
        # A crowded name has no room for similar ones, which are slow to find.
        for place, key in enumerate(self._similar_keys(spelled.key) if len(routes) < MAX_CANDIDATES else ()):
            if len(routes) >= limit:
                break
            for row in names.rows(key)[: _PER_SIMILAR_KEY * (1 if exact or place > 1 else 3)]:
                routes.setdefault(int(entities[row]), _Route(False, key, place))
        chosen, titles = list(routes)[: min(limit, MAX_CANDIDATES)], self.catalogue.titles
        # Namesakes compare alike, and are measured once.
        alike: dict[tuple[str, _Route], int] = {}
        which = [alike.setdefault((titles[entity], routes[entity]), len(alike)) for entity in chosen]
        compared = [_laid_out(_compare(name, spelled, self._title(title), route)) for title, route in alike]
        features = np.array(compared, np.float32).reshape(-1, len(TITLE_FEATURES))[which]
        rows = np.array([exact.get(entity, -1) for entity in chosen], np.int64)
        return Candidates(np.array(chosen, np.int64), rows, features)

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
                score = Indel.normalized_similarity(key, other) + 0.3 * shared
                score += 0.3 if abbreviates(stems, other_stems) else 0
                if score >= 0.6:
                    scored.append((0.01 * place - score, other))
        return [other for _, other in sorted(scored)]

    def title(self, entity: int) -> _Title:
        return self._title(self.catalogue.titles[entity])


def _compare(written: str, name: _Spelled, titled: _Title, route: _Route) -> dict[str, float]:
    title, plain, whole = titled
    shared, length = len(set(name.stems).intersection(whole.stems)), max(len(name.letters), 1)
    return {
        "exact": route.exact,
        "long_form": route.long_form,
        "alias_rank": 0 if route.exact else 1 / (1 + route.place),
        "alias_similarity": Indel.normalized_similarity(name.key, route.key),
        "alias_stems": not route.exact and name.stems == stems_of(route.key),
        "same_title": name.key == whole.key,
        "same_plain_title": name.key == plain.key,
        "as_written": written == title,
        # Titles tend to begin with a capital whether or not they are proper names.
        "as_written_after_first": written[1:] == title[1:],
        "same_letters": name.letters == plain.letters,
        "same_stems": name.stems == plain.stems,
        "abbreviation": abbreviates(name.stems, plain.stems),
        "similarity": Indel.normalized_similarity(name.letters, plain.letters),
        "prefix": Prefix.similarity(name.letters, plain.letters) / length,
        "subsequence": LCSseq.similarity(name.letters, whole.letters) / length,
        "name_stems_shared": shared / max(len(name.stems), 1),
        "title_stems_shared": shared / max(len(plain.stems), 1),
        "same_first_stem": name.stems[:1] == plain.stems[:1],
        "same_last_stem": name.stems[-1:] == plain.stems[-1:],
        "acronym": name.letters == acronym_of(plain.key),
        "qualified": plain is not whole,
        "lower_case_title": title[1:].islower(),
        "title_words": min(len(plain.stems), 6) / 3,
        "title_has_number": bool(whole.numbers),
        "number_missing": bool(name.numbers - whole.numbers),
    }
