"""Numbers the distinct keys in a stream. A dict does the same, but waits for memory three times a key."""

import numpy as np

from pgentity_engine.core.compiled import kernel, prefetch, step

_AHEAD = 8
# The columns of a slot. A slot is free while its number is -1.
_NUMBER, _HASH, _START = range(3)


class Keys:
    """An open-addressed hash table, at most half full, over the keys laid end to end."""

    def __init__(self) -> None:
        self._slots, self._text = np.full((1, 3), -1), np.empty(0, np.uint8)
        #: The keys and the bytes so far.
        self._used = np.zeros(2, np.int64)

    def number(self, frame: bytes) -> np.ndarray:
        """Takes UTF-8 strings that each end with a NUL. New keys get the next numbers."""
        count, (keys, size) = frame.count(0), self._used.tolist()
        if 2 * (keys + count) > len(self._slots) or size + len(frame) > len(self._text):
            known = self._text[:size].tobytes()
            self._slots = np.full((1 << (3 * (keys + count)).bit_length(), 3), -1)
            self._text = np.empty(2 * (size + len(frame)), np.uint8)
            self._used[:] = 0
            self.number(known)
        text, numbers = np.frombuffer(frame, np.uint8), np.empty(count, np.int32)
        _intern(text, np.empty(count, np.int64), self._slots, self._text, self._used, numbers)
        return numbers

    def strings(self) -> list[str]:
        return self._text[: self._used[1]].tobytes().decode().split("\0")[:-1]


@kernel
def _intern(
    text: np.ndarray,
    hashes: np.ndarray,
    slots: np.ndarray,
    kept: np.ndarray,
    used: np.ndarray,
    out: np.ndarray,
) -> None:
    """Hashes first, so that each key's slot and text can be fetched ahead of their use."""
    key = mixed = 0
    for byte in text:
        mixed = (mixed + byte + 1) * 0x2545F4914F6CDD1D
        mixed ^= mixed >> 32
        if byte == 0:
            hashes[key], key, mixed = mixed, key + 1, 0
    mask, start, last = len(slots) - 1, 0, len(hashes) - 1
    for key in range(len(hashes)):
        far = hashes[min(key + 2 * _AHEAD, last)] & mask
        near = max(slots[hashes[min(key + _AHEAD, last)] & mask, _START], 0)
        prefetch(slots, far, far + 1)
        prefetch(kept, near, near + 16)
        stop, at = start + 1, hashes[key] & mask
        while text[stop - 1]:
            stop += 1
        while slots[at, _NUMBER] >= 0:
            if slots[at, _HASH] == hashes[key] and _same(text, start, stop, kept, slots[at, _START]):
                break
            at = (at + 1) & mask
        if slots[at, _NUMBER] < 0:
            slots[at, _NUMBER], slots[at, _HASH], slots[at, _START] = used[0], hashes[key], used[1]
            for place in range(start, stop):
                kept[used[1]] = text[place]
                used[1] += 1
            used[0] += 1
        out[key], start = slots[at, _NUMBER], stop


@step
def _same(text: np.ndarray, start: int, stop: int, kept: np.ndarray, begin: int) -> bool:
    while start < stop and text[start] == kept[begin]:
        start, begin = start + 1, begin + 1
    return start == stop
