"""describe_columns, explain_pairs and explain_pair.

Each reads the tables whole, as what a column or a value is worth depends on all of their rows.
"""

from __future__ import annotations

from pgentity_engine.protocol import operations
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.methods import is_scored
from pgentity_engine.protocol.option_checks import options_object
from pgentity_engine.protocol.settings import require_within
from pgentity_engine.protocol.wire import to_json
from pgentity_plpython.backend.arguments import limit_pairs, neighbour_count
from pgentity_plpython.backend.reply import as_row
from pgentity_plpython.matching.blocking import copy_pairs
from pgentity_plpython.matching.candidates import origin
from pgentity_plpython.matching.dense import Methods
from pgentity_plpython.matching.pair_tables import PairTable, readable_table
from pgentity_plpython.matching.sides import READING, match_request, two_sides
from pgentity_plpython.tables import ROWS_AT_ONCE, Table, as_table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from pgentity_engine.protocol.requests import ColumnExplanation, MatchRequest
    from pgentity_engine.protocol.wire import Spool
    from pgentity_plpython.session import Session

_DEFAULT_K = 10
_EXPLANATION = (
    *("left_column", "right_column", "left_value", "right_value"),
    *("similarity", "evidence", "left_weight", "right_weight"),
)


class Repeat:
    """A call of block_tables to be made again: with the arguments given, or else those that were noted."""

    def __init__(
        self,
        session: Session,
        tables: tuple[Table | str | None, Table | str | None],
        given: dict[str, Any],
        noted: dict[str, Any] | None = None,
    ) -> None:
        noted = noted or {}
        self._session, self._k = session, noted.get("k", _DEFAULT_K)
        self._methods = Methods(session, noted.get("method", "auto"))
        if not is_scored(self._methods.names):
            raise InputError(
                f'the scores of method "{noted["method"]}" are similarities, and not sums of evidence',
                "Use auto, or see the columns of one pair with explain_pair.",
            )
        self._options = noted.get("options", {}) | options_object(given.get("options"))
        if index := self._options.pop("index", None):
            session.notice(
                f'the pairs were scored by block index "{index}". The evidence is learned from the tables'
                " as they are, so it adds up to the score that they would get without the index."
            )
        reading = {name: noted.get(name) if given.get(name) is None else given[name] for name in READING}
        self._sides = two_sides(session, *tables, reading)
        self._labels = given.get("labels")
        if self._labels is None and "labels" in noted:
            self._labels = readable_table(session, noted["labels"])
            if self._labels is None:
                raise InputError(
                    f"the pairs were scored with the labels in {noted['labels']}, which cannot be read",
                    "Name a table of labels: labels => 'verdicts'.",
                )

    def copy(self, spool: Spool) -> MatchRequest:
        """Copies the tables and the labels, and returns the request."""
        embedders = self._methods.add_vectors(self._sides.values())
        request = match_request(spool, self._sides, self._k, self._methods.names, self._options)
        request["embedders"] = embedders
        if self._labels is not None:
            copy_pairs(as_table(self._session, self._labels, "labels"), spool, "labels")
        return request

    def columns_of(self, left_id: str, right_id: str) -> list[ColumnExplanation]:
        request = self.copy(spool := self._session.spool())
        spool.write_strings("the pair.left_id", [left_id])
        spool.write_strings("the pair.right_id", [right_id])
        embedders = [*self._methods.embedders.values()]
        return self._session.run(operations.EXPLAIN, request, spool, models=embedders).summary

    def terms_of(self, batches: Iterable[list[dict[str, Any]]]) -> Iterator[list[str]]:
        """Takes distinct pairs as `l` and `r`, and returns batches of the rows of explain_pairs."""
        session, spool, count = self._session, self._session.spool(), 0
        k = neighbour_count(session, self._k)
        for rows in batches:
            count += len(rows)
            require_within(session.settings, "max_pairs", count, "there are {} pairs or more")
            spool.write_strings("pairs.left_id", [row["l"] for row in rows])
            spool.write_strings("pairs.right_id", [row["r"] for row in rows])
        if not count:
            return iter(())
        request, left = self.copy(spool), self._sides["left"]
        limit_pairs(session, k, left.rows, self._sides.get("right", left).rows)
        embedders = [*self._methods.embedders.values()]
        return session.run(operations.EXPLAIN_PAIRS, request, spool, models=embedders).rows()


def describe_columns(
    session: Session, left_table: str | None, right_table: str | None, **given: Any
) -> Iterator[list[str | None]]:
    _refuse_index(given["options"])
    request = Repeat(session, (left_table, right_table or left_table), given).copy(spool := session.spool())
    for entry in session.run(operations.DESCRIBE_COLUMNS, request, spool).summary:
        names = entry["side"], entry["column_name"], entry["kind"], entry["counterpart"]
        yield as_row(*names, to_json(entry["placeholders"]), entry["weight"])


def explain_pairs(
    session: Session, pairs: str | None, left_table: str | None, right_table: str | None, **given: Any
) -> Iterator[list[str]]:
    _refuse_index(given["options"])
    table = PairTable(session, pairs, "pairs")
    noted, one_table = origin(table), left_table is not None and right_table is None
    if one_table and noted.get("left_table") != noted.get("right_table"):
        raise InputError(f'the pairs of "{table.name}" are between two tables', "Name both, or neither.")
    if not (sources := table.sources(left_table, right_table, one_table)):
        raise InputError(
            f'the tables that "{table.name}" pairs are not known, or cannot be read',
            "Name them with left_table and right_table, or keep the pairs with block_into.",
        )
    repeat = Repeat(session, sources, given, noted)
    table.refuse_nulls()
    left, right = (f'{key} COLLATE pg_catalog."C"' for key in table.ids.values())
    listed = f"SELECT DISTINCT {left} AS l, {right} AS r FROM {table.quoted} t ORDER BY 1, 2"
    return repeat.terms_of(session.batches(listed, ROWS_AT_ONCE))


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
    for entry in Repeat(session, (left_table, right_table), reading).columns_of(left_id, right_id):
        yield as_row(*map(entry.get, _EXPLANATION))


def _refuse_index(options: Any) -> None:
    if "index" in options_object(options):
        raise InputError('option "index" does not apply here, as the tables are read whole', "Leave it out.")
