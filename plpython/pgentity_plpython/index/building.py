"""create_block_index and refresh_block_index."""

from __future__ import annotations

from pgentity_engine.protocol import operations
from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.option_checks import options_object, require_known
from pgentity_engine.protocol.wire import to_json
from pgentity_plpython.index import queries
from pgentity_plpython.index.change_log import ChangeLog
from pgentity_plpython.index.following import Following
from pgentity_plpython.index.indexed_table import IndexedTable, bad_keys, locators_of
from pgentity_plpython.index.stored_index import KIND, StoredIndex, table_named
from pgentity_plpython.models import store
from pgentity_plpython.tables import Table, names_of, records_at_once

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pgentity_engine.protocol.requests import BuildIndexRequest, TableDescription
    from pgentity_engine.protocol.wire import Spool
    from pgentity_plpython.session import Session

# The delta is merged into the base when it passes this share of it, so each change pays for a few rows.
_DELTA_SHARE = 0.1
# What was learned stands until the table has grown by this factor.
_OUTGROWN = 2
_PIECE_KEYS = 5000
_SLOW_TO_SCAN = 10_000
_OPTIONS = ("kinds",)


def create_block_index(
    session: Session,
    name: str,
    source: str | None,
    columns: list[str] | None,
    key: str | None,
    examples: str | None,
    options: Any = None,
) -> Iterator[list[str]]:
    require_known(options := options_object(options), _OPTIONS)
    table = Table(session, source, "source")
    store.claim(session, name, KIND)
    _refuse_takeover(name, table)
    key_columns = table.key(key)
    indexed = IndexedTable(table, key_columns, table.content(columns, key_columns, "columns"))
    about = {
        "source": table.path,
        "key": names_of(indexed.key),
        "columns": names_of(indexed.columns),
        "named": columns is not None,
        "examples": examples is not None,
        "options": options,
    }
    log = ChangeLog(session, name)
    following = Following(indexed, log)
    following.take_changes()
    summary = _build(
        name, indexed, log, about, examples=Table(session, examples, "examples") if examples else None
    )
    following.finish(patience="10 min")
    sql = "SELECT FROM pg_catalog.pg_index WHERE indrelid = $1::pg_catalog.oid AND indkey[0] = $2::int"
    if summary["rows"] > _SLOW_TO_SCAN and not any(
        session.query(sql, str(table.oid), str(column.number)) for column in indexed.key
    ):
        session.notice(f'each look-up will scan "{table.name}" until its key has an index')
    yield [to_json(summary)]


def _refuse_takeover(name: str, table: Table) -> None:
    """Schemas often stand for environments, as dbt's targets do, and all share the names of models."""
    sql = """SELECT summary #>> '{source,0}' AS schema, summary #>> '{source,1}' AS name
             FROM pgentity.own_model WHERE name = $1 AND summary #>> '{source,0}' <> $2"""
    for other in table.session.query(sql, name, table.path[0]):
        if table_named(table.session, **other):
            raise Error(
                f'block index "{name}" is on "{other["schema"]}.{other["name"]}", in another schema',
                "Choose another name, or call drop_model first.",
                "42710",
            )


def refresh_block_index(session: Session, name: str) -> Iterator[list[str]]:
    name = store.find_claimed(session, name, KIND).name
    index = StoredIndex(session, name)
    source, changes = index.source(), index.changes()
    following = Following(source, index.log)
    keys = following.take_changes()
    rebuilt = keys is None or changes.delta_keys + len(keys) > _DELTA_SHARE * index.summary["rows"]
    if rebuilt:
        _build(name, source, index.log, index.summary, index)
    elif keys:
        for start in range(0, len(keys), _PIECE_KEYS):
            rows = source.read(piece := keys[start : start + _PIECE_KEYS], source.stored)
            records = {row["locator"]: row["record"] for row in rows if row["key"] is not None}
            changes.extend_delta(dict.fromkeys(source.respelt(piece)) | records)
            index.log.add(locators_of(bad_keys(rows).values()))
    following.finish(patience="10 s")
    yield [to_json({"name": name, "changed": None if keys is None else len(keys), "rebuilt": rebuilt})]


def _build(
    name: str,
    source: IndexedTable,
    log: ChangeLog,
    about: dict[str, Any],
    previous: StoredIndex | None = None,
    examples: Table | None = None,
) -> dict[str, Any]:
    session = source.table.session
    spool = session.spool()
    side: TableDescription = {"columns": about["columns"], "named": about["named"]}
    copied = source.copy(spool, "right", source.stored)
    rows, bad = copied.count, [*copied.bad.values()]
    if bad and not previous:
        raise source.table.bad_key(source.key, bad[0]["key"])
    # Rows with a bad key stay in the log until it is mended, so that look-ups see all of them.
    log.add(locators_of(bad))
    request: BuildIndexRequest = {
        "k": 10,
        "methods": [],
        "min_score": None,
        "index": None,
        "options": about.get("options", {}),
        "left": side,
        "right": side,
        "examples": bool(examples),
    }
    chosen = _copy_examples(examples, source, spool) if examples else {}
    if previous and (about["examples"] or rows <= _OUTGROWN * about["learned_from"]):
        request["index"] = previous.base.digest
    reply = session.run(operations.BUILD_INDEX, request, spool, models=[previous.base] if previous else [])
    kept = {field: value for field, value in about.items() if field not in ("name", "version")}
    learned = {} if request["index"] else {"learned_from": rows, **reply.summary, **chosen}
    return store.add_version(session, name, KIND, reply.spool, kept | learned | {"rows": rows})


def _copy_examples(examples: Table, source: IndexedTable, spool: Spool) -> dict[str, str]:
    """Returns what they settle of the summary."""
    textual = [column for column in source.columns if source.table.render.type(column.type)["textual"]]
    text_column = (textual or source.columns)[0].name
    key = examples.key(None) if examples.has_key else []
    record = queries.table_sql(examples, None, key, source, text_column)
    # Sorted, as their physical order must not matter.
    sql = f'SELECT {record} COLLATE pg_catalog."C" AS record FROM {examples.quoted} t ORDER BY 1'
    for rows in examples.session.batches(sql, records_at_once(source.columns)):
        spool.write_strings("left.key", [""] * len(rows))
        spool.write_strings("left.record", [row["record"] for row in rows])
    as_text = any(not source.table.find(column.name) for column in examples.content(None, key, "columns"))
    return {"text_column": text_column} if as_text else {}
