"""Copies what a linker reads into a spool: its catalogue, texts and labels."""

from __future__ import annotations

from pgentity_engine.protocol.errors import InputError
from pgentity_plpython.backend.arguments import fraction, limit_text, optional_number, whole_number
from pgentity_plpython.tables import ROWS_AT_ONCE, Table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from pgentity_engine.protocol.requests import Tables
    from pgentity_engine.protocol.wire import Spool
    from pgentity_plpython.session import Session

_LARGEST_TOP = 30
#: Texts can be long, and a backend must stay small.
TEXTS_AT_ONCE = 100

_LABELS = ("document_id", "start_pos", "length", "entity_id"), ()
#: The columns that each input must have, and those that it may have.
COLUMNS = {
    "entities": (("id", "title"), ("description", "types", "popularity")),
    "aliases": (("alias", "entity_id"), ("count",)),
    "relations": (("subject", "relation", "object"), ()),
    "documents": (("id", "text"), ("page_of",)),
    "mentions": _LABELS,
    "corrections": _LABELS,
    "labelling_functions": _LABELS,
    "slices": (("slice",), ("entity_id", "document_id", "start_pos")),
}


def check_limits(min_score: Any, top: Any) -> None:
    if optional_number("min_score", min_score) is not None:
        fraction("min_score", min_score)
    whole_number("top", top, 1, _LARGEST_TOP)


def copy_text(session: Session, spool: Spool, text: str) -> Tables:
    """One text to link. Like the next two, it returns the columns of each other input, by its role."""
    limit_text(session, "input", text)
    spool.write_strings("source.key", ["input"])
    spool.write_strings("source.text", [text])
    return {}


def copy_texts(
    session: Session,
    spool: Spool,
    source: str | None,
    text_column: str | None,
    key: str | None,
    mentions: str | None,
) -> Tables:
    """A table of texts to link, and perhaps the spans in them."""
    table = Table(session, source, "source")
    text = table.text_sql(table.column(text_column))
    tables = {"mentions": copy_input(session, spool, "mentions", mentions, "entity_id")} if mentions else {}
    table.copy(spool, "source", {"text": text}, table.key(key), TEXTS_AT_ONCE)
    return tables


def copy_inputs(session: Session, spool: Spool, inputs: dict[str, str | None], *required: str) -> Tables:
    given = [role for role in COLUMNS if inputs.get(role) or role in required]
    return {role: copy_input(session, spool, role, inputs[role]) for role in given}


def copy_input(
    session: Session, spool: Spool, role: str, oid: str | None, unread: str = "", stream: str = ""
) -> list[str]:
    """Returns the names of the columns that it has."""
    table, (required, optional) = Table(session, oid, role), COLUMNS[role]
    fields = {}
    for name in [*required, *filter(table.find, optional)]:
        if name == unread:
            continue
        if not table.find(name):
            raise InputError(
                f'relation "{table.name}" has no column "{name}"',
                f"{role} needs the columns {', '.join(required)}. A view can rename yours.",
            )
        column = table.column(name)
        as_json = f"pg_catalog.to_json({column.sql})::pg_catalog.text"
        fields[name] = as_json if name == "types" else table.text_sql(column)
    if role == "slices" and not {"entity_id", "document_id"} & fields.keys():
        raise InputError(
            f'relation "{table.name}" has no column "entity_id" or "document_id"', "slices needs one."
        )
    table.copy(spool, stream or role, fields, batch=TEXTS_AT_ONCE if role == "documents" else ROWS_AT_ONCE)
    return list(fields)
