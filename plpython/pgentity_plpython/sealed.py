"""Runs statements as a security definer, or with parameters and rows that the caller must not see.

A statement is left here for one of the sealed_ functions of sql/00_core.sql, which calls `serve`. Nothing
passes through SQL, so a user who calls those functions can neither choose a statement nor see a result.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from pgentity_plpython.session import Session

    T = TypeVar("T")

_waiting: dict[str, tuple[Callable[[], Any], list[Any]]] = {}


def read_as_definer(session: Session, sql: str, *parameters: str | bytes | None) -> list[dict[str, Any]]:
    """As the extension's owner. Check the caller's access first, and name nothing of a user's."""
    return _call(session, "sealed_read", lambda: session.query(sql, *parameters))


def write_as_definer(session: Session, sql: str, *parameters: str | bytes | None) -> list[dict[str, Any]]:
    """Like `read_as_definer`, for a statement that writes."""
    return _call(session, "sealed_write", lambda: session.query(sql, *parameters))


def read_as_invoker(session: Session, sql: str, *parameters: str | bytes | None) -> list[dict[str, Any]]:
    """With the caller's own rights, and with parameters that no plan shows."""
    return _call(session, "sealed_as_caller", lambda: session.on_tables(sql, *parameters))


def _call(session: Session, function: str, work: Callable[[], T]) -> T:
    return run_inside(function, lambda: session.query(f"SELECT pgentity.{function}()"), work)


def run_inside(function: str, call: Callable[[], object], work: Callable[[], T]) -> T:
    """Does the work inside the SQL function that `call` runs."""
    outcome: list[Any] = []
    try:
        _waiting[function] = work, outcome
        call()
    finally:
        _waiting.pop(function, None)
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


def serve(function: str) -> None:
    """Does the work that is waiting for this SQL function, if any."""
    if waiting := _waiting.pop(function, None):
        work, outcome = waiting
        try:
            outcome.append(work())
        except Exception as error:  # Raised again by `run_inside`, as PL/Python would add a traceback here.
            outcome.append(error)
