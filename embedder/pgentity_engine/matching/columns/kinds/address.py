"""Street addresses, and their parts."""

import re
from functools import cache

from pgentity_engine.matching.columns.column import Column
from pgentity_engine.matching.columns.kinds.kind import Kind
from pgentity_engine.matching.columns.sample import Sample, names
from pgentity_engine.matching.columns.spelling.blanks import COMMON, DOUBTFUL, phrases
from pgentity_engine.matching.columns.spelling.decimals import without_float_tail
from pgentity_engine.matching.columns.spelling.phrases import Phrases, listed
from pgentity_engine.matching.columns.spelling.wording import common_phrases, with_and

_NAMES = names(
    """address addr addressline street streetname adresse anschrift strasse rue voie direccion domicilio calle
    indirizzo endereco logradouro morada rua adres straat ulica ulice adress osoite dizhi"""
)
_PARTS = names(
    """housenumber houseno housenum streetnumber streetno streetnum unitnumber unitno flat flatnumber
    apartment apt hausnummer hausnr huisnummer civico buildingnumber"""
)
_OTHER = names("id ip mac url web email city town state country zip postcode type key code county")
_STREETS = """st: street; rd: road; ave: avenue, av, avenida, avda, aven; blvd: boulevard, bd, boul, bvd,
    bulevar; ln: lane; dr: drive, drv; ct: court, crt; pl: place, plaza, plz, platz, plac; sq: square; cres:
    crescent; ter: terrace, terr, tce; cl: close; cir: circle; cct: circuit; hwy: highway; pkwy: parkway, pky;
    way: wy; gdns: gardens; gr: grove; trl: trail; expy: expressway; fwy: freeway; tpke: turnpike; pde:
    parade; aly: alley; str: strada; rue: rue; rte: route; chem: chemin; imp: impasse; fbg: faubourg; calle:
    cll; ctra: carretera; pso: paseo; via: via; vle: viale; pza: piazza, p za, p zza, pzza; cso: corso, c so;
    rua: rua; trav: travessa; ul: ulica, ulitsa, ulice; al: aleja, aleje, alameda; jl: jalan, jln; cad:
    caddesi, cadde; sok: sokak, sokagi; weg: weg; allee: allee; gasse: gasse"""
_OTHER_WORDS = """n: north; s: south; e: east; w: west; ne: northeast, north east, n e; nw: northwest, north
    west, n w; se: southeast, south east, s e; sw: southwest, south west, s w; apt: apartment, appartement,
    apartamento, appt, apto, app, flat, unit, suite, ste, wohnung, whg, apt apt, apartment apt, flat apt, unit
    apt, suite apt, ste apt, apt no, flat no, unit no; fl: floor, flr, etage; bldg: building; blk: block; rm:
    room; mt: mount; ft: fort; hts: heights; pobox: po box, p o box, post office box, postfach"""
_TYPES = frozenset(word for form, (short, _) in listed(_STREETS).items() for word in (form, short)) | {
    "calle"
}
_COMPOUND = re.compile(
    r".*?[a-z](?:strasse|str|weg|platz|allee|gasse|straat|laan|gatan|vagen|vej|veien|katu)\b"
)
_NUMBERED = re.compile(r".*?\b[0-9]{1,5}[a-z]?\b")
_NUMBER_FIRST = re.compile(r"[0-9]{1,5}[a-z]?,? [a-z]+ [a-z]")
_UNITS = names("apt apartment suite appartamento piano piso")
_NETWORK = names("ip mac url web")
_SHORT = re.compile(r".{1,14}$")
_STREET_ENDING = re.compile(r"str(?:asse|aat)?\b")
_LETTERED = re.compile(r"([0-9])(?=[a-z]\b|bis\b)")
_UNIT_SIGN = re.compile(r"#(?<!\x1f#)")


def _detect(sample: Sample) -> bool:
    if sample.named(_PARTS) and sample.allows(_SHORT):
        return True
    if sample.named(_NAMES) and not sample.ends_with(_OTHER) and not sample.named(_NETWORK):
        return sample.length < 25
    if not 1.5 <= sample.length <= 14:
        return False
    if not sample.mostly(_NUMBERED, 0.5):
        return sum(words[-1] in _TYPES and len(words) > 1 for words in sample.words) > 0.6 * len(sample.words)
    needed = 0.1 if sample.mostly(_NUMBER_FIRST, 0.7) else 0.4
    return sample.share_with(_TYPES | _UNITS) + sample.share(_COMPOUND) >= needed


def _rewrite(text: str, column: Column) -> str:
    text = _UNIT_SIGN.sub(" apt ", "\x1f" + with_and(without_float_tail(text)))[1:]
    return _LETTERED.sub(r"\1 ", _STREET_ENDING.sub(" str", text))


@cache
def _phrases() -> Phrases:
    # A lone letter in an address is a flat or a direction far more often than part of a legal form.
    shared = {form: to for form, to in common_phrases().items() if form[1:2] != " "}
    return shared | listed(_STREETS) | listed(_OTHER_WORDS)


_LISTED = phrases(
    "no address, no fixed abode, no fixed address, nfa, homeless, same, same as above, address, test"
)
ADDRESS = Kind("address", _detect, _rewrite, _phrases, COMMON + DOUBTFUL + _LISTED, personal=True)
