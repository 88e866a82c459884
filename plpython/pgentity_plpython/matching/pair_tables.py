"""Reads any table or view of pairs: candidates, or known matches."""

from __future__ import annotations

from pgentity_engine.protocol.errors import InputError
from pgentity_plpython.matching.candidates import origin
from pgentity_plpython.tables import Table, any_null

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pgentity_plpython.session import Session

_WHOLE = ("int2", "int4", "int8")
_NUMBERS = (*_WHOLE, "float4", "float8", "numeric")
_FIND = """
SELECT c.oid FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE ARRAY[n.nspname, c.relname]::pg_catalog.text[] = pg_catalog.parse_ident($1)
  AND pg_catalog.has_schema_privilege(n.oid, 'USAGE') AND pg_catalog.has_any_column_privilege(c.oid, 'SELECT')
"""


class PairTable(Table):
    """Keys are compared as text, so that tables of pairs need not agree on their types."""

    def __init__(self, session: Session, oid: str | int | None, argument: str) -> None:
        super().__init__(session, oid, argument)
        self.argument = argument
        self.ids = self.as_keys("left_id", "right_id")
        self._keys = [*map(self.column, self.ids)]
        #: Whole numbers are equal just when their texts are, and far quicker to compare.
        self.numbered = all(self.render.type(column.type)["name"] in _WHOLE for column in self._keys)

    def typed(self, name: str, types: tuple[str, ...], wanted: str) -> str:
        column = self.column(name)
        if self.render.type(column.type)["name"] not in types:
            raise InputError(f'column "{column.name}" of {self.argument} must be {wanted}')
        return column.sql

    def score_sql(self) -> str:
        return self.typed("score", _NUMBERS, "a number") + "::pg_catalog.float8"

    def distinct_sql(self, same_table: bool, as_numbers: bool = False) -> str:
        """A query for `l`, `r`, `score` and `rank`: each pair once, at its best.

        In one table a pair has no order, and a row is no pair with itself. With no column of ranks, the
        scores give them. Where there is a column `is_match`, only the rows that have it true are pairs.
        """
        left, right = (f'{key} COLLATE pg_catalog."C"' for key in self.ids.values())
        score = self.score_sql() if self.find("score") else "NULL::pg_catalog.float8"
        if self.find("rank"):
            rank = self.typed("rank", _WHOLE, "a whole number")
        else:
            by_score = f"PARTITION BY {left} ORDER BY {score} DESC NULLS LAST, {right}"
            rank = f"CASE WHEN {score} IS NOT NULL THEN pg_catalog.dense_rank() OVER ({by_score}) END"
        where = [self.typed("is_match", ("bool",), "of type boolean") if self.find("is_match") else "true"]
        if as_numbers:
            left, right = (f"{column.sql}::pg_catalog.int8" for column in self._keys)
        if same_table:
            where.append(f"({left} OPERATOR(pg_catalog.<>) {right}) IS NOT FALSE")
            left, right = (
                f"CASE WHEN {left} OPERATOR(pg_catalog.<) {right} THEN {one} ELSE {other} END"
                for one, other in ((left, right), (right, left))
            )
        # A pair with no rank is there at every k.
        pairs = f"""SELECT {left} AS l, {right} AS r, {score} AS score, COALESCE({rank}, 0) AS rank
                    FROM {self.quoted} t WHERE {" AND ".join(where)}"""
        if self.is_keyed_by(self._keys) and not same_table:
            return pairs
        return f"""SELECT l, r, pg_catalog.max(score) AS score, pg_catalog.min(rank) AS rank
                   FROM ({pairs}) p GROUP BY l, r"""

    def refuse_nulls(self) -> None:
        holes = f"SELECT FROM {self.quoted} t WHERE {any_null(self._keys)} LIMIT 1"
        if not self.is_keyed_by(self._keys) and self.session.on_tables(holes):
            raise InputError(f"{self.argument} has a NULL left_id or right_id", sqlstate="22004")

    def sources(self, left: str | None, right: str | None, same_table: bool) -> tuple[Table, Table] | None:
        """The tables that the pairs are between: as given, or else as block_into noted, if still readable."""
        if left is None and right is None:
            noted = origin(self)
            left, right = (
                readable_table(self.session, noted.get(f"{side}_table")) for side in ("left", "right")
            )
            if left is None or right is None:
                return None
        one = Table(self.session, left, "left_table")
        other = Table(self.session, left if right is None and same_table else right, "right_table")
        if same_table and one.oid != other.oid:
            raise InputError(f'same_table is true, but the pairs are between "{one.name}" and "{other.name}"')
        return one, other


def readable_table(session: Session, name: str | None) -> str | None:
    """The OID of a table that was noted by its quoted name, if it is still there for the caller to read."""
    return next((str(row["oid"]) for row in session.query(_FIND, name)), None)


def require_same_table(value: bool | None) -> bool:
    if value is None:
        hint = "Give true if left_id 1 and right_id 1 are one row, and false if they are rows of two tables."
        raise InputError("same_table must not be NULL", hint, "22004")
    return value
