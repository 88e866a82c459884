"""Checks a user's `options` against a class that declares them. options.py has those that the engine reads.

A backend reads the options of a look-up, so this file does without `dataclasses` and `typing`.
"""

import json
from types import SimpleNamespace

from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.wire import to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable
    from typing import Any, TypeVar

    T = TypeVar("T")

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "a string"}


class LookupOptions(SimpleNamespace):
    """Those of block_tables with a block index."""

    index: str
    exact: bool = False


def options_object(value: object) -> "dict[str, Any]":
    """The argument `options` of any function. NULL is the same as an empty object."""
    if value is not None and not isinstance(value, dict):
        raise InputError(f"options must be a JSON object, not {to_json(value)}")
    return value or {}


def parse_options(declared: "type[T]", given: "dict[str, Any]") -> "T":
    """A field may be a bool, int, float, str or Literal, a list or an object of those, or a union of any.

    `Annotated[int, (1, 9)]` is a number from 1 to 9.
    """
    hints = declared_types(declared)
    for name, value in given.items():
        require_known([name], hints)
        if not _fits(value, hints[name]):
            raise InputError(f'option "{name}" must be {_wanted(hints[name])}, not {json.dumps(value)}')
        for low, high in getattr(hints[name], "__metadata__", ()):
            if value is not None and not low <= value <= high:
                raise InputError(f'option "{name}" must be from {low} to {high}, not {value}')
    return declared(**given)


def declared_types(declared: type) -> "dict[str, Any]":
    """The type of each option, with the inherited ones first."""
    annotations = (getattr(base, "__annotations__", {}) for base in reversed(declared.__mro__))
    return {name: hint for own in annotations for name, hint in own.items()}


def require_known(given: "Iterable[str]", known: "Collection[str]") -> None:
    for name in given:
        if name not in known:
            raise InputError(f'unknown option "{name}"', f"The options here are: {', '.join(known)}.")


def _fits(value: "Any", hint: "Any") -> bool:
    origin, members = getattr(hint, "__origin__", None), getattr(hint, "__args__", [])
    if origin in (list, dict):
        parts = value.values() if isinstance(value, dict) else value
        return type(value) is origin and all(_fits(part, members[-1]) for part in parts)
    if members:  # Those of a Literal are strings, and not types.
        return value in members or any(_fits(value, member) for member in members)
    return type(value) is hint or (hint is float and type(value) is int)


def _wanted(hint: "Any") -> str:
    origin, members = getattr(hint, "__origin__", None), getattr(hint, "__args__", [])
    if origin in (list, dict):
        return f"{'a list' if origin is list else 'an object'} in which each value is {_wanted(members[-1])}"
    if members and isinstance(members[0], str):
        return "one of " + ", ".join(map(json.dumps, members))
    return " or ".join(map(_wanted, members)) or _KINDS.get(hint, "null")
