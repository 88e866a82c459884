"""Searches a task's right table by the cosine over words and 3-grams."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgentity_engine.matching.columns.reading import read_words
from pgentity_engine.matching.columns.schema import Schema, detect_schema
from pgentity_engine.matching.columns.words import Vocabulary, Words, whole_values
from pgentity_engine.matching.neighbours import Neighbours, exact_copies_first
from pgentity_engine.matching.retrieval.postings import EXACT
from pgentity_engine.matching.retrieval.text_index import ColumnWeights, Queries, TextIndex, build_text_index
from pgentity_engine.matching.task import Task

# The left table is streamed, so a sample stands for it in the counts of features.
_SAMPLE = 50_000
# A job may read this many postings in all, whatever a sample shows.
_FREE_POSTINGS = 80_000_000
_BUDGETS = (2000, 4000, 10_000, 24_000)
# In a small table the shortlist is a good part of all records, and a few postings for each will fill it well.
_FOR_A_RECORD = 3
# A budget is tried on so many queries, and must keep this share of what exact search finds.
_BUDGET_SAMPLE, _KEPT = 200, 0.98
#: Postings are ordered by partition, and within it by a block whose number takes this many bits.
BLOCK_BITS = 32


class Tokenized(NamedTuple):
    """The words of the right table, and of the `sampled` records of the left."""

    vocabulary: Vocabulary
    left: Words
    right: Words
    sampled: np.ndarray
    schema: Schema


def tokenize(task: Task, schema: Schema | None = None) -> Tokenized:
    """With no schema, detects the kinds of the columns."""
    names, kinds = (task.left.columns, task.right.columns), task.options.kinds
    if task.self_join:
        records = task.right.records()
        schema = schema or detect_schema(names[0], records, names[1], None, kinds)
        vocabulary = Vocabulary.of(words := read_words(records, schema.right))
        words = vocabulary.number(words)
        return Tokenized(vocabulary, words, words, np.arange(len(task.left)), schema)
    sampled = task.left.sample(_SAMPLE)
    ours, theirs = task.left.records(sampled), task.right.records()
    schema = schema or detect_schema(names[0], ours, names[1], theirs, kinds)
    left, right = read_words(ours, schema.left), read_words(theirs, schema.right)
    del ours, theirs
    vocabulary = Vocabulary.of(right, left)
    right = vocabulary.number(right)
    return Tokenized(vocabulary, vocabulary.number(left), right, sampled, schema)


@dataclass
class LexicalIndex:
    task: Task
    tokens: Tokenized
    text: TextIndex
    #: Pairs of a left and a right column, such as the country, whose values sort records into blocks.
    blocking_keys: np.ndarray

    def build_postings(self, blocking_keys: np.ndarray) -> None:
        self.blocking_keys = blocking_keys
        blocks = _blocks(self.text.right.words, blocking_keys[:, 1])
        self.text.build_postings(self.task.right.partition << BLOCK_BITS | blocks)

    def queries(self, records: np.ndarray) -> Queries:
        if len(self.tokens.sampled) == len(self.task.left):
            return Queries(records, self.text.left, records)
        words = read_words(self.task.left.records(records), self.tokens.schema.left)
        return Queries(records, self.text.queries(words), np.arange(len(records)))

    def random_queries(self, size: int) -> Queries:
        """Always the same ones."""
        chosen = self._shuffled[:size]
        return Queries(self.tokens.sampled[chosen], self.text.left, chosen)

    @cached_property
    def _shuffled(self) -> np.ndarray:
        return np.random.default_rng(0).permutation(len(self.tokens.sampled))

    def nearest(self, queries: Queries, count: int, budget: int, in_block: bool = False) -> Neighbours:
        """Within each query's partition, or its block of that. A record does not find itself."""
        task = self.task
        starts = task.left.partition[queries.records] << BLOCK_BITS
        if in_block:
            starts |= _blocks(queries.corpus.words, self.blocking_keys[:, 0])[queries.chosen]
        groups = np.add.outer(starts, [0, 1 if in_block else 1 << BLOCK_BITS])
        found = self.text.search(queries, groups, count + task.one_table, budget, task.threads)
        return task.without_self(queries.records, found)

    def exact_copies(self, records: np.ndarray) -> np.ndarray:
        """A record that has no words has no copy, and in one table nor has a record that is only one row."""
        copies, values = self.task.copies.of(records), self.tokens.right.values[:: self.tokens.right.columns]
        if self.task.one_table:
            copies[self.task.left.bounds[records + 1] - self.task.left.bounds[records] == 1] = -1
        return np.where(values[copies + 1] > values[copies], copies, np.int32(-1))

    def budgets(self) -> list[int]:
        """The numbers of postings a query that are worth trying, from the lowest."""
        if self.task.options.search.exact:
            return [EXACT]
        most = np.clip(_FOR_A_RECORD * len(self.task.right), _BUDGETS[0], _BUDGETS[-1])
        free = _FREE_POSTINGS // len(self.task.left)
        return sorted({int(min(max(budget, free), most)) for budget in _BUDGETS})


class LexicalSearch(NamedTuple):
    """The method `lexical` by itself."""

    lexical: LexicalIndex
    budget: int

    def search(self, records: np.ndarray, count: int) -> Neighbours:
        found = self.lexical.nearest(self.lexical.queries(records), count, self.budget)
        return exact_copies_first(found.below_one(), self.lexical.exact_copies(records)).best(count)


def lexical_index(
    task: Task, tokens: Tokenized, weights: ColumnWeights, blocking_keys: np.ndarray
) -> LexicalIndex:
    text = build_text_index(tokens.vocabulary, tokens.left, tokens.right, weights)
    index = LexicalIndex(task, tokens, text, blocking_keys)
    index.build_postings(blocking_keys)
    return index


def lowest_budget(index: LexicalIndex) -> int:
    """The lowest that keeps what exact search finds. A neighbour counts by how far it stands out."""
    if len(budgets := index.budgets()) == 1:
        return budgets[0]
    sample, count = index.random_queries(_BUDGET_SAMPLE), 2 * min(max(index.task.k, 5), 50)
    records, cosines = index.nearest(sample, count, EXACT).best(count)
    worth = np.where(records < 0, 0, cosines - cosines[:, -1:].clip(0, cosines[:, :1])) ** 2
    enough = (
        size for size in budgets if index.nearest(sample, count, size).share_of(records, worth) >= _KEPT
    )
    return next(enough, budgets[-1])


def _blocks(words: Words, columns: np.ndarray) -> np.ndarray:
    mixed = np.zeros(words.records, np.int64)
    for column in columns:
        mixed = mixed * 0x9E3779B1 + whole_values(words, column)
    return mixed % (1 << BLOCK_BITS)
