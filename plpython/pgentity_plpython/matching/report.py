"""The facts behind `pgentity report`, read as the caller and from one snapshot."""

from __future__ import annotations

import json
from itertools import accumulate, zip_longest

from pgentity_engine.protocol.errors import Error, InputError
from pgentity_engine.protocol.estimates import estimated_recalls, expected_match
from pgentity_engine.protocol.methods import is_scored
from pgentity_engine.protocol.wire import SEPARATOR, to_json
from pgentity_plpython.matching.candidates import origin
from pgentity_plpython.matching.clustering import cluster
from pgentity_plpython.matching.evaluation import recalls
from pgentity_plpython.matching.explanation import Repeat
from pgentity_plpython.matching.pair_tables import PairTable
from pgentity_plpython.matching.sides import READING, two_sides
from pgentity_plpython.tables import names_of
from pgentity_plpython.tables.target import batch_sql

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pgentity_engine.protocol.requests import ColumnExplanation
    from pgentity_plpython.matching.sides import Side
    from pgentity_plpython.session import Session
    from pgentity_plpython.tables import Table

_BINS = 20
_EXAMPLES = 6
_TERMS = {
    **dict.fromkeys(("l", "r", "term", "left_value", "right_value"), "pg_catalog.text"),
    "evidence": "pg_catalog.float8",
}
_NO_GOLD = "SELECT NULL::pg_catalog.text AS l, NULL::pg_catalog.text AS r WHERE false"

# A hash of the keys gives a fair sample that is the same each time.
_ANY_ORDER = "pg_catalog.hashtext(l || ' ' || r), l, r"
_LIKELY = "score >= $1::pg_catalog.float8"
_GROUPS = {
    "likely": f"{_LIKELY} ORDER BY {_ANY_ORDER}",
    "borderline": "score IS NOT NULL ORDER BY pg_catalog.abs(score - $1::pg_catalog.float8), l, r",
}
_WITH_GOLD = {
    "false": f"{_LIKELY} AND NOT is_match ORDER BY {_ANY_ORDER}",
    "underrated": f"NOT {_LIKELY} AND is_match ORDER BY {_ANY_ORDER}",
    "missed": f"rank IS NULL ORDER BY {_ANY_ORDER}",
}
_WITHOUT_GOLD = {"unmatched": f"NOT {_LIKELY} AND rank = 1 ORDER BY {_ANY_ORDER}"}

# A true pair that is no candidate is there with a NULL rank.
_SUMMARY = """
WITH judged AS MATERIALIZED (
  SELECT l, r, p.score, p.rank, g.is_match IS NOT NULL AS is_match
  FROM ({pairs}) p FULL JOIN (SELECT l, r, true AS is_match FROM ({gold}) g) g USING (l, r))
SELECT pg_catalog.json_build_object(
  'scores', ARRAY(SELECT s FROM (
    SELECT GREATEST(LEAST(pg_catalog.width_bucket(score, 0, 1, {bins}), {bins}), 1) - 1 AS bin,
           pg_catalog.count(*) AS pairs, pg_catalog.count(*) FILTER (WHERE is_match) AS matches
    FROM judged WHERE score IS NOT NULL GROUP BY 1) s),
  'ranks', ARRAY(SELECT s FROM (
    SELECT rank, pg_catalog.count(*) AS pairs, pg_catalog.count(*) FILTER (WHERE {likely}) AS likely,
           pg_catalog.count(*) FILTER (WHERE {likely} AND is_match) AS likely_matches
    FROM judged WHERE rank IS NOT NULL GROUP BY rank) s ORDER BY rank),
  'levels', ARRAY(SELECT s FROM (
    SELECT rank, pg_catalog.round(LEAST(score, 1) * 1000) / 1000 AS score, pg_catalog.count(*) AS pairs
    FROM judged WHERE score > 0 AND rank > 0 GROUP BY 1, 2) s),
  'examples', pg_catalog.json_build_object({examples})) AS summary
"""


def report(
    session: Session,
    pairs: str | None,
    gold: str | None,
    left_table: str | None,
    right_table: str | None,
    same_table: bool | None,
    min_score: float,
    one_to_one: bool,
    **given: Any,
) -> Iterator[list[str]]:
    table = PairTable(session, pairs, "pairs")
    known = None if gold is None else PairTable(session, gold, "gold")
    sources = table.sources(left_table, right_table, bool(same_table))
    if not sources and same_table is None:
        raise InputError(
            f'the tables that "{table.name}" pairs are not known',
            "Name them with --left and --right, or say --same-table or --no-same-table.",
        )
    same = sources[0].oid == sources[1].oid if sources and same_table is None else bool(same_table)
    noted = origin(table)
    clusters = cluster(table, same, min_score, one_to_one).summary
    facts = _summary(table, known, same, min_score)
    ranks, levels = facts.pop("ranks"), facts.pop("levels")
    facts |= {
        "name": table.name,
        "gold": known and known.name,
        "tables": sources and [source.name for source in sources],
        "same_table": same,
        "min_score": min_score,
        "bins": _BINS,
        "clusters": [*zip(clusters["sizes"], clusters["counts"], strict=True)],
        "columns": [],
        **{name: sum(row[name] for row in ranks) for name in ("pairs", "likely", "likely_matches")},
    }
    if known:
        facts["by_k"] = [(k, count, recall) for k, count, _, recall in recalls(table, known, same) if k]
    else:
        # Only the ranker's scores are probabilities.
        ranked = is_scored(str(noted.get("method", "auto")).split("+"))
        expected = dict.fromkeys((row["rank"] for row in ranks), 0.0)
        for level in levels:
            expected[level["rank"]] += level["pairs"] * expected_match(level["score"], level["rank"])
        estimates = estimated_recalls([*expected.values()]) if ranked else []
        counts = accumulate(row["pairs"] for row in ranks)
        rows = zip_longest(expected, counts, estimates)
        facts["by_k"] = [row for row in rows if row[0] > 0]
    if sources:
        reading = {name: given.get(name) or noted.get(name) for name in READING}
        examples = [example for group in facts["examples"].values() for example in group]
        _fill_in(session, two_sides(session, *sources, reading), examples)
        if whole := [example for example in examples if example["left"] and example["right"]]:
            facts["columns"] = _explain(session, sources, reading, noted, whole)
    yield [json.dumps(facts)]


def _summary(pairs: PairTable, gold: PairTable | None, same: bool, min_score: float) -> dict[str, Any]:
    examples = (
        f"'{name}', ARRAY(SELECT j FROM judged j WHERE {clause} LIMIT {_EXAMPLES})"
        for name, clause in (_GROUPS | (_WITH_GOLD if gold else _WITHOUT_GOLD)).items()
    )
    sql = _SUMMARY.format(
        pairs=pairs.distinct_sql(same),
        gold=gold.distinct_sql(same) if gold else _NO_GOLD,
        bins=_BINS,
        likely=_LIKELY,
        examples=", ".join(examples),
    )
    return json.loads(pairs.session.on_tables(sql, str(min_score))[0]["summary"])


def _fill_in(session: Session, sides: dict[str, Side], examples: list[dict[str, Any]]) -> None:
    """Gives each example the values of its rows, where they still exist."""
    for name, end in (("left", "l"), ("right", "r")):
        side = sides.get(name, sides["left"])
        key, names = side.table.key_sql(side.key), names_of(side.columns)
        rows = session.on_tables(
            f"SELECT {key} AS key, {side.fields['record']} AS record FROM {side.table.quoted} t"
            f" WHERE {key} IN (SELECT pg_catalog.json_array_elements_text($1::pg_catalog.json))",
            to_json([example[end] for example in examples]),
        )
        found = {row["key"]: dict(zip(names, row["record"].split(SEPARATOR), strict=True)) for row in rows}
        for example in examples:
            example[name] = found.get(example[end])


def _explain(
    session: Session,
    sources: tuple[Table, Table],
    reading: dict[str, Any],
    noted: dict[str, Any],
    examples: list[dict[str, Any]],
) -> list[ColumnExplanation]:
    """Gives each example its terms of evidence, if the job can be repeated. Returns the columns' weights."""
    pairs: dict[tuple[str, str], list[tuple[str, float]]] = {(one["l"], one["r"]): [] for one in examples}
    try:
        repeat = Repeat(session, sources, reading, noted)
        for batch in repeat.terms_of([[{"l": left, "r": right} for left, right in pairs]]):
            for row in session.query(batch_sql(_TERMS), *batch):
                pairs[row["l"], row["r"]].append((row["term"], row["evidence"]))
    except Error as error:
        # Bad input, such as labels of rows that have gone, or a missing privilege.
        if not error.sqlstate.startswith(("22", "42")):
            raise
        session.notice(f"the examples have no chart of evidence, as {error}")
        repeat = Repeat(session, sources, reading)
    for example in examples:
        example["terms"] = pairs[example["l"], example["r"]]
    return repeat.columns_of(*next(iter(pairs)))
