"""People's names, whole or in parts."""

import re
from functools import cache

from pgentity_engine.matching.columns.column import Column
from pgentity_engine.matching.columns.kinds.common_names import FAMILY_NAMES, HAN_FAMILY_NAMES, given_names
from pgentity_engine.matching.columns.kinds.kind import Kind
from pgentity_engine.matching.columns.kinds.text import LISTS
from pgentity_engine.matching.columns.sample import Sample, names
from pgentity_engine.matching.columns.spelling.blanks import COMMON, phrases
from pgentity_engine.matching.columns.spelling.phrases import LATER, OPENING, Phrases, listed
from pgentity_engine.matching.columns.spelling.wording import with_and

_GIVEN = names(
    """firstname givenname givennames forename forenames fname christianname middlename nickname preferredname
    vorname prenom voornaam imie fornamn fornavn etunimi jmeno imya primernombre firstnm"""
)
_FAMILY = names(
    """lastname surname familyname lname maiden maidenname nachname familienname geburtsname nomdefamille
    apellido apellidos cognome sobrenome apelido achternaam nazwisko efternamn etternavn efternavn sukunimi
    prijmeni soyad soyadi familiya lastnm"""
)
_GIVEN_ALONE, _FAMILY_ALONE = names("first given middle fn"), names("last family ln sn")
_WHOLE = names(
    """personname contactname patient person employee student actor director applicant
    nombrecompleto nomecompleto nomcomplet xingming ansprechpartner"""
)
_BOTH = names("fullname firstand firstlast namesurname nomprenom nombrey imiei")
_BARE = names("name nom nombre nome naam namn navn")
_ANY_NAME = _BARE | names("customer client contact owner member kunde cliente")
_NAME = re.compile(r"[^0-9@]{1,60}$")
_HAN = re.compile(rf"[{HAN_FAMILY_NAMES}] ?[\u4e00-\u9fff]{{1,3}}$")
_INVERTED = re.compile(r"(?<![^\x1f])([^,\x1f]+),(?! *(?:[js]n?r|i+|iv|esq|ph|md)\b)([^,\x1f]+)(?=\x1f)")
_HONORIFICS = """: mr, mrs, ms, miss, mx, dr, prof, professor, doctor, sir, dame, rev, revd, herr, frau, dipl
    ing, mme, mlle, monsieur, madame, sra, srta, senor, senora, dott, dott ssa, sig ra, dhr, mevr, mr and
    mrs"""
_TITLES = frozenset(listed(_HONORIFICS))
_ENDINGS = (
    "vich",
    "ovna",
    "evna",
    "wicz",
    "czyk",
    "owski",
    "owska",
    "sson",
    "oglu",
    "escu",
    "enko",
    "poulos",
)
_SHAPE = re.compile(r"[-a-z.]+,?(?: [-a-z.]+){1,4}$")
_SUFFIXES = "jr: junior, jnr; sr: senior, snr; 2: ii, 2nd; 3: iii, 3rd; 4: iv, 4th; : phd, ph d, esq"


def _share(sample: Sample, known: frozenset[str]) -> float:
    """Of the distinct values, so that a town called Florence on every row proves nothing."""
    distinct = {tuple(words) for words in sample.words}
    found = sum(not known.isdisjoint(words) for words in distinct)
    return found / len(distinct) if found > 1 or (len(sample.words) < 4 and found) else 0


def _share_led_by_name(sample: Sample) -> float:
    distinct, known = {tuple(words) for words in sample.words}, given_names() | FAMILY_NAMES | _TITLES
    found = sum(words[0] in known or words[-1] in known or words[-1].endswith(_ENDINGS) for words in distinct)
    return found / len(distinct) if found > 2 else 0


def _is_part(sample: Sample) -> bool:
    return sample.length < 3 and sample.allows(_NAME, 0.7) and not sample.named(_BOTH)


def _is_given_name(sample: Sample) -> bool:
    if not _is_part(sample) or sample.named(_FAMILY) or sample.called(_FAMILY_ALONE):
        return False
    if sample.named(_GIVEN) or sample.called(_GIVEN_ALONE):
        return True
    return sample.length < 1.5 and _share(sample, given_names()) >= max(0.4, _share(sample, FAMILY_NAMES))


def _is_family_name(sample: Sample) -> bool:
    if not _is_part(sample):
        return False
    if sample.named(_FAMILY) or sample.called(_FAMILY_ALONE):
        return True
    return sample.length < 1.5 and _share(sample, FAMILY_NAMES) >= 0.15


def _is_person_name(sample: Sample) -> bool:
    if sample.named(LISTS) or sample.length > 4.5 or not sample.allows(_NAME, 0.8):
        return False
    if 2 * sum(bool(_HAN.match(value)) for value in sample.raw) > len(sample.raw):
        return True
    share = max(_share(sample, given_names()), _share(sample, FAMILY_NAMES))
    if sample.named(_WHOLE | _BOTH):
        return share > 0.1 or (sample.variety > 0.3 and sample.length >= 1.5) or not sample.values
    # No list has most names of most countries, so a few are enough where all values are shaped like names.
    if sample.mostly(_SHAPE, 0.9) and _share_led_by_name(sample) >= (
        0.12 if sample.named(_ANY_NAME) else 0.2
    ):
        return True
    return sample.length >= 1.5 and share >= (0.3 if sample.named(_ANY_NAME) else 0.45)


def other_halves(kinds: dict[str, str], samples: dict[str, Sample]) -> dict[str, str]:
    """Beside a `Vorname`, `Name` is the family name, and beside a `cognome`, `nome` is the given name."""
    missing = {GIVEN_NAME.name, FAMILY_NAME.name}.difference(kinds.values())
    if len(missing) != 1:
        return {}
    return {
        name: min(missing)
        for name, sample in samples.items()
        if sample.called(_BARE) and kinds[name] in ("title", "category") and sample.length < 2
    }


def _rewrite(text: str, column: Column) -> str:
    return with_and(text)


def _rewrite_whole(text: str, column: Column) -> str:
    """`Smith, Jane` is `Jane Smith`, so that the first word is a given name."""
    return with_and(_INVERTED.sub(r"\2 \1", text) if "," in text else text)


@cache
def _phrases() -> Phrases:
    return listed(_HONORIFICS, OPENING) | listed(_SUFFIXES, LATER) | listed("st: saint")


_NOBODY = COMMON + phrases(
    """none, no name, noname, anonymous, anon, anonym, name, test, xxx, fnu, lnu, nmn, firstname, lastname,
    first name, last name, unknown unknown, test test, test user, null null, none none, n a n a, withheld"""
)
GIVEN_NAME = Kind("given_name", _is_given_name, _rewrite, _phrases, (*_NOBODY, "null"))
FAMILY_NAME = Kind("family_name", _is_family_name, _rewrite, _phrases, _NOBODY)
PERSON_NAME = Kind("person_name", _is_person_name, _rewrite_whole, _phrases, (*_NOBODY, "null", "na", "nan"))
