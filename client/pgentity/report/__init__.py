"""`pgentity report`: asks the extension about a table of pairs or a linker, and writes one HTML page."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psycopg

from pgentity.own_file import OwnFile
from pgentity.platforms import say
from pgentity.report import linking
from pgentity.report.page import Facts, render
from pgentity_engine.protocol.errors import Error


def write_report(dsn: str, output: Path, tables: dict[str, str | None], **arguments: Any) -> None:
    """`tables` names pairs, gold, left_table and right_table as SQL would."""
    _write(output, render, lambda: _facts(dsn, "report", tables, arguments))


def write_linker_report(
    dsn: str, output: Path, linker: str, tables: dict[str, str | None], spans_given: bool = True
) -> None:
    """`tables` names documents, mentions and slices as SQL would."""
    if tables["mentions"] is None:
        raise Error("a report on a linker needs labelled mentions", "Name their table with --gold.")
    arguments = {"linker": linker, "spans_given": spans_given}
    _write(output, linking.render, lambda: _facts(dsn, "linker_report", tables, arguments))


def _write(output: Path, to_html: Callable[[Facts], str], ask: Callable[[], Facts]) -> None:
    target = OwnFile(output)
    try:
        facts = ask()
    except psycopg.Error as error:
        raise Error(error.diag.message_primary or str(error).strip(), error.diag.message_hint) from None
    # The page holds rows of the tables, so it is its owner's alone until they share it.
    with target.writing(0o600) as file:
        file.write(to_html(facts).encode())


def _facts(dsn: str, function: str, tables: dict[str, str | None], arguments: dict[str, Any]) -> Facts:
    with psycopg.connect(dsn, client_encoding="UTF8") as connection:
        connection.read_only = True
        connection.add_notice_handler(lambda notice: say(f"NOTICE:  {notice.message_primary}"))
        if not connection.execute("SELECT 1 FROM pg_extension WHERE extname = 'pgentity'").fetchone():
            raise Error(
                f'the extension is not created in database "{connection.info.dbname}"',
                "As a superuser: CREATE EXTENSION pgentity CASCADE;",
            )
        for argument, name in tables.items():
            ((oid,),) = connection.execute("SELECT %s::text::regclass::oid", [name])
            arguments = arguments | {argument: oid}
        query = "SELECT columns[1] FROM pgentity.read(%s, %s::jsonb)"
        ((facts,),) = connection.execute(query, [function, json.dumps(arguments)])
    return json.loads(facts)
