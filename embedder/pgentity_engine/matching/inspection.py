"""The engine's side of suggest_k and explain_pair: what `auto` makes of two tables, apart from the pairs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np

from pgentity_engine.core.call import Call
from pgentity_engine.matching.fitting.fit import fit
from pgentity_engine.matching.operations import find_pairs
from pgentity_engine.matching.pairs import Pairs
from pgentity_engine.matching.retrieval.candidates import NO_COLUMNS
from pgentity_engine.matching.retrieval.text_index import ColumnWeights
from pgentity_engine.matching.rows import listed_pairs
from pgentity_engine.matching.scoring.comparison import MISSING, Comparer
from pgentity_engine.matching.task import Task
from pgentity_engine.protocol.estimates import expected_match
from pgentity_engine.protocol.requests import ColumnDescription, ColumnExplanation, MatchRequest, RankTally
from pgentity_engine.protocol.wire import SEPARATOR

_NEGLIGIBLE = 0.001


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


def describe(call: Call[MatchRequest]) -> list[ColumnDescription]:
    """Provisional: every column is text."""
    task = Task(call)
    return [
        ColumnDescription(
            side=cast(Any, rows.side),
            column_name=name,
            kind="text",
            counterpart=name if name in other.columns and not task.self_join else None,
            placeholders=[],
            weight=1.0,
        )
        for rows, other in ((task.left, task.right), (task.right, task.left))[: 2 - task.self_join]
        for name in rows.columns
    ]


def explain_pairs(call: Call[MatchRequest]) -> None:
    """Provisional: a column counts by whether it is equal, and the prior makes up the score."""
    task, scores, terms = Task(call), dict[Any, Any](), list[tuple[Any, ...]]()
    listed = listed_pairs(task.left, task.right, "pairs")
    for found in find_pairs(task):
        scores.update(
            zip(zip(found.left.tolist(), found.right.tolist(), strict=True), found.score, strict=True)
        )
    texts = [call.input.strings(f"{side.side}.record") for side in (task.left, task.right)]
    for left, right in zip(*listed, strict=True):
        score = max(scores.get((left, right), scores.get((right, left), 0) * task.self_join), 1e-9)
        if score == 1:
            terms.append((left, right, "(exact copy)", None, None, np.inf))
            continue
        rest, values = np.log2(score / (1 - score)), (texts[0][left], texts[1][right])
        for name, one, other in zip(task.left.columns, *(v.split(SEPARATOR) for v in values), strict=False):
            terms.append((left, right, name, one or None, other or None, 6.0 if one == other else -2.0))
            rest -= terms[-1][-1]
        terms.append((left, right, "(prior)", None, None, rest))
    lefts, rights, *others = zip(*terms, strict=True)
    call.return_rows(task.left.keys[np.array(lefts)], task.right.keys[np.array(rights)], *others)


def explain(call: Call[MatchRequest]) -> list[ColumnExplanation]:
    """The aligned columns, the most telling first, and then each column that has no counterpart."""
    task = Task(call)
    sides = task.left, task.right
    records = [side.record_of(row) for side, row in zip(sides, listed_pairs(*sides, "the pair"), strict=True)]
    values = [
        side.records(record)[0].split(SEPARATOR) if record[0] >= 0 else [""] * len(side.columns)
        for side, record in zip(sides, records, strict=True)
    ]
    widths = len(task.left.columns), len(task.right.columns)
    alignment, weights = NO_COLUMNS, ColumnWeights(*map(np.ones, widths))
    agreements, evidence = np.full(2 * sum(widths), MISSING), np.zeros(2 * sum(widths))
    if len(task.left) and len(task.right):
        matcher, indexes = fit(task)
        alignment, weights = matcher.alignment, matcher.column_weights
        if records[0][0] >= 0 and records[1][0] >= 0:
            queries = indexes.lexical.queries(records[0])
            compared = Comparer(indexes.lexical.text, queries.corpus, alignment)(
                queries.chosen, records[1][None]
            )
            agreements, evidence = compared.agreements[0], matcher.evidence.weights_of(compared)[0]

    def entry(columns: dict[int, int], *of_both: int) -> ColumnExplanation:
        """Takes a column of each side or of one, and any more places in `agreements` that bear on them."""
        found: dict[str, object] = {}
        for side, column in columns.items():
            name = ("left", "right")[side]
            found[f"{name}_column"] = sides[side].columns[column]
            found[f"{name}_value"] = values[side][column] or None
            found[f"{name}_weight"] = round(float(weights[side][column]), 3)
        places = [*(side * widths[0] + column for side, column in columns.items()), *of_both]
        if known := [place for place in places if agreements[place] >= 0]:
            found["similarity"] = round(float(agreements[known].mean()), 3)
            found["evidence"] = round(float(evidence[known].mean() / np.log(2)), 3)
        return cast(ColumnExplanation, found)

    entries = [
        entry({0: one, 1: other}, sum(widths) + 2 * number, sum(widths) + 2 * number + 1)
        for number, (one, other) in enumerate(alignment.tolist())
    ]
    spare = [
        [column for column in range(widths[side]) if column not in alignment[:, side]] for side in range(2)
    ]
    # Columns that are not aligned still read best side by side, if they have one name.
    namesakes = {task.right.columns[column].lower(): column for column in spare[1]}
    for one in spare[0]:
        if (other := namesakes.pop(task.left.columns[one].lower(), None)) is None:
            entries.append(entry({0: one}))
        else:
            entries.append(entry({0: one, 1: other}))
            spare[1].remove(other)
    return entries + [entry({1: other}) for other in spare[1]]
