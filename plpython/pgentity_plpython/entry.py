"""The one way in from SQL: pgentity.read and pgentity.write both call `run`."""

from __future__ import annotations

from importlib import import_module

import plpy

from pgentity_engine.errors import Error, InputError
from pgentity_engine.light_json import dumps, loads
from pgentity_plpython.backend import Backend

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

#: The module of each function. Each takes a Session and the SQL arguments, and yields batches of columns.
FUNCTIONS = {
    "block_tables": "blocking",
    "dedupe_table": "blocking",
    "create_block_index": "block_index",
    "refresh_block_index": "block_index",
    "block_lookup": "lookup",
    "pin_model": "versions",
    "roll_back_model": "versions",
    "embed_entities": "entity_vectors",
    "embed_mentions": "entity_vectors",
    "train_embedder": "embedding",
    "embed": "embedding",
    "embed_table": "embedding",
    "train_linker": "linking",
    "link_entities": "linking",
    "link_table": "linking",
    "evaluate_linker": "linking",
    "linker_errors": "linking",
    "linker_report": "linking",
    "weak_labels": "linking",
    "tune_linker": "linking",
    "extend_linker": "linking",
    "compress_linker": "linking",
    "block_into": "candidates",
    "dedupe_into": "candidates",
    "evaluate_blocking": "evaluation",
    "suggest_k": "evaluation",
    "explain_pair": "explanation",
    "cluster_pairs": "clustering",
    "report": "report",
    "configure": "settings",
    "list_jobs": "jobs",
    "list_settings": "settings",
    "describe_engine": "settings",
    "drop_model": "models",
    "grant_model": "models",
    "revoke_model": "models",
}


def run(
    function: str, arguments: str, search_path: str, writes: bool
) -> Iterator[tuple[list[str] | None, str | None]]:
    """Yields (columns, error). SQL raises the error, as PL/Python would add a traceback to it."""
    try:
        if function not in FUNCTIONS:
            raise InputError(f'pgentity has no function "{function}"')
        module = import_module(f"pgentity_plpython.{FUNCTIONS[function]}")
        session = Backend(function, search_path, writes)
        for columns in getattr(module, function)(session, **_parsed(arguments)) or ():
            yield columns, None
        session.release_snapshot()
    except Error as error:
        yield None, dumps(error.fields())
    except plpy.SPIError as error:
        _, detail, hint, *_ = error.spidata
        yield None, dumps({**Error(str(error), hint, error.sqlstate).fields(), "detail": detail})
    except RecursionError:
        yield None, dumps(InputError("an argument is nested too deeply").fields())
    except OSError as error:
        yield None, dumps(Error(f"pgentity could not use a file: {error}", sqlstate="58030").fields())


def _parsed(arguments: str) -> dict[str, Any]:
    try:
        return loads(arguments)
    except ValueError:
        raise InputError("an argument has a number with too many digits") from None
