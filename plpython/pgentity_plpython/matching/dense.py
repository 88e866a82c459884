"""What the dense methods of blocking need from the backend: stored embedders, and columns of vectors."""

from __future__ import annotations

from pgentity_engine.protocol.errors import Error, InputError
from pgentity_engine.protocol.methods import LEXICAL, METHODS, TRAINED, VECTOR
from pgentity_plpython import models
from pgentity_plpython.embedding import stamps
from pgentity_plpython.embedding.stamps import same_sql, stamp_of, stamp_sql
from pgentity_plpython.tables.rendering import VECTORS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from pgentity_engine.protocol.requests import StoredEmbedder
    from pgentity_plpython.matching.sides import Side
    from pgentity_plpython.session import Session
    from pgentity_plpython.tables import Column, Table

# A vector of no dimensions, in pgvector's binary form.
_NO_VECTOR = "pg_catalog.decode('00000000', 'hex')"


class Methods:
    """The members of a `method` such as `lexical+autoencoder`."""

    def __init__(self, session: Session, method: str | None) -> None:
        self.session = session
        self.names = list(dict.fromkeys(name.strip() for name in (method or "").split("+")))
        self.embedders = {name: self._find(name) for name in self.names if name not in METHODS}

    @property
    def is_dense(self) -> bool:
        return not set(LEXICAL).issuperset(self.names)

    @property
    def trains(self) -> bool:
        return not set(TRAINED).isdisjoint(self.names)

    def _find(self, name: str) -> models.Model:
        if not models.exists(self.session, name):
            known = ", ".join([*METHODS, *models.names(self.session, "embedder")])
            raise InputError(f'unknown method "{name}"', f"The methods are: {known}.")
        return models.find(self.session, name, "embedder")

    def default_columns(self, table: Table) -> list[str] | None:
        """What a method on its own reads, when that is not simply every column."""
        if self.names == [VECTOR]:
            return [_vector_column(table, []).name]
        if len(self.names) == 1 and self.embedders:
            return models.trained_columns(table, self.embedders[self.names[0]])
        return None

    def add_vectors(self, sides: Iterable[Side]) -> dict[str, StoredEmbedder]:
        """Has each side copy the vectors that the methods need, and returns the engine's `embedders`."""
        stored = {name: f"stored{number}" for number, name in enumerate(self.embedders)}
        given = []
        for side in sides:
            if VECTOR in self.names:
                given.append((side.table, self._add_given(side)))
            for name, field in stored.items():
                if current := self._current_sql(side, self.embedders[name]):
                    side.fields[field] = current
        _require_one_version(given)
        return {
            name: {"digest": self.embedders[name].digest, "field": field} for name, field in stored.items()
        }

    def _add_given(self, side: Side) -> Column:
        table, pgvector = side.table, stamps.pgvector_schema(self.session)
        column = _vector_column(table, side.columns)
        vector = f"{pgvector}.vector_send({column.sql}::{pgvector}.vector)"
        side.fields["vector"] = f"COALESCE({vector}, {_NO_VECTOR})"
        # Rows are copies of each other only if their vectors are too.
        side.fields["variant"] = f"COALESCE(pg_catalog.encode(pg_catalog.sha224({vector}), 'base64'), '')"
        if self.names == [VECTOR]:
            side.columns, side.fields["record"] = [column], "''::pg_catalog.text"
        else:
            others = [other for other in side.columns if other is not column]
            side.columns = others or table.content(None, side.key + side.partition, "columns")
            side.named = side.named and bool(others)
            side.fields["record"] = table.record_sql(side.columns)
        return column

    def _current_sql(self, side: Side, model: models.Model) -> str | None:
        """A row's vector from embed_table, if it is what this embedder would give for what the call reads."""
        table, pgvector = side.table, stamps.pgvector_schema(self.session)
        record_hash, cases = stamps.record_hash_sql(model, side.fields["record"]), []
        for column in table.columns:
            if stamp := stamp_of(table, column):
                current = same_sql(stamp.sql, stamp_sql(model, record_hash, column.sql, pgvector))
                cases.append(f"WHEN {current} THEN {pgvector}.vector_send({column.sql})")
        return f"COALESCE(CASE {' '.join(cases)} END, {_NO_VECTOR})" if cases else None


def _require_one_version(columns: list[tuple[Table, Column]]) -> None:
    if (
        len({fingerprint for table, column in columns for fingerprint in stamps.fingerprints(table, column)})
        > 1
    ):
        names = " and ".join(f'"{table.name}.{column.name}"' for table, column in columns)
        raise Error(
            f"the vectors of {names} come from different models or versions",
            "Embed them again with one version, or give the embedder's name as the method.",
            "55000",
        )


def _vector_column(table: Table, named: list[Column]) -> Column:
    """The one column of vectors among those named, or else in the table."""

    def holds_vectors(column: Column) -> bool:
        found = table.render.type(column.type)
        if found["element"]:
            return table.render.type(found["element"])["name"] in ("float4", "float8")
        return found["name"] in VECTORS

    found = [*filter(holds_vectors, named)] or [
        column for column in table.columns if column.readable and holds_vectors(column)
    ]
    if len(found) != 1:
        raise InputError(
            f'method "vector" needs one column of vectors, and relation "{table.name}" has {len(found)}',
            "Name one of type vector, halfvec, sparsevec or real[]: columns => ARRAY['embedding'].",
        )
    return found[0]
