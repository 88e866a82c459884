"""Each compiled kernel against a slow and obvious twin."""

import sys
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from invented import firms
from pgentity_engine.core.text import fold
from pgentity_engine.matching.columns.schema import Column, Schema
from pgentity_engine.matching.columns.words import ALPHABET, Vocabulary, split
from pgentity_engine.matching.direct import direct_call
from pgentity_engine.matching.neighbours import Neighbours
from pgentity_engine.matching.operations import find_pairs
from pgentity_engine.matching.pairs import top_k
from pgentity_engine.matching.retrieval.postings import EXACT
from pgentity_engine.matching.retrieval.text_index import ColumnWeights, Queries, build_text_index
from pgentity_engine.matching.scoring.comparison import Comparer
from pgentity_engine.matching.scoring.features import COSINE, FIELD, LEVEL
from pgentity_engine.matching.scoring.fields import Fields, Frequencies
from pgentity_engine.matching.task import Task
from pgentity_engine.protocol.wire import SEPARATOR

phrases = st.lists(st.text("abc12 -", max_size=12), min_size=1, max_size=25)
any_text = st.text(st.characters(codec="utf-8", exclude_characters="\0" + SEPARATOR), max_size=20)


def index_of(left, right, groups=None):
    words = split(left, 1), split(right, 1)
    vocabulary = Vocabulary.of(*words)
    index = build_text_index(
        vocabulary, *map(vocabulary.number, words), ColumnWeights(np.ones(1), np.ones(1))
    )
    index.build_postings(np.zeros(len(right), int) if groups is None else groups)
    return index


def all_queries(index):
    numbers = np.arange(index.left.words.records)
    return Queries(numbers, index.left, numbers)


def compare(index, candidates):
    fields = Fields.of(np.array([[0, 0]]), Schema(*[(Column("name", "text"),)] * 2))
    comparer = Comparer(index, index.left, fields, Frequencies.of(index.right.words), one_table=False)
    return comparer(np.arange(len(candidates)), candidates)


def cosines(index):
    """Between every left and every right record."""
    features = np.unique(np.append(index.left.vectors.features, index.right.vectors.features))
    dense = []
    for vectors in (index.left.vectors, index.right.vectors):
        bounds = vectors.bounds[::2]
        dense.append(np.zeros((len(bounds) - 1, len(features))))
        rows = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        dense[-1][rows, np.searchsorted(features, vectors.features)] = vectors.weights
    return dense[0] @ dense[1].T


@given(phrases, phrases, st.integers(1, 30), st.randoms())
def test_search_is_exact_without_a_budget(left, right, count, rng):
    groups, asked = (np.array([rng.randrange(3) for _ in side]) for side in (right, left))
    index = index_of(left, right, groups)
    found = index.search(all_queries(index), asked[:, None] + [0, 1], count, EXACT, threads=2)
    for row, all_cosines in enumerate(cosines(index) * (asked[:, None] == groups)):
        records = found.records[row][found.records[row] >= 0]
        assert len(set(records)) == len(records)
        expected = np.sort(all_cosines[all_cosines > 0])[::-1][:count]
        assert all_cosines[records] == pytest.approx(expected, abs=1e-5)
        assert found.scores[row][: len(records)] == pytest.approx(expected, abs=1e-5)


def test_a_tight_budget_keeps_the_nearest():
    left, right = ([name for _, name, _ in rows] for rows in firms(1500))
    index = index_of(left, right)
    found = index.search(all_queries(index), np.tile([0, 1], (1500, 1)), 5, 150, threads=2)
    assert (found.records[:, 0] == cosines(index).argmax(axis=1)).mean() > 0.995


def test_the_chosen_budget_keeps_what_exact_search_finds():
    left, right = ([f"{name}{SEPARATOR}{town}" for _, name, town in rows] for rows in firms(12_000))
    found = []
    for exact in (False, True):
        call = direct_call(left, right, methods=["lexical"], k=3, options={"exact": exact})
        found.append(
            {pair for batch in find_pairs(Task(call)) for pair in zip(batch.left, batch.right, strict=True)}
        )
    assert len(found[0] & found[1]) > 0.98 * len(found[1])


@given(st.lists(any_text, min_size=1, max_size=6))
def test_words_are_the_runs_of_letters_and_digits(values):
    words = split([SEPARATOR.join(values)], len(values))
    for column, value in enumerate(values):
        if (folded := fold(value)).isascii():
            kept = "".join(char if char.isalnum() else " " for char in folded if char not in "'`")
            spans = [words.starts[at : at + 2] for at in range(*words.values[column : column + 2])]
            assert ["".join(ALPHABET[code] for code in words.text[a:b]) for a, b in spans] == kept.split()


def test_no_letter_is_lost_or_becomes_a_separator():
    letters = [chr(code) for code in range(0x80, sys.maxunicode + 1) if not 0xD800 <= code < 0xE000]
    folded = fold(SEPARATOR.join(letters)).split(SEPARATOR)
    assert len(folded) == len(letters)
    assert not [
        letter for letter, spelt in zip(letters, folded, strict=True) if letter.isalnum() and not spelt
    ]


@pytest.mark.parametrize(
    ("text", "number"),
    [("12", 12), ("$1,299.50", 1299.5), ("12,5", 12.5), ("1,299", 1299), ("-3 kg", -3), (".5", 0.5)]
    + [(text, np.nan) for text in ("", "abc", "3 by 4", "2020-01-02", "room 12")],
)
def test_numbers_are_read_as_values(text, number):
    assert split([text], 1).numbers[0] == pytest.approx(number, nan_ok=True)


@given(st.text("abc", min_size=1, max_size=64), st.text("abc", min_size=1, max_size=64))
def test_a_field_agrees_by_its_longest_common_subsequence(one, other):
    table = np.zeros((len(one) + 1, len(other) + 1))
    for i, j in np.ndindex(len(one), len(other)):
        table[i + 1, j + 1] = max(table[i, j] + (one[i] == other[j]), table[i, j + 1], table[i + 1, j])
    index = index_of([one], [other])
    compared = compare(index, np.array([[0]]))
    assert compared.fields[0, 0, FIELD.letters_low] == pytest.approx(
        table[-1, -1] / max(len(one), len(other))
    )
    assert compared.fields[0, 0, FIELD.letters_high] == pytest.approx(
        table[-1, -1] / min(len(one), len(other))
    )
    assert (compared.levels[0, 0] == LEVEL.equal) == (one == other)
    assert compared.records[0, COSINE] == pytest.approx(cosines(index)[0, 0], abs=1e-5)


def test_a_slip_in_a_word_of_few_letters_leaves_it_near():
    compared = compare(index_of(["kako"], ["kakr", "ruth"]), np.array([[0, 1]]))
    assert compared.fields[0, :, FIELD.share_low] == pytest.approx([0.45, 0])


@given(phrases, phrases)
def test_similarities_are_finite_and_bounded(left, right):
    index = index_of(left, right)
    everyone = np.tile(np.arange(len(right)), (len(left), 1))
    compared = compare(index, everyone)
    assert (np.abs(compared.records) <= 2).all() and (np.abs(compared.fields) <= 2).all()
    assert ((compared.coverage == -1) | ((compared.coverage >= 0) & (compared.coverage <= 1))).all()


@given(st.lists(st.sampled_from("abcde"), min_size=1, max_size=20), st.integers(1, 8), st.randoms())
def test_copies_are_ranked_by_score_and_then_by_key(right, k, rng):
    task = Task(direct_call(["x", "y", "x"], right, k=k))
    scores = np.array([[rng.randrange(3) / 2 for _ in range(len(task.right))] for _ in range(2)])
    records = np.tile(np.arange(len(task.right)), (2, 1))
    found = defaultdict(list)
    for pairs in top_k(task, np.arange(2), Neighbours(records, scores)):
        for left, row in zip(pairs.left, pairs.right, strict=True):
            found[left].append(row)
    distinct = list(dict.fromkeys(right))
    for left, query in enumerate([0, 1, 0]):
        by_row = [-scores[query, distinct.index(text)] for text in right]
        assert found[left] == list(np.argsort(by_row, kind="stable")[:k])


@given(st.lists(st.tuples(any_text, any_text).map(SEPARATOR.join), max_size=12), st.booleans())
def test_any_text_gives_valid_pairs(records, single):
    for pairs in find_pairs(Task(direct_call(records, None if single else records[::-1], k=3))):
        assert ((pairs.score > 0) & (pairs.score <= 1) & (pairs.rank >= 1) & (pairs.rank <= 3)).all()
        assert len(set(zip(pairs.left, pairs.right, strict=True))) == len(pairs.left)
