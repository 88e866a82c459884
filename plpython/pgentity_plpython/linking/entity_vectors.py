"""embed_entities and embed_mentions: a linker's vectors, for use outside it."""

from __future__ import annotations

from pgentity_engine.protocol import operations
from pgentity_engine.protocol.interval import Interval
from pgentity_plpython.embedding.stamps import pgvector_schema
from pgentity_plpython.embedding.vector_column import build_index
from pgentity_plpython.linking import links
from pgentity_plpython.models import versions
from pgentity_plpython.tables import Table
from pgentity_plpython.tables.target import Target, batch_sql

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pgentity_engine.protocol.requests import EntityVectorsRequest
    from pgentity_plpython.models import Model
    from pgentity_plpython.session import Session

_VECTOR = "embedding"
_COLUMNS = ("entity_id", "title", _VECTOR)
# The engine is asked for a page at a time, so that neither it nor a spool ever holds all the vectors.
_PAGE = 2000
_DIMENSIONS = (
    "SELECT atttypmod FROM pg_catalog.pg_attribute WHERE attrelid = $1::pg_catalog.oid AND attname = $2"
)


def embed_entities(
    session: Session, linker: str | None, target: str | None, index: bool | None
) -> Iterator[list[str]]:
    reference, kept = links.linker_name(session, linker), _EntityTable(session, target)
    model = versions.for_writing(session, reference, links.KIND, kept.existing, _VECTOR)
    written, total, interval = 0, 1, Interval()
    while written < total:
        stop = written + _PAGE
        page: EntityVectorsRequest = {"linker": model.digest, "tables": {}, "start": written, "stop": stop}
        reply = session.run(operations.EMBED_ENTITIES, page, session.spool(), models=[model])
        if not written:
            kept.empty(reply.summary["dimensions"])
        for batch in reply.rows():
            kept.insert(batch)
        total = reply.summary["entities"]
        written = min(stop, total)
        if interval.passed():
            session.notice(f"embedding entities: {written:,} of {total:,}")
    kept.finish(model, bool(index))
    versions.tell_of_others(session, model)
    yield [str(written)]


def embed_mentions(session: Session, linker: str | None, **given: Any) -> Iterator[list[str]]:
    """Takes the input of link_entities or that of link_table."""
    model = versions.for_queries(session, links.linker_name(session, linker), links.KIND)
    for batch in links.on_texts(session, operations.EMBED_MENTIONS, model, top=1, **given):
        yield [*batch, str(model.version)]


class _EntityTable:
    """Locks the target at once, so that a refusal comes before the long job."""

    def __init__(self, session: Session, target: str | None) -> None:
        self.session, self.query = session, session.on_tables
        self._target = Target(session, target, "embed_entities")
        self.name, self.existing = self._target.name, self._target.locked(_COLUMNS)
        self._type = f"{pgvector_schema(session)}.vector"

    def empty(self, dimensions: int) -> None:
        kind = f"{self._type}({dimensions})"
        if not self.existing:
            texts = "entity_id pg_catalog.text, title pg_catalog.text NOT NULL"
            self.query(f"CREATE TABLE {self.name} ({texts}, {_VECTOR} {kind} NOT NULL)")
            return
        self._target.empty()
        if self.session.query(_DIMENSIONS, str(self.existing.oid), _VECTOR)[0]["atttypmod"] != dimensions:
            self.query(f"ALTER TABLE {self.name} ALTER {_VECTOR} TYPE {kind} USING NULL")

    def insert(self, batch: list[str]) -> None:
        types = dict(zip(_COLUMNS, ("pg_catalog.text", "pg_catalog.text", self._type), strict=True))
        self.query(f"INSERT INTO {self.name} ({', '.join(types)}) {batch_sql(types)}", *batch)

    def finish(self, model: Model, index: bool) -> None:
        if not self.existing:
            self.query(f"ALTER TABLE {self.name} ADD PRIMARY KEY (entity_id)")
        for column in (None, _VECTOR):
            self._target.mark({"model": versions.mark(self.session, model), "linker": model.name}, column)
        self.query(f"ANALYZE {self.name} (entity_id, title)")
        if index:
            build_index(Table(self.session, self._target.oid(), "target"), _VECTOR)
