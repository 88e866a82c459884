"""Finds stored models. SQL decides who may use what (sql/01_models.sql), and this words the refusals."""

from __future__ import annotations

import json

from pgentity_engine.protocol.errors import Error, InputError, PrivilegeError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pgentity_plpython.session import Session
    from pgentity_plpython.tables import Table


class _Summary(dict):
    def __missing__(self, key: str) -> None:
        raise Error(f'the stored model is damaged: its summary has no "{key}"', "Train it again.", "XX001")


class Model:
    """A stored model that the caller may use."""

    def __init__(self, row: dict[str, Any]) -> None:
        self.name: str = row["name"]
        self.kind: str = row["kind"]
        self.version: int = row["version"]
        self.digest: str = row["digest"]
        self.summary: dict[str, Any] = _Summary(json.loads(row["summary"]))

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.version}"

    def chunks(self, session: Session) -> Iterator[bytes]:
        position = 0
        while found := session.query(
            "SELECT data FROM pgentity.usable_chunk"
            " WHERE name = $1 AND version = $2::int AND position = $3::int",
            self.name,
            str(self.version),
            str(position),
        ):
            yield found[0]["data"]
            position += 1


def names(session: Session, kind: str) -> list[str]:
    """The models of one kind that the caller may use."""
    rows = session.query("SELECT name FROM pgentity.models WHERE kind = $1 ORDER BY name", kind)
    return [row["name"] for row in rows]


def trained_columns(table: Table, model: Model) -> list[str] | None:
    """The columns that were named to train an embedder, if the table has them."""
    names = model.summary.get("columns")
    return names if names and all(map(table.find, names)) else None


def split(reference: str | None) -> tuple[str | None, str | None]:
    """`name@2` is version 2 of a model, and a bare name is its version in use."""
    name, _, version = (reference or "").rpartition("@")
    return (name, version) if name and version.isascii() and version.isdigit() else (reference, None)


def exists(session: Session, name: str | None) -> bool:
    """Whether or not the caller may use it."""
    return bool(session.query("SELECT WHERE pgentity.model_guard($1) IS NOT NULL", split(name)[0]))


def find(session: Session, name: str | None, kind: str | None = None) -> Model:
    bare, version = split(name)
    rows = session.query(
        "SELECT * FROM pgentity.usable_model"
        " WHERE name = $1 AND COALESCE(version::pg_catalog.text = $2, in_use)",
        *(bare, version),
    )
    if not rows:
        sql = "SELECT version FROM pgentity.model_versions WHERE name = $1 ORDER BY version"
        if kept := [str(row["version"]) for row in session.query(sql, bare)]:
            raise InputError(f'model "{bare}" has no version {version}', f"It has: {', '.join(kept)}.")
        if session.query("SELECT WHERE pgentity.may_use_model($1)", bare):
            raise InputError(
                f'model "{bare}" was not restored, as the role that made the dump could not copy it',
                "Train it again, or restore it from a superuser's dump.",
            )
        if exists(session, bare):
            raise PrivilegeError(f'permission denied for model "{bare}"', "Its owner can call grant_model.")
        raise InputError(f'{kind or "model"} "{bare}" does not exist', "pgentity.models lists the models.")
    model = Model(rows[0])
    if kind and model.kind != kind:
        raise InputError(f'model "{name}" is of kind {model.kind}, not {kind}')
    if kind and not rows[0]["whole"]:
        raise Error(f'model "{name}" is damaged', "Train it again.", "XX001")
    return model
