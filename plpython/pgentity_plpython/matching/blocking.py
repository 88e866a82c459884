"""block_tables and dedupe_table: check the arguments, copy the tables into a spool, and ask the engine."""

from __future__ import annotations

from pgentity_engine.protocol import operations
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.methods import is_scored
from pgentity_engine.protocol.option_checks import options_object
from pgentity_plpython.backend.arguments import limit_pairs, neighbour_count, optional_number
from pgentity_plpython.matching.dense import Methods
from pgentity_plpython.matching.sides import Side, match_request, take_reading, two_sides
from pgentity_plpython.tables import Table, as_table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pgentity_engine.protocol.requests import MatchRequest
    from pgentity_engine.protocol.wire import Spool
    from pgentity_plpython.session import Session

_QUICK_BYTES = 1 << 20
_QUICK_PAIRS = 200_000
_QUICK_VECTORS = 1000


def block_tables(
    session: Session,
    left_table: Table | str | None,
    right_table: Table | str | None,
    method: str | None,
    **given: Any,
) -> Iterator[list[str]]:
    reading = take_reading(given)
    if "index" in options_object(given["options"]):
        from pgentity_plpython.index.lookup import block_by_index

        return block_by_index(session, left_table, right_table, method, **reading, **given)
    methods = Methods(session, method)
    sides = two_sides(session, left_table, right_table, reading, methods.default_columns)
    return _block(session, sides, methods, unordered=False, **given)


def dedupe_table(
    session: Session, source: Table | str | None, method: str | None, **given: Any
) -> Iterator[list[str]]:
    methods = Methods(session, method)
    side = Side(as_table(session, source, "source"), take_reading(given), methods.default_columns)
    return _block(session, {"left": side}, methods, unordered=True, **given)


def _block(
    session: Session,
    sides: dict[str, Side],
    methods: Methods,
    unordered: bool,
    k: Any,
    min_score: Any,
    options: Any,
    rule_pairs: Table | str | None,
    labels: Table | str | None,
) -> Iterator[list[str]]:
    k, min_score = neighbour_count(session, k), optional_number("min_score", min_score)
    if labels is not None and not is_scored(methods.names):
        raise InputError(
            f'labels correct the ranker, which method "{methods.names[0]}" does not use', "Use auto."
        )
    spool = session.spool()
    request = prepare_match(session, spool, sides, methods, k, options)
    request["unordered"], request["min_score"] = unordered, min_score
    for name, given in (("rule_pairs", rule_pairs), ("labels", labels)):
        if given is not None:
            copy_pairs(as_table(session, given, name), spool, name)
    small = spool.size() < _QUICK_BYTES and sides["left"].rows * k < _QUICK_PAIRS
    few = sum(side.rows for side in sides.values()) < _QUICK_VECTORS
    small = small and not methods.trains and (few or not methods.is_dense)
    quick = small and labels is None and not request["options"].get("distribute")
    embedders = [*methods.embedders.values()]
    return session.run(operations.BLOCK, request, spool, quick=quick, models=embedders).rows()


def prepare_match(
    session: Session, spool: Spool, sides: dict[str, Side], methods: Methods, k: int, options: Any
) -> MatchRequest:
    """Copies the tables with the vectors that the methods need, and returns the request to match them."""
    options, embedders = options_object(options), methods.add_vectors(sides.values())
    request = match_request(spool, sides, k, methods.names, options)
    request["embedders"] = embedders
    limit_pairs(session, k, sides["left"].rows, sides.get("right", sides["left"]).rows)
    return request


def copy_pairs(table: Table, spool: Spool, argument: str) -> None:
    fields = table.as_keys("left_id", "right_id")
    if argument == "labels":
        column = table.column("is_match")
        if table.render.type(column.type)["name"] != "bool":
            raise InputError(f'column "{column.name}" of labels must be of type boolean')
        fields["is_match"] = table.key_sql([column])
    table.copy(spool, argument, fields)
