"""Compares a query with each of its candidates: as whole records, word by word, and field by field."""

from typing import NamedTuple

import numpy as np

from pgentity_engine.core.compiled import kernel, prefetch, step
from pgentity_engine.matching.columns.nicknames import nickname_pairs
from pgentity_engine.matching.columns.words import CODES, DIGITS
from pgentity_engine.matching.retrieval.postings import mark, prefetch_vector, unmark
from pgentity_engine.matching.retrieval.text_index import Corpus, TextIndex
from pgentity_engine.matching.retrieval.tfidf import GRAM_SHARE
from pgentity_engine.matching.scoring.features import (
    COSINE,
    FIELD,
    ONE_TABLE,
    RECORD_FEATURES,
    RIGHT_ROWS,
    SURPLUS,
    VECTOR,
    WORDS,
    soften,
)
from pgentity_engine.matching.scoring.field_comparison import (
    Scales,
    compare_field,
    count_once,
    cover_nicknames,
    prepare_fields,
)
from pgentity_engine.matching.scoring.fields import Chances, Fields, Frequencies
from pgentity_engine.matching.scoring.word_alignment import WordAlignment, align

_VECTORS_AT, _WORDS_AT = map(RECORD_FEATURES.index, ["grams_cosine", "query_exact_share"])

#: The coverage of a column that is empty.
MISSING = -1.0


class Compared(NamedTuple):
    """Pairs are in the order of `candidates[candidates >= 0]`."""

    #: The RECORD_FEATURES of each pair.
    records: np.ndarray
    #: For each field and pair, the FIELD features and the LEVEL.
    fields: np.ndarray
    levels: np.ndarray
    #: For each pair, how much of each left and then of each right column the other record has, or MISSING.
    coverage: np.ndarray

    @property
    def shared_weight(self) -> np.ndarray:
        """The weight of the query's words that the candidate has, where the rarest word weighs about 1."""
        softened = self.records[:, _WORDS_AT + WORDS.shared_weight]
        return 2 * softened / (1 - softened)


class Comparer:
    """For one thread. In one table, a query is among the holders of its own values."""

    def __init__(
        self, index: TextIndex, left: Corpus, fields: Fields, frequencies: Frequencies, one_table: bool
    ) -> None:
        self._left, self._right, self._fields, self._frequencies = left, index.right, fields, frequencies
        most_words = max(left.most_words, index.right.most_words)
        most_features = max(left.vectors.most, index.right.vectors.most)
        self.work = WordAlignment.create(len(index.terms.idf), most_features, most_words)
        self._masks = np.empty((2 * len(fields.columns), CODES), np.uint64)
        self._scales = Scales(
            index.terms.max_idf,
            index.terms.counts,
            index.column_weights.left.astype(np.float32),
            index.column_weights.right.astype(np.float32),
            float(np.log(frequencies.rows)),
            one_table,
            nickname_pairs() if fields.personal.any() else np.empty(0, np.uint64),
        )

    def __call__(self, queries: np.ndarray, candidates: np.ndarray) -> Compared:
        left, right, fields = self._left, self._right, self._fields
        pairs = np.count_nonzero(candidates >= 0)
        out = Compared(
            np.zeros((pairs, len(RECORD_FEATURES)), np.float32),
            np.zeros((len(fields.columns), pairs, len(FIELD)), np.float32),
            np.empty((len(fields.columns), pairs), np.uint8),
            np.full((pairs, left.words.columns + right.words.columns), MISSING, np.float32),
        )
        queries = np.ascontiguousarray(queries, np.int64)
        candidates = np.ascontiguousarray(candidates, np.int32)
        chances = self._frequencies.chances(fields, left.words, queries)
        _compare(left, right, queries, candidates, fields, chances, self._scales, self.work, self._masks, out)
        return out


@kernel
def _compare(
    left: Corpus,
    right: Corpus,
    queries: np.ndarray,
    candidates: np.ndarray,
    fields: Fields,
    chances: Chances,
    scales: Scales,
    work: WordAlignment,
    masks: np.ndarray,
    out: Compared,
) -> None:
    """Costs about the length of the candidate, plus the product of the two counts of unmatched words."""
    done = 0
    for row, query in enumerate(queries):
        wanted = False
        for candidate in candidates[row]:
            wanted |= candidate >= 0
        if not wanted:
            continue
        _prefetch(right, candidates[row])
        mark(left.vectors, query, work.slots, work.weights)
        prepare_fields(left.words, query, fields, masks)
        for place in range(candidates.shape[1]):
            candidate = np.int64(candidates[row, place])
            if candidate < 0:
                continue
            work.pairs[0] += 1
            pair, similar = work.pairs[0], out.records[done]
            _compare_vectors(left, query, right, candidate, pair, scales.max_idf, work, similar)
            align(left.words, query, right.words, candidate, pair, work)
            cover_nicknames(left.words, query, right.words, candidate, fields, scales.nicknames, work.covered)
            for side in range(2):
                _sum_words(
                    right if side else left,
                    candidate if side else query,
                    work.covered[side],
                    scales.max_idf,
                    similar[_WORDS_AT + side * len(WORDS) :],
                    out.coverage[done, side * left.words.columns :],
                )
            for field in range(len(fields.columns)):
                out.levels[field, done] = compare_field(
                    left,
                    query,
                    right,
                    candidate,
                    fields,
                    field,
                    scales,
                    max(chances.holders[row, field] - scales.one_table, 1),
                    chances.densities[row, field],
                    work.covered,
                    masks,
                    out.fields[field, done],
                )
            surplus = count_once(fields, out.fields, out.levels, done) - scales.log_rows / 6
            similar[SURPLUS] = 2 * surplus / (1 + abs(surplus))
            similar[RIGHT_ROWS], similar[ONE_TABLE] = min(scales.log_rows, 11) / 6 - 1, scales.one_table
            done += 1
        unmark(left.vectors, query, work.slots)


@step
def _prefetch(corpus: Corpus, records: np.ndarray) -> None:
    """In three rounds, as each needs what the one before has loaded."""
    words = corpus.words
    for level in range(3):
        for record in records:
            if record < 0:
                continue
            value, end = record * words.columns, (record + 1) * words.columns
            if level == 0:
                prefetch(corpus.vectors.bounds, 2 * record, 2 * record + 3)
                prefetch(corpus.vectors.norms, 2 * record, 2 * record + 2)
                prefetch(words.values, value, end + 1)
                prefetch(words.numbers, value, end)
                prefetch(words.wholes, value, end)
                prefetch(words.ideographs, value, end)
                continue
            first, stop = words.values[value], words.values[end]
            if level == 1:
                prefetch(words.starts, first, stop + 1)
                prefetch(words.terms, first, stop)
                prefetch(words.letters, first, stop)
                prefetch(words.spaced, first, stop)
                prefetch(corpus.weights, first, stop)
                prefetch_vector(corpus.vectors, record)
            else:
                prefetch(words.text, words.starts[first], words.starts[stop])


@step
def _compare_vectors(
    left: Corpus,
    query: int,
    right: Corpus,
    candidate: int,
    pair: int,
    max_idf: float,
    work: WordAlignment,
    out: np.ndarray,
) -> None:
    vectors = right.vectors
    for part in range(2):
        product = ours = theirs = np.float32(0)
        start, stop = vectors.bounds[2 * candidate + part], vectors.bounds[2 * candidate + part + 1]
        for at in range(np.uint64(start), np.uint64(stop)):
            slot = work.slots[vectors.features[at]]
            work.hits[slot] = pair
            mine, weight = work.weights[slot], vectors.weights[at]
            product += mine * weight
            ours += mine * mine
            theirs += weight * weight * np.float32(slot != 0)
        share = 1 - GRAM_SHARE if part else GRAM_SHARE
        norm, other = (
            left.vectors.norms[2 * query + part] / max_idf,
            vectors.norms[2 * candidate + part] / max_idf,
        )
        out[COSINE] += product
        block = out[_VECTORS_AT + part * len(VECTOR) :]
        block[VECTOR.cosine] = product / share
        block[VECTOR.query_shared], block[VECTOR.candidate_shared] = ours / share, theirs / share
        block[VECTOR.shared_weight] = soften(product * norm * other)
        block[VECTOR.query_norm], block[VECTOR.candidate_norm] = soften(norm), soften(other)
    work.hits[0] = 0


@step
def _sum_words(
    corpus: Corpus, record: int, covered: np.ndarray, max_idf: float, out: np.ndarray, columns: np.ndarray
) -> None:
    words = corpus.words
    base = words.values[record * words.columns]
    total = exact = near = best = worst = numbers = lost_numbers = codes = near_codes = lost_codes = 0.0
    heads = lost_heads = 0.0
    for column in range(words.columns):
        first, stop = (
            words.values[record * words.columns + column],
            words.values[record * words.columns + column + 1],
        )
        weight_here = near_here = 0.0
        for word in range(first, stop):
            weight, cover = corpus.weights[word] / max_idf, covered[word - base]
            whole = weight * (cover == 1)
            # A column that has no weight still has its agreement measured.
            weight_here += weight + 1e-9
            near_here += (weight + 1e-9) * cover
            exact += whole
            best, worst = max(best, whole), max(worst, weight * (1 - cover))
            if words.letters[word] & DIGITS:
                if words.letters[word] & ~DIGITS:
                    codes, lost_codes = max(codes, whole), lost_codes + weight * (1 - cover)
                    near_codes = max(near_codes, weight * cover - whole)
                else:
                    numbers, lost_numbers = numbers + whole, lost_numbers + weight - whole
        if stop > first:
            columns[column] = near_here / weight_here
            heads += corpus.weights[first]
            lost_heads += corpus.weights[first] * (1 - covered[first - base])
        total, near = total + weight_here, near + near_here
    out[WORDS.exact_share], out[WORDS.near_share] = exact / (total + 1e-9), near / (total + 1e-9)
    out[WORDS.shared_weight], out[WORDS.missing_weight] = soften(near), soften(total - near)
    out[WORDS.heaviest_shared], out[WORDS.heaviest_missing] = best, worst
    out[WORDS.shared_numbers], out[WORDS.missing_numbers] = soften(4 * numbers), soften(4 * lost_numbers)
    out[WORDS.shared_code], out[WORDS.near_code] = codes, near_codes
    out[WORDS.missing_codes] = soften(4 * lost_codes)
    out[WORDS.missing_first_words] = lost_heads / (heads + 1e-9)
