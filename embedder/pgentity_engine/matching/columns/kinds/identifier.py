"""Codes that name one thing: tax numbers, accounts, models."""

import re

from pgentity_engine.matching.columns.column import Column
from pgentity_engine.matching.columns.kinds.kind import Kind
from pgentity_engine.matching.columns.sample import Sample, names
from pgentity_engine.matching.columns.spelling.blanks import COMMON, DIGITS, DOUBTFUL, WORDS
from pgentity_engine.matching.columns.spelling.decimals import without_float_tail

_NAMES = names(
    """id identifier ssn sin nino nhs npi mrn ein tin vat iban isbn issn doi ean upc gtin sku mpn asin isin
    cusip lei duns vin imei uuid guid passport licence license serial barcode modelno partno siren siret nif
    cif dni cpf cnpj rut curp nip pesel regon bsn kvk abn ustid codicefiscale personnummer orcid"""
)
_GENERIC = names(
    "no nr num number nummer numero numer code codigo codice kod ref reference key model account"
)
_CODE = re.compile(r"(?=.*[0-9])[^ ]{1,60}(?: [^ ]{1,8}){0,8}$|[^ ]+$")
_LONG = re.compile(
    r"(?=.*[0-9])(?![0-9]{1,3}(?:\.0)?$|-?[0-9]+[.,][0-9]*[1-9]0*$)[^ ]{2,}(?: [^ ]{1,6}){0,6}$"
)
_EVIDENT = re.compile(
    r"(?=(?:.*?[0-9]){3})(?![-0-9]*[.,:][0-9]+$|[0-9.]+[a-z]{1,3}$)[0-9a-z][-0-9a-z./_]{5,40}$"
)
_DIGITS_ONLY = re.compile(r"[0-9]+$")
# A space between two real words stays, as the value is then no code.
_GAP = re.compile(r" (?:(?<![a-z]{2} )|(?![a-z]{2}))")
_MARKS = str.maketrans("", "", "-./_")


def _detect(sample: Sample) -> bool:
    # What many rows share is a category.
    if len(sample.column) >= 30 and sample.variety < 0.1:
        return False
    if sample.named(_NAMES):
        return sample.allows(_CODE)
    if sample.named(_GENERIC):
        return sample.allows(_LONG, 0.7)
    if sample.variety < 0.3 or not sample.mostly(_EVIDENT, 0.8):
        return False
    # Counts and measures vary in length.
    lengths = [*map(len, sample.values)]
    return not sample.mostly(_DIGITS_ONLY, 0.9) or lengths.count(
        sorted(lengths)[len(lengths) // 2]
    ) > 0.9 * len(lengths)


def joined(text: str, column: Column) -> str:
    return _GAP.sub("", without_float_tail(text)).translate(_MARKS)


IDENTIFIER = Kind("identifier", _detect, joined, None, COMMON + DOUBTFUL + WORDS + DIGITS, personal=True)
