"""The engine's side of suggest_k, describe_columns and the explanations: what `auto` makes of two tables."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal, cast

import numpy as np

from pgentity_engine.core.call import Call
from pgentity_engine.core.literals import DECIMALS
from pgentity_engine.matching import shards
from pgentity_engine.matching.columns.schema import Schema, detect_schema
from pgentity_engine.matching.explanation import Job, log_odds, repeat_job, weigh_fields, without_rivals
from pgentity_engine.matching.fitting.fit import fit
from pgentity_engine.matching.frozen import QUERY, ROW
from pgentity_engine.matching.matcher import Matcher
from pgentity_engine.matching.operations import find_pairs
from pgentity_engine.matching.pairs import Pairs
from pgentity_engine.matching.retrieval.text_index import ColumnWeights
from pgentity_engine.matching.rows import Rows, listed_pairs
from pgentity_engine.matching.scoring.comparison import Compared
from pgentity_engine.matching.scoring.features import FIELD, LEVEL
from pgentity_engine.matching.scoring.fields import UNPAIRED
from pgentity_engine.matching.task import Task
from pgentity_engine.protocol.estimates import expected_match
from pgentity_engine.protocol.methods import is_scored
from pgentity_engine.protocol.requests import ColumnDescription, ColumnExplanation, MatchRequest, RankTally
from pgentity_engine.protocol.wire import SEPARATOR

_NEGLIGIBLE = 0.001
_PAIRS_AT_ONCE = 2000
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")
_BIT = np.log(2)


def tally_ranks(call: Call[MatchRequest]) -> RankTally:
    task = Task(call)
    pairs, matches = np.zeros(task.k + 1), np.zeros(task.k + 1)
    # Only the ranker's scores are probabilities, so it judges the pairs of any other method.
    by_auto, total = (None, 0.0) if task.is_scored else _auto_probabilities(call)
    for found in find_pairs(task):
        likely = by_auto(found) if by_auto else expected_match(found.score, found.rank)
        pairs += np.bincount(found.rank, minlength=task.k + 1)
        matches += np.bincount(found.rank, likely, task.k + 1)
    beyond = max(total - matches.sum(), 0.0)
    return RankTally(pairs=pairs[1:].astype(int).tolist(), matches=matches[1:].tolist(), beyond=beyond)


def _auto_probabilities(call: Call[MatchRequest]) -> tuple[Callable[[Pairs], np.ndarray], float]:
    """Looks up what `auto` expects of a pair. Also returns the sum over all of its pairs."""
    auto = Task(
        replace(call, request=call.request | {"methods": ["auto"], "options": {}, "min_score": _NEGLIGIBLE})
    )
    parts = [(pairs.codes(), expected_match(pairs.score, pairs.rank)) for pairs in find_pairs(auto)]
    # The last entry gives every search somewhere to land.
    codes, scores = map(np.concatenate, zip(*parts, ([np.iinfo(np.int64).max], [0.0]), strict=True))
    order = np.argsort(codes)
    codes, scores = codes[order], scores[order]

    def look_up(pairs: Pairs) -> np.ndarray:
        places = np.searchsorted(codes, wanted := pairs.codes())
        return np.where(codes[places] == wanted, scores[places], 0)

    return look_up, float(scores.sum())


def _task(call: Call[MatchRequest]) -> Task:
    """Only the ranker has evidence to show, so `auto` stands in for a method that does not use it."""
    if is_scored(call.request["methods"]):
        return Task(call)
    options = {name: value for name, value in call.request["options"].items() if name == "kinds"}
    return Task(replace(call, request=call.request | {"methods": ["auto"], "options": options}))


def _columns(task: Task) -> tuple[Matcher | None, Schema, ColumnWeights, list[list[int]]]:
    """With the fields that the Matcher compares, and then every other column, beside any of its name."""
    left, right = task.left, task.right
    if len(left) and len(right):
        matcher = fit(task.as_sample(shards.cut(task)[0]))[0]
        schema, weights, fields = (
            matcher.schema,
            matcher.column_weights,
            matcher.scorer.fields.columns.tolist(),
        )
    else:
        matcher, fields = None, []
        schema = detect_schema(
            left.columns, left.records(), right.columns, right.records(), task.options.kinds
        )
        weights = ColumnWeights(np.ones(len(left.columns)), np.ones(len(right.columns)))
    spare = {name: at for at, name in enumerate(right.columns) if all(at != field[ROW] for field in fields)}
    for at, name in enumerate(left.columns):
        if all(at != field[QUERY] for field in fields):
            fields.append([at, spare.pop(name, UNPAIRED)])
    return matcher, schema, weights, fields + [[UNPAIRED, at] for at in spare.values()]


def describe(call: Call[MatchRequest]) -> list[ColumnDescription]:
    task = _task(call)
    _, schema, weights, fields = _columns(task)
    return [
        ColumnDescription(
            side=name,
            column_name=column.name,
            kind=column.kind,
            counterpart=next(
                (
                    schema[1 - side][field[1 - side]].name
                    for field in fields
                    if field[side] == at and UNPAIRED not in field
                ),
                None,
            ),
            placeholders=[*column.placeholders],
            weight=round(float(weights[side][at]), 3),
        )
        for side, name in enumerate(_SIDES[: 2 - task.self_join])
        for at, column in enumerate(schema[side])
    ]


def _values(rows: Rows, records: np.ndarray) -> np.ndarray:
    values = np.full((len(records), len(rows.columns)), "", object)
    for at, record in zip(np.flatnonzero(records >= 0), rows.records(records[records >= 0]), strict=True):
        values[at] = record.split(SEPARATOR)
    return values


def explain(call: Call[MatchRequest]) -> list[ColumnExplanation]:
    """One pair, field by field, the most telling first."""
    task = _task(call)
    sides, rows = (task.left, task.right), listed_pairs(task.left, task.right, "the pair")
    values = (
        _values(task.left, task.left.record_of(rows[QUERY])),
        _values(task.right, task.right.record_of(rows[ROW])),
    )
    matcher, _, weights, fields = _columns(task)
    evidence = weigh_fields(matcher, values) if matcher and all(map(np.any, values)) else None
    entries = []
    for number, field in enumerate(fields):
        entry: dict[str, object] = {}
        for side, column in enumerate(field):
            if column != UNPAIRED:
                entry[f"{_SIDES[side]}_column"] = sides[side].columns[column]
                entry[f"{_SIDES[side]}_value"] = values[side][0, column] or None
                entry[f"{_SIDES[side]}_weight"] = round(float(weights[side][column]), 3)
        if (
            evidence
            and number < len(evidence.compared.levels)
            and evidence.compared.levels[number, 0] != LEVEL.empty
        ):
            entry["similarity"] = _similarity(evidence.compared, number, UNPAIRED in field)
            entry["evidence"] = round(float(evidence.weights[0, number] / _BIT), 3)
        entries.append(cast(ColumnExplanation, entry))
    return entries


def _similarity(compared: Compared, field: int, is_lone: bool) -> float | None:
    features, level = compared.fields[field, 0], compared.levels[field, 0]
    if level in (LEVEL.equal, LEVEL.one_sided):
        return 1 if level == LEVEL.equal else round(float(features[FIELD.share_high]), 3) if is_lone else None
    words = (features[FIELD.share_low] + features[FIELD.share_high]) / 2
    letters = features[FIELD.letters_low] * features[FIELD.letters_high]
    return round(float(max((words + letters) / 2, min(2 * features[FIELD.relative_gap], 0.99))), 3)


def explain_pairs(call: Call[MatchRequest]) -> None:
    """Returns a row for each term of each pair."""
    task = _task(call)
    left_rows, right_rows = listed_pairs(task.left, task.right, "pairs")
    left, right = task.left.record_of(left_rows), task.right.record_of(right_rows)
    # A blank row has no score, and so nothing to explain.
    if not len(filled := np.flatnonzero((left >= 0) & (right >= 0))):
        return
    job = repeat_job(task, left, right)
    for start in range(0, len(filled), _PAIRS_AT_ONCE):
        task.job.progress("explaining", start, len(filled))
        some = filled[start : start + _PAIRS_AT_ONCE]
        terms = list(_terms(task, job._replace(scores=job.scores[some]), left[some], right[some]))
        pairs, *texts, evidence = map(list, zip(*terms, strict=True))
        keys = task.left.keys[left_rows[some[pairs]]], task.right.keys[right_rows[some[pairs]]]
        call.return_rows(*keys, *texts, [repr(float(nats / _BIT)) for nats in evidence])


def _terms(
    task: Task, job: Job, left: np.ndarray, right: np.ndarray
) -> Iterator[tuple[int, str, str | None, str | None, float]]:
    """The number of a pair, a term's name, its two values, and its evidence in nats."""
    values, sides = (_values(task.left, left), _values(task.right, right)), (task.left, task.right)
    evidence, fields = weigh_fields(job.matcher, values), job.matcher.scorer.fields.columns.tolist()
    names = [
        "=".join(
            dict.fromkeys(rows.columns[at] for rows, at in zip(sides, field, strict=True) if at != UNPAIRED)
        )
        for field in fields
    ]
    alone, scores = without_rivals(job.reranker, evidence), job.scores.round(DECIMALS)
    # A score that rounds to 0 still has log odds.
    totals = np.where(np.isnan(scores), alone, log_odds(np.where(scores > 0, scores, job.scores)))
    yes, no = task.labels.of(left, right[:, None]) if task.labels else np.zeros((2, len(left)), bool)
    for pair, weights in enumerate(evidence.weights):
        if yes[pair] or no[pair] or scores[pair] == 1:
            yield (
                pair,
                "(label)" if yes[pair] or no[pair] else "(exact copy)",
                None,
                None,
                -np.inf if no[pair] else np.inf,
            )
            continue
        yield pair, "(prior)", None, None, alone[pair] - weights.sum()
        for number, field in enumerate(fields):
            shown = (
                values[side][pair, at] or None if at != UNPAIRED else None for side, at in enumerate(field)
            )
            yield pair, names[number], next(shown), next(shown), weights[number]
        yield pair, "(rivals)", None, None, totals[pair] - alone[pair]
