"""Roman numerals, number words and ordinals, as digits."""

from pgentity_engine.matching.columns.spelling.phrases import ANYWHERE, CLOSING, Phrases, listed

_UNITS = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"]
_CARDINALS = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen"""
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
# Only those that are no common word or name in another language.
_FOREIGN = """1: eins; 2: zwei, deux, twee; 3: drei, trois, drie; 4: vier, quatre, cuatro; 5: funf, cinq,
    cinco, cinque, vijf; 6: sechs; 7: sieben, siete; 8: acht, huit, ocho; 9: neun, nueve; 10: zehn"""
# After one of these, even a lone letter is a numeral.
_COUNTED = (
    "part pt vol volume chapter book phase stage class type grade level fund series act episode war teil tome"
)
# After one of these, `I` and `one` are pronouns.
_BEFORE_I = "and was can will shall should would could did have had may must than but nor not are were why"
_BEFORE_ONE = "no the this that any every some only which"


def numerals() -> Phrases:
    found = listed(_FOREIGN) | ordinals()
    for number in range(1, 40):
        roman = "x" * (number // 10) + _UNITS[number % 10]
        doubtful = roman in ("i", "v", "x", "vi", "xi", "xx", "xxx")
        found[roman] = str(number), CLOSING if doubtful else ANYWHERE
        if doubtful:
            found |= {f"{word} {roman}": (f"{word} {number}", ANYWHERE) for word in _COUNTED.split()}
    for names in (_CARDINALS.split(), _ORDINALS.split()):
        found |= {name: (str(number), ANYWHERE) for number, name in enumerate(names, 1)}
        for tens, ten in enumerate(_TENS.split(), 2):
            found[ten] = found[ten[:-1] + "ieth"] = f"{tens}0", ANYWHERE
            found |= {f"{ten} {name}": (f"{tens}{unit}", ANYWHERE) for unit, name in enumerate(names[:9], 1)}
    kept = [f"{word} i" for word in _BEFORE_I.split()] + [f"{word} one" for word in _BEFORE_ONE.split()]
    return found | {phrase: (phrase, ANYWHERE) for phrase in kept}


def ordinals() -> Phrases:
    found = listed("1: 1er, 1ere")
    for number in range(1, 400):
        ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
        found[f"{number}{ending}"] = str(number), ANYWHERE
    return found | {f"{number}eme": (str(number), ANYWHERE) for number in range(2, 21)}
