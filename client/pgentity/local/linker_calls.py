"""What train_linker and link_table ask of the engine, for a linker that is kept in a file.

The SQL functions cannot be called whole, as they keep their linkers in the database.
"""

import csv
import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from pgentity.local import start_up
from pgentity.local.file_table import FileTable
from pgentity.local.session import LocalSession
from pgentity_engine.protocol import operations
from pgentity_engine.protocol.errors import Error, InputError
from pgentity_engine.protocol.option_checks import options_object
from pgentity_engine.protocol.requests import Facts, LinkRequest, TrainLinkerRequest
from pgentity_engine.protocol.wire import Spool
from pgentity_plpython.linking.inputs import COLUMNS, TEXTS_AT_ONCE, check_limits, copy_input
from pgentity_plpython.session import Reply
from pgentity_plpython.tables import Column, Table


class LinkerFile:
    def __init__(self, path: Path) -> None:
        from pgentity_engine.core.stored import Stored

        hint = f"Make one with `pgentity train-linker {path} --entities FILE`."
        if not path.is_file():
            raise InputError(f'there is no linker file "{path}"', hint)
        self._data = path.read_bytes()
        try:
            Stored.from_bytes(self._data)
        except Error as error:
            if error.sqlstate != "XX001":
                raise
            raise InputError(f'file "{path}" is not a linker, or is damaged', hint) from None

    @cached_property
    def digest(self) -> str:
        start_up.prepare()
        from pgentity_engine.core.call import digest_of

        return digest_of([self._data])

    def chunks(self, session: object) -> Iterator[bytes]:
        yield self._data


def train(session: LocalSession, inputs: dict[str, str], options: Any) -> Reply[Facts]:
    if "mentions" in inputs and "documents" not in inputs:
        raise InputError("--mentions needs --documents, the texts that the mentions lie in")
    options, spool = options_object(options), session.spool()
    tables = {role: _copy_input(session, spool, role, name) for role, name in inputs.items()}
    request = TrainLinkerRequest(tables=tables, options=options, functions={})
    return session.run(operations.TRAIN_LINKER, request, spool)


def link(
    session: LocalSession,
    linker: LinkerFile,
    texts: str | tuple[Table, list[Column], Column],
    mentions: str | None,
    min_score: float | None,
    top: int,
) -> Iterator[list[str]]:
    """`texts` is one text, or a table with its key and its column of texts."""
    check_limits(min_score, top)
    spool = session.spool()
    tables = {"mentions": _copy_input(session, spool, "mentions", mentions, "entity_id")} if mentions else {}
    if isinstance(texts, str):
        spool.write_strings("source.key", ["1"])
        spool.write_strings("source.text", [texts])
    else:
        table, key, column = texts
        table.copy(spool, "source", {"text": _text(table, column)}, key, TEXTS_AT_ONCE)
    request = LinkRequest(linker=linker.digest, tables=tables, min_score=min_score, top=top, options={})
    return session.run(operations.LINK, request, spool, models=[linker]).rows()


def _copy_input(session: LocalSession, spool: Spool, role: str, name: str, unread: str = "") -> list[str]:
    required, optional = COLUMNS[role]
    if isinstance(table := session.open(name, required[0]), str):
        return copy_input(session, spool, role, table, unread)
    fields = {}
    for wanted in [*required, *filter(table.find, optional)]:
        if wanted != unread:
            column, read = table.column(wanted), {"text": _text, "types": _types}.get(wanted)
            fields[wanted] = read(table, column) if read else table.key_sql([column])
    table.copy(spool, role, fields)
    return list(fields)


def _text(table: Table, column: Column) -> str:
    """A text keeps the space around it, as positions count that."""
    if isinstance(table, FileTable) and table.render.type(column.type)["textual"]:
        return table.field("text", lambda batch: batch.raw(column.number))
    return table.key_sql([column])


def _types(table: FileTable, column: Column) -> str:
    return table.field(
        "types", lambda batch: [json.dumps(_members(cell), default=str) for cell in batch.raw(column.number)]
    )


def _members(value: Any) -> Any:
    """A cell may hold a list as PostgreSQL, JSON or Python writes it, or names between , ; or |."""
    if not isinstance(value, str):
        return value
    text = " ".join(value.split())
    listed = text[:1] + text[-1:] in ("{}", "[]")
    delimiter = "," if listed else next((mark for mark in "|;" if mark in text), ",")
    quote = "'" if text.startswith("['") else '"'
    cells = csv.reader(
        [text[1:-1] if listed else text],
        delimiter=delimiter,
        quotechar=quote,
        escapechar="\\",
        skipinitialspace=True,
    )
    return [name for name in map(str.strip, next(cells, [])) if name]
