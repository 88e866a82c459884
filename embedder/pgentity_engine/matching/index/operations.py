"""Builds an index, proposes keys from it, and scores the rows that the caller has read."""

from dataclasses import replace
from hashlib import sha256
from typing import Any

import numpy as np

from pgentity_engine.core.call import Call
from pgentity_engine.core.job import Job
from pgentity_engine.core.stored import Stored
from pgentity_engine.matching.direct import direct_call
from pgentity_engine.matching.frozen import QUERY, words_of
from pgentity_engine.matching.index.building import fit_for_index, fit_on_records
from pgentity_engine.matching.index.migration import migrated
from pgentity_engine.matching.index.scoring import look_up
from pgentity_engine.matching.index.segments import Effort, Lent, OpenIndex, write_index
from pgentity_engine.matching.matcher import FORMAT, Matcher, read_matcher
from pgentity_engine.matching.pairs import Pairs, return_pairs
from pgentity_engine.matching.retrieval.candidates import pool_depth
from pgentity_engine.matching.retrieval.postings import EXACT
from pgentity_engine.matching.rows import Rows
from pgentity_engine.matching.task import Task
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.requests import (
    BuildIndexRequest,
    IndexSummary,
    LookupRequest,
    ScoreRequest,
    ScoreSummary,
    TableDescription,
)

# The postings that a look-up may read. More would add little recall to its time.
_BUDGET = 24_000
# Proposed beyond the pool, so that a few deleted rows do not call for a second search.
_EXTRA = 4
# A row with a bad key is passed over if it scores less than this, and else reported.
_HARDLY = 0.1
# The Matchers for callers under row security that a worker keeps, at a megabyte or two each.
_MOST_VIEWS = 64


def build(call: Call[BuildIndexRequest]) -> IndexSummary:
    task = Task(call)
    if digest := call.request["index"]:
        call.return_model(write_index(_open(call, digest).matcher, task.right))
        return {}
    if call.request["examples"] and not (len(task.left) and len(task.right)):
        raise InputError("examples teach nothing while they or the source have no rows with content")
    matcher, columns = fit_for_index(task), task.right.columns
    call.return_model(write_index(matcher, task.right))
    weights = dict(zip(columns, matcher.column_weights.left.round(3).tolist(), strict=True))
    return IndexSummary(weights=weights, text_column=columns[matcher.scorer.fields.columns[0, QUERY]])


def _open(call: Call[Any], digest: str) -> OpenIndex:
    def opener(stored: Stored, job: Job) -> OpenIndex:
        matcher = migrated(stored, _indexed(call), job) if stored.format == 1 else read_matcher(stored)
        return OpenIndex(stored, _in_double_precision(matcher))

    return call.model(digest, opener)


def _indexed(call: Call[Any]) -> TableDescription:
    """The queries' own columns may have other names."""
    about = call.request["left"]
    return TableDescription(columns=call.request.get("index_columns", about["columns"]), named=about["named"])


def _in_double_precision(matcher: Matcher) -> Matcher:
    return replace(
        matcher, scorer=replace(matcher.scorer, ranker=matcher.scorer.ranker.in_double_precision())
    )


def _effort(call: Call[LookupRequest]) -> Effort:
    k, scale = call.request["k"], call.request["scale"]
    budget = EXACT if call.request["options"].get("exact") else _BUDGET * scale
    return Effort(
        (pool_depth(k) + _EXTRA) * scale, (k + 1 + _EXTRA) * scale, budget, call.job.settings["threads"]
    )


def propose(call: Call[LookupRequest]) -> None:
    """Writes the proposed `keys`, and the frame `proposals`, which must go on to `score`."""
    index, token = _open(call, call.request["index"]), call.request["delta"]
    if token != index.token:
        if token:
            call.fetch(token)
        index.load_delta(token, call.input.frames(token) if token else ())
    left, lent = Rows(call.input, "left", call.request["left"], {}, indexed=False), _lent_layers(call, index)
    found = (
        index.propose(words_of(index.matcher, left.records(), QUERY), _effort(call), lent)
        if len(left)
        else []
    )
    tensors: dict[str, np.ndarray] = {}
    for number, (records, owners, cut, _) in enumerate(found):
        tensors |= {f"{number}.records": records, f"{number}.owners": owners, f"{number}.cut": cut}
    call.output.write("proposals", Stored({"segments": len(found)}, tensors, format=1).to_bytes())
    call.output.write_strings("keys", [key for proposals in found for key in proposals.keys])


def _lent_layers(call: Call[LookupRequest], index: OpenIndex) -> list[Lent]:
    """Those that suit the batches in the caller's `log`. Tells the caller what they leave to be read."""
    if not (log := frozenset(call.input.strings("log"))):
        return []
    if call.input.holds("layer.bad"):
        index.borrow(call.input, log)
    lent = index.lent_for(log)
    call.output.write_strings("uncovered", log.difference(*(kept.covers for kept in lent)))
    wholes = [kept.covers for kept in lent if kept.layer.superseded is None]
    call.output.write_strings("since_whole", log.difference(*wholes))
    call.output.write_strings("bad", [key for kept in lent for key in kept.bad])
    return lent


def score(call: Call[ScoreRequest]) -> ScoreSummary:
    """Returns pairs as rows.

    `right.place` has each row's place among the proposed keys, or one past them for a row that has changed.
    With no proposals, every row counts as changed.
    """
    task, effort, bad_rows, bad_matches = Task(call), _effort(call), call.request["bad_rows"], []
    proposed, changed = np.empty((len(task.left), 0), np.int32), np.ones(len(task.right), np.bool_)
    short = np.zeros(len(task.left), np.bool_)
    for frame in call.input.frames("proposals"):
        proposed, changed, short = _survivors(
            task, Stored.from_bytes(frame), call.request["proposed"], effort
        )
    if len(task.right) and not short.all():
        # The same budget at any depth, as the rows that have changed are all here.
        budget = effort.budget // call.request["scale"]
        for pairs in look_up(task, _matcher(call), ~short, proposed, changed, budget):
            if bad_rows:
                is_bad = np.isin(pairs.right, bad_rows)
                bad_matches += pairs.right[is_bad & (pairs.score >= _HARDLY)].tolist()
                pairs = _without(pairs, is_bad)
            return_pairs(task, pairs)
    short_rows = task.left.members[np.repeat(short, np.diff(task.left.bounds))]
    return ScoreSummary(short=sorted(short_rows.tolist()), bad_matches=bad_matches)


def _without(pairs: Pairs, gone: np.ndarray) -> Pairs:
    """The pairs behind one that has gone move up."""
    before = np.cumsum(gone) - gone
    skipped = before - before[np.arange(len(before)) - pairs.rank + 1]
    return pairs._replace(rank=(pairs.rank - skipped).astype(np.int32)).where(~gone)


def _matcher(call: Call[ScoreRequest]) -> Matcher:
    """The stored one would tell of hidden rows, so under row security it is fitted to the `visible` ones."""
    index, request = _open(call, call.request["index"]), call.request
    if not (visible := b"".join(call.input.frames("visible"))):
        return index.matcher
    known = index.by_visible_rows
    if (digest := sha256(visible).digest()) not in known:
        rows, options = call.input.strings("visible"), request["index_options"]
        fitted = _in_double_precision(fit_on_records(rows, _indexed(call), options, call.job))
        # Examples are not kept, so the weights that they gave the columns stand.
        known[digest] = (
            replace(fitted, column_weights=index.matcher.column_weights) if request["examples"] else fitted
        )
    matcher = known[digest] = known.pop(digest)
    if len(known) > _MOST_VIEWS:
        del known[next(iter(known))]
    return matcher


def _survivors(
    task: Task, proposals: Stored, count: int, effort: Effort
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each query's live records, whether each live record has changed, and whether each query is short."""
    places = np.frombuffer(b"".join(task.call.input.frames("right.place")), np.int64)
    records = task.right.record_of(np.arange(len(places)))
    live, changed = np.full(count, -1), np.zeros(len(task.right), np.bool_)
    live[places[places < count]] = records[places < count]
    changed[records[(places >= count) & (records >= 0)]] = True
    pools, short = [np.empty((len(task.left), 0), np.int32)], np.zeros(len(task.left), np.bool_)
    for number in range(proposals.description["segments"]):
        found, owners, cut = (proposals.tensors[f"{number}.{name}"] for name in ("records", "owners", "cut"))
        here, live = live[: len(owners)], live[len(owners) :]
        # One more entry, for the -1 of a gap.
        now = np.full(len(cut) + 1, -1, np.int32)
        now[owners[here >= 0]] = here[here >= 0]
        thinned = np.append(cut & (np.bincount(owners[here >= 0], minlength=len(cut)) <= task.k), False)
        pools.append(now[found])
        more = (found >= 0).sum(axis=1) == effort.records
        short |= thinned[found].any(axis=1) | more & ((pools[-1] >= 0).sum(axis=1) < pool_depth(task.k))
    return np.hstack(pools), changed, short


def rehearse() -> None:
    """Runs every kernel of a look-up once."""
    call = direct_call(["one row"], ["one row", "another row"], methods=[], scale=1, index="", bad_rows=[])
    call.warm[""] = OpenIndex(Stored({}, {}, FORMAT), fit_for_index(Task(call)))
    score(call)
