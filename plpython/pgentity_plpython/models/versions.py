"""pin_model and roll_back_model, and the choice of a version that keeps vectors comparable."""

from __future__ import annotations

from pgentity_engine.protocol.errors import Error, InputError
from pgentity_plpython import models
from pgentity_plpython.models import store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pgentity_plpython.models import Model
    from pgentity_plpython.session import Session
    from pgentity_plpython.tables import Table

_COLUMNS = """
SELECT t.oid, relation, column_name, version, readable,
       pg_catalog.has_column_privilege(acl.relowner, t.oid, a.attnum, 'SELECT') AS owner_reads
FROM pgentity.stored_vectors JOIN pg_catalog.pg_class t ON t.oid = relation::pg_catalog.oid
JOIN pg_catalog.pg_attribute a ON a.attrelid = t.oid AND a.attname = column_name::pg_catalog.name
JOIN pg_catalog.pg_class acl ON acl.oid = pgentity.model_guard($1)::pg_catalog.oid
WHERE model = $1 AND NOT pg_catalog.pg_is_other_temp_schema(t.relnamespace)
ORDER BY version, relation::pg_catalog.text, column_name
"""
_MOST_NAMED = 5


def pin_model(session: Session, name: str | None, pinned: bool) -> Iterator[list[str]]:
    """Without its pin, a bare name goes to the newest version."""
    model = _with_history(session, name)
    version = model.version if pinned or models.split(name)[1] else _versions(session, model)[-1]
    return _use(session, model, version, pinned=pinned)


def roll_back_model(session: Session, name: str | None) -> Iterator[list[str]]:
    """Goes back by one, or to the version that is named. A pin moves along."""
    model = _with_history(session, name)
    if models.split(name)[1]:
        return _use(session, model, model.version)
    if not (earlier := [version for version in _versions(session, model) if version < model.version]):
        raise InputError(
            f'model "{model.name}" has no version before {model.version}',
            "pgentity.model_versions lists those that are kept.",
        )
    return _use(session, model, earlier[-1])


def _with_history(session: Session, name: str | None) -> Model:
    model = store.find_claimed(session, name)
    if model.kind == "block_index":
        raise InputError(f'block index "{model.name}" follows its table, and keeps no earlier versions')
    return model


def _versions(session: Session, model: Model) -> list[int]:
    sql = "SELECT version FROM pgentity.own_model WHERE name = $1 ORDER BY version"
    return [row["version"] for row in session.query(sql, model.name)]


def _use(session: Session, model: Model, version: int, **pin: bool) -> Iterator[list[str]]:
    chosen = store.choice(session, model.name)
    chosen.update(pin, version=version)
    store.choose(session, model.name, **chosen)
    tell_of_others(session, models.find(session, model.name, model.kind))
    yield [str(version)]


def mark(session: Session, model: Model) -> str:
    """What pgentity.marked_column reads in the comment of a column of this model's vectors."""
    sql = "SELECT pgentity.name_key($1) || '@' || pgentity.fingerprint($2) AS mark"
    return session.query(sql, model.name, model.digest)[0]["mark"]


def for_queries(session: Session, name: str | None, kind: str) -> Model:
    """The version whose vectors can be compared with the stored ones. Where there is no such, an error."""
    model = models.find(session, name, kind)
    if models.split(name)[1] or not (columns := _deciding(_columns(session, model))):
        return model
    if (version := _shared_version(columns)) is None:
        raise Error(
            f'cannot tell which version of "{model.name}" to embed with: {_listed(columns)}',
            f"Embed the stored columns again, or name a version, as in '{model.reference}'.",
            "55000",
        )
    return _at(session, model, version)


def for_writing(
    session: Session, name: str | None, kind: str, table: Table | None, column: str, stay: bool = False
) -> Model:
    """A refresh goes to the version in use, unless it must `stay`. A new column joins the stored ones."""
    model = models.find(session, name, kind)
    if not models.split(name)[1]:
        columns = _columns(session, model)
        own = [row for row in columns if table and (row["oid"], row["column_name"]) == (table.oid, column)]
        followed = own * stay if own else _deciding(columns)
        if (version := _shared_version(followed)) not in (None, model.version):
            session.notice(f'embedding with the stored version of "{model.name}": {_listed(followed)}')
            model = _at(session, model, version)
    store.hold(session, model)
    return model


def tell_of_others(session: Session, model: Model) -> None:
    """Names the stored columns whose vectors this version's cannot be compared with."""
    own = mark(session, model).partition("@")[2]
    sql = "SELECT version FROM pgentity.usable_model WHERE name = $1 AND pgentity.fingerprint(digest) = $2"
    alike = [row["version"] for row in session.query(sql, model.name, own)]
    if others := [row for row in _columns(session, model) if row["readable"] and row["version"] not in alike]:
        session.notice(f"not yet embedded with {model.reference}: {_listed(others)}")


def _columns(session: Session, model: Model) -> list[dict[str, Any]]:
    return session.query(_COLUMNS, model.name)


def _deciding(columns: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those that the caller may read. One who has none may still reach the owner's, through a view."""
    return [row for row in columns if row["readable"]] or [row for row in columns if row["owner_reads"]]


def _shared_version(columns: list[dict[str, Any]]) -> int | None:
    found = {row["version"] for row in columns}
    return found.pop() if len(found) == 1 else None


def _at(session: Session, model: Model, version: int | None) -> Model:
    return model if version == model.version else models.find(session, f"{model.name}@{version}", model.kind)


def _listed(columns: list[dict[str, Any]]) -> str:
    """One column of each version comes first, so that a long list still shows the clash."""
    firsts = list({row["version"]: row for row in reversed(columns)}.values())[::-1]
    shown = (firsts + [row for row in columns if row not in firsts])[:_MOST_NAMED]
    described = [
        f"{row['relation']}.{row['column_name']} is on "
        + (f"version {row['version']}" if row["version"] else "a dropped version")
        for row in shown
    ]
    return ", ".join(described + ["and more"] * (len(columns) > len(shown)))
