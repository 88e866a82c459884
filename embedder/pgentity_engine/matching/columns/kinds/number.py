"""Amounts of money, and other numbers."""

import re

from pgentity_engine.matching.columns.column import Column
from pgentity_engine.matching.columns.kinds.kind import Kind
from pgentity_engine.matching.columns.sample import Sample, names
from pgentity_engine.matching.columns.spelling.decimals import plain_numbers
from pgentity_engine.matching.columns.spelling.quantities import with_one_unit

_NAMES = names(
    """amount amt price cost total subtotal balance fee salary revenue paid payment debit credit value charge
    msrp gross net betrag preis summe saldo umsatz montant prix importe precio monto valor preco importo
    prezzo bedrag prijs kwota cena belopp pris tutar fiyat summa jine usd eur gbp"""
)
# Folding has spelt the signs other than the dollar's.
_CURRENCY = (
    r"(?:[acrs]|us|nz|hk)?\$|euros?|usd|eur|gbp|chf|jpy|cny|rmb|inr|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|brl|mxn"
    r"|zar|rub|try|sgd|hkd|krw|aed|kr|zl|kc|tl|rs|ft|fr|yuan|y|rb|nis|hrn"
)
_SIGNS = re.compile(rf"(?<![a-z])(?:{_CURRENCY})(?![a-z])(?:(?<!\$)\.)?")
_LETTER = re.compile(r"[a-z]")
_NUMBER = r"[-+( ]*(?:[0-9][0-9., ]*|\.[0-9]+)[-) ]*"
_ANY_AMOUNT = re.compile(rf"[-(]?[a-z$ ]{{0,5}}{_NUMBER}[a-z$. ]{{0,6}}$")
_PRICED = re.compile(rf"[-(]?(?:{_CURRENCY}){_NUMBER}$|{_NUMBER}(?:{_CURRENCY})(?<!ft)$")
_CENTS = re.compile(r"[-+(]?[0-9][0-9., ]*[.,][0-9]{2}\)?$")
_MEASURE = re.compile(rf"{_NUMBER}(?:%|[a-z]{{1,6}}\.?)?$|[0-9]+(?::[0-9]{{2}}){{1,2}}$|[0-9]+m ?[0-9]+s")
_MINUTES = re.compile(r"\x1f([0-9]{1,3}) ?m(?:in)? ?([0-9]{1,2}) ?s(?:ec)?(?=\x1f)")


def _is_amount(sample: Sample) -> bool:
    if sample.named(_NAMES):
        return sample.allows(_ANY_AMOUNT, 0.7)
    return sample.mostly(_PRICED) or sample.mostly(_CENTS, 0.8)


def _rewrite_amount(text: str, column: Column) -> str:
    text = _SIGNS.sub(" ", text) if _LETTER.search(text) else text
    return plain_numbers(text.replace("$", " "), column.decimal_comma, accounting=True)


def _rewrite_number(text: str, column: Column) -> str:
    if "m" in text:
        text = _MINUTES.sub(lambda found: f"\x1f{int(found[1]) * 60 + int(found[2])}", "\x1f" + text)[1:]
    text = plain_numbers(text, column.decimal_comma)
    return with_one_unit(text) if _LETTER.search(text) else text


AMOUNT = Kind("amount", _is_amount, _rewrite_amount)
NUMBER = Kind("number", lambda sample: sample.mostly(_MEASURE, 0.8), _rewrite_number)
