"""Writes dates as ISO does, so that `5 March 2020` meets `2020-03-05`."""

import re
from functools import lru_cache

from pgentity_engine.protocol.wire import SEPARATOR

_NAMES = [
    "january jan januar janner janvier janv enero ene gennaio gen janeiro januari stycznia ocak yanvarya",
    "february feb febr februar fevrier fevr fev febrero febbraio fevereiro februari lutego subat fevralya",
    "march mar marz maerz mrz mars marzo marco maart mrt marts marca mart marta maret",
    "april apr avril avr abril abr aprile kwietnia nisan aprelya",
    "may mai mayo maggio mag maio mei maj maja mayis maya",
    "june jun juni juin junio giugno giu junho czerwca haziran iyunya",
    "july jul juli juillet juil julio luglio lug julho lipca temmuz iyulya",
    "august aug aout agosto ago augustus augusti sierpnia agustos avgusta agustus",
    "september sep sept septembre septiembre settembre set setembro wrzesnia eylul sentyabrya",
    "october oct oktober okt octobre octubre ottobre ott outubro out pazdziernika ekim oktyabrya",
    "november nov novembre noviembre novembro listopada kasim noyabrya",
    "december dec dezember dez decembre diciembre dic dicembre dezembro desember grudnia aralik dekabrya",
]
MONTHS = {name: month for month, names in enumerate(_NAMES, 1) for name in names.split()}

_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|o)?"
_NAMED = r"(?P<month>[a-z]{3,12})"
_YEAR, _ANY_YEAR = r"(?P<year>[12]\d{3})", r"(?P<year>[12]\d{3}|\d\d(?!:))"


def _forms(*forms: str) -> list[re.Pattern[str]]:
    return [re.compile(rf"(?<![0-9a-z])(?<!\d[-./]){form}(?!\d|[./]\d|[a-su-z])", re.ASCII) for form in forms]


def _with_year(year: str) -> list[str]:
    return [
        rf"{_YEAR}(?P<mark>[-./])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        rf"(?P<one>\d\d?)(?P<mark>[-./]) ?(?P<two>\d\d?)(?P=mark) ?{year}",
        rf"{_DAY}(?: of\b| de\b)?[-./ ]{{0,2}}{_NAMED}[-./, ]{{0,2}}(?:del? )?{year}",
        rf"{_NAMED}[-./ ]{{0,2}}{_DAY}[-./, ]{{1,2}}{year}",
    ]


_IN_TEXT = _forms(*_with_year(_YEAR))
# In a column of dates, less is needed to be sure of one.
_IN_DATES = _forms(
    *_with_year(_ANY_YEAR),
    rf"{_YEAR}[-./ ]{_NAMED}[-./ ]{_DAY}",
    rf"{_YEAR} ?(?:nian|nyeon) ?(?P<month>\d\d?) ?(?:yue|wol) ?(?P<day>\d\d?) ?(?:ri|il)",
    rf"^{_YEAR} ?(?P<month>\d\d) ?(?P<day>\d\d)",
    rf"^(?P<one>\d\d) ?(?P<two>\d\d) ?{_YEAR}$",
    rf"^{_NAMED}[-./, ]{{1,2}}(?:de )?{_YEAR}$",
    rf"^(?P<month>\d\d?)[-./]{_YEAR}$",
    rf"^{_YEAR}[-/](?P<month>\d\d?)$",
    r"^(?P<year>\d\d)$",
)
#: Finds the day and month of a date in digits, in whichever order they are.
NUMERIC = re.compile(
    r"([0-9](?<![0-9a-z./-][0-9])[0-9]?)([-./]) ?([0-9][0-9]?)\2 ?(?:[12][0-9])?[0-9]{2}(?![0-9])"
)
# A quick search for the few values in which `_IN_TEXT` may find something.
_HINT = re.compile(
    r"[0-9](?:[a-z]{0,2}+[-./, ]{0,2}+(?:[a-z]{2,12}+[-./, ]{0,2}+){0,3}(?<![0-9])[12][0-9]{3}"
    r"|[0-9]{3}[-./][0-9][0-9]?[-./][0-9])"
)
_WEEKDAY = re.compile(
    r"^(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?)[., ]+(?=\d{4}-)"
)
_CLOCK = re.compile(r"(?<![\d:])(\d\d?)(:\d\d(?::\d\d)?) ?([ap])\.?m\b\.?")


def dates_in_text(text: str, day_first: bool) -> str:
    pieces, done = [], 0
    while hint := _HINT.search(text, done):
        start, stop = text.rfind(SEPARATOR, 0, hint.start()) + 1, text.index(SEPARATOR, hint.start())
        value = text[start:stop]
        for form in _IN_TEXT:
            value = form.sub(lambda found: _iso(found, day_first, 0) or found[0], value)
        pieces += [text[done:start], value]
        done = stop
    return "".join([*pieces, text[done:]])


@lru_cache(maxsize=1 << 16)
def as_date(value: str, day_first: bool, last_year: int) -> str:
    """A year of two digits is the latest that is not after `last_year`. What is no date stays as it is."""
    bare = value.strip()
    for form in _IN_DATES:
        if (found := form.search(bare)) and (iso := _iso(found, day_first, last_year)):
            dated = _WEEKDAY.sub("", bare[: found.start()] + iso + bare[found.end() :])
            return _CLOCK.sub(_hours, dated) if "m" in dated else dated
    return value


def _hours(clock: re.Match[str]) -> str:
    return f"{int(clock[1]) % 12 + 12 * (clock[3] == 'p'):02}{clock[2]}"


def _iso(found: re.Match[str], day_first: bool, last_year: int) -> str | None:
    parts = found.groupdict()
    year = int(parts["year"])
    if year < 100:
        year = last_year - (last_year - year) % 100
    if "one" in parts:
        month, day = int(parts["one"]), int(parts["two"])
        if month > 12 or (day_first and day <= 12):
            month, day = day, month
    elif "month" in parts:
        month = int(parts["month"]) if parts["month"].isdigit() else MONTHS.get(parts["month"], 0)
        day = int(parts.get("day", 1))
    else:
        return str(year)
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return None
    return f"{year}-{month:02}-{day:02}" if "day" in parts or "one" in parts else f"{year}-{month:02}"
