"""Latitudes and longitudes, in degrees."""

import re

from pgentity_engine.matching.columns.column import Column
from pgentity_engine.matching.columns.kinds.kind import Kind
from pgentity_engine.matching.columns.sample import Sample, names
from pgentity_engine.matching.columns.spelling.blanks import COMMON, DOUBTFUL, WORDS
from pgentity_engine.matching.columns.spelling.decimals import plain_numbers

_NAMES = names(
    """lat latitude lon lng long longitude longtitude latitud longitud latitudine longitudine breitengrad
    langengrad breite laenge latlng latlon latlong coordinates coords coord geo gps"""
)
_DEGREES = r"[-+]?(?:1[0-8][0-9]|[0-9]{1,2})"
_ANY = re.compile(rf"(?:point ?)?[(\[]?{_DEGREES}(?:[.,][0-9]|deg|$)")
_EVIDENT = re.compile(rf"\(?{_DEGREES}\.[0-9]{{4,}}(?:, ?{_DEGREES}\.[0-9]{{4,}})?\)?$")
_NEAR_ZERO = re.compile(r"-?0\.")
# Folding has written the degree sign as `deg`, and dropped the sign of minutes.
_COMPASS = re.compile(
    r"\x1f([0-9]{1,3}(?:\.[0-9]+)?) ?(?:deg|d)? ?(?:([0-9]{1,2}(?:\.[0-9]+)?) ?)??"
    r'(?:([0-9]{1,2}(?:\.[0-9]+)?)" ?)?([nsew])(?=\x1f)'
)
_LAST_COMMA = re.compile(r",(?=[0-9]+\x1f)")
_LETTER = re.compile(r"[nsew]")


def _detect(sample: Sample) -> bool:
    if sample.named(_NAMES):
        return sample.allows(_ANY, 0.8)
    # Shares and scores have many decimals too.
    return sample.mostly(_EVIDENT, 0.8) and not sample.mostly(_NEAR_ZERO, 0.9)


def _rewrite(text: str, column: Column) -> str:
    if _LETTER.search(text):
        text = _COMPASS.sub(_in_degrees, "\x1f" + text)[1:]
    # No coordinate has thousands.
    return plain_numbers(_LAST_COMMA.sub(".", text), decimal_comma=False)


def _in_degrees(found: re.Match[str]) -> str:
    degrees = float(found[1]) + float(found[2] or 0) / 60 + float(found[3] or 0) / 3600
    return f"\x1f{-degrees if found[4] in 'sw' else degrees:.6f}"


_NOWHERE = ("0", "0 0", "0.0 0.0", "0.000000 0.000000", "point(0 0)", "999", "9999")
COORDINATE = Kind("coordinate", _detect, _rewrite, placeholders=COMMON + DOUBTFUL + WORDS + _NOWHERE)
