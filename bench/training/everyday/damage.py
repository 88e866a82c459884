"""The slips of typing, scanning and exporting."""

import re
import unicodedata

from anyascii import anyascii

from bench.training.everyday.domain import Entity
from bench.training.everyday.world import Record, World

_CODES = {"phone", "mobile", "id", "tax", "barcode", "serial", "plate", "postcode"}
_TEXTS = {
    "given",
    "family",
    "middle",
    "street",
    "city",
    "stem",
    "trade",
    "title",
    "creator",
    "party",
    "email",
}
_TEXTS |= {"line", "thing", "brand", "employer", "within", "owner", "contact", "job", "text"}
#: Other fields are left alone: another house number, size or amount is another thing, and not a slip.
FRAGILE = {"birth"} | _CODES | _TEXTS
_KEYBOARD = "qwertyuiop asdfghjkl zxcvbnm"
_SCANNED = {"l": "1", "o": "0", "m": "rn", "e": "c", "i": "l", "s": "5", "h": "b", "u": "v", "g": "q"}
_MISREAD = {"0": "O", "1": "I", "5": "S", "8": "B", "2": "Z"}
_SOUNDS = {"ph": "f", "ck": "k", "y": "i", "ie": "ei", "ll": "l", "tt": "t", "nn": "n", "c": "k", "z": "s"}
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss", "å": "aa"})
_LATEX = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"'}
_WORD = re.compile(r"[^\W\d_]{4,}")


def may_slip(name: str, row: Record, entity: Entity) -> bool:
    value = row[name]
    if name in _TEXTS:
        # Where a digit tells two things apart, a slip would hide which is meant.
        return name not in entity.telling or not any(map(str.isdigit, value))
    # Two numbers a digit apart are two things, unless a whole name at an unchanged address says otherwise.
    backed = name not in entity.kept or (bool(entity.kept & {"family", "stem"}) and not row["_moved"])
    return len(value) > 3 and backed and name not in entity.telling


def slip(world: World, name: str, value: str, scanned: bool) -> str:
    if name == "birth":
        year, month, day = value.split("-")
        if int(day) <= 12 and world.chance(0.5):
            return f"{year}-{day}-{month}"
        if world.chance(0.2):
            return f"{int(year) + world.pick((-1, 1))}-{month}-{day}"
        return f"{year}-{month}-{day[0]}{world.between(1, 8)}"
    if name in _CODES:
        at = world.between(0, len(value) - 2)
        if scanned and value[at] in _MISREAD:
            return value[:at] + _MISREAD[value[at]] + value[at + 1 :]
        if world.chance(0.4):
            return value[:at] + value[at + 1] + value[at] + value[at + 2 :]
        return value[:at] + (world.code("#") if value[at].isdigit() else value[at]) + value[at + 1 :]
    words = list(_WORD.finditer(value))
    if not words:
        return value
    word = world.pick(words)
    return value[: word.start()] + _typo(world, word[0], scanned) + value[word.end() :]


def _typo(world: World, word: str, scanned: bool) -> str:
    at, kind = world.between(0 if world.chance(0.1) else 1, len(word) - 1), world.rng.random()
    before, letter, after = word[:at], word[at], word[at + 1 :]
    if scanned and letter in _SCANNED:
        return before + _SCANNED[letter] + after
    if kind < 0.15 and (sounds := [sound for sound in _SOUNDS if sound in word]):
        sound = world.pick(sounds)
        return word.replace(sound, _SOUNDS[sound], 1)
    if kind < 0.4:
        return before + after
    if kind < 0.6 and after:
        return before + after[0] + letter + after[1:]
    if kind < 0.75 or letter not in _KEYBOARD:
        return before + letter * 2 + after
    key = _KEYBOARD.index(letter)
    return (
        before + world.pick((_KEYBOARD[max(0, key - 1) : key] + _KEYBOARD[key + 1 : key + 2]).strip()) + after
    )


def mangle(world: World, text: str, lossless: bool) -> str:
    """Swaps or drops a word, or cuts the end off. Numbers stay, as do short values."""
    words = text.split()
    if len(words) < 2:
        return text
    at, kind = world.between(0, len(words) - 2), world.rng.random()
    if kind < 0.2:
        words[at : at + 2] = [words[at] + words[at + 1]] if words[at].isalpha() else words[at : at + 2]
    elif kind < 0.5:
        words[at], words[at + 1] = words[at + 1], words[at]
    elif lossless:
        return text
    elif kind < 0.75 and len(words) > 3 and words[at + 1].isalpha():
        del words[at + 1]
    elif len(text) > 20 and not any(map(str.isdigit, text[len(text) * 3 // 4 :])):
        return text[: len(text) * 3 // 4].strip()
    return " ".join(words)


def recode(text: str, way: str) -> str:
    """As a system that cannot hold accents or other scripts writes the text."""
    if way in ("lost", "spelt out") or max(text) > "\u024f":
        return anyascii(text.translate(_UMLAUTS) if way == "spelt out" else text)
    if way == "latex":
        return re.sub(
            f"(.)([{''.join(_LATEX)}])",
            lambda found: f"{{\\{_LATEX[found[2]]}{found[1]}}}",
            unicodedata.normalize("NFD", text),
        )
    if way == "html":
        return text.encode("ascii", "xmlcharrefreplace").decode()
    return text.encode().decode("cp1252", "replace")
