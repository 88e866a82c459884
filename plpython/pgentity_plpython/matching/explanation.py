"""explain_pair."""

from __future__ import annotations

from pgentity_engine.protocol import operations
from pgentity_engine.protocol.errors import InputError
from pgentity_plpython.backend.reply import as_row
from pgentity_plpython.matching.sides import match_request, two_sides

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pgentity_engine.protocol.requests import ColumnExplanation
    from pgentity_plpython.matching.sides import Side
    from pgentity_plpython.session import Session

_COLUMNS = (
    *("left_column", "right_column", "left_value", "right_value"),
    *("similarity", "evidence", "left_weight", "right_weight"),
)


def explain_pair(
    session: Session,
    left_table: str | None,
    right_table: str | None,
    left_id: str | None,
    right_id: str | None,
    **reading: Any,
) -> Iterator[list[str | None]]:
    if left_id is None or right_id is None:
        raise InputError("left_id and right_id must not be NULL", sqlstate="22004")
    for entry in explain(session, two_sides(session, left_table, right_table, reading), left_id, right_id):
        yield as_row(*map(entry.get, _COLUMNS))


def explain(session: Session, sides: dict[str, Side], left_id: str, right_id: str) -> list[ColumnExplanation]:
    """Reads both tables whole, as what a column is worth depends on all of their rows."""
    spool = session.spool()
    request = match_request(spool, sides, k=1, methods=[], options={})
    spool.write_strings("the pair.left_id", [left_id])
    spool.write_strings("the pair.right_id", [right_id])
    return session.run(operations.EXPLAIN, request, spool).summary
