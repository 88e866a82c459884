"""Training a linker, linking with it, judging it and changing it."""

from __future__ import annotations

from pgentity_engine.errors import InputError
from pgentity_engine.light_json import dumps
from pgentity_plpython import models
from pgentity_plpython.arguments import fraction, limit_text, optional_number, options_object, whole_number
from pgentity_plpython.tables import Table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pgentity_engine.wire import Spool
    from pgentity_plpython.reply import Reply
    from pgentity_plpython.session import Session

KIND = "linker"
LARGEST_TOP = 30
_QUICK_BYTES = 20_000
#: Texts can be long, and a backend must stay small.
_TEXTS_PER_BATCH = 100
#: The parts of a summary that a changed linker does not inherit.
_OF_ONE_VERSION = ("name", "version", "problems", "added", "corrections")

_LABELS = ("document_id", "start_pos", "length", "entity_id"), ()
#: The columns that each input must have, and those that it may have.
_COLUMNS = {
    "entities": (("id", "title"), ("description", "types", "popularity")),
    "aliases": (("alias", "entity_id"), ("count",)),
    "relations": (("subject", "relation", "object"), ()),
    "documents": (("id", "text"), ("page_of",)),
    "mentions": _LABELS,
    "corrections": _LABELS,
    "labelling_functions": _LABELS,
    "slices": (("slice",), ("entity_id", "document_id", "start_pos")),
}


def train_linker(
    session: Session,
    name: str | None,
    options: Any,
    labelling_functions: list[str | None] | None = None,
    **inputs: str | None,
) -> Iterator[list[str]]:
    options = options_object(options)
    for role, given in ("mentions", inputs["mentions"]), ("labelling_functions", labelling_functions):
        if given and not inputs["documents"]:
            raise InputError(
                f"{role} needs documents", "Pass the texts that the mentions lie in as documents."
            )
    if any(isinstance(oid, list) for oid in labelling_functions or ()):
        raise InputError("labelling_functions must be an array of one dimension")
    models.claim(session, name, KIND)
    spool = session.spool()
    tables, functions = _copy_all(session, spool, inputs, "entities"), {}
    for oid in dict.fromkeys(labelling_functions or ()):
        stream = f"function {oid}"
        functions[stream] = Table(session, oid, "each of labelling_functions").name
        tables[stream] = _copy(session, spool, "labelling_functions", oid, stream=stream)
    reply = session.run("train_linker", {"tables": tables, "options": options, "functions": functions}, spool)
    yield [dumps(models.store(session, str(name), KIND, reply))]


def link_entities(
    session: Session, text: str | None, linker: str | None, **limits: Any
) -> Iterator[list[str]]:
    model, arguments = _linker(session, linker), _limits(**limits)
    if not text:
        return iter(())
    limit_text(session, "input", text)
    spool = session.spool()
    spool.write_strings("source.key", ["input"])
    spool.write_strings("source.text", [text])
    return _run(session, "link", model, {**arguments, "tables": {}}, spool)


def link_table(
    session: Session,
    source: str | None,
    text_column: str | None,
    linker: str | None,
    key: str | None,
    mentions: str | None,
    options: Any = None,
    **limits: Any,
) -> Iterator[list[str]]:
    model, arguments = _linker(session, linker), _limits(**limits)
    arguments["options"] = options_object(options)
    table, spool = Table(session, source, "source"), session.spool()
    column = table.column(text_column)
    tables = {"mentions": _copy(session, spool, "mentions", mentions, unread="entity_id")} if mentions else {}
    table.copy(spool, "source", {"text": table.text_sql(column)}, table.key(key), _TEXTS_PER_BATCH)
    return _run(session, "link", model, {**arguments, "tables": tables}, spool)


def evaluate_linker(
    session: Session, linker: str | None, spans_given: bool | None, min_score: Any, **inputs: str | None
) -> Iterator[list[str]]:
    return _examine(
        session, "evaluate_linker", _linker(session, linker), spans_given, min_score, inputs
    ).rows()


def linker_errors(
    session: Session, linker: str | None, spans_given: bool | None, min_score: Any, **inputs: str | None
) -> Iterator[list[str]]:
    return _examine(session, "linker_errors", _linker(session, linker), spans_given, min_score, inputs).rows()


def linker_report(
    session: Session, linker: str | None, spans_given: bool | None, **inputs: str | None
) -> Iterator[list[str]]:
    """The facts behind `pgentity report --linker`."""
    model = _linker(session, linker)
    facts = _examine(session, "linker_report", model, spans_given, None, inputs).summary
    names = {role: Table(session, inputs[role], role).name for role in ("documents", "mentions")}
    yield [
        dumps(
            facts | names | {"name": model.name, "version": model.version, "spans_given": spans_given}, True
        )
    ]


def weak_labels(session: Session, linker: str | None) -> Iterator[list[str]]:
    return _run(session, "weak_labels", _linker(session, linker), {}, session.spool())


def tune_linker(session: Session, linker: str | None, **inputs: str | None) -> Iterator[list[str]]:
    return _change(session, "tune_linker", linker, {}, inputs, "documents", "corrections")


def extend_linker(session: Session, linker: str | None, **inputs: str | None) -> Iterator[list[str]]:
    if not any(inputs.values()):
        raise InputError("there is nothing to add", "Pass entities, aliases or relations.", "22004")
    return _change(session, "extend_linker", linker, {}, inputs)


def compress_linker(session: Session, linker: str | None, keep: Any) -> Iterator[list[str]]:
    return _change(session, "compress_linker", linker, {"keep": fraction("keep", keep)}, {})


def _examine(
    session: Session,
    operation: str,
    model: models.Model,
    spans_given: bool | None,
    min_score: Any,
    inputs: dict[str, str | None],
) -> Reply:
    arguments = _limits(min_score, 1)
    if spans_given is None:
        raise InputError("spans_given must be true or false, not NULL", sqlstate="22004")
    spool = session.spool()
    tables = _copy_all(session, spool, inputs, "documents", "mentions")
    return _ask(session, operation, model, {**arguments, "tables": tables, "spans_given": spans_given}, spool)


def _change(
    session: Session,
    operation: str,
    linker: str | None,
    arguments: dict[str, Any],
    inputs: dict[str, str | None],
    *required: str,
) -> Iterator[list[str]]:
    """Stores the changed linker as its next version."""
    name = _linker(session, linker).name
    models.claim(session, name, KIND)
    # The claim may have waited for another change, which this one must build on.
    model, spool = _linker(session, linker), session.spool()
    arguments = {**arguments, "tables": _copy_all(session, spool, inputs, *required), "linker": model.digest}
    reply = session.run(operation, arguments, spool, models=[model])
    kept = {key: value for key, value in model.summary.items() if key not in _OF_ONE_VERSION}
    reply.summary = kept | reply.summary
    yield [dumps(models.store(session, name, KIND, reply))]


def _linker(session: Session, name: str | None) -> models.Model:
    return models.find(session, linker_name(session, name), KIND)


def linker_name(session: Session, name: str | None) -> str:
    """The linker that a call means, with a version only if the user gave one."""
    if name is None:
        name = (
            session.query("SELECT pg_catalog.current_setting('pgentity.linker', true) AS name")[0]["name"]
            or None
        )
    if name is None:
        usable = models.names(session, KIND)
        if not usable:
            raise InputError("there is no linker that you may use", "Make one with train_linker.")
        if len(usable) > 1:
            raise InputError(
                f"there is more than one linker: {', '.join(usable)}",
                "Name one with linker =>, or with SET pgentity.linker.",
            )
        name = usable[0]
    return name


def _limits(min_score: Any, top: Any) -> dict[str, Any]:
    if optional_number("min_score", min_score) is not None and not 0 <= min_score <= 1:
        raise InputError(f"min_score must be from 0 to 1, not {min_score}")
    return {"min_score": min_score, "top": whole_number("top", top, 1, LARGEST_TOP)}


def _copy_all(
    session: Session, spool: Spool, inputs: dict[str, str | None], *required: str
) -> dict[str, list[str]]:
    given = [role for role in _COLUMNS if inputs.get(role) or role in required]
    return {role: _copy(session, spool, role, inputs[role]) for role in given}


def _copy(
    session: Session, spool: Spool, role: str, oid: str | None, unread: str = "", stream: str = ""
) -> list[str]:
    """Copies one of the inputs, and returns the names of the columns that it has."""
    table, (required, optional) = Table(session, oid, role), _COLUMNS[role]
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
    table.copy(spool, stream or role, fields, batch=_TEXTS_PER_BATCH if role == "documents" else 10_000)
    return list(fields)


def _run(
    session: Session, operation: str, model: models.Model, arguments: dict[str, Any], spool: Spool
) -> Iterator[list[str]]:
    return _ask(session, operation, model, arguments, spool).rows()


def _ask(
    session: Session, operation: str, model: models.Model, arguments: dict[str, Any], spool: Spool
) -> Reply:
    quick = spool.size() < _QUICK_BYTES and not arguments.get("options", {}).get("distribute")
    return session.run(operation, {**arguments, "linker": model.digest}, spool, quick=quick, models=[model])
