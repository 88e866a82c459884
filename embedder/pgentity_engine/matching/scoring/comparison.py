"""Compares a query with each of its candidates: as whole records, word by word, and column by column."""

from typing import NamedTuple

import numpy as np

from pgentity_engine.core.compiled import kernel, prefetch, step
from pgentity_engine.matching.columns.words import ALPHABET, CODES, DIGITS, Words
from pgentity_engine.matching.retrieval.postings import mark, prefetch_vector, unmark
from pgentity_engine.matching.retrieval.text_index import Corpus, TextIndex
from pgentity_engine.matching.retrieval.tfidf import GRAM_SHARE
from pgentity_engine.matching.scoring.features import (
    COLUMN,
    COSINE,
    LEADING_COLUMNS,
    SIMILARITIES,
    VECTOR,
    WORDS,
)
from pgentity_engine.matching.scoring.subsequences import LONGEST, common, prepare
from pgentity_engine.matching.scoring.word_alignment import WordAlignment, align

# Where the blocks of SIMILARITIES start.
_VECTORS_AT, _WORDS_AT, _COLUMNS_AT = map(
    SIMILARITIES.index, ["grams_cosine", "query_exact_share", "first_filled"]
)

#: The agreement of a column that is empty.
MISSING = -1.0

# Letters that transliterations swap for one another.
_ALIKE = ["aeiouyw", "ckqg", "csz", "bpf", "fvw", "vb", "dt", "jyi", "jgz", "hxk", "xs", "mn", "lr"]
_SOUNDS = np.array(
    [(ALPHABET.index(a), ALPHABET.index(b)) for group in _ALIKE for a in group for b in group if a != b]
)


class Compared(NamedTuple):
    """Both have a row for each pair, in the order of `candidates[candidates >= 0]`."""

    similarities: np.ndarray
    #: From 0 to 1, or MISSING: how much of each left column is found in the other record, then of each
    #: right column, then the agreement of each aligned pair as text and as a number.
    agreements: np.ndarray

    @property
    def shared_weight(self) -> np.ndarray:
        """The weight of the query's words that the candidate has, where the rarest word weighs about 1."""
        softened = self.similarities[:, _WORDS_AT + WORDS.shared_weight]
        return 2 * softened / (1 - softened)


class Comparer:
    """For one thread. `alignment` pairs left columns with the right columns that correspond to them."""

    def __init__(self, index: TextIndex, left: Corpus, alignment: np.ndarray) -> None:
        self._index, self._left, self._alignment = index, left, np.ascontiguousarray(alignment, np.int64)
        most_words = max(left.most_words, index.right.most_words)
        most_features = max(left.vectors.most, index.right.vectors.most)
        self.work = WordAlignment.create(len(index.terms.idf), most_features, most_words)
        self._masks = np.empty((2 * len(alignment), CODES), np.uint64)

    def __call__(self, queries: np.ndarray, candidates: np.ndarray) -> Compared:
        left, right = self._left, self._index.right
        width = left.words.columns + right.words.columns + 2 * len(self._alignment)
        pairs = np.count_nonzero(candidates >= 0)
        out = Compared(
            np.zeros((pairs, len(SIMILARITIES)), np.float32), np.full((pairs, width), MISSING, np.float32)
        )
        queries, candidates = (
            np.ascontiguousarray(queries, np.int64),
            np.ascontiguousarray(candidates, np.int32),
        )
        _compare(
            left,
            right,
            queries,
            candidates,
            self._alignment,
            self._index.terms.max_idf,
            self.work,
            self._masks,
            out,
        )
        return out


@kernel
def _compare(
    left: Corpus,
    right: Corpus,
    queries: np.ndarray,
    candidates: np.ndarray,
    alignment: np.ndarray,
    max_idf: float,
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
        _prepare_aligned(left.words, query, alignment, masks)
        for place in range(candidates.shape[1]):
            candidate = np.int64(candidates[row, place])
            if candidate < 0:
                continue
            work.pairs[0] += 1
            pair = work.pairs[0]
            similar, agree = out.similarities[done], out.agreements[done]
            done += 1
            _compare_vectors(left, query, right, candidate, pair, max_idf, work, similar)
            align(left.words, query, right.words, candidate, pair, work)
            for side in range(2):
                _sum_words(
                    right if side else left,
                    candidate if side else query,
                    work.covered[side],
                    max_idf,
                    similar[_WORDS_AT + side * len(WORDS) :],
                    agree[side * left.words.columns :],
                )
            _compare_aligned(left.words, query, right.words, candidate, alignment, masks, similar, agree)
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
        block[VECTOR.shared_weight] = _soften(product * norm * other)
        block[VECTOR.query_norm], block[VECTOR.candidate_norm] = _soften(norm), _soften(other)
    work.hits[0] = 0


@step
def _soften(amount: float) -> float:
    """Brings an unbounded amount below 1."""
    return amount / (amount + 2)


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
    out[WORDS.shared_weight], out[WORDS.missing_weight] = _soften(near), _soften(total - near)
    out[WORDS.heaviest_shared], out[WORDS.heaviest_missing] = best, worst
    out[WORDS.shared_numbers], out[WORDS.missing_numbers] = _soften(4 * numbers), _soften(4 * lost_numbers)
    out[WORDS.shared_code], out[WORDS.near_code] = codes, near_codes
    out[WORDS.missing_codes] = _soften(4 * lost_codes)
    out[WORDS.missing_first_words] = lost_heads / (heads + 1e-9)


@step
def _span(words: Words, value: int) -> tuple[int, int]:
    return words.starts[words.values[value]], words.starts[words.values[value + 1]]


@step
def _prepare_aligned(words: Words, record: int, alignment: np.ndarray, masks: np.ndarray) -> None:
    """Each aligned column gets masks for its letters and, if it leads, for letters that sound like them."""
    for aligned in range(len(alignment)):
        start, stop = _span(words, record * words.columns + alignment[aligned, 0])
        prepare(words.text, start, stop, masks, 2 * aligned)
        if aligned < LEADING_COLUMNS:
            for code in range(CODES):
                masks[2 * aligned + 1, code] = masks[2 * aligned, code]
            for sound in range(len(_SOUNDS)):
                masks[2 * aligned + 1, _SOUNDS[sound, 0]] |= masks[2 * aligned, _SOUNDS[sound, 1]]


@step
def _compare_aligned(
    left: Words,
    query: int,
    right: Words,
    candidate: int,
    alignment: np.ndarray,
    masks: np.ndarray,
    similar: np.ndarray,
    agree: np.ndarray,
) -> None:
    for aligned in range(len(alignment)):
        ours, theirs = (
            query * left.columns + alignment[aligned, 0],
            candidate * right.columns + alignment[aligned, 1],
        )
        (start, stop), (begin, end) = _span(left, ours), _span(right, theirs)
        length, other = min(stop - start, LONGEST), min(end - begin, LONGEST)
        if not (length and other):
            continue
        shared = common(masks, 2 * aligned, right.text, begin, end)
        at = left.columns + right.columns + 2 * aligned
        agree[at] = (2 * shared / (length + other)) ** 2
        one, two = left.numbers[ours], right.numbers[theirs]
        if not np.isnan(one + two):
            gap = abs(one - two) / (abs(one) + abs(two) + 1e-30)
            agree[at + 1] = np.sqrt(max(-np.log10(max(gap, 1e-5)), 0.0) / 5)
        if aligned < LEADING_COLUMNS:
            heard, shorter, front = (
                common(masks, 2 * aligned + 1, right.text, begin, end),
                min(length, other),
                0,
            )
            while front < shorter and left.text[start + front] == right.text[begin + front]:
                front += 1
            out = similar[_COLUMNS_AT + aligned * len(COLUMN) :]
            out[COLUMN.filled] = 1
            out[COLUMN.query_letters], out[COLUMN.candidate_letters] = shared / length, shared / other
            out[COLUMN.query_sounds], out[COLUMN.candidate_sounds] = heard / length, heard / other
            out[COLUMN.prefix], out[COLUMN.length] = _soften(front), _soften(shorter / 6)
            out[COLUMN.words] = min(agree[alignment[aligned, 0]], agree[left.columns + alignment[aligned, 1]])
