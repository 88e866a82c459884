"""Columns of a few values, each of which many rows share."""

import re
from functools import cache

from pgentity_engine.matching.columns.column import Column
from pgentity_engine.matching.columns.kinds.kind import Kind
from pgentity_engine.matching.columns.kinds.text import TITLES
from pgentity_engine.matching.columns.sample import Sample, names
from pgentity_engine.matching.columns.spelling.blanks import COMMON
from pgentity_engine.matching.columns.spelling.phrases import ALONE, Phrases, listed
from pgentity_engine.matching.columns.spelling.wording import common_phrases, rewrite_words

_NAMES = names(
    """sex gender geschlecht sexe sexo sesso genero geslacht plec kon cinsiyet status type category kind class
    genre race ethnicity language currency colour color suffix prefix salutation anrede kategorie categorie
    categoria month day mes monat mois initial flag"""
)
_SEX = re.compile(r"sex|gender|geschlecht", re.IGNORECASE)
_LONE_W = re.compile(r"w(?<![^\x1f]w)(?=\x1f)")
_SAME = """m: male, man, mannlich, maennlich, masculin, masculino, maschio, maschile, homme, hombre,
    mezczyzna; f: female, woman, weiblich, feminin, femenino, feminino, femmina, femminile, femme, mujer,
    vrouw, kobieta, false; t: true"""


def _detect(sample: Sample) -> bool:
    if sample.length > 5:
        return False
    filled, distinct = sample.counts.total(), len(sample.counts)
    if sample.named(_NAMES) and (filled < 30 or sample.variety < 0.5):
        return True
    # A few products or payees, each on many rows, are still compared as names.
    if sample.named(TITLES) and sample.length >= 2:
        return False
    return (0 < distinct <= 3 and filled >= 3 * distinct + 2) or 0 < distinct <= min(filled / 8, 30)


def _rewrite(text: str, column: Column) -> str:
    # Only here, as another column may have both W and F.
    return rewrite_words(_LONE_W.sub("f", text) if _SEX.search(column.name) else text, column)


@cache
def _phrases() -> Phrases:
    return common_phrases() | listed(_SAME, ALONE)


CATEGORY = Kind("category", _detect, _rewrite, _phrases, (*COMMON, "null", "nan"))
