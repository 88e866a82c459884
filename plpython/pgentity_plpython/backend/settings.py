"""pgentity.configure. Settings belong to the cluster, so they live in a file in its data directory."""

from __future__ import annotations

import json
import os

from pgentity_engine.protocol import operations, settings
from pgentity_engine.protocol.errors import InputError, PrivilegeError
from pgentity_engine.protocol.wire import to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pgentity_engine.protocol.messages import Settings
    from pgentity_plpython.session import Session

_FILE = "pgentity.json"


def load() -> Settings:
    return settings.defaults() | _changed()


def _changed() -> Any:
    """The settings that differ from their defaults."""
    try:
        with open(_FILE, "rb") as file:
            return json.load(file)
    except FileNotFoundError:
        return {}


def configure(session: Session, name: str | None, value: str | None) -> None:
    import fcntl

    _require_superuser(session, "change pgentity's settings")
    if name not in (known := settings.defaults()):
        raise InputError(f'unknown setting "{name}"', f"The settings are: {', '.join(known)}.")
    directory = os.open(".", os.O_RDONLY)
    try:
        fcntl.flock(directory, fcntl.LOCK_EX)
        changed = {other: kept for other, kept in _changed().items() if other != name}
        if value is not None:
            changed[name] = settings.parse(name, value)
        with open(f"{_FILE}.new", "w") as file:
            json.dump(changed, file, indent=2)
            file.flush()
            os.fsync(file.fileno())
        os.replace(file.name, _FILE)
    finally:
        os.close(directory)


def list_settings(session: Session) -> Iterator[list[str]]:
    _require_superuser(session, "read pgentity's settings")
    for name, value in load().items():
        yield [name, to_json(value)]


def describe_engine(session: Session) -> Iterator[list[str]]:
    _require_superuser(session, "describe pgentity's engine")
    yield [to_json(session.run(operations.DESCRIBE, {}, session.spool()).summary)]


def _require_superuser(session: Session, action: str) -> None:
    if not session.query("SELECT FROM pg_catalog.pg_roles WHERE rolname = current_user AND rolsuper"):
        raise PrivilegeError(f"must be superuser to {action}")
