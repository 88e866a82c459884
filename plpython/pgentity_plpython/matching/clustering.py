"""cluster_pairs."""

from __future__ import annotations

from pgentity_engine.protocol import operations
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.settings import require_within
from pgentity_plpython.backend.arguments import fraction
from pgentity_plpython.matching.candidates import origin
from pgentity_plpython.matching.pair_tables import PairTable, require_same_table
from pgentity_plpython.tables import Table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pgentity_engine.protocol.requests import ClusterRequest, ClusterSummary
    from pgentity_plpython.session import Reply, Session

_QUICK_PAIRS = 100_000


def cluster_pairs(
    session: Session,
    pairs: str | None,
    same_table: bool | None,
    min_score: Any,
    one_to_one: bool | None,
    previous: str | None,
) -> Iterator[list[str]]:
    if one_to_one is None:
        raise InputError("one_to_one must not be NULL", sqlstate="22004")
    table, same = PairTable(session, pairs, "pairs"), require_same_table(same_table)
    before = None if previous is None else Table(session, previous, "previous")
    return cluster(table, same, min_score, one_to_one, before).rows()


def cluster(
    pairs: PairTable, same: bool, min_score: Any, one_to_one: bool, previous: Table | None = None
) -> Reply[ClusterSummary]:
    min_score = fraction("min_score", min_score)
    request: ClusterRequest = {"same_table": same, "min_score": min_score, "one_to_one": one_to_one}
    noted = origin(pairs)
    if same and noted.get("left_table") != noted.get("right_table"):
        between = f"{noted.get('left_table')} and {noted.get('right_table')}"
        raise InputError(f"same_table is true, but the pairs are between {between}")
    spool = pairs.session.spool()
    score = f"pg_catalog.float8send(COALESCE({pairs.score_sql()}, '-Infinity'))"
    rows = pairs.copy(spool, "pairs", {**pairs.ids, "score": score})
    require_within(pairs.session.settings, "max_pairs", rows, "there are {} pairs")
    if previous:
        names = ("id", "cluster_id") if same else ("side", "id", "cluster_id")
        rows += previous.copy(spool, "previous", previous.as_keys(*names))
    return pairs.session.run(operations.CLUSTER, request, spool, quick=rows < _QUICK_PAIRS)
