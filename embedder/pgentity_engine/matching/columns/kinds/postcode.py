"""Postcodes."""

import re

from pgentity_engine.matching.columns.column import Column
from pgentity_engine.matching.columns.kinds.identifier import joined
from pgentity_engine.matching.columns.kinds.kind import Kind
from pgentity_engine.matching.columns.sample import Sample, names
from pgentity_engine.matching.columns.spelling.blanks import COMMON, DOUBTFUL, WORDS

_NAMES = names(
    """postcode postalcode postal zip zipcode pincode plz postleitzahl cp codepostal codigopostal cap cep
    postnummer postnr psc kodpocztowy postakodu eircode npa indeks youbian"""
)
_ANY = re.compile(r"(?=.*[0-9])(?![0-9]{4}-[0-9]{2}-)[-0-9a-z. ]{2,11}$")
# British, Canadian, Dutch, Polish, Portuguese, Brazilian and long American ones.
_EVIDENT = re.compile(
    r"(?:[a-z]{1,2}[0-9][0-9a-z]? ?[0-9][a-z]{2}|[a-z][0-9][a-z] ?[0-9][a-z][0-9]"
    r"|[0-9]{4} (?!ml|kg|mm|[mg]b)[a-z]{2}"
    r"|[0-9]{2}-[0-9]{3}|[0-9]{4,5}-[0-9]{3}|[0-9]{5}-[0-9]{4})$"
)
_PLUS_FOUR = re.compile(r"-(?<=[0-9]{5}-)(?=[0-9]{4}\x1f)")


def _detect(sample: Sample) -> bool:
    return sample.allows(_ANY) if sample.named(_NAMES) else sample.mostly(_EVIDENT, 0.8)


def _rewrite(text: str, column: Column) -> str:
    # The four digits after a ZIP code stay a word of their own, as most rows leave them out.
    return joined(_PLUS_FOUR.sub(",", text), column)


_LISTED = ("0", "000", "0000", "00000", "000000", "99999", "999999", "xxxxx", "zz99 9zz")
POSTCODE = Kind("postcode", _detect, _rewrite, placeholders=COMMON + DOUBTFUL + WORDS + _LISTED)
