"""The cluster-wide settings that a superuser changes with `pgentity.configure`."""

from __future__ import annotations

import json
import os
import re

from pgentity_engine.protocol import cgroups
from pgentity_engine.protocol.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from pgentity_engine.protocol.messages import Settings

    Limit = Literal["max_k", "max_columns", "max_text_length", "max_pairs"]

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PROGRESS_SECONDS = 5.0

_RANGES = {
    "threads": (1, 1024),
    "workers": (2, 64),
    "memory_mb": (0, 1 << 30),
    "spool_mb": (0, 1 << 30),
    "ray_min_rows": (1, 10**13),
    "max_k": (1, 10_000_000),
    "max_columns": (1, 1600),
    "max_text_length": (1, 250_000_000),
    "max_pairs": (1, 10**13),
}
# The other half is PostgreSQL's: a quarter of the whole is usual for shared buffers alone.
_MEMORY_MB = cgroups.usable_memory() // 2 >> 20


def defaults() -> Settings:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return {
        "threads": cores,
        "workers": 3,
        "memory_mb": _MEMORY_MB,
        "spool_mb": 100_000,
        "max_k": 100_000,
        "max_columns": 500,
        "max_text_length": 5_000_000,
        "max_pairs": 1_000_000_000,
        "device": "auto",
        "ranker": "",
        "allowed_models": [DEFAULT_ENCODER],
        "model_folder": "",
        "word_vectors": [],
        "ray_address": "",
        "ray_token_file": "",
        "ray_min_rows": 200_000,
    }


def require_within(settings: Settings, name: Limit, amount: int, what: str) -> None:
    """`what` has a {} for the amount, which is past the limit."""
    if amount > settings[name]:
        # The last, as a table's name may have one too.
        message = f"{amount:,}".join(what.rsplit("{}", 1))
        raise InputError(f"{message}, and {name} is {settings[name]:,}", how_to_raise(name))


def how_to_raise(name: str) -> str:
    return f"A superuser can raise the limit with pgentity.configure('{name}', ...)."


def parse(name: str, value: str) -> Any:
    """The value of a known setting, from the text that was given for it."""
    if name in _RANGES:
        low, high = _RANGES[name]
        if not re.fullmatch(r"[0-9]{1,14}", value) or not low <= int(value) <= high:
            raise InputError(f'setting "{name}" must be a whole number from {low} to {high}, not "{value}"')
        return int(value)
    if name == "device" and not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,2})?", value):
        raise InputError(f'setting "device" must be auto, cpu, cuda or cuda:N, not "{value}"')
    if name in ("ranker", "ray_token_file") and not (os.path.isabs(value) and os.path.isfile(value)):
        raise InputError(f'setting "{name}" must be the absolute path of a file on the server, not "{value}"')
    if name == "model_folder" and not (os.path.isabs(value) and os.path.isdir(value)):
        raise InputError(
            f'setting "{name}" must be the absolute path of a folder on the server, not "{value}"'
        )
    if name == "ray_address" and value:
        host_and_port(value)
    if name == "word_vectors":
        for path in _parse_list(name, value):
            if not (os.path.isabs(path) and path.endswith((".bin", ".vec")) and os.path.isfile(path)):
                raise InputError(f'"{path}" is not the full path of a .bin or .vec file on the server')
    if isinstance(defaults().get(name), list):
        return _parse_list(name, value)
    return value


def host_and_port(address: str) -> tuple[str, int]:
    """Ray also takes words such as `local`, for which it would start a cluster."""
    found = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", address, re.ASCII)
    if not (found and 0 < int(found[2]) < 1 << 16):
        raise InputError(
            f'setting "ray_address" must be HOST:PORT, not "{address}"',
            "Give the address that `ray start --head` prints, such as 10.0.0.5:6379.",
        )
    return found[1].strip("[]"), int(found[2])


def _parse_list(name: str, value: str) -> list[str]:
    try:
        items = json.loads(value) if value.lstrip().startswith("[") else value.split(",")
        return [item.strip() for item in items if item.strip()]
    except (ValueError, AttributeError, RecursionError):
        raise InputError(f'setting "{name}" must be an array of names, or names between commas') from None
