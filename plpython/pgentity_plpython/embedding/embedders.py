"""train_embedder, embed, embed_table and stale_vectors."""

from __future__ import annotations

from itertools import chain, islice

from pgentity_engine.protocol import operations
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.interval import Interval
from pgentity_engine.protocol.methods import METHODS, require_trained
from pgentity_engine.protocol.option_checks import options_object
from pgentity_engine.protocol.settings import require_within
from pgentity_engine.protocol.wire import to_json
from pgentity_plpython import models
from pgentity_plpython.backend.arguments import limit_length
from pgentity_plpython.embedding.vector_column import VectorColumn, build_index, places
from pgentity_plpython.models import store, versions
from pgentity_plpython.tables import Table, record_of, records_at_once

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pgentity_engine.protocol.requests import EmbedRequest, Options, TrainEmbedderRequest
    from pgentity_engine.protocol.wire import Spool
    from pgentity_plpython.session import Reply, Session
    from pgentity_plpython.tables import Column

_FLOATS_AT_ONCE = 2_000_000
# A cluster takes seconds to join, so it gets at least this many batches at a time.
_BATCHES_FOR_A_CLUSTER = 100

# In ORDER BY, PostgreSQL may call embed again for every row.
_last_embedded: dict[tuple[str, str], list[list[str]]] = {}


def train_embedder(
    session: Session,
    name: str | None,
    sources: list[Any] | None,
    method: str | None,
    columns: list[str] | None,
    options: Any,
) -> Iterator[list[str]]:
    method = require_trained(method)
    if name in METHODS or "+" in (name or "") or (name and name != name.strip()):
        raise InputError(
            f'an embedder cannot be called "{name}"',
            "It must not be a method's name, hold a +, or start or end with a space.",
        )
    if not sources or any(isinstance(source, list) for source in sources):
        raise InputError("sources must be a list of one table or more")
    options = options_object(options)
    tables = [Table(session, source, "a source") for source in dict.fromkeys(sources)]
    contents = {table: _content(table, columns, None) for table in tables}
    store.claim(session, name, "embedder")
    spool, rows = session.spool(), 0
    for table, content in contents.items():
        rows += table.copy(spool, "rows", {"record": table.record_sql(content)}, (), records_at_once(content))
    request: TrainEmbedderRequest = {"method": method, "columns": columns, "options": options, "rows": rows}
    reply = session.run(operations.TRAIN_EMBEDDER, request, spool)
    yield [to_json(store.add_version(session, str(name), "embedder", reply.spool, reply.summary))]


def embed(session: Session, values: list[Any], embedder: str) -> list[list[str]]:
    if any(isinstance(value, list) for value in values):
        raise InputError("input must be an array of one dimension")
    require_within(session.settings, "max_columns", len(values), "input has {} values")
    limit_length(session, "input", sum(len(value or "") for value in values))
    model = versions.for_queries(session, embedder, "embedder")
    record = record_of(values)
    if (model.digest, record) not in _last_embedded:
        spool = session.spool()
        spool.write_strings("records", [record])
        reply = _embed(session, model, spool, quick=True, rows=1, options={})
        _last_embedded.clear()
        _last_embedded[model.digest, record] = list(reply.rows()) if reply.summary else []
    return _last_embedded[model.digest, record]


def embed_table(
    session: Session,
    source: str | None,
    embedder: str | None,
    into_column: str | None,
    index: bool | None,
    options: Any,
    **given: Any,
) -> Iterator[list[str]]:
    table, options = Table(session, source, "source"), options_object(options)
    target = VectorColumn.locked(table, into_column)
    model = target.choose_model(embedder)
    settings = {
        name: target.settings.get(name) if value is None else value for name, value in sorted(given.items())
    }
    record = _record_sql(target, model, settings)
    moving = target.prepare(model, settings)
    written, interval = 0, Interval()
    for batch in _embedded(session, model, target.stale_sql(model, record), options):
        written += target.write(model, batch)
        if interval.passed():
            session.notice(f"embedding rows: {written:,} written")
    if moving:
        target.clear_leftovers(model)
    if index:
        build_index(Table(session, table.oid, "source"), target.name)
    versions.tell_of_others(session, model)
    yield [str(written)]


def _embedded(
    session: Session, model: models.Model, stale: str, options: dict[str, Any]
) -> Iterator[list[str]]:
    """Batches of the stale rows' places and vectors. Rows wait in the spool while the engine works."""
    size, at_once = _FLOATS_AT_ONCE // int(model.summary["dimensions"]), 1
    if session.settings["ray_address"] and options.get("distribute") is not False:
        at_once = max(_BATCHES_FOR_A_CLUSTER, session.settings["ray_min_rows"] // size + 1)
    batches = session.batches(stale, size)
    for first in batches:
        spool, count = session.spool(), 0
        for rows in chain([first], islice(batches, at_once - 1)):
            spool.write_strings("records", [row["record"] for row in rows])
            spool.write_strings("places", places(rows))
            count += len(rows)
        quick = count < 100 and not options.get("distribute")
        reply = _embed(session, model, spool, quick, rows=count, options=options)
        for where, vectors in zip(spool.batches("places"), reply.rows(), strict=True):
            yield where + vectors


def stale_vectors(
    session: Session, source: str | None, into_column: str | None, key: str | None
) -> Iterator[list[str]]:
    table = Table(session, source, "source")
    target = VectorColumn(table, into_column)
    if not isinstance(embedder := target.settings.get("embedder"), str):
        raise InputError(f'embed_table keeps no column "{target.name}" in relation "{table.name}"')
    model = models.find(session, embedder, "embedder")
    row = table.key_sql(table.key(target.settings.get("key") if key is None else key))
    stale = target.stale_sql(
        model,
        _record_sql(target, model, target.settings),
        f"{row} AS id, {target.reason_sql(model)} AS reason",
    )
    for rows in session.batches(stale):
        yield [to_json(rows)]


def _record_sql(target: VectorColumn, model: models.Model, settings: dict[str, Any]) -> str:
    table, named = target.table, settings.get("columns")
    content = _content(
        table, models.trained_columns(table, model) if named is None else named, settings.get("key")
    )
    if any(column.name in (target.name, target.stamp) for column in content):
        raise InputError(f'column "{target.name}" cannot be embedded into itself')
    return table.record_sql(content)


def _embed(
    session: Session, model: models.Model, spool: Spool, quick: bool, rows: int, options: Options
) -> Reply[bool]:
    request: EmbedRequest = {"digest": model.digest, "rows": rows, "options": options}
    return session.run(operations.EMBED, request, spool, quick=quick, models=[model])


def _content(table: Table, columns: list[str] | None, key: str | None) -> list[Column]:
    """The columns that blocking would read. Here a table needs no key, but one that it has is left out."""
    apart = table.key(key) if key is not None or table.has_key else []
    return table.content(columns, apart, "columns")
