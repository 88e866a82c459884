"""Training a linker, and changing one. Each stores a new version."""

from __future__ import annotations

from pgentity_engine.protocol import operations
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.option_checks import options_object
from pgentity_engine.protocol.wire import to_json
from pgentity_plpython import models
from pgentity_plpython.backend.arguments import fraction
from pgentity_plpython.linking.inputs import copy_input, copy_inputs
from pgentity_plpython.linking.links import KIND, linker_name
from pgentity_plpython.models import store
from pgentity_plpython.tables import Table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pgentity_engine.protocol import requests
    from pgentity_engine.protocol.requests import Facts, Operation, Request
    from pgentity_plpython.models import Model
    from pgentity_plpython.session import Session

#: In a summary: the pinned version that this one was made from, by one change or more.
_FROM_PIN = "changed_from_pin"
#: The parts of a summary that a changed linker does not inherit.
_OF_ONE_VERSION = ("name", "version", "problems", "added", "corrections", _FROM_PIN)


def train_linker(
    session: Session,
    name: str,
    options: Any,
    labelling_functions: list[str | None] | None,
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
    store.claim(session, name, KIND)
    spool = session.spool()
    tables, functions = copy_inputs(session, spool, inputs, "entities"), {}
    for oid in dict.fromkeys(labelling_functions or ()):
        stream = f"function {oid}"
        functions[stream] = Table(session, oid, "each of labelling_functions").name
        tables[stream] = copy_input(session, spool, "labelling_functions", oid, stream=stream)
    request: requests.TrainLinkerRequest = {"tables": tables, "options": options, "functions": functions}
    reply = session.run(operations.TRAIN_LINKER, request, spool)
    yield [to_json(store.add_version(session, name, KIND, reply.spool, reply.summary))]


def tune_linker(session: Session, linker: str | None, **inputs: str | None) -> Iterator[list[str]]:
    change = _Change(session, linker, inputs, "documents", "corrections")
    yield change.store(operations.TUNE_LINKER, change.request)


def extend_linker(session: Session, linker: str | None, **inputs: str | None) -> Iterator[list[str]]:
    if not any(inputs.values()):
        raise InputError("there is nothing to add", "Pass entities, aliases or relations.", "22004")
    change = _Change(session, linker, inputs)
    yield change.store(operations.EXTEND_LINKER, change.request)


def compress_linker(session: Session, linker: str | None, keep: Any) -> Iterator[list[str]]:
    keep, change = fraction("keep", keep), _Change(session, linker, {})
    request: requests.CompressRequest = {**change.request, "keep": keep}
    yield change.store(operations.COMPRESS_LINKER, request)


class _Change:
    """Claims a linker, and copies the inputs from which its next version is to be made."""

    def __init__(
        self, session: Session, linker: str | None, inputs: dict[str, str | None], *required: str
    ) -> None:
        self._model, self._noted = _starting_point(session, linker_name(session, linker))
        self._session, self._spool = session, session.spool()
        tables = copy_inputs(session, self._spool, inputs, *required)
        self.request: requests.LinkerRequest = {"linker": self._model.digest, "tables": tables}

    def store(self, operation: Operation[Request, Facts], request: Request) -> list[str]:
        """Has the engine make the version, and returns its summary as a row."""
        reply = self._session.run(operation, request, self._spool, models=[self._model])
        kept = {key: value for key, value in self._model.summary.items() if key not in _OF_ONE_VERSION}
        facts = {**kept, **reply.summary, **self._noted}
        return [to_json(store.add_version(self._session, self._model.name, KIND, reply.spool, facts))]


def _starting_point(session: Session, reference: str) -> tuple[Model, dict[str, int]]:
    """The version to change, and what the new one's summary must note.

    A pin keeps each change out of use, so the next one goes on from the last that was made of the pin.
    """
    model = store.find_claimed(session, reference, KIND)
    chosen = store.choice(session, model.name)
    pin = chosen["version"]
    if not chosen["pinned"] or pin not in (model.version, model.summary.get(_FROM_PIN)):
        return model, {}
    sql = f"SELECT max(version) FROM pgentity.own_model WHERE name = $1 AND summary ->> '{_FROM_PIN}' = $2"
    if not models.split(reference)[1] and (last := session.query(sql, model.name, str(pin))[0]["max"]):
        model = models.find(session, f"{model.name}@{last}", KIND)
        session.notice(f"building on {model.reference}, the last change to the pinned version")
    return model, {_FROM_PIN: pin}
