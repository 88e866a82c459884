"""Rewrites columns of dates as ISO dates, so that `5 March 2020` meets `2020-03-05`."""

import re
from collections.abc import Sequence
from functools import lru_cache

from pgentity_engine.protocol.wire import SEPARATOR

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_YEAR = r"(?P<year>[12]\d{3})\b"
_FORMS = [
    re.compile(r"\s*(?:[a-z]{3,9},? )?" + form, re.ASCII | re.IGNORECASE)
    for form in (
        rf"{_DAY}(?: of)?[-./ ]*{_MONTH}[-./, ]*{_YEAR}",
        rf"{_MONTH}[-./ ]*{_DAY}[-./, ]+{_YEAR}",
        rf"(?P<month>\d\d?)[-./](?P<day>\d\d?)[-./]{_YEAR}",
    )
]
_SAMPLE = 300


def date_columns(records: Sequence[str]) -> dict[int, bool]:
    """The columns in which many values are dates in need of rewriting, and whether days come first."""
    found = {}
    sample = records[:: len(records) // _SAMPLE + 1]
    values, width = SEPARATOR.join(sample).split(SEPARATOR), sample[0].count(SEPARATOR) + 1 if sample else 0
    for column in range(width):
        filled = [*filter(None, values[column::width])]
        # Most columns are not dates, and a few values show it.
        if not any(map(_match, filled[:20])):
            continue
        dates = [date for date in map(_match, filled) if date]
        numeric = [date for date in dates if date["month"].isdigit()]
        day_first = sum((int(date["month"]) > 12) - (int(date["day"]) > 12) for date in numeric)
        if len(dates) * 5 > len(filled):
            found[column] = day_first > 0 if day_first else any("." in date[0] for date in numeric)
    return found


def with_iso_dates(records: Sequence[str], columns: dict[int, bool]) -> Sequence[str]:
    if not columns:
        return records
    rows = [record.split(SEPARATOR) for record in records]
    for column, day_first in columns.items():
        for row in rows:
            row[column] = _iso(row[column], day_first)
    return [SEPARATOR.join(row) for row in rows]


def _match(value: str) -> re.Match[str] | None:
    return _FORMS[0].match(value) or _FORMS[1].match(value) or _FORMS[2].match(value)


@lru_cache(maxsize=1 << 16)
def _iso(value: str, day_first: bool) -> str:
    if not (date := _match(value)):
        return value
    day = int(date["day"])
    if date["month"].isdigit():
        month = int(date["month"])
        if month > 12 or (day_first and day <= 12):
            month, day = day, month
    else:
        month = _MONTHS.index(date["month"].lower()) + 1
    return f"{date['year']}-{month:02}-{day:02}{value[date.end() :]}"
