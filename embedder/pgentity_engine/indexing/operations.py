"""Builds an index, proposes keys from it, and scores the rows that the caller has read."""

from dataclasses import replace
from hashlib import sha256
from typing import Any

import numpy as np

from pgentity_engine.blocking.direct import direct_call
from pgentity_engine.blocking.pairs import row_pairs
from pgentity_engine.blocking.retrieval import pool_depth
from pgentity_engine.blocking.rows import Rows
from pgentity_engine.blocking.task import Task
from pgentity_engine.call import Call
from pgentity_engine.errors import InputError
from pgentity_engine.indexing.examples import invented_examples
from pgentity_engine.indexing.frozen import QUERY, Frozen
from pgentity_engine.indexing.scoring import Scorer
from pgentity_engine.indexing.segments import Effort, Lent, OpenIndex, stored_index
from pgentity_engine.lexical.postings import EXACT
from pgentity_engine.stored import Stored
from pgentity_engine.wire import SEPARATOR

_BUDGET = 24_000
_EXAMPLES = 3000
# Proposed beyond the pool, so that a few deleted rows do not call for a second search.
_SPARE = 4
_HARDLY = 0.1
# The callers under row security whose lessons a worker keeps, at a megabyte or two each.
_MOST_VIEWS = 64


def build(call: Call) -> dict[str, Any]:
    """Learns from the table and any examples of queries, unless `index` names one whose lessons stand."""
    task, digest = Task(call), call.arguments.get("index")
    frozen = call.model(digest, OpenIndex).frozen if digest else _learn(task)
    call.return_model(stored_index(frozen, task.right))
    return {} if digest else frozen.summary(task.right.columns)


def _learn(task: Task) -> Frozen:
    call, right = task.call, task.right
    if call.arguments["examples"]:
        if not (len(task.left) and len(right)):
            raise InputError("examples teach nothing while they or the source have no rows with content")
    elif len(right):
        invented = invented_examples(right.records(right.sample(_EXAMPLES)), len(right.columns))
        call.input.write_strings("left.key", map(str, range(len(invented))))
        call.input.write_strings("left.record", invented)
        task.left = Rows(call.input, "left", call.arguments["left"], {}, indexed=False)
    if not len(task.left):
        # With no rows to go by, all columns and words weigh the same.
        stand_in = [SEPARATOR.join(["x"] * len(right.columns))]
        task = Task(direct_call(stand_in, stand_in, job=call.job))
    return Frozen.learn(task)


def _effort(call: Call) -> Effort:
    k, scale = call.arguments["k"], call.arguments["scale"]
    budget = EXACT if call.arguments["options"].get("exact") else _BUDGET * scale
    return Effort((pool_depth(k) + _SPARE) * scale, (k + 1 + _SPARE) * scale, budget)


def propose(call: Call) -> int:
    """Returns keys as rows, and how many. The frame `proposals` must go on to `score`."""
    index, token = call.model(call.arguments["index"], OpenIndex), call.arguments["delta"]
    if token != index.token:
        if token:
            call.fetch(token)
        index.load_delta(token, call.input.frames(token) if token else ())
    left, effort = Rows(call.input, "left", call.arguments["left"], {}, indexed=False), _effort(call)
    lent = _lent_layers(call, index)
    found = index.propose(index.frozen.words(left.records(), QUERY), effort, lent) if len(left) else []
    tensors: dict[str, np.ndarray] = {}
    for number, (records, owners, cut, _) in enumerate(found):
        tensors |= {f"{number}.records": records, f"{number}.owners": owners, f"{number}.cut": cut}
    call.output.write("proposals", Stored({"segments": len(found)}, tensors).to_bytes())
    keys = [key for proposals in found for key in proposals.keys]
    call.output.write_strings("keys", keys)
    return len(keys)


def _lent_layers(call: Call, index: OpenIndex) -> list[Lent]:
    """Those that suit the batches in the caller's `log`. Tells the caller what they leave to be read."""
    if not (log := frozenset(call.input.strings("log"))):
        return []
    if any(True for _ in call.input.frames("layer.bad")):
        index.borrow(call.input, log)
    lent = index.lent_for(log)
    call.output.write_strings("uncovered", log.difference(*(it.covers for it in lent)))
    wholes = [it.covers for it in lent if it.layer.superseded is None]
    call.output.write_strings("since_whole", log.difference(*wholes))
    call.output.write_strings("bad", [key for it in lent for key in it.bad])
    return lent


def score(call: Call) -> dict[str, list[int]]:
    """Returns pairs as rows, the `short` left rows, which need a deeper search, and `bad_matches`.

    `right.place` has each row's place among the proposed keys, or one past them for a row that has changed.
    With no proposals, every row counts as changed. `bad_rows` have no key of their own, so they cannot be
    returned. They are left out where they are hardly a match, and else reported.
    """
    task, effort = Task(call), _effort(call)
    proposed, changed = np.empty((len(task.left), 0), np.int32), np.ones(len(task.right), np.bool_)
    short = np.zeros(len(task.left), np.bool_)
    for frame in call.input.frames("proposals"):
        proposed, changed, short = _survivors(task, Stored.from_bytes(frame), effort)
    bad_matches: list[int] = []
    if len(task.right) and not short.all():
        frozen = _lessons(call)
        # The same budget at any depth, as the rows that have changed are all here.
        scorer = Scorer(task, frozen, pool_depth(task.k), effort.budget // call.arguments["scale"])
        found = scorer.neighbours(~short, proposed, changed)
        for pairs in row_pairs(task, found, call.arguments["min_score"]):
            if call.arguments["bad_rows"]:
                is_bad = np.isin(pairs.right, call.arguments["bad_rows"])
                bad_matches += pairs.right[is_bad & (pairs.score >= _HARDLY)].tolist()
                before: np.ndarray = np.cumsum(is_bad) - is_bad
                skipped = before - before[np.arange(len(before)) - pairs.rank + 1]
                pairs = pairs._replace(rank=(pairs.rank - skipped).astype(np.int32)).where(~is_bad)
            call.return_rows(
                task.left.keys[pairs.left], task.right.keys[pairs.right], pairs.score, pairs.rank
            )
    short_rows = task.left.members[np.repeat(short, np.diff(task.left.bounds))]
    return {"short": sorted(short_rows.tolist()), "bad_matches": bad_matches}


def _lessons(call: Call) -> Frozen:
    """What the index learned would tell of hidden rows, so under row security `visible` ones teach it."""
    index = call.model(call.arguments["index"], OpenIndex)
    if not (visible := b"".join(call.input.frames("visible"))):
        return index.frozen
    known, digest = index.by_visible_rows, sha256(visible).digest()
    if digest not in known:
        teaching = direct_call([], call.input.strings("visible"), job=call.job, examples=False)
        teaching.arguments |= {side: call.arguments[side] for side in ("left", "right")}
        learned, stored = _learn(Task(teaching)), index.frozen
        # Examples are not kept, so what they taught about columns stands.
        words = {name: getattr(learned, name) for name in ("vocabulary", "rarity", "rarest")}
        known[digest] = (
            replace(stored, **words) if call.arguments["examples"] else replace(learned, ranker=stored.ranker)
        )
    frozen = known[digest] = known.pop(digest)
    if len(known) > _MOST_VIEWS:
        del known[next(iter(known))]
    return frozen


def _survivors(task: Task, proposals: Stored, effort: Effort) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each query's live records, whether each live record has changed, and whether each query is short."""
    places = np.frombuffer(b"".join(task.call.input.frames("right.place")), np.int64)
    records, count = task.right.record_of(np.arange(len(places))), task.call.arguments["proposed"]
    live, changed = np.full(count, -1), np.zeros(len(task.right), np.bool_)
    live[places[places < count]] = records[places < count]
    changed[records[(places >= count) & (records >= 0)]] = True
    pools, short = [np.empty((len(task.left), 0), np.int32)], np.zeros(len(task.left), np.bool_)
    for number in range(proposals.description["segments"]):
        found, owners, cut = (proposals.tensors[f"{number}.{it}"] for it in ("records", "owners", "cut"))
        here, live = live[: len(owners)], live[len(owners) :]
        # One more entry, for the -1 of a gap.
        now = np.full(len(cut) + 1, -1, np.int32)
        now[owners[here >= 0]] = here[here >= 0]
        thinned = np.append(cut & (np.bincount(owners[here >= 0], minlength=len(cut)) <= task.k), False)
        pools.append(now[found])
        more = (found >= 0).sum(axis=1) == effort.records
        short |= thinned[found].any(axis=1) | more & ((pools[-1] >= 0).sum(axis=1) < pool_depth(task.k))
    return np.hstack(pools), changed, short


def rehearse_lookup() -> None:
    """Runs every kernel of a look-up once."""
    call = direct_call(["one row"], ["one row", "another row"], scale=1, index="", bad_rows=[])
    frozen = Frozen.learn(Task(call))
    call.warm[""] = OpenIndex(frozen.stored(), call.job)
    score(call)
