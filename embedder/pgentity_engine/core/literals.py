"""Columns as PostgreSQL array literals, the fastest way to return many rows from PL/Python."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pgentity_engine.core.compiled import kernel

#: Floats in NumPy arrays keep this many decimal places.
DECIMALS = 9


class Texts:
    """Strings packed as elements of an array literal. Indexing picks many of them, and copies no text."""

    def __init__(self, text: np.ndarray, starts: np.ndarray, chosen: np.ndarray | None = None) -> None:
        self._text, self._starts = text, starts
        self._chosen = np.arange(len(starts) - 1) if chosen is None else chosen

    @classmethod
    def pack(cls, frames: Iterable[bytes]) -> "Texts":
        """Takes UTF-8 strings that each end with a NUL."""
        escaped = (_escape(frame.decode()).replace("\0", '",\0').encode() for frame in frames)
        text = np.frombuffer(b"\0" + b"".join(escaped), np.uint8).copy()
        starts = np.flatnonzero(text == 0)
        text[starts] = ord('"')
        return cls(text, starts)

    def __len__(self) -> int:
        return len(self._chosen)

    def __getitem__(self, index: slice | np.ndarray) -> "Texts":
        return Texts(self._text, self._starts, self._chosen[index])

    def literal(self) -> str:
        starts, stops = self._starts[self._chosen], self._starts[self._chosen + 1]
        out = np.empty((stops - starts).sum(), np.uint8)
        _gather(self._text, starts, stops, out)
        return "{" + out[:-1].tobytes().decode() + "}"


@kernel
def _gather(text: np.ndarray, starts: np.ndarray, stops: np.ndarray, out: np.ndarray) -> None:
    size = 0
    for item in range(len(starts)):
        for at in range(starts[item], stops[item]):
            out[size] = text[at]
            size += 1


Column = Sequence[Any] | np.ndarray | Texts


def array_literal(column: Column) -> str:
    """Takes a numeric array, or a sequence of strings and numbers with None for NULL."""
    if not len(column):
        return "{}"
    if isinstance(column, Texts):
        return column.literal()
    if isinstance(column, np.ndarray):
        if column.dtype.kind in "iu":
            return _fixed_width(column.astype(np.int64), b",")
        if column.dtype.kind == "f" and np.abs(column).max() < 1e9:
            scaled = np.rint(column.astype(np.float64) * 10**DECIMALS).astype(np.int64)
            return _fixed_width(scaled, b"e-%d," % DECIMALS)
        column = column.tolist()
    try:
        return '{"' + _escape("\0".join(column)).replace("\0", '","') + '"}'
    except TypeError:
        return "{" + ",".join("NULL" if item is None else f'"{_escape(str(item))}"' for item in column) + "}"


def _escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"')


def _fixed_width(numbers: np.ndarray, suffix: bytes) -> str:
    """Writes a digit of every number at a time, with no Python object for each number."""
    rest = np.abs(numbers)
    digits = len(str(rest.max()))
    text = np.empty((len(numbers), 1 + digits + len(suffix)), np.uint8)
    text[:, 0] = np.where(numbers < 0, ord("-"), ord("+"))
    for place in range(digits, 0, -1):
        tens = rest // 10
        text[:, place] = rest - tens * 10 + ord("0")
        rest = tens
    text[:, 1 + digits :] = np.frombuffer(suffix, np.uint8)
    return "{" + text.tobytes()[:-1].decode() + "}"
