"""Telephone numbers, as their national digits."""

import re

import numpy as np

from pgentity_engine.core.compiled import kernel, step
from pgentity_engine.matching.columns.column import Column
from pgentity_engine.matching.columns.kinds.kind import Kind
from pgentity_engine.matching.columns.sample import Sample, names
from pgentity_engine.matching.columns.spelling.blanks import COMMON, DIGITS, DOUBTFUL, WORDS
from pgentity_engine.matching.columns.spelling.decimals import without_float_tail
from pgentity_engine.matching.columns.words import END

_NAMES = names(
    """phone phones telephone tel telno phoneno phonenumber mobile mob cell cellphone fax telefon telefono
    telefone telefoon telefonnummer rufnummer handy mobil movil celular cellulare portable gsm msisdn tlf
    puhelin whatsapp landline contactno contactnumber dianhua shouji"""
)
_ANY = re.compile(r"(?:[a-z.: ]{0,8})(?:[-+()./ ]*[0-9]){7}")
# With no name to go by, only what a code or a social security number would not look like.
_EVIDENT = re.compile(
    r"(?:\+[0-9](?:[-(). ]*[0-9]){7,14}"
    r"|(?:1[-. ]|001-)?(?:\([0-9]{3}\) ?|[0-9]{3}[-./ ])[0-9]{3}[-. ][0-9]{4}"
    r"|\(?0[1-9](?:[-)./ ]{0,3}[0-9]){8,10}|\([0-9]{2,5}\)(?:[- ]?[0-9]){6,9})(?: ?(?:x|ext).*)?$"
)
_INTERNATIONAL = re.compile(r"\+[0-9]{1,3}[- (]")
_CODES = names("id isbn ean upc sku account ssn code ref")
_LABEL = re.compile(r"\x1f(?:tel(?:efon|ephone)?|phone|ph|mob(?:ile)?|cell|fax|[tm])[.:]* ?(?=[0-9+(])")
_EXTENSION = re.compile(r"(?:x|ext(?:ension|n)?|#|poste|dw)[.:= ]{0,2}[0-9]{1,6}(?=\x1f)")

_ZERO, _NINE, _PLUS, _A = b"09+a"
_FEWEST, _MOST = 6, 17
# Calling codes are a prefix code: 1 and 7 stand alone, these have two digits, and the rest three.
_TWO_DIGITS = np.isin(
    np.arange(100), np.r_[20, 27, 30:35, 36, 39:42, 43:50, 51:59, 60:67, 81, 82, 84, 86, 90:96, 98]
)
# Countries whose numbers have nine digits, and so eleven with a code that has lost its plus.
_NINE_DIGITS = np.isin(np.arange(100), [27, 31, 32, 33, 34, 36, 40, 41, 46, 48, 51, 56, 61, 66])


def _detect(sample: Sample) -> bool:
    if sample.named(_NAMES):
        return sample.allows(_ANY)
    if sample.named(_CODES):
        return False
    return sample.mostly(_EVIDENT) or (sample.mostly(_INTERNATIONAL, 0.2) and sample.mostly(_ANY, 0.9))


def _rewrite(text: str, column: Column) -> str:
    text = _EXTENSION.sub("", _LABEL.sub("\x1f", "\x1f" + without_float_tail(text))[1:])
    source = np.frombuffer(text.encode("latin-1"), np.uint8)
    out = np.empty(len(source), np.uint8)
    return str(out[: _national(source, out)].data, "latin-1")


@kernel
def _national(text: np.ndarray, out: np.ndarray) -> int:
    start = size = count = 0
    plus = letters = False
    for at in range(len(text)):
        if _ZERO <= text[at] <= _NINE:
            out[size + count] = text[at]
            count += 1
        elif text[at] != END:
            plus |= text[at] == _PLUS and not count
            letters |= text[at] >= _A
        else:
            if letters or count > _MOST:
                for kept in range(start, at):
                    out[size] = text[kept]
                    size += 1
            elif count >= _FEWEST:
                first, stop = _significant(out, size, size + count, plus), size + count
                for kept in range(first, stop if stop - first >= _FEWEST - 1 else first):
                    out[size] = out[kept]
                    size += 1
            out[size] = END
            start, size, count, plus, letters = at + 1, size + 1, 0, False, False
    return size


@step
def _significant(digits: np.ndarray, first: int, stop: int, plus: bool) -> int:
    """Where the digits start that every way of dialling the number has."""
    if digits[first] == digits[first + 1] == _ZERO and stop - first > 10:
        first, plus = first + 2, True
    elif digits[first] == _ZERO and _pair(digits, first + 1) == 11 and stop - first > 12:
        first, plus = first + 3, True
    if digits[first] != _ZERO and (plus or stop - first > 11):
        first += 1 if digits[first] - _ZERO in (1, 7) else 2 if _TWO_DIGITS[_pair(digits, first)] else 3
    while first < stop and digits[first] == _ZERO:
        first += 1
    # Eleven digits may or may not hold a prefix. Cutting them alike keeps every form of a number equal.
    if stop - first == 11:
        first += 1 if digits[first] - _ZERO in (1, 7, 8) else 2 if _NINE_DIGITS[_pair(digits, first)] else 0
    return first


@step
def _pair(digits: np.ndarray, at: int) -> int:
    return (digits[at] - _ZERO) * 10 + (digits[at + 1] - _ZERO)


_LISTED = ("no phone", "unlisted", "1234567", "1231231234")
PHONE = Kind("phone", _detect, _rewrite, None, COMMON + DOUBTFUL + WORDS + DIGITS + _LISTED, personal=True)
