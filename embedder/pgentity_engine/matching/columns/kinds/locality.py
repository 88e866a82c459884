"""Towns, regions and countries."""

import re
from functools import cache

from pgentity_engine.matching.columns.kinds.kind import Kind
from pgentity_engine.matching.columns.sample import Sample, names
from pgentity_engine.matching.columns.spelling.blanks import COMMON
from pgentity_engine.matching.columns.spelling.phrases import ALONE, Phrases, listed
from pgentity_engine.matching.columns.spelling.wording import common_phrases, rewrite_words

_NAMES = names(
    """city town village suburb locality municipality borough district county province region state country
    place birthplace neighbourhood neighborhood ort stadt wohnort gemeinde bundesland land kreis ville commune
    pays departement ciudad municipio localidad poblacion provincia pais citta comune paese cidade bairro
    plaats woonplaats gemeente miasto miejscowosc mesto obec stad sehir ilce gorod chengshi"""
)
_PLACE = re.compile(r"[^0-9]*[a-z]{2}")
_COUNTRIES = """us: usa, u s, u s a, united states, united states of america;
    gb: uk, u k, gbr, united kingdom, great britain"""


def _detect(sample: Sample) -> bool:
    return sample.named(_NAMES) and sample.length <= 5 and sample.allows(_PLACE)


@cache
def _phrases() -> Phrases:
    return common_phrases() | listed("mt: mount; ft: fort; ste: sainte") | listed(_COUNTRIES, ALONE)


LOCALITY = Kind("locality", _detect, rewrite_words, _phrases, (*COMMON, "null", "none"))
