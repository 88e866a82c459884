"""Has a Session write its pending rows before it runs a statement that calls the extension.

SQLAlchemy 2.1 does so before any statement. 2.0 does so only if the statement selects from a mapped class,
and these calls name their tables in arguments.
"""

from typing import Any

from sqlalchemy import Function, __version__, event
from sqlalchemy.orm import ORMExecuteState, Session
from sqlalchemy.sql import visitors


class ExtensionCall(Function[Any]):
    inherit_cache = True


def _flush_before_calls(state: ORMExecuteState) -> None:
    statement: Any = state.statement
    if not state.is_orm_statement and any(
        isinstance(element, ExtensionCall) for element in visitors.iterate(statement)
    ):
        # Unlike flush(), this heeds no_autoflush, and does nothing during a flush.
        state.session._autoflush()


if __version__.startswith("2.0."):
    event.listen(Session, "do_orm_execute", _flush_before_calls)
