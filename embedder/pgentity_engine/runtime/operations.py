"""The function that performs each operation. Its module is imported when it is first asked for."""

import json
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pgentity_engine.core.call import Call
from pgentity_engine.protocol import operations
from pgentity_engine.protocol.requests import Operation, Request, Summary


class _Lazy:
    """A dotted name that imports nothing until it is called. Unlike a string, mypy can check it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, part: str) -> "_Lazy":
        return _Lazy(f"{self._name}.{part}")

    def __call__(self, call: Call[Any]) -> object:
        module, _, function = self._name.rpartition(".")
        return getattr(import_module(module), function)(call)


if TYPE_CHECKING:
    import pgentity_engine.clustering
    import pgentity_engine.embedders.operations
    import pgentity_engine.linking.operations
    import pgentity_engine.matching.index.operations
    import pgentity_engine.matching.inspection
    import pgentity_engine.ray.embedding
    import pgentity_engine.ray.linking
    import pgentity_engine.ray.matching
    import pgentity_engine.runtime.diagnosis
else:
    pgentity_engine = _Lazy("pgentity_engine")

_FUNCTIONS: dict[str, Callable[[Call[Any]], object]] = {}


def _add(operation: Operation[Request, Summary], function: Callable[[Call[Request]], Summary]) -> None:
    _FUNCTIONS[operation] = function


_add(operations.BLOCK, pgentity_engine.ray.matching.block)
_add(operations.TALLY_RANKS, pgentity_engine.matching.inspection.tally_ranks)
_add(operations.EXPLAIN, pgentity_engine.matching.inspection.explain)
_add(operations.EXPLAIN_PAIRS, pgentity_engine.matching.inspection.explain_pairs)
_add(operations.DESCRIBE_COLUMNS, pgentity_engine.matching.inspection.describe)
_add(operations.CLUSTER, pgentity_engine.clustering.cluster)
_add(operations.BUILD_INDEX, pgentity_engine.matching.index.operations.build)
_add(operations.PROPOSE_ROWS, pgentity_engine.matching.index.operations.propose)
_add(operations.SCORE_ROWS, pgentity_engine.matching.index.operations.score)
_add(operations.TRAIN_EMBEDDER, pgentity_engine.embedders.operations.train)
_add(operations.EMBED, pgentity_engine.ray.embedding.embed)
_add(operations.TRAIN_LINKER, pgentity_engine.linking.operations.train)
_add(operations.TUNE_LINKER, pgentity_engine.linking.operations.tune)
_add(operations.EXTEND_LINKER, pgentity_engine.linking.operations.extend)
_add(operations.COMPRESS_LINKER, pgentity_engine.linking.operations.compress)
_add(operations.LINK, pgentity_engine.ray.linking.link)
_add(operations.WEAK_LABELS, pgentity_engine.linking.operations.list_weak_labels)
_add(operations.EVALUATE_LINKER, pgentity_engine.linking.operations.evaluate)
_add(operations.LINKER_ERRORS, pgentity_engine.linking.operations.list_mistakes)
_add(operations.LINKER_REPORT, pgentity_engine.linking.operations.report)
_add(operations.EMBED_ENTITIES, pgentity_engine.linking.operations.embed_entities)
_add(operations.EMBED_MENTIONS, pgentity_engine.linking.operations.embed_mentions)
_add(operations.DESCRIBE, pgentity_engine.runtime.diagnosis.describe)


def perform(operation: str, call: Call[Any]) -> None:
    call.output.write("summary", json.dumps(_FUNCTIONS[operation](call)).encode())
