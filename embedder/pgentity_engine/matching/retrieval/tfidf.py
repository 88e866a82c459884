"""Records as sparse TF-IDF vectors of unit length, with one part for 3-grams and one for terms."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pgentity_engine.core.compiled import kernel, step
from pgentity_engine.matching.columns.words import ALPHABET, CODES, DIGITS, LONGEST_RUN, TERMS, Words

# A record's features are numbered within it as uint16, from 1. A value that might not fit is left out.
_MOST_FEATURES = 65_000
# A value of more words than this weighs little more than one of this many, so it cannot drown short values.
_SHORT_VALUE = 10
_JOINED_WEIGHT = 0.7
_REPEAT_WEIGHT = 0.25
# A word that a value has just used says next to nothing new.
_RECENT_WORDS, _REPEATED_WORD = 24, 0.05
_SOUND_WEIGHT = 0.85
#: The share of a cosine that comes from 3-grams. The rest comes from terms.
GRAM_SHARE = 0.55

# Kinds of consonant take the codes after z.
_CONSONANTS = np.zeros(CODES, np.int64)
for _kind, _letters in enumerate(["bpfv", "ckqg", "szxj", "dt", "l", "m", "n", "r"]):
    _CONSONANTS[[ALPHABET.index(letter) for letter in _letters]] = len(ALPHABET) + _kind


class Vectors(NamedTuple):
    #: Record r has its 3-grams from bounds[2r], and its terms from bounds[2r + 1] to bounds[2r + 2].
    bounds: np.ndarray
    features: np.ndarray
    weights: np.ndarray
    #: The length of each part before it was scaled, laid out like `bounds`.
    norms: np.ndarray
    #: The most features in one record.
    most: int


def count_features(
    words: Words, columns: np.ndarray, sounds: bool, size: int, zeros: Callable[..., np.ndarray] = np.zeros
) -> Vectors:
    """Vectors with no regard to IDF, given a weight for each column and the number of features."""
    # Memory is taken only for the part that gets written.
    room = _room.py_func(len(words.text), len(words.terms), len(words.numbers))
    vectors = Vectors(
        np.zeros(2 * words.records + 1, np.int64),
        np.empty(room, np.uint32),
        np.empty(room, np.float32),
        np.empty(2 * words.records, np.float32),
        _MOST_FEATURES,
    )
    _collect(words, columns.astype(np.float32), sounds, zeros(size, np.uint16), vectors)
    used, most = vectors.bounds[-1], int(np.diff(vectors.bounds[::2]).max(initial=0))
    return vectors._replace(features=vectors.features[:used], weights=vectors.weights[:used], most=most)


@step
def damping(word_count: int) -> float:
    """The weight of each word in a value of so many."""
    return 1.0 if word_count <= _SHORT_VALUE else (_SHORT_VALUE / word_count) ** 0.75


@step
def _add(out: Vectors, slots: np.ndarray, base: int, size: int, feature: int, weight: float) -> int:
    """A feature that is repeated counts a little more than its weightiest use."""
    if slots[feature]:
        at = base + slots[feature]
        out.weights[at] = max(out.weights[at], weight) + _REPEAT_WEIGHT * min(out.weights[at], weight)
        return size
    slots[feature] = size - base
    out.features[size], out.weights[size] = feature, weight
    return size + 1


@kernel
def _collect(words: Words, columns: np.ndarray, sounds: bool, slots: np.ndarray, out: Vectors) -> None:
    size = 0
    for record in range(len(out.norms) // 2):
        base = size - 1
        for part in range(2):
            for column in range(words.columns):
                value = record * words.columns + column
                first, stop = words.values[value], words.values[value + 1]
                weight = columns[column] * damping(stop - first)
                if not weight or size - base + _room(
                    words.starts[stop] - words.starts[first], stop - first, 1
                ) > ((part + 1) * _MOST_FEATURES // 2):
                    continue
                if part:
                    size = _add_terms(words, value, weight, len(slots) - 1, out, slots, base, size)
                    continue
                size = _add_grams(words, first, stop, weight, out, slots, base, size)
                if sounds and stop - first <= LONGEST_RUN:
                    size = _add_sounds(words, first, stop, weight * _SOUND_WEIGHT, out, slots, base, size)
            out.bounds[2 * record + part + 1] = size
        for at in range(base + 1, size):
            slots[out.features[at]] = 0


@step
def _room(letters: int, words: int, values: int) -> int:
    """The most features that so much text can give."""
    return 2 * letters + TERMS * words + values


@step
def _add_terms(
    words: Words,
    value: int,
    weight: float,
    unknown: int,
    out: Vectors,
    slots: np.ndarray,
    base: int,
    size: int,
) -> int:
    for word in range(words.values[value], words.values[value + 1]):
        for term in range(TERMS):
            if words.terms[word, term]:
                size = _add(
                    out, slots, base, size, words.terms[word, term], weight * (_JOINED_WEIGHT if term else 1)
                )
    # Initials count only if some record has them as a word.
    if 0 < words.initials[value] < unknown:
        size = _add(out, slots, base, size, words.initials[value], weight * _JOINED_WEIGHT)
    return size


@step
def _add_grams(
    words: Words, first: int, stop: int, weight: float, out: Vectors, slots: np.ndarray, base: int, size: int
) -> int:
    """3-grams run across punctuation, and stop at spaces."""
    gram = 0
    for word in range(first, stop):
        for at in range(words.starts[word], words.starts[word + 1]):
            gram = gram % (CODES * CODES) * CODES + words.text[at]
            if gram >= CODES:
                size = _add(out, slots, base, size, gram, weight)
        if word + 1 == stop or words.spaced[word + 1]:
            size = _add(out, slots, base, size, gram % (CODES * CODES) * CODES, weight)
            gram = 0
    return size


@step
def _add_sounds(
    words: Words, first: int, stop: int, weight: float, out: Vectors, slots: np.ndarray, base: int, size: int
) -> int:
    """3-grams of a value's kinds of consonant, which outlast a change of script better than letters do."""
    gram = 0
    for word in range(first, stop):
        for at in range(words.starts[word], words.starts[word + 1] * (not words.letters[word] & DIGITS)):
            sound = _CONSONANTS[words.text[at]]
            if sound and sound != gram % CODES:
                gram = gram % (CODES * CODES) * CODES + sound
                if gram >= CODES:
                    size = _add(out, slots, base, size, gram, weight)
    return _add(out, slots, base, size, gram % (CODES * CODES) * CODES, weight) if gram >= CODES else size


@kernel
def tally(features: np.ndarray, counts: np.ndarray) -> None:
    """np.bincount, without its 64-bit copy of the input."""
    for feature in features:
        counts[feature] += 1


@kernel
def weigh(vectors: Vectors, idf: np.ndarray) -> None:
    """Multiplies by each feature's IDF and scales to unit length, in place."""
    for part in range(len(vectors.norms)):
        start, stop = vectors.bounds[part], vectors.bounds[part + 1]
        total = 0.0
        for at in range(start, stop):
            vectors.weights[at] *= idf[vectors.features[at]]
            total += vectors.weights[at] ** 2
        vectors.norms[part] = np.sqrt(total)
        scale = np.sqrt((1 - GRAM_SHARE if part % 2 else GRAM_SHARE) / max(total, 1e-30))
        for at in range(start, stop):
            vectors.weights[at] *= scale


def word_weights(words: Words, columns: np.ndarray, idf: np.ndarray) -> np.ndarray:
    weights = np.empty(len(words.terms), np.float32)
    _word_weights(words, columns.astype(np.float32), idf, weights)
    return weights


@kernel
def _word_weights(words: Words, columns: np.ndarray, idf: np.ndarray, out: np.ndarray) -> None:
    for value in range(len(words.numbers)):
        first, stop = words.values[value], words.values[value + 1]
        weight = columns[value % words.columns] * damping(stop - first)
        for word in range(first, stop):
            repeated = False
            for earlier in range(max(first, word - _RECENT_WORDS), word):
                repeated |= words.terms[earlier, 0] == words.terms[word, 0]
            out[word] = weight * idf[words.terms[word, 0]] * (_REPEATED_WORD if repeated else 1)
