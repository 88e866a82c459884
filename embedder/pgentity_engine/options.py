"""Checks a call's `options` against the dataclass that declares them."""

import json
from dataclasses import field, fields
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from pgentity_engine.errors import InputError

T = TypeVar("T")

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "a string"}


def bounded(default: Any, low: float, high: float) -> Any:
    """Declares a numeric option that must lie from `low` to `high`."""
    return field(default=default, metadata={"range": (low, high)})


def parse_options(declared: type[T], given: dict[str, Any]) -> T:
    """Fields may be bool, int, float, str or a Literal, each with `| None`."""
    known = {option.name: option for option in fields(declared)}  # type: ignore[arg-type]
    hints = get_type_hints(declared) if given else {}
    for name, value in given.items():
        if name not in known:
            raise InputError(f'unknown option "{name}"', f"The options here are: {', '.join(known)}.")
        if not _fits(value, hints[name]):
            raise InputError(f'option "{name}" must be {_wanted(hints[name])}, not {json.dumps(value)}')
        limits = known[name].metadata.get("range")
        if limits and value is not None and not limits[0] <= value <= limits[1]:
            raise InputError(f'option "{name}" must be from {limits[0]} to {limits[1]}, not {value}')
    return declared(**given)


def _fits(value: Any, hint: Any) -> bool:
    if get_origin(hint) is Literal:
        return value in get_args(hint)
    if get_args(hint):
        return any(_fits(value, member) for member in get_args(hint))
    return type(value) is hint or (hint is float and type(value) is int)


def _wanted(hint: Any) -> str:
    if get_origin(hint) is Literal:
        return "one of " + ", ".join(map(json.dumps, get_args(hint)))
    return " or ".join(map(_wanted, get_args(hint))) or _KINDS.get(hint, "null")
