"""The engine's side of block_tables and dedupe_table."""

from collections.abc import Iterable, Iterator
from functools import partial

from pgentity_engine.matching import pipeline, shards
from pgentity_engine.matching.direct import direct_call
from pgentity_engine.matching.pairs import PAIRS_AT_ONCE, Pairs, each_once, return_pairs
from pgentity_engine.matching.rules import Rules
from pgentity_engine.matching.task import Task
from pgentity_engine.protocol.wire import SEPARATOR


def find_pairs(task: Task) -> Iterator[Pairs]:
    if not (len(task.left) and len(task.right)):
        return iter(())
    if len(parts := shards.cut(task)) > 1:
        pairs = shards.match(task, parts) if task.is_scored else shards.search(task, parts)
    else:
        pairs = pipeline.match(task) if task.is_scored else pipeline.search(task)
    return each_once(pairs) if task.request.get("unordered") else pairs


def block(task: Task) -> None:
    rules = Rules(task)
    with task.executor.sharing(*{task.left: None, task.right: None}, task):
        for _ in task.executor.map(partial(return_pairs, task), _struck(find_pairs(task), rules)):
            pass
    rules.return_rest()


def _struck(found: Iterable[Pairs], rules: Rules) -> Iterator[Pairs]:
    for pairs in found:
        rules.strike(pairs)
        for start in range(0, len(pairs.left), PAIRS_AT_ONCE):
            yield pairs.where(slice(start, start + PAIRS_AT_ONCE))


def rehearse() -> None:
    """Runs every kernel of default matching once."""
    records = [f"{number} {chr(97 + number % 26) * 3}{SEPARATOR}{number % 7}" for number in range(40)]
    block(Task(direct_call(records, None)))
