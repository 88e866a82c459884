"""Titles, longer text, and whatever no other kind claims."""

import re

from pgentity_engine.matching.columns.kinds.kind import Kind
from pgentity_engine.matching.columns.sample import Sample, names
from pgentity_engine.matching.columns.spelling.blanks import COMMON, DOUBTFUL, EXPORTED
from pgentity_engine.matching.columns.spelling.wording import common_phrases, rewrite_words

TITLES = names(
    """title titel titre titulo titolo tytul name nom nombre nome naam nazwa namn navn nazvanie bezeichnung
    product produkt produit producto prodotto item artikel article album song track film movie book label
    headline subject libelle designation"""
)
_PROSE = names(
    """description desc descr beschreibung descripcion descrizione descricao omschrijving opis notes note
    comment comments remarks summary abstract body review bio details bemerkung kommentar commentaire"""
)
LISTS = names(
    """authors author coauthors actors starring cast editors writers inventors members autoren auteurs autores
    autori tags keywords synonyms aliases names tracks"""
)
_WORDY = re.compile(r".*?[a-z]{2}", re.DOTALL)


def _is_free_text(sample: Sample) -> bool:
    if sample.named(LISTS) or (sample.named(TITLES) and not sample.named(_PROSE)):
        return False
    return sample.length > (12 if sample.named(_PROSE) else 25)


def _is_title(sample: Sample) -> bool:
    if sample.named(LISTS) or not sample.allows(_WORDY):
        return False
    return sample.named(TITLES) or (sample.length >= 3 and sample.variety > 0.6)


FREE_TEXT = Kind("free_text", _is_free_text, rewrite_words, common_phrases)
# These may hold people's names, so the table must show that `Null` is none.
_NO_NAME = tuple(blank for blank in COMMON + DOUBTFUL if blank not in EXPORTED)
TITLE = Kind("title", _is_title, rewrite_words, common_phrases, _NO_NAME)
TEXT = Kind("text", lambda sample: True, rewrite_words, common_phrases, _NO_NAME)
