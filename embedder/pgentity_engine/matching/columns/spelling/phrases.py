"""Replaces words and phrases from tables, in one pass however many there are."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from pgentity_engine.core.compiled import step
from pgentity_engine.matching.columns.words import END

#: Where a phrase counts. These are bits, and all that are set must hold.
ANYWHERE = 0
#: After another word.
LATER = 1
#: At the end of the value or of a clause, after a space and a word too long to be an initial.
CLOSING = 2
#: At the start of the value or after a comma, and before another word.
OPENING = 4
#: As the whole value.
ALONE = 8
_NEVER = 16

#: No replacement is more than this many times as long as its phrase.
GROWTH = 5

#: For each phrase, its words parted by spaces, the replacement and where it counts.
Phrases = dict[str, tuple[str, int]]
Source = Callable[[], Phrases]

_FACTOR, _MASK = 0x9E3779B97F4A7C15, (1 << 64) - 1
_WORD = re.compile(rb"[0-9a-z\x80-\xff]+")
_SPACE, _COMMA, _HYPHEN, _COLON, _OPEN, _CLOSE, _BRACKET = b" ,-:()["
_IN_WORD = np.array([bool(_WORD.match(bytes([byte]))) for byte in range(256)])


class Book(NamedTuple):
    keys: np.ndarray
    #: For each key: where its replacement starts and stops in `text`, where it counts, and whether a
    #: longer phrase starts with it.
    entries: np.ndarray
    text: np.ndarray


def listed(groups: str, where: int = ANYWHERE) -> Phrases:
    """Reads `st: street, saint; rd: road`."""
    pairs = (group.split(":") for group in groups.split(";"))
    return {" ".join(form.split()): (to.strip(), where) for to, forms in pairs for form in forms.split(",")}


def book_of(sources: Sequence[Source | None]) -> tuple[Book, np.ndarray]:
    """A book with a chapter for each distinct source, and the chapter of each source, or -1."""
    distinct = tuple(sorted({source for source in sources if source}, key=id))
    return _book(distinct), np.array([distinct.index(source) if source else -1 for source in sources])


@lru_cache(maxsize=64)
def _book(sources: tuple[Source, ...]) -> Book:
    chapters = [_chapter(source) for source in sources]
    keys = [key(at, hashed) for at, (hashes, _, _) in enumerate(chapters) for hashed in hashes]
    slots, size = _slots(keys)
    book = Book(
        np.zeros(size, np.uint64),
        np.zeros((size, 4), np.int32),
        np.frombuffer(b"".join(text for _, _, text in chapters), np.uint8),
    )
    book.keys[slots] = np.array(keys, np.uint64)
    first = offset = 0
    for hashes, entries, text in chapters:
        book.entries[slots[first : first + len(hashes)]] = entries + np.array([offset, offset, 0, 0])
        first, offset = first + len(hashes), offset + len(text)
    return book


@cache
def _chapter(source: Source) -> tuple[list[int], np.ndarray, bytes]:
    entries: dict[int, list[int]] = {}
    text = bytearray()
    for phrase, (replacement, where) in source().items():
        if len(replacement) > GROWTH * len(phrase):
            raise ValueError(f"the replacement of {phrase!r} is too long")
        *starts, whole = _running_hashes(phrase.encode())
        for start in starts:
            entries.setdefault(start, [0, 0, _NEVER, 0])[3] = 1
        entries.setdefault(whole, [0, 0, 0, 0])[:3] = len(text), len(text) + len(replacement), where
        text += replacement.encode()
    return list(entries), np.array(list(entries.values())), bytes(text)


def _running_hashes(text: bytes) -> list[int]:
    state, hashes = 0, []
    for word in _WORD.findall(text):
        for byte in word:
            state = state * _FACTOR + byte & _MASK
        state = state * _FACTOR & _MASK
        hashes.append(state)
    return hashes


def hash_of(text: bytes) -> int:
    """Of the words, whatever parts them."""
    return (_running_hashes(text) or [0])[-1]


def key(group: int, hashed: int) -> int:
    return (hashed + group) * _FACTOR & _MASK | 1


def table(keys: Iterable[int]) -> np.ndarray:
    """A set, for `find`."""
    distinct = sorted(set(keys))
    slots, size = _slots(distinct)
    placed = np.zeros(size, np.uint64)
    placed[slots] = np.array(distinct, np.uint64)
    return placed


def _slots(keys: list[int]) -> tuple[list[int], int]:
    # Mostly empty, as nearly every search is for a key that is not there.
    size = 8 << len(keys).bit_length()
    taken: dict[int, None] = {}
    for each in keys:
        slot = each >> 40 & size - 1
        while slot in taken:
            slot = slot + 1 & size - 1
        taken[slot] = None
    return list(taken), size


@step
def find(keys: np.ndarray, wanted: np.uint64) -> int:
    slot: Any = np.int64(wanted >> np.uint64(40)) & len(keys) - 1
    while keys[slot] and keys[slot] != wanted:
        slot = slot + 1 & len(keys) - 1
    return slot if keys[slot] else -1


@step
def key_of(group: int, text: np.ndarray, start: int, stop: int) -> np.uint64:
    """As key(group, hash_of(text[start:stop]))."""
    state, inside = np.uint64(0), False
    for at in range(start, stop):
        if _IN_WORD[text[at]]:
            state, inside = state * np.uint64(_FACTOR) + np.uint64(text[at]), True
        elif inside:
            state, inside = state * np.uint64(_FACTOR), False
    return _key(group, state * np.uint64(_FACTOR) if inside else state)


@step
def _key(group: int, state: np.uint64) -> np.uint64:
    return (state + np.uint64(group)) * np.uint64(_FACTOR) | np.uint64(1)


@step
def replace(
    book: Book, chapter: int, text: np.ndarray, at: int, out: np.ndarray, size: int
) -> tuple[int, int]:
    """Copies the value at `at` to out[size:]. Returns where the next value starts, and the new size."""
    # `last` is the length of the last word that was written, and `opening` whether a comma has come since.
    last, opening = 0, True
    while text[at] != END:
        if chapter < 0 or not _IN_WORD[text[at]]:
            opening |= text[at] == _COMMA
            out[size] = text[at]
            at, size = at + 1, size + 1
            continue
        slot, stop = _longest(book, chapter, text, at, last, opening)
        written = size
        if slot < 0:
            for byte in range(at, stop):
                out[size] = text[byte]
                size += 1
        else:
            for byte in range(book.entries[slot, 0], book.entries[slot, 1]):
                out[size] = book.text[byte]
                size += 1
        if size > written:
            last, opening = stop - at, False
        at = stop
    return at + 1, size


@step
def _longest(
    book: Book, chapter: int, text: np.ndarray, start: int, last: int, opening: bool
) -> tuple[int, int]:
    """The slot of the longest phrase that counts here and its end, or -1 and the end of the word."""
    state, at, found, stop = np.uint64(0), start, -1, -1
    while _IN_WORD[text[at]]:
        while _IN_WORD[text[at]]:
            state = state * np.uint64(_FACTOR) + np.uint64(text[at])
            at += 1
        state *= np.uint64(_FACTOR)
        stop = at if stop < 0 else stop
        slot = find(book.keys, _key(chapter, state))
        if slot < 0:
            break
        if _counts(book.entries[slot, 2], text, start, at, last, opening):
            found, stop = slot, at
        if not book.entries[slot, 3]:
            break
        while text[at] != END and text[at] != _COMMA and not _IN_WORD[text[at]]:
            at += 1
    return found, stop


@step
def _counts(where: int, text: np.ndarray, start: int, stop: int, last: int, opening: bool) -> bool:
    if where in (ANYWHERE, _NEVER):
        return where == ANYWHERE
    after = stop
    while text[after] != END and not _IN_WORD[text[after]]:
        after += 1
    final = text[after] == END
    holds = (LATER if last else ALONE if final else 0) | (OPENING if opening and not final else 0)
    if last > 2 and text[start - 1] == _SPACE and _IN_WORD[text[start - 2]]:
        mark = text[stop + 1] if text[stop] == _SPACE else text[stop]
        if text[stop] != _HYPHEN and mark in (END, _COMMA, _COLON, _HYPHEN, _OPEN, _CLOSE, _BRACKET):
            holds |= CLOSING
    return where & holds == where
