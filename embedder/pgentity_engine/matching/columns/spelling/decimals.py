"""Writes numbers in one way: `(1.299,50)` gives `-1299.5`."""

import re

import numpy as np

from pgentity_engine.core.compiled import kernel, step
from pgentity_engine.matching.columns.words import END

_ZERO, _NINE, _POINT, _COMMA, _SPACE, _MINUS, _PLUS, _OPEN, _CLOSE, _COLON, _PERCENT = b"09., -+():%"
_FLOAT_TAIL = re.compile(r"\.(?<=[0-9]\.)0(?=\x1f)")
_COMMA_DECIMALS = re.compile(r",(?<=[0-9],)(?:[0-9]{1,2}|[0-9]{4,})(?![0-9,.])|\.[0-9]{3}[.,][0-9]")
_POINT_DECIMALS = re.compile(r"\.(?<=[0-9]\.)(?:[0-9]{1,2}|[0-9]{4,})(?![0-9,.])|,[0-9]{3}[.,][0-9]")


def without_float_tail(text: str) -> str:
    """Undoes a spreadsheet's habit of writing 1995 as `1995.0`."""
    return _FLOAT_TAIL.sub("", text)


def comma_votes(text: str) -> int:
    """How many more numbers show a decimal comma than a decimal point."""
    return len(_COMMA_DECIMALS.findall(text)) - len(_POINT_DECIMALS.findall(text))


def plain_numbers(text: str, decimal_comma: bool, accounting: bool = False) -> str:
    """Durations become seconds. In accounting, brackets or a final minus make a number negative."""
    source = np.frombuffer(text.encode("latin-1"), np.uint8)
    out = np.empty(2 * len(source), np.uint8)
    return str(out[: _rewrite(source, decimal_comma, accounting, out)].data, "latin-1")


@kernel
def _rewrite(text: np.ndarray, decimal_comma: bool, accounting: bool, out: np.ndarray) -> int:
    start = size = 0
    for stop in range(len(text)):
        if text[stop] != END:
            continue
        first, last, negative = _trim(text, start, stop, accounting)
        digits, decimals = _read(text, first, last, decimal_comma)
        if digits >= 0:
            if negative and digits:
                out[size] = _MINUS
                size += 1
            size = _write(digits, decimals, out, size)
            start = stop
        for at in range(start, stop + 1):
            out[size] = text[at]
            size += 1
        start = stop + 1
    return size


@step
def _trim(text: np.ndarray, start: int, stop: int, accounting: bool) -> tuple[int, int, bool]:
    negative = False
    while start < stop and (text[start] in (_SPACE, _PLUS, _MINUS) or (accounting and text[start] == _OPEN)):
        negative |= text[start] in (_MINUS, _OPEN)
        start += 1
    while start < stop and (
        text[stop - 1] in (_SPACE, _PERCENT) or (accounting and text[stop - 1] in (_CLOSE, _MINUS))
    ):
        stop -= 1
        # `12,-` is a round price.
        negative |= text[stop] == _MINUS and text[stop - 1] not in (_POINT, _COMMA)
    return start, stop, negative


@step
def _read(text: np.ndarray, start: int, stop: int, decimal_comma: bool) -> tuple[int, int]:
    """All the digits as one number, or -1 if this is no number, and how many of them are decimals."""
    digits = count = run = marks = mark = earlier = seconds = 0
    for at in range(start, stop):
        byte = text[at]
        if _ZERO <= byte <= _NINE and count < 18:
            digits, count, run = digits * 10 + (byte - _ZERO), count + 1, run + 1
        elif byte == _COLON and 0 < run <= 3 and (marks == 0 or (mark == _COLON and marks == 1)):
            seconds, digits, run, marks, mark = (seconds + digits) * 60, 0, 0, marks + 1, byte
        # Groups have three digits, or in India two.
        elif byte in (_POINT, _COMMA, _SPACE) and mark != _COLON and (marks == 0 or 2 <= run <= 3):
            if marks > 1 and mark != earlier:
                return -1, 0
            earlier, mark, marks, run = mark, byte, marks + 1, 0
        else:
            return -1, 0
    if not count:
        return -1, 0
    if mark == _COLON:
        return (seconds + digits if run == 2 else -1), 0
    if mark in (_SPACE, earlier) and marks:
        return (digits if run == 3 else -1), 0
    if marks == 1 and run == 3 and 1000 <= digits < 1000000 and (mark == _COMMA) != decimal_comma:
        return digits, 0
    return digits, (run if marks else 0)


@step
def _write(digits: int, decimals: int, out: np.ndarray, size: int) -> int:
    while decimals and digits % 10 == 0:
        digits, decimals = digits // 10, decimals - 1
    length, rest = 0, digits
    while rest or length <= decimals:
        length, rest = length + 1, rest // 10
    length += decimals > 0
    for place in range(length):
        if decimals and place == decimals:
            out[size + length - 1 - place] = _POINT
        else:
            out[size + length - 1 - place], digits = _ZERO + digits % 10, digits // 10
    return size + length
