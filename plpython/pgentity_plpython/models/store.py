"""Writes the model store: claims a name, adds and prunes its versions, drops it and grants it."""

from __future__ import annotations

from pgentity_engine.protocol.errors import Error, InputError, PrivilegeError
from pgentity_engine.protocol.wire import ModelHeader, to_json
from pgentity_plpython.models import Model, find, split
from pgentity_plpython.sealed import write_as_definer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from pgentity_engine.protocol.requests import Facts
    from pgentity_engine.protocol.wire import Spool
    from pgentity_plpython.session import Session

_LONGEST_NAME = 200
#: The newest versions of an embedder or a linker stay, though nothing uses them.
KEPT_VERSIONS = 3

_CLAIM = "INSERT INTO pgentity.model_claim (name) VALUES ($1)"
# A restore can bring an ACL or triggers with no model, and a busy table keeps a dropped index's triggers.
_REMAINS = """
SELECT WHERE CASE WHEN pgentity.model_guard($1) IS NOT NULL
  THEN pgentity.owns_model($1) AND NOT EXISTS (SELECT FROM pgentity.own_model WHERE name = $1)
  ELSE EXISTS (SELECT FROM pg_trigger
               WHERE starts_with(tgname, 'pgentity_' || right(pgentity.guard_name($1), 32))) END
"""
_VERSION_LOCK = "pg_catalog.hashtext('pgentity.version'), pg_catalog.hashtext($1 || '@' || $2)"


def claim(session: Session, name: str | None, kind: str) -> None:
    """Takes a name until the transaction ends. Call it before training, so that a refusal comes at once."""
    if not name or len(name) > _LONGEST_NAME:
        raise InputError(f"a model's name must have from 1 to {_LONGEST_NAME} characters")
    _refuse_version(name, "a version never changes")
    session.query(_CLAIM, name)
    _require_owner(session, name)
    for other in session.query(
        "SELECT kind FROM pgentity.own_model WHERE name = $1 AND kind <> $2", name, kind
    ):
        raise InputError(f'the name "{name}" belongs to a model of kind {other["kind"]}', "Choose another.")


def find_claimed(session: Session, name: str | None, kind: str | None = None) -> Model:
    """Looks twice, as the claim may have waited for a training."""
    model = find(session, name, kind)
    claim(session, model.name, model.kind)
    return find(session, name, kind)


def hold(session: Session, model: Model) -> None:
    """Keeps a version from being pruned until this transaction ends, by when others can see what uses it."""
    sql = f"SELECT pg_catalog.pg_advisory_xact_lock_shared({_VERSION_LOCK})"
    session.query(sql, model.name, str(model.version))
    find(session, model.reference)


def add_version(session: Session, name: str, kind: str, trained: Spool, facts: Facts) -> dict[str, Any]:
    """Stores what the engine trained as the next version of a claimed name, and returns its summary."""
    header = ModelHeader.read(trained)
    _require_owner(session, name)
    before = choice(session, name)
    version = before["issued"] + 1
    summary = {**facts, "name": name, "version": version}
    # Only the definer may write these tables, so the engine never opens a model that a user has written.
    write_as_definer(
        session,
        "INSERT INTO pgentity.model (name, version, kind, format, digest, summary)"
        " VALUES ($1, $2::int, $3, $4::int, $5, $6::pg_catalog.jsonb)",
        *(name, str(version), kind, str(header.format), header.digest, to_json(summary)),
    )
    for position, chunk in enumerate(trained.frames("model")):
        write_as_definer(
            session,
            "INSERT INTO pgentity.chunk (name, version, position, data) VALUES ($1, $2::int, $3::int, $4)",
            *(name, str(version), str(position), chunk),
        )
    if before["pinned"]:
        session.notice(f'model "{name}" is pinned to version {before["version"]}, which stays in use')
    choose(session, name, **before | {"issued": version} | ({} if before["pinned"] else {"version": version}))
    if kind == "block_index":
        session.query(
            "DELETE FROM pgentity.own_model WHERE name = $1 AND version < $2::int", name, str(version)
        )
    else:
        _prune(session, name)
    return summary


def choice(session: Session, name: str) -> dict[str, Any]:
    """The `version` in use of a claimed name, whether it is `pinned`, and the last number `issued`."""
    rows = session.query("SELECT version, pinned, issued FROM pgentity.own_choice WHERE name = $1", name)
    return rows[0] if rows else {"version": 0, "pinned": False, "issued": 0}


def choose(session: Session, name: str, version: int, pinned: bool, issued: int) -> None:
    session.query("DELETE FROM pgentity.own_choice WHERE name = $1", name)
    session.query(
        "INSERT INTO pgentity.own_choice VALUES ($1, $2::int, $3::boolean, $4::int)",
        *(name, str(version), str(pinned), str(issued)),
    )


def sees_commits(session: Session) -> bool:
    """Whether each query sees what other transactions have committed by then."""
    return bool(
        session.query("SELECT WHERE pg_catalog.current_setting('transaction_isolation') LIKE 'read %'")
    )


def _prune(session: Session, name: str) -> None:
    """An older snapshot could miss a column that uses a version, so it leaves this to a later training."""
    if not sees_commits(session):
        return
    old = f"""SELECT version FROM (SELECT version, in_use FROM pgentity.model_versions WHERE name = $1
                                   ORDER BY version DESC OFFSET {KEPT_VERSIONS}) old WHERE NOT in_use"""
    for version in [str(row["version"]) for row in session.query(old, name)]:
        free = session.query(
            f"SELECT WHERE pg_catalog.pg_try_advisory_xact_lock({_VERSION_LOCK})", name, version
        )
        if free and not _columns_of(session, name, version):
            _delete(session, name, version)


def _columns_of(session: Session, name: str, version: str) -> list[dict[str, Any]]:
    sql = "SELECT relation, column_name FROM pgentity.stored_vectors WHERE model = $1 AND version = $2::int"
    return session.query(sql, name, version)


def _delete(session: Session, name: str, version: str) -> None:
    session.query("DELETE FROM pgentity.own_model WHERE name = $1 AND version = $2::int", name, version)


def drop_model(session: Session, name: str | None) -> None:
    """An event trigger removes all that went with the ACL view."""
    if session.query(_REMAINS, name):
        session.query(_CLAIM, name)
    else:
        model = find_claimed(session, name)
        if version := split(name)[1]:
            _drop_version(session, model.name, version)
            return
    session.query(f"DROP MATERIALIZED VIEW {_require_owner(session, name)}")


def _drop_version(session: Session, name: str, version: str) -> None:
    """Stored vectors do not prevent it: a grantee must not be able to keep the owner's data alive."""
    if str(choice(session, name)["version"]) == version:
        raise Error(
            f'version {version} of model "{name}" is in use',
            "Call roll_back_model first, or leave out the version to drop the whole model.",
            "55006",
        )
    for column in _columns_of(session, name, version):
        session.notice(f'column "{column["column_name"]}" of {column["relation"]} must be embedded again')
    _delete(session, name, version)


def grant_model(session: Session, name: str | None, role: str | None) -> None:
    session.query(f"GRANT SELECT ON {_acl_view(session, name)} TO {_grantee(session, role)}")


def revoke_model(session: Session, name: str | None, role: str | None) -> None:
    session.query(f"REVOKE SELECT ON {_acl_view(session, name)} FROM {_grantee(session, role)}")


def _acl_view(session: Session, name: str | None) -> str:
    _refuse_version(name, "grants cover every version of a model")
    return _require_owner(session, find(session, name).name)


def _refuse_version(name: str | None, why: str) -> None:
    bare, version = split(name)
    if version:
        raise InputError(f'"{name}" names a version, and {why}', f'Leave out the number: "{bare}".')


def _require_owner(session: Session, name: str | None) -> str:
    """Returns the name of the model's ACL view: an empty view that holds its owner and its grants."""
    rows = session.query("SELECT pgentity.model_guard($1) AS acl WHERE pgentity.owns_model($1)", name)
    if not rows:
        raise PrivilegeError(f'must be owner of model "{name}"')
    return rows[0]["acl"]


def _grantee(session: Session, role: str | None) -> str:
    sql = "SELECT pg_catalog.quote_ident(rolname) AS quoted FROM pg_catalog.pg_roles WHERE rolname = $1"
    if rows := session.query(sql, role):
        return rows[0]["quoted"]
    if role not in ("public", "PUBLIC"):
        raise InputError(f'role "{role}" does not exist')
    return "PUBLIC"
