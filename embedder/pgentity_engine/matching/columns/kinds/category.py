"""Columns of a few values, each of which many rows share."""

from functools import cache

from pgentity_engine.matching.columns.kinds.kind import Kind
from pgentity_engine.matching.columns.sample import Sample, names
from pgentity_engine.matching.columns.spelling.blanks import COMMON
from pgentity_engine.matching.columns.spelling.phrases import ALONE, Phrases, listed
from pgentity_engine.matching.columns.spelling.wording import common_phrases, rewrite_words

_NAMES = names(
    """sex gender geschlecht sexe sexo sesso genero geslacht plec kon cinsiyet status type category kind class
    genre race ethnicity language currency colour color suffix prefix salutation anrede kategorie categorie
    categoria month initial flag"""
)
# A lone W is no woman, as a column of sizes or directions may have both W and F.
_SAME = """m: male, man, mannlich, maennlich, masculin, masculino, maschio, maschile, homme, hombre,
    mezczyzna; f: female, woman, weiblich, feminin, femenino, feminino, femmina, femminile, femme, mujer,
    vrouw, kobieta, false; t: true"""


def _detect(sample: Sample) -> bool:
    if sample.length > 5:
        return False
    filled, distinct = sample.counts.total(), len(sample.counts)
    if sample.named(_NAMES) and (filled < 30 or sample.variety < 0.5):
        return True
    return (0 < distinct <= 3 and filled >= 3 * distinct + 2) or 0 < distinct <= min(filled / 8, 30)


@cache
def _phrases() -> Phrases:
    return common_phrases() | listed(_SAME, ALONE)


CATEGORY = Kind("category", _detect, rewrite_words, _phrases, (*COMMON, "null", "nan"))
