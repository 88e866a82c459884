"""Everything that a caller can ask of the engine. A module is imported when it is first asked for."""

import json
import pkgutil
from typing import Any

from pgentity_engine.core.call import Call

#: Each takes a Call, and returns None or a summary that JSON can hold.
OPERATIONS = {
    "block": "pgentity_engine.ray.matching:block",
    "tally_ranks": "pgentity_engine.matching.inspection:tally_ranks",
    "explain": "pgentity_engine.matching.inspection:explain",
    "cluster": "pgentity_engine.clustering:cluster",
    "embed_entities": "pgentity_engine.linking.operations:embed_entities",
    "embed_mentions": "pgentity_engine.linking.operations:embed_mentions",
    "train_embedder": "pgentity_engine.embedders.operations:train",
    "embed": "pgentity_engine.ray.embedding:embed",
    "build_index": "pgentity_engine.matching.index.operations:build",
    "propose_rows": "pgentity_engine.matching.index.operations:propose",
    "score_rows": "pgentity_engine.matching.index.operations:score",
    "train_linker": "pgentity_engine.linking.operations:train",
    "link": "pgentity_engine.ray.linking:link",
    "evaluate_linker": "pgentity_engine.linking.operations:evaluate",
    "linker_errors": "pgentity_engine.linking.operations:list_mistakes",
    "linker_report": "pgentity_engine.linking.operations:report",
    "weak_labels": "pgentity_engine.linking.operations:list_weak_labels",
    "tune_linker": "pgentity_engine.linking.operations:tune",
    "extend_linker": "pgentity_engine.linking.operations:extend",
    "compress_linker": "pgentity_engine.linking.operations:compress",
    "describe": "pgentity_engine.runtime.diagnosis:describe",
}


def perform(operation: str, call: Call) -> None:
    summary: Any = pkgutil.resolve_name(OPERATIONS[operation])(call)
    call.output.write("summary", json.dumps(summary).encode())
