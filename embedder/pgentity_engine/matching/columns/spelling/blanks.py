"""What people write where they have no value."""


def phrases(text: str) -> tuple[str, ...]:
    return tuple(" ".join(phrase.split()) for phrase in text.split(","))


#: No real value of any kind.
COMMON = phrases(
    """n a, unknown, unkown, unk, not known, not available, not applicable, not provided, not given, not set,
    not specified, not stated, not listed, not recorded, unspecified, undefined, undisclosed, unavailable,
    no data, no value, no information, tbd, tba, to be determined, to be confirmed, xxxx, xxxxx, asdf,
    unbekannt, keine angabe, keine angaben, nicht bekannt, nicht vorhanden, inconnu, inconnue, non renseigne,
    non disponible, non communique, neant, desconocido, desconocida, sin datos, sin dato, no disponible,
    no aplica, no consta, sin informacion, sconosciuto, non disponibile, desconhecido, nao informado,
    nao consta, onbekend, niet bekend, nvt, n v t, nieznany, brak danych, okand, ukendt, ukjent, tuntematon,
    neznamy, ismeretlen, bilinmiyor, neizvestno, net dannykh"""
)
#: Real as a name or a code: Mr Null, Na Li, NA for Namibia.
DOUBTFUL = phrases("na, null, none, nan, nil, tbc, keine, aucun, aucune, ninguno, nessuno, nenhum")
#: How programs spell a missing value, and nobody spells a name.
EXPORTED = frozenset(("null", "NULL", "nan", "NaN"))
#: For columns of codes and numbers, where no word is a value.
WORDS = phrases(
    """missing, blank, empty, no, x, xx, xxx, test, dummy, pending, refused, declined, private, withheld, n d,
    k a, s n, brak, geen, yok"""
)
#: Keys held down, or run along.
DIGITS = (
    "0",
    *(digit * length for digit in "0123456789" for length in range(7, 17)),
    *("12345678", "123456789", "1234567890", "987654321", "9876543210"),
)
