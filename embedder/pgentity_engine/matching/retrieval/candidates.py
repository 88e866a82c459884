"""Builds the indexes that a call's methods search, and pools what they find."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from pgentity_engine.core.stored import Stored
from pgentity_engine.matching.columns.schema import Schema
from pgentity_engine.matching.neighbours import Neighbours, union
from pgentity_engine.matching.retrieval.lexical import (
    LexicalIndex,
    LexicalSearch,
    lexical_index,
    lowest_budget,
    tokenize,
)
from pgentity_engine.matching.retrieval.text_index import ColumnWeights, Queries
from pgentity_engine.matching.task import Task

#: The fewest candidates that a full search finds for a query. More cost time, and hardly add recall.
DEPTH = 30
# Past the first few, a candidate needs this share of the best cosine. Members of a cluster lie further apart.
_FIRST_FEW, _NEAR, _NEAR_IN_ONE_TABLE = 12, 0.5, 0.3
NO_COLUMNS = np.empty((0, 2), np.int64)


@dataclass(frozen=True)
class Retrievers:
    """What every shard needs, besides its rows, to build indexes that agree."""

    #: Both are None if no words are read.
    schema: Schema | None = None
    column_weights: ColumnWeights | None = None
    blocking_keys: np.ndarray = field(default_factory=NO_COLUMNS.copy)
    #: The embedders that were trained for this call, by method. None is one that had no text to learn from.
    embedders: dict[str, Stored | None] = field(default_factory=dict)


class Method(Protocol):
    def search(self, records: np.ndarray, count: int) -> Neighbours:
        """Up to `count` right records for each of these left records. In a self join, each finds itself."""


@dataclass
class Indexes:
    """Of the task's right table, or of its shard."""

    task: Task
    #: The pair scorer compares words, whichever methods find the candidates.
    words: LexicalIndex | None
    #: The dense methods, or `lexical` where that is the only one.
    methods: list[Method]

    @property
    def lexical(self) -> LexicalIndex:
        assert self.words
        return self.words


class SearchPlan(NamedTuple):
    #: The postings that a search may read.
    budget: int
    #: The candidates from the whole table, and from the query's own block.
    depth: int
    block_depth: int


class Candidates(NamedTuple):
    """A row for each query, with -1 for a gap in `records`."""

    records: np.ndarray
    #: 1 where it is not known yet.
    cosines: np.ndarray
    #: From 1 for those that a dense method found, and else 0.
    dense_ranks: np.ndarray
    #: For each query, its exact copy, or -1.
    exact_copies: np.ndarray


def build_indexes(task: Task, retrievers: Retrievers, words: LexicalIndex | None = None) -> Indexes:
    """`words` spares building the lexical index again, where fitting has left one."""
    if retrievers.column_weights and not words:
        tokens = tokenize(task, retrievers.schema)
        words = lexical_index(task, tokens, retrievers.column_weights, retrievers.blocking_keys)
    if not task.dense_methods:
        return Indexes(
            task, words, [LexicalSearch(words, lowest_budget(words))] if words and not task.is_scored else []
        )
    from pgentity_engine.matching.retrieval.dense import (
        dense_index,  # Default matching must not import PyTorch.
    )

    return Indexes(
        task, words, [dense_index(task, name, retrievers.embedders) for name in task.dense_methods]
    )


def pool_depth(k: int) -> int:
    return max(DEPTH, k + min(k, 50))


def full_plan(index: LexicalIndex) -> SearchPlan:
    depth = pool_depth(index.task.k)
    return SearchPlan(index.budgets()[-1], depth, depth if len(index.blocking_keys) else 0)


def nearest(indexes: Indexes, records: np.ndarray) -> Neighbours:
    """By the call's one method. One more than k, as a row may find itself."""
    return indexes.methods[0].search(records, min(indexes.task.k + 1, len(indexes.task.right)))


def retrieve(indexes: Indexes, queries: Queries, plan: SearchPlan | None) -> Candidates:
    """The union of what each method finds, and of the pairs that have labels."""
    task, dense = indexes.task, []
    for method in reversed(indexes.methods):
        found = method.search(queries.records, min(task.k + 1, len(task.right)))
        dense.append(task.without_self(queries.records, found).best(task.k + 1).records)
    rest = lexical_searches(indexes.lexical, queries, plan) if plan else []
    rest += [task.labels.partners(queries.records)] if task.labels else []
    copies = indexes.lexical.exact_copies(queries.records)
    # A copy is scored like any pair, as many other rows may fit one that says little.
    if (copies >= 0).any():
        rest.append(Neighbours(copies[:, None], np.ones((len(copies), 1), np.float32)))
    if not dense:
        pool = union(*rest) if rest[1:] else rest[0]
        return Candidates(*pool, np.zeros(pool.records.shape, np.int32), copies)
    pool = union(*(Neighbours(records, np.ones(records.shape)) for records in dense), *rest)
    ranks = [Neighbours(records, np.indices(records.shape)[1] + 1) for records in dense]
    ranks += [Neighbours(records, np.zeros(records.shape, np.int32)) for records, _ in rest]
    return Candidates(*pool, union(*ranks).scores, copies)


def lexical_searches(index: LexicalIndex, queries: Queries, plan: SearchPlan) -> list[Neighbours]:
    """One over the whole table, and perhaps one among the rows that share the query's blocking keys."""
    searches = [index.nearest(queries, plan.depth, plan.budget)]
    if plan.block_depth:
        searches.append(index.nearest(queries, plan.block_depth, plan.budget, in_block=True))
    for found in () if index.task.options.search.exact else searches:
        _drop_stragglers(index.task, found)
    return searches


def _drop_stragglers(task: Task, found: Neighbours) -> None:
    """Leaves gaps for candidates that are too far behind to be worth scoring. They come best first."""
    best = np.where(found.records[:, :2] < 0, 0, found.scores[:, :2]).max(axis=1, keepdims=True)
    rest = np.s_[:, max(_FIRST_FEW, task.k + 2) + task.one_table :]
    least = best * (_NEAR_IN_ONE_TABLE if task.one_table else _NEAR)
    found.records[rest][found.scores[rest] < least] = -1
