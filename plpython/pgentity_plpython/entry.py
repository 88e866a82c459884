"""The one way in from SQL: pgentity.read and pgentity.write both call `run`."""

from __future__ import annotations

import json
from importlib import import_module

import plpy

from pgentity_engine.protocol.errors import Error, InputError
from pgentity_engine.protocol.wire import to_json
from pgentity_plpython.backend.engine import Backend

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

#: The functions of each module. Each takes a Session and the SQL arguments, and yields batches of columns.
_MODULES = {
    "matching.blocking": ("block_tables", "dedupe_table"),
    "matching.candidates": ("block_into", "dedupe_into"),
    "matching.evaluation": ("evaluate_blocking", "suggest_k"),
    "matching.explanation": ("describe_columns", "explain_pairs", "explain_pair"),
    "matching.clustering": ("cluster_pairs",),
    "matching.report": ("report",),
    "index.building": ("create_block_index", "refresh_block_index"),
    "index.lookup": ("block_lookup",),
    "backend.arguments": ("limit_length",),
    "embedding.embedders": ("train_embedder", "embed", "embed_table", "stale_vectors"),
    "linking.training": ("train_linker", "tune_linker", "extend_linker", "compress_linker"),
    "linking.links": (
        *("link_entities", "link_table", "weak_labels"),
        *("evaluate_linker", "linker_errors", "linker_report"),
    ),
    "linking.entity_vectors": ("embed_entities", "embed_mentions"),
    "models.store": ("drop_model", "grant_model", "revoke_model"),
    "models.versions": ("pin_model", "roll_back_model"),
    "backend.settings": ("configure", "list_settings", "describe_engine"),
    "backend.jobs": ("list_jobs",),
}
_FUNCTIONS = {function: module for module, functions in _MODULES.items() for function in functions}


def run(
    function: str, arguments: str, search_path: str, writes: bool
) -> Iterator[tuple[list[str] | None, str | None]]:
    """Yields (columns, error). SQL raises the error, as PL/Python would add a traceback to it."""
    try:
        if function not in _FUNCTIONS:
            raise InputError(f'pgentity has no function "{function}"')
        module = import_module(f"pgentity_plpython.{_FUNCTIONS[function]}")
        session = Backend(function, search_path, writes)
        for columns in getattr(module, function)(session, **_parsed(arguments)) or ():
            yield columns, None
        session.release_snapshot()
    except Error as error:
        yield None, to_json(error.fields())
    except plpy.SPIError as error:
        _, detail, hint, *_ = error.spidata
        yield None, to_json({**Error(str(error), hint, error.sqlstate).fields(), "detail": detail})
    except RecursionError:
        yield None, to_json(InputError("an argument is nested too deeply").fields())
    except OSError as error:
        yield None, to_json(Error(f"pgentity could not use a file: {error}", sqlstate="58030").fields())


def _parsed(arguments: str) -> dict[str, Any]:
    try:
        return json.loads(arguments)
    except ValueError:
        raise InputError("an argument has a number with too many digits") from None
