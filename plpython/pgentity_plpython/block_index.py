"""create_block_index and refresh_block_index."""

from __future__ import annotations

from pgentity_engine.light_json import dumps
from pgentity_plpython import queries, store
from pgentity_plpython.change_log import ChangeLog
from pgentity_plpython.sides import Side
from pgentity_plpython.stored_index import KIND, Source, StoredIndex
from pgentity_plpython.tables import Table, any_null, records_at_once

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pgentity_engine.wire import Spool
    from pgentity_plpython.session import Session

# The delta is merged into the base when it passes this share of it, so each change pays for a few rows.
_DELTA_SHARE = 0.1
# What was learned stands until the table has grown by this factor.
_OUTGROWN = 2
_PIECE_KEYS = 5000
_MOST_MISSED = 50_000
_SLOW_TO_SCAN = 10_000


def create_block_index(
    session: Session,
    name: str,
    source: str | None,
    columns: list[str] | None,
    key: str | None,
    examples: str | None,
) -> Iterator[list[str]]:
    table = Table(session, source, "source")
    store.claim(session, name, KIND)
    log = ChangeLog(session, name)
    log.require_followable(table)
    side = Side(table, {"columns": columns, "key": key})
    about = {
        "source": table.path,
        "key": [column.name for column in side.key],
        "columns": [column.name for column in side.columns],
        "named": side.named,
        "examples": examples is not None,
    }
    indexed = Source(table, side.key, side.columns)
    summary = _build(
        name, indexed, log, about, examples=Table(session, examples, "examples") if examples else None
    )
    sql = "SELECT FROM pg_catalog.pg_index WHERE indrelid = $1::pg_catalog.oid AND indkey[0] = $2::int"
    if summary["rows"] > _SLOW_TO_SCAN and not any(
        session.query(sql, str(table.oid), str(it.number)) for it in side.key
    ):
        session.notice(f'each look-up will scan "{table.name}" until its key has an index')
    yield [dumps(summary)]


def refresh_block_index(session: Session, name: str) -> Iterator[list[str]]:
    name = store.find_claimed(session, name, KIND).name
    index = StoredIndex(session, name)
    source, about = index.source(), index.summary
    index.log.require_followable(source.table)
    keys = index.log.take()
    known = None not in keys and index.log.watches(source.table, source.key, source.columns)
    rebuilt = not known or index.delta_keys + len(keys) > _DELTA_SHARE * about["rows"]
    if rebuilt:
        _build(name, source, index.log, about, index)
    else:
        for start in range(0, len(keys), _PIECE_KEYS):
            piece = keys[start : start + _PIECE_KEYS]
            rows = source.read(piece, {"locator": source.locator, "record": source.record})
            index.extend_delta(
                dict.fromkeys(source.respelt(piece)) | {it["locator"]: it["record"] for it in rows}
            )
        index.log.detach(apart_from=source.table)
    yield [dumps({"name": name, "changed": len(keys) if known else None, "rebuilt": rebuilt})]


def _build(
    name: str,
    source: Source,
    log: ChangeLog,
    about: dict[str, Any],
    previous: StoredIndex | None = None,
    examples: Table | None = None,
) -> dict[str, Any]:
    """Any triggers are made last, so that the table's writers do not wait for the engine."""
    table, session = source.table, source.table.session
    writes = None
    if not log.watches(table, source.key, source.columns):
        log.require_fresh_snapshots()
        writes = _Writes(source)
    log.take()
    spool, side = session.spool(), {"columns": about["columns"], "named": about["named"]}
    rows = source.copy(spool, {"record": source.record, "locator": source.locator})
    arguments: dict[str, Any] = {
        "k": 10,
        "options": {},
        "left": side,
        "right": side,
        "examples": bool(examples),
    }
    chosen = _copy_examples(examples, source, spool) if examples else {}
    if previous and (about["examples"] or rows <= _OUTGROWN * about["learned_from"]):
        arguments["index"] = previous.base.digest
    reply = session.run("build_index", arguments, spool, models=[previous.base] if previous else [])
    kept = {field: value for field, value in about.items() if field not in ("name", "version")}
    learned = {} if "index" in arguments else {"learned_from": rows, **reply.summary, **chosen}
    reply.summary = kept | learned | {"rows": rows}
    summary = store.add_version(session, name, KIND, reply)
    if writes:
        log.attach(table, source.key, source.columns)
        log.add(writes.since())
    log.detach(apart_from=table)
    return summary


def _copy_examples(examples: Table, source: Source, spool: Spool) -> dict[str, str]:
    """Returns what they settle of the summary."""
    textual = [it for it in source.columns if source.table.render.type(it.type)["textual"]]
    text_column = (textual or source.columns)[0].name
    key = examples.key(None) if examples.has_key else []
    record = queries.table_sql(examples, None, key, source, text_column)
    # Sorted, as their physical order must not matter.
    sql = f'SELECT {record} COLLATE pg_catalog."C" AS record FROM {examples.quoted} t ORDER BY 1'
    for rows in examples.session.batches(sql, records_at_once(source.columns)):
        spool.write_strings("left.key", [""] * len(rows))
        spool.write_strings("left.record", [row["record"] for row in rows])
    as_text = any(not source.table.find(it.name) for it in examples.content(None, key, "columns"))
    return {"text_column": text_column} if as_text else {}


class _Writes:
    """Finds the rows that are written from now on, by the transactions that they came from.

    Deleted rows need no finding, as a look-up reads what it returns from the table.
    """

    def __init__(self, source: Source) -> None:
        self._source, session = source, source.table.session
        sql = "SELECT pg_catalog.pg_snapshot_xmin(pg_catalog.pg_current_snapshot())::pg_catalog.xid AS oldest"
        self._oldest = session.query(sql)[0]["oldest"]
        self._recent = (
            f"FROM {source.table.quoted} t WHERE pg_catalog.age(t.xmin) <= pg_catalog.age($1::pg_catalog.xid)"
        )
        seen = session.query(
            f"SELECT DISTINCT t.xmin::pg_catalog.text AS writer {self._recent}", self._oldest
        )
        self._seen = dumps([row["writer"] for row in seen])

    def since(self) -> list[str | None]:
        source = self._source
        sql = f"""SELECT CASE WHEN NOT {any_null(source.key)} THEN {source.locator} END AS locator
                  {self._recent} AND t.xmin::pg_catalog.text NOT IN
                    (SELECT pg_catalog.json_array_elements_text($2::pg_catalog.json))
                  LIMIT {_MOST_MISSED + 1}"""
        keys = [row["locator"] for row in source.table.session.query(sql, self._oldest, self._seen)]
        return keys if len(keys) <= _MOST_MISSED else [None]
