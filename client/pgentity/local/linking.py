"""`pgentity train-linker` and `pgentity link`."""

import json
from argparse import Namespace
from typing import ClassVar

from pgentity.local import linker_calls
from pgentity.local.formats import content_suffix
from pgentity.local.output import Output, key_type
from pgentity.local.session import LocalSession, local_session
from pgentity.own_file import OwnFile
from pgentity_engine.protocol.errors import InputError
from pgentity_plpython.matching.candidates import KeptTable
from pgentity_plpython.tables import Column, Table, as_table

_ROLES = ("entities", "aliases", "relations", "documents", "mentions")


class Links(KeptTable):
    maker = "link --into"
    values: ClassVar[dict[str, str]] = {
        "mention": "text",
        "start_pos": "integer",
        "length": "integer",
        "entity_id": "text",
        "title": "text",
        "score": "double precision",
        "rank": "integer",
    }
    primary_key = "source_id, start_pos, length, rank"
    indexed = "entity_id"


def train(args: Namespace) -> None:
    inputs = {role: name for role in _ROLES if (name := getattr(args, role)) is not None}
    target = OwnFile(args.linker, [*inputs.values()])
    with local_session(args, [*inputs.values()]) as session:
        reply = linker_calls.train(session, inputs, args.options)
    # A linker holds the catalogue and traces of the texts, so it is its owner's alone until they share it.
    with target.writing(0o600) as file:
        file.writelines(reply.spool.frames("model"))
    print(json.dumps(reply.summary))
    session.progress.report(f"Wrote the linker to {args.linker}.")


def link(args: Namespace) -> None:
    inputs = [args.source, args.mentions]
    output, linker = Output(args, [*inputs, str(args.linker)]), linker_calls.LinkerFile(args.linker)
    with local_session(args, inputs, Links if args.into else None) as session:
        session.check_input = output.check_keys
        if args.into and (args.source is None or args.source in session.files):
            raise InputError("--into needs the texts in a table", "Write a file with --output.")
        texts = args.text if args.source is None else _texts(session, args)
        kept = Links(session, args.into, source=texts[:2]) if args.into else None
        rows = linker_calls.link(session, linker, texts, args.mentions, args.min_score, args.top)
        if kept:
            count = kept.fill(rows, {"source": texts[0].quoted, "text_column": texts[2].name})
    if not kept:
        source_type = "bigint" if args.source is None else key_type(*texts[:2])
        count = output.write({"source_id": source_type, **Links.values}, rows)
    output.report(count, "link")


def _texts(session: LocalSession, args: Namespace) -> tuple[Table, list[Column], Column]:
    name = args.text_column or "text"
    by_line = content_suffix(args.source) == ".txt" and not (args.text_column or args.key)
    opened = session.open(args.source, None if by_line else name, numbered=args.number_rows)
    table = as_table(session, opened, args.source)
    if not args.text_column and not table.find(name):
        known = ", ".join(column.name for column in table.columns)
        raise InputError(
            f'relation "{table.name}" has no column "text"', f"Name one of these with --text-column: {known}."
        )
    return table, table.key(args.key), table.column(name)
