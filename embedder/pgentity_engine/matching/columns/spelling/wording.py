"""The rules that all columns of words share, so that they meet whichever kinds they were taken for."""

import re
from functools import cache

from pgentity_engine.matching.columns.column import Column
from pgentity_engine.matching.columns.spelling.calendar import dates_in_text
from pgentity_engine.matching.columns.spelling.decimals import without_float_tail
from pgentity_engine.matching.columns.spelling.legal_forms import legal_forms
from pgentity_engine.matching.columns.spelling.numerals import numerals
from pgentity_engine.matching.columns.spelling.phrases import LATER, Phrases, listed
from pgentity_engine.matching.columns.spelling.quantities import with_one_unit

# To the long form, which a slip or a cut-off field still resembles.
_ABBREVIATIONS = """international: intl, internatl; national: natl; brothers: bros; gebruder: gebr;
    department: dept; government: govt; university: univ; institute: inst; hospital: hosp; association: assn;
    management: mgmt; manufacturing: mfg; services: svcs; service: svc; holdings: hldgs; group: grp;
    centre: center, ctr; st: saint, sankt; jr: junior, jnr; sr: senior, snr"""
_PLUS = re.compile(r"\+(?:(?<= \+)(?= )|(?<=[a-z]\+)(?=[a-z]))")


def with_and(text: str) -> str:
    return _PLUS.sub(" and ", text.replace("&", " and "))


def rewrite_words(text: str, column: Column) -> str:
    return with_one_unit(dates_in_text(with_and(without_float_tail(text)), column.day_first))


@cache
def common_phrases() -> Phrases:
    return numerals() | legal_forms() | listed(_ABBREVIATIONS) | listed("and: und, et, och", LATER)
