"""Brings quantities to one unit and spelling: `1.5L` gives `1500 ml`."""

import re
from functools import lru_cache

# The unit to write, the power of ten that leads to it, and the spellings.
_TABLE = [
    ("ml", 0, "ml millilitre millilitres milliliter milliliters"),
    ("ml", 1, "cl"),
    ("ml", 2, "dl"),
    ("ml", 3, "l lt ltr ltrs litre litres liter liters litro litros litri"),
    ("mg", 0, "mg milligram milligrams"),
    ("mcg", 0, "mcg ug microgram micrograms"),
    ("g", 0, "g gr gm gms gram grams gramm gramme grammes gramos grammi"),
    ("g", 3, "kg kgs kilo kilos kilogram kilograms kilogramm"),
    ("mm", 0, "mm millimetre millimetres millimeter millimeters"),
    ("mm", 1, "cm centimetre centimetres centimeter centimeters"),
    ("mm", 3, "m metre metres meter meters"),
    ("mb", 0, "mb megabyte megabytes"),
    ("gb", 0, "gb gigabyte gigabytes"),
    ("gb", 3, "tb terabyte terabytes"),
    ("mhz", 0, "mhz"),
    ("mhz", 3, "ghz"),
    ("oz", 0, "oz ounce ounces"),
    ("lb", 0, "lb lbs pound pounds"),
    ("in", 0, "inch inches zoll"),
    ("ft", 0, "ft foot feet"),
    ("w", 0, "watt watts"),
    ("v", 0, "volt volts"),
    ("mah", 0, "mah"),
    ("mp", 0, "mp megapixel megapixels"),
    ("pk", 0, "pk pack"),
    ("pc", 0, "pc pcs piece pieces stk stuck"),
]
_UNITS = {form: (unit, power) for unit, power, forms in _TABLE for form in forms.split()}

# It starts with a plain digit, for which `re` has a quick search. Digits inside a code are no quantity.
_QUANTITY = re.compile(
    r"[0-9](?:(?<![0-9a-z.,][0-9])(?<![a-z]-[0-9])|(?<=[0-9 ]x[0-9])|(?<=[a-z],[0-9]))"
    r"[0-9]{0,5}+(?:[.,][0-9]{1,3})?+"
    rf"(?:[ -]?+(?=[a-z]{{1,12}}+(?![0-9a-z]))(?:{'|'.join(_UNITS)})(?![0-9a-z]|-[0-9a-z]*[0-9]))"
)
_PARTS = re.compile(r"([0-9]+)(?:([.,])([0-9]+))?([ -]?)([a-z]+)")
_TIMES = re.compile(r"x(?<=[0-9]x)(?=[0-9][0-9.]* (?:ml|g|mg|mm)\b)")


def with_one_unit(text: str) -> str:
    return _TIMES.sub(" x ", _QUANTITY.sub(lambda found: _quantity(found[0]), text))


@lru_cache(maxsize=1 << 14)
def _quantity(text: str) -> str:
    [(whole, mark, decimals, gap, form)] = _PARTS.findall(text)
    # As in 3M, or 4m 32s.
    if form == "m" and not decimals and gap != " ":
        return text
    unit, power = _UNITS[form]
    if len(decimals) == 3 and int(whole) and not power and (mark == "," or unit in ("ml", "g", "mg")):
        whole, decimals = whole + decimals, ""
    decimals = decimals.ljust(power, "0")
    fraction = decimals[power:].rstrip("0")
    return f"{int(whole + decimals[:power])}{'.' * bool(fraction)}{fraction} {unit}"
