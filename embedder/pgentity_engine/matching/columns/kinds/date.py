"""Dates and years, and those of birth."""

import re

import numpy as np

from pgentity_engine.core.compiled import kernel, step
from pgentity_engine.matching.columns.column import Column
from pgentity_engine.matching.columns.kinds.kind import Kind
from pgentity_engine.matching.columns.sample import Sample, names, spaced_out
from pgentity_engine.matching.columns.spelling.blanks import COMMON, DOUBTFUL, WORDS, phrases
from pgentity_engine.matching.columns.spelling.calendar import as_date
from pgentity_engine.matching.columns.spelling.decimals import without_float_tail
from pgentity_engine.matching.columns.words import Words, integer
from pgentity_engine.protocol.wire import SEPARATOR

_BIRTH = names(
    """birth born dob yob birthdate birthday birthyear dateofbirth bday bdate geburtsdatum geburtstag
    geburtsjahr geboren geb gebdat naissance ddn nacimiento nascimento nascita nasc nac geboortedatum
    geboortejaar urodzenia narozeni fodelsedatum fodselsdato dogum rozhdeniya chusheng shengri"""
)
_NAMES = names(
    """date day year yr dt time timestamp datum jahr tag annee jour fecha ano anio anno data jaar rok tarih
    yil god riqi released published founded since until expiry due death died dod"""
)
_PARTS = names("month day mm dd monat tag mois jour mes dia mese giorno maand dag")
_ISO = re.compile(r"([12][0-9]{3})-[01][0-9](?:-[0-3][0-9](?:[ t][0-9].{0,30}| [gr]\.?)?)?$")
_YEAR = re.compile(r"\(?(1[0-9]{3}|20[0-9]{2})(?:\.0)?[).,;]*$")
_RECENT_YEAR = re.compile(r"(?:19[0-9]{2}|20[0-4][0-9])(?:\.0)?$")
_SOME_DIGITS = re.compile(r"[^0-9]{0,24}[0-9].{1,40}$")
_NOT_ISO = re.compile(r"\x1f(?![0-9]{4}(?:-[0-9]{2}-[0-9]{2}(?:[ t][0-9:.+z-]*)?)?\x1f|\x1f|$)")
_BEFORE_TIME = re.compile(r"t(?<=-[0-9]{2}t)(?=[0-9])")
_MIDNIGHT = re.compile(r" (?<=-[0-9]{2} )00?:00(?::00(?:\.0+)?)?(?:z|\+00(?::?00)?)?(?=\x1f)")
# Fixed, so that a table reads the same in any year.
_LAST_YEAR, _LAST_BIRTH = 2049, 2029


def _years(sample: Sample, named: bool) -> list[int]:
    """The years of the values, in order, or none unless the values are dates."""
    if not sample.mostly(_SOME_DIGITS, 0.5):
        return []
    values = spaced_out(sample.values, 40)
    if not named and sample.mostly(_RECENT_YEAR, 0.95) and len(set(values)) > 1:
        named = True
    found = [
        _ISO.match(date := as_date(value, False, _LAST_BIRTH)) or (named and _YEAR.match(date))
        for value in values
        if len(value) > 2
    ]
    years = sorted(int(date[1]) for date in found if date)
    # Years of two digits count only beside longer ones.
    return years if len(years) >= max((0.5 if named else 0.8) * len(found), 0.2 * len(values)) else []


def _is_birth_date(sample: Sample) -> bool:
    if sample.named(_BIRTH):
        return bool(_years(sample, True)) if sample.values else not sample.named(_PARTS)
    if sample.named(_NAMES) or len(years := _years(sample, False)) < 8:
        return False
    early, middle, late = (years[len(years) * tenths // 10] for tenths in (1, 5, 9))
    return late - early >= 25 and 1920 <= middle <= 2000


def _is_date(sample: Sample) -> bool:
    return bool(_years(sample, sample.named(_NAMES))) if sample.values else sample.named(_NAMES)


def _rewrite(text: str, column: Column) -> str:
    text = without_float_tail(text)
    if _NOT_ISO.search(SEPARATOR + text):
        values, last = text.split(SEPARATOR), _LAST_BIRTH if column.kind == "birth_date" else _LAST_YEAR
        dates = {
            value: as_date(value, column.day_first, last) if _NOT_ISO.match(f"\x1f{value}\x1f") else value
            for value in set(values)
        }
        text = SEPARATOR.join(map(dates.__getitem__, values))
    return _MIDNIGHT.sub("", _BEFORE_TIME.sub(" ", text))


@kernel
def count_days(words: Words, columns: np.ndarray) -> None:
    """Sets the numbers of these columns to days since 1970."""
    for first in range(0, len(words.numbers), words.columns):
        for column in columns:
            value = first + column
            words.numbers[value] = _days(words, words.values[value], words.values[value + 1])


@step
def _days(words: Words, first: int, stop: int) -> float:
    """A bare year or month counts as its middle."""
    count = stop - first
    if not count or words.starts[first + 1] - words.starts[first] != 4:
        return np.nan
    year = integer(words, first)
    month = integer(words, first + 1) if count > 1 else 7
    day = integer(words, first + 2) if count > 2 else 15 if count == 2 else 1
    if year < 1 or not 1 <= month <= 12 or not 1 <= day <= 31:
        return np.nan
    # Years that start in March put the leap day last.
    year, month = (year, month - 3) if month > 2 else (year - 1, month + 9)
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 719469
    seconds, unit = 0, 3600
    for word in range(first + 3, min(first + 6, stop) if count > 4 else 0):
        part = integer(words, word)
        if not 0 <= part < (24 if unit == 3600 else 60):
            break
        seconds, unit = seconds + part * unit, unit // 60
    return days + seconds / 86400


_LISTED = (
    COMMON
    + DOUBTFUL
    + WORDS
    + phrases(
        """0, 0000, 9999, 0000-00-00, 00/00/0000, 00000000, 99999999, 99/99/9999, 0001-01-01, 01/01/0001,
        1753-01-01, 1899-12-30, 1899-12-31, 1900-01-01, 2099-12-31, 2999-12-31, 9999-01-01,
        9999-09-09, 9999-12-31, 9999-12-31 23:59:59, 99991231, 12/31/9999, 31/12/9999, infinity, nat"""
    )
)
BIRTH_DATE = Kind("birth_date", _is_birth_date, _rewrite, None, _LISTED, personal=True, dated=True)
# People were born on the first day of 1970, but little else was recorded on it.
DATE = Kind("date", _is_date, _rewrite, None, (*_LISTED, "1970-01-01"), dated=True)
