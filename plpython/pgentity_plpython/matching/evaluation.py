"""evaluate_blocking and suggest_k: what each k finds, as known matches show it or as the scores suggest."""

from __future__ import annotations

from itertools import accumulate

from pgentity_engine.protocol import operations
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.estimates import estimated_recalls
from pgentity_engine.protocol.methods import VECTOR
from pgentity_plpython.backend.arguments import fraction, whole_number
from pgentity_plpython.backend.reply import as_row
from pgentity_plpython.matching.blocking import prepare_match
from pgentity_plpython.matching.dense import Methods
from pgentity_plpython.matching.pair_tables import PairTable, require_same_table
from pgentity_plpython.matching.sides import two_sides

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pgentity_plpython.session import Session
    from pgentity_plpython.tables import Table

_LARGEST_MAX_K, _LEAST_DEPTH = 1000, 50

_BY_RANK = """
SELECT p.rank, pg_catalog.count(*) AS pairs, pg_catalog.count(g.l) AS matches
FROM ({pairs}) p LEFT JOIN ({gold}) g ON g.l OPERATOR(pg_catalog.=) p.l AND g.r OPERATOR(pg_catalog.=) p.r
GROUP BY p.rank ORDER BY p.rank
"""


def evaluate_blocking(
    session: Session,
    pairs: str | None,
    gold: str | None,
    same_table: bool | None,
    left_table: str | None,
    right_table: str | None,
) -> Iterator[list[str | None]]:
    same, table = require_same_table(same_table), PairTable(session, pairs, "pairs")
    possible = possible_pairs(table.sources(left_table, right_table, same), same)
    for k, count, matches, recall in recalls(table, PairTable(session, gold, "gold"), same):
        precision, ratio = matches / count if count else None, count / possible if possible else None
        yield as_row(k, count, recall, precision, ratio, matches)


def recalls(pairs: PairTable, gold: PairTable, same: bool) -> list[tuple[int | None, int, int, float]]:
    """(k, pairs, matches, recall) at each rank that occurs, or once with no k if none does."""
    pairs.refuse_nulls()
    gold.refuse_nulls()
    query, as_numbers = pairs.session.on_tables, pairs.numbered and gold.numbered
    known = gold.distinct_sql(same, as_numbers)
    if not (total := query(f"SELECT pg_catalog.count(*) AS count FROM ({known}) g")[0]["count"]):
        raise InputError(f'gold, "{gold.name}", has no matches, so there is no recall')
    rows = query(_BY_RANK.format(pairs=pairs.distinct_sql(same, as_numbers), gold=known))
    counts, matches = ([0, *accumulate(row[name] for row in rows)] for name in ("pairs", "matches"))
    ranked = [(row["rank"], at) for at, row in enumerate(rows, 1) if row["rank"] > 0] or [(None, -1)]
    return [(k, counts[at], matches[at], matches[at] / total) for k, at in ranked]


def possible_pairs(sources: tuple[Table, Table] | None, same: bool) -> int | None:
    if not sources:
        return None
    left = _count(sources[0])
    return left * (left - 1) // 2 if same else left * _count(sources[1])


def _count(table: Table) -> int:
    return table.session.on_tables(f"SELECT pg_catalog.count(*) AS count FROM {table.quoted}")[0]["count"]


def suggest_k(
    session: Session,
    left_table: str | None,
    right_table: str | None,
    target_recall: Any,
    method: str | None,
    options: Any,
    max_k: Any,
    **reading: Any,
) -> Iterator[list[str | None]]:
    """DeepBlocker raises k while a person still finds matches among the pairs that it leaves out.

    Here the ranker's probabilities stand in for the person.
    """
    target, k = fraction("target_recall", target_recall), whole_number("max_k", max_k, 1, _LARGEST_MAX_K)
    methods = Methods(session, method)
    if methods.names == [VECTOR]:
        raise InputError('suggest_k judges pairs by their text, which method "vector" does not read')
    sides, spool = (
        two_sides(session, left_table, right_table, reading, methods.default_columns),
        session.spool(),
    )
    # Pairs beyond max_k show what even that leaves out.
    request = prepare_match(session, spool, sides, methods, max(k, _LEAST_DEPTH), options)
    tally = session.run(operations.TALLY_RANKS, request, spool, models=[*methods.embedders.values()]).summary
    if not (estimates := estimated_recalls(tally["matches"], tally["beyond"])[:k]):
        session.notice("no pair is likely to be a match, so recall cannot be estimated")
        yield as_row(1, None, tally["pairs"][0])
        return
    if estimates[-1] < target:
        session.notice(f"no k up to {k} is estimated to reach a recall of {target}")
    k = next((at for at, estimate in enumerate(estimates, 1) if estimate >= target), k)
    yield as_row(k, estimates[k - 1], sum(tally["pairs"][:k]))
