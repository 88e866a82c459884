"""Tells whether one given name is short for another."""

from functools import cache

import numpy as np

from pgentity_engine.core.compiled import step
from pgentity_engine.matching.columns.words import ALPHABET, Words

_FACTOR, _MASK = 0x9E3779B97F4A7C15, (1 << 64) - 1


@cache
def formal_and_short() -> list[tuple[str, str]]:
    from nicknames import name_triplets

    return [(formal, short) for formal, relation, short in name_triplets() if relation == "has_nickname"]


@cache
def nickname_pairs() -> np.ndarray:
    """A sorted key for each name with each of its nicknames. Two nicknames of one name are no pair."""
    hashes = {name: _hash_name(name) for pair in formal_and_short() for name in pair}
    return np.array(sorted({hashes[a] ^ hashes[b] for a, b in formal_and_short()} - {0}), np.uint64)


@step
def are_nicknames(pairs: np.ndarray, left: Words, one: int, right: Words, other: int) -> bool:
    key = _hash_word(left, one) ^ _hash_word(right, other)
    low, high = 0, len(pairs)
    while low < high:
        middle = (low + high) // 2
        if pairs[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low < len(pairs) and pairs[low] == key


@step
def _hash_word(words: Words, word: int) -> np.uint64:
    """From the text, since `terms` may have been numbered."""
    state = np.uint64(0)
    for at in range(words.starts[word], words.starts[word + 1]):
        state = (state + np.uint64(words.text[at])) * np.uint64(_FACTOR)
    return state


def _hash_name(name: str) -> int:
    state = 0
    for code in map(ALPHABET.find, name):
        if code > 0:
            state = (state + code) * _FACTOR & _MASK
    return state
