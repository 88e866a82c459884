"""Checks of the arguments that several functions share."""

from __future__ import annotations

from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.settings import require_within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from pgentity_plpython.session import Session


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    if type(value) is not int or not low <= value <= high:
        raise InputError(f"{name} must be from {low} to {high:,}, not {'NULL' if value is None else value}")
    return value


def neighbour_count(session: Session, k: Any) -> int:
    if type(k) is int:
        require_within(session.settings, "max_k", k, "k is {}")
    return whole_number("k", k, 1, session.settings["max_k"])


def limit_pairs(session: Session, k: int, left_rows: int, right_rows: int) -> None:
    pairs = left_rows * min(k, right_rows)
    require_within(session.settings, "max_pairs", pairs, "the call could make {} pairs")


def limit_text(session: Session, argument: str, text: str) -> None:
    limit_length(session, argument, len(text))


def limit_length(session: Session, argument: str, length: int) -> None:
    require_within(session.settings, "max_text_length", length, argument + " has {} characters")


def optional_number(name: str, value: Any) -> float | None:
    """JSON carries NaN and the infinities as strings."""
    if value is not None and type(value) not in (int, float):
        raise InputError(f"{name} must be a finite number, not {value}")
    return value


def fraction(name: str, value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value <= 1:
        raise InputError(f"{name} must be from 0 to 1, not {'NULL' if value is None else value}")
    return value
