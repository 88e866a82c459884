"""Linking with a linker, and judging it."""

from __future__ import annotations

import json

from pgentity_engine.protocol import operations
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.option_checks import options_object
from pgentity_plpython import models
from pgentity_plpython.linking.inputs import check_limits, copy_inputs, copy_text, copy_texts
from pgentity_plpython.tables import Table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from pgentity_engine.protocol import requests
    from pgentity_engine.protocol.requests import Operation, Summary
    from pgentity_plpython.models import Model
    from pgentity_plpython.session import Reply, Session

KIND = "linker"
_QUICK_BYTES = 20_000


def link_entities(session: Session, linker: str | None, **given: Any) -> Iterable[list[str]]:
    return on_texts(session, operations.LINK, find_linker(session, linker), **given)


link_table = link_entities


def on_texts(
    session: Session,
    operation: Operation[requests.LinkRequest, None],
    model: Model,
    min_score: Any,
    top: Any,
    options: Any = None,
    **texts: Any,
) -> Iterable[list[str]]:
    """`texts` are the arguments of `copy_text`, or those of `copy_texts`."""
    check_limits(min_score, top)
    options = options_object(options)
    if "text" in texts and not texts["text"]:
        return ()
    spool = session.spool()
    tables = copy_text(session, spool, **texts) if "text" in texts else copy_texts(session, spool, **texts)
    request: requests.LinkRequest = {
        "linker": model.digest,
        "tables": tables,
        "min_score": min_score,
        "top": top,
        "options": options,
    }
    quick = spool.size() < _QUICK_BYTES and not options.get("distribute")
    return session.run(operation, request, spool, quick=quick, models=[model]).rows()


def weak_labels(session: Session, linker: str | None) -> Iterator[list[str]]:
    model = find_linker(session, linker)
    request: requests.LinkerRequest = {"linker": model.digest, "tables": {}}
    return session.run(operations.WEAK_LABELS, request, session.spool(), quick=True, models=[model]).rows()


def evaluate_linker(session: Session, linker: str | None, **given: Any) -> Iterator[list[str]]:
    return _evaluate(session, operations.EVALUATE_LINKER, find_linker(session, linker), **given).rows()


def linker_errors(session: Session, linker: str | None, **given: Any) -> Iterator[list[str]]:
    return _evaluate(session, operations.LINKER_ERRORS, find_linker(session, linker), **given).rows()


def linker_report(session: Session, linker: str | None, **given: Any) -> Iterator[list[str]]:
    """The facts behind `pgentity report --linker`."""
    model = find_linker(session, linker)
    facts = dict(_evaluate(session, operations.LINKER_REPORT, model, min_score=None, **given).summary)
    facts |= {role: Table(session, given[role], role).name for role in ("documents", "mentions")}
    facts |= {"name": model.name, "version": model.version, "spans_given": given["spans_given"]}
    yield [json.dumps(facts)]


def _evaluate(
    session: Session,
    operation: Operation[requests.EvaluateLinkerRequest, Summary],
    model: Model,
    spans_given: Any,
    min_score: Any,
    **inputs: str | None,
) -> Reply[Summary]:
    check_limits(min_score, top=1)
    if spans_given is None:
        raise InputError("spans_given must be true or false, not NULL", sqlstate="22004")
    spool = session.spool()
    request: requests.EvaluateLinkerRequest = {
        "linker": model.digest,
        "tables": copy_inputs(session, spool, inputs, "documents", "mentions"),
        "min_score": min_score,
        "spans_given": spans_given,
    }
    return session.run(operation, request, spool, quick=spool.size() < _QUICK_BYTES, models=[model])


def find_linker(session: Session, name: str | None) -> Model:
    return models.find(session, linker_name(session, name), KIND)


def linker_name(session: Session, name: str | None) -> str:
    """The linker that a call means, with a version only if the user gave one."""
    if name is not None:
        return name
    if chosen := session.query("SELECT current_setting('pgentity.linker', true) AS name")[0]["name"]:
        return chosen
    if not (usable := models.names(session, KIND)):
        raise InputError("there is no linker that you may use", "Make one with train_linker.")
    if len(usable) > 1:
        raise InputError(
            f"there is more than one linker: {', '.join(usable)}",
            "Name one with linker =>, or with SET pgentity.linker.",
        )
    return usable[0]
