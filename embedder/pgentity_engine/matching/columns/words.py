"""Splits records into words, and numbers the words."""

import string
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgentity_engine.core.compiled import kernel, step
from pgentity_engine.core.text import fold
from pgentity_engine.protocol.wire import SEPARATOR

#: Letters and digits are kept as codes below this. 0 stands for the edge of a word.
CODES = 48
ALPHABET = " " + string.digits + string.ascii_lowercase
_ZERO, _NINE = 1, 10
DIGITS = np.uint64(0b11111111110)
_END, _SPACE, _POINT, _COMMA, _MINUS, _MARK = range(CODES, CODES + 6)

#: The byte that ends a value.
END = ord(SEPARATOR)

#: A word's terms: itself; joined with the next; and the longer run of words that it starts, if any.
TERMS = 3
#: Features below this are 3-grams, and the rest terms. Feature 0 is none.
GRAMS = CODES**3
#: A value of up to this many words is also joined whole.
LONGEST_RUN = 6


def _translation() -> bytes:
    # The few letters that have no ASCII spelling share the codes after z.
    spare = [len(ALPHABET) + byte % (CODES - len(ALPHABET)) for byte in range(128)]
    table = bytearray([_MARK] * 128 + spare)
    marks = dict.fromkeys(string.whitespace, _SPACE) | {
        ".": _POINT,
        ",": _COMMA,
        "-": _MINUS,
        SEPARATOR: _END,
    }
    for character, code in ({letter: code for code, letter in enumerate(ALPHABET)} | marks).items():
        table[ord(character)] = code
    return bytes(table)


_TRANSLATION = _translation()


class Words(NamedTuple):
    """The words of some records. Column c of record r is value r * columns + c."""

    columns: int
    #: The first word of each value, and one more entry for the end.
    values: np.ndarray
    #: The number that each value holds, or NaN. Dates are days since 1970, with the time as a fraction.
    numbers: np.ndarray
    #: Where each word starts in `text`, and one more entry for the end.
    starts: np.ndarray
    #: Codes, with nothing between words.
    text: np.ndarray
    #: The codes in each word, as bits.
    letters: np.ndarray
    #: Whether a space, and not mere punctuation, comes before each word.
    spaced: np.ndarray
    #: TERMS for each word: hashes from `split`, and features from `Vocabulary.number`.
    terms: np.ndarray
    #: For each value, the term that its initials spell.
    initials: np.ndarray
    #: A hash of each whole value, or 0 where it has no words.
    wholes: np.ndarray
    #: For each value, a bit for each of its Han characters, which transliteration cannot tell apart.
    ideographs: np.ndarray

    @property
    def records(self) -> int:
        return len(self.numbers) // self.columns


def split(records: Sequence[str], columns: int) -> Words:
    text = SEPARATOR.join([*records, ""])
    return split_folded(fold(text).encode(), columns, ideographs_of(text, len(records) * columns))


def split_folded(folded: bytes, columns: int, ideographs: np.ndarray) -> Words:
    """Each value of `folded` ends with SEPARATOR, and has an entry in `ideographs`."""
    codes, values = np.frombuffer(folded.translate(_TRANSLATION, b"'`"), np.uint8), len(ideographs)
    inside = codes < CODES
    count = int(np.count_nonzero(inside[:-1] > inside[1:]))
    words = Words(
        columns,
        np.zeros(values + 1, np.int64),
        np.empty(values, np.float64),
        np.zeros(count + 1, np.int64),
        np.empty(np.count_nonzero(inside), np.uint8),
        np.zeros(count, np.uint64),
        np.empty(count, np.bool_),
        np.zeros((count, TERMS), np.uint64),
        np.zeros(values, np.uint64),
        np.zeros(values, np.uint64),
        ideographs,
    )
    _split(codes, words)
    return words


def ideographs_of(text: str, values: int) -> np.ndarray:
    # Kernels check no bounds.
    if text.count(SEPARATOR) != values:
        raise ValueError("a record does not have one value for each column")
    signatures = np.zeros(values, np.uint64)
    if not text.isascii():
        _sign(np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32), signatures)
    return signatures


@kernel
def _sign(points: np.ndarray, signatures: np.ndarray) -> None:
    value = 0
    for point in points:
        if point < 0x3400:
            value += point == END
        elif point <= 0x9FFF or 0xF900 <= point <= 0xFAFF or 0x20000 <= point <= 0x323AF:
            signatures[value] |= np.uint64(1) << (_finish(_extend(np.uint64(point), 0)) >> np.uint64(58))


@kernel
def _split(codes: np.ndarray, words: Words) -> None:
    value = word = size = value_start = 0
    inside, spaced = False, True
    for at in range(len(codes)):
        code = codes[at]
        if code < CODES:
            words.text[size] = code
            words.letters[word] |= np.uint64(1) << np.uint64(code)
            size += 1
            inside = True
            continue
        if inside:
            words.spaced[word] = spaced
            word += 1
            words.starts[word] = size
            inside = spaced = False
        spaced |= code <= _SPACE
        if code == _END:
            words.numbers[value] = _number(codes, value_start, at)
            _hash_terms(words, words.values[value], word)
            words.initials[value] = _hash_initials(words, words.values[value], word)
            if word > words.values[value]:
                words.wholes[value] = _hash_whole(words, words.values[value], word, words.numbers[value] < 0)
            else:
                words.ideographs[value] = 0
            value += 1
            words.values[value] = word
            value_start = at + 1


@step
def _number(codes: np.ndarray, start: int, stop: int) -> float:
    """Reads `$1,299.50`, `12,5` and `-3 kg`. Anything with two numbers or many letters is not one."""
    number, sign, digits, letters, decimals, point, ended = 0.0, 1.0, 0, 0, 0, 0, False
    for at in range(start, stop):
        code = codes[at]
        if _ZERO <= code <= _NINE:
            if ended or digits > 18:
                return np.nan
            number = number * 10 + (code - _ZERO)
            digits += 1
            decimals += 1
        elif code in (_POINT, _COMMA) and not ended and (digits or not letters):
            point, decimals = code, 0
        else:
            ended = digits > 0
            sign = -1.0 if code == _MINUS and not ended else sign
            letters += code < CODES
            if letters > 3:
                return np.nan
    if not digits:
        return np.nan
    return sign * (number / 10.0**decimals if point == _POINT or (point and decimals != 3) else number)


@step
def _hash_terms(words: Words, first: int, stop: int) -> None:
    """Joined words hash as the one word would, so `KX-TS208W` meets `kxts208w`."""
    for word in range(first, stop):
        end = word + 1
        if word == first and stop - first <= LONGEST_RUN:
            end = stop
        elif words.spaced[word]:
            while end < stop and not words.spaced[end]:
                end += 1
        state = np.uint64(0)
        for last in range(word, min(max(end, word + 2), stop)):
            for at in range(words.starts[last], words.starts[last + 1]):
                state = _extend(state, words.text[at])
            words.terms[word, min(last - word, TERMS - 1)] = _finish(state)


@step
def _hash_whole(words: Words, first: int, stop: int, negative: bool) -> np.uint64:
    """Only a gap between digits counts: `12 a` is `12a`, while `1 23` is not `12 3`."""
    state, letters = np.uint64(0), np.uint64(0)
    for word in range(first, stop):
        start = words.starts[word]
        letters |= words.letters[word]
        if word > first and max(words.text[start - 1], words.text[start]) <= _NINE:
            state = _extend(state, _SPACE)
        for at in range(start, words.starts[word + 1]):
            state = _extend(state, words.text[at])
    return _finish(_extend(state, _MINUS) if negative and not letters & ~DIGITS else state)


@step
def _hash_initials(words: Words, first: int, stop: int) -> np.uint64:
    """Passes over inner words as short as `of` and `the`. Fewer than three initials would say too little."""
    state, count = np.uint64(0), 0
    for word in range(first, stop if stop - first <= LONGEST_RUN else first):
        if word in (first, stop - 1) or words.starts[word + 1] - words.starts[word] > 3:
            if words.letters[word] & DIGITS:
                return np.uint64(0)
            state, count = _extend(state, words.text[words.starts[word]]), count + 1
    return _finish(state) if count >= 3 else np.uint64(0)


@step
def _extend(state: np.uint64, code: int) -> np.uint64:
    """A zero adds nothing, so leading zeros make no difference."""
    return state * np.uint64(0x9E3779B97F4A7C15) + np.uint64(code - _ZERO)


@step
def _finish(state: np.uint64) -> np.uint64:
    return (state ^ (state >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9) | np.uint64(1)


@step
def integer(words: Words, word: int) -> int:
    """The number that a word of up to 18 digits spells, or -1."""
    if words.letters[word] & ~DIGITS or words.starts[word + 1] - words.starts[word] > 18:
        return -1
    number = 0
    for at in range(words.starts[word], words.starts[word + 1]):
        number = number * 10 + (words.text[at] - _ZERO)
    return number


class Vocabulary:
    """Numbers terms in the order of their hashes."""

    def __init__(self, hashes: np.ndarray) -> None:
        self.hashes = hashes
        #: Stands for every term that is not here.
        self.unknown = GRAMS + len(hashes)
        self._shift = np.uint64(64 - max(len(hashes).bit_length() - 1, 1))
        buckets = np.bincount((hashes >> self._shift).astype(np.int64), minlength=1 << 64 - int(self._shift))
        self._directory = np.concatenate([[0], np.cumsum(buckets)]).astype(np.int32)

    @classmethod
    def of(cls, *parts: Words) -> "Vocabulary":
        hashes = np.concatenate([part.terms[part.terms != 0] for part in parts])
        hashes.sort()
        return cls(np.concatenate([hashes[:1], hashes[1:][hashes[1:] != hashes[:-1]]]))

    def number(self, words: Words) -> Words:
        return words._replace(terms=self.features(words.terms), initials=self.features(words.initials))

    def features(self, hashes: np.ndarray) -> np.ndarray:
        features = np.zeros(hashes.shape, np.uint32)
        _look_up(hashes.ravel(), self.hashes, self._directory, self._shift, features.ravel())
        return features


@kernel
def _look_up(
    wanted: np.ndarray, hashes: np.ndarray, directory: np.ndarray, shift: int, out: np.ndarray
) -> None:
    """The top bits of a hash lead to a bucket of one or two entries."""
    for term in range(len(wanted)):
        if wanted[term]:
            bucket = np.int64(wanted[term] >> shift)
            found = len(hashes)
            for at in range(directory[bucket], directory[bucket + 1]):
                found = at if hashes[at] == wanted[term] else found
            out[term] = GRAMS + found


def wordy_columns(words: Words) -> np.ndarray:
    """Whether each column is mostly words. Codes, numbers and times may be noise."""
    digits = np.concatenate([[0], np.cumsum(words.letters & DIGITS != 0)])
    with_digits, total = (
        np.diff(running).reshape(-1, words.columns).sum(axis=0)
        for running in (digits[words.values], words.values)
    )
    return 2 * with_digits < total


def whole_values(words: Words, column: int) -> np.ndarray:
    """The term that stands for each record's whole value, or 0 where the value is empty or long."""
    first = words.values[column : -1 : words.columns]
    count = words.values[column + 1 :: words.columns] - first
    short = (count > 0) & (count <= LONGEST_RUN)
    terms = np.zeros(len(first), np.int64)
    terms[short] = words.terms[first[short], np.minimum(count[short], TERMS) - 1]
    return terms
