"""Compares a query with each of its candidates: as whole records, word by word, and column by column."""

from typing import NamedTuple

import numpy as np

from pgentity_engine.compiled import kernel, prefetch, step
from pgentity_engine.lexical.alignment import Alignment, align
from pgentity_engine.lexical.index import Corpus, Index
from pgentity_engine.lexical.postings import mark, prefetch_vector, unmark
from pgentity_engine.lexical.subsequences import LONGEST, common, prepare
from pgentity_engine.lexical.vectors import GRAM_SHARE
from pgentity_engine.lexical.words import ALPHABET, CODES, DIGITS, Words

# The layout of a pair's similarities: the cosine, then blocks for each part of the vectors, for the words
# of each side, and for the values of the leading fields.
_PART, _SIDE, _FIELD, _LEADING = 6, 12, 8, 2
_SIDES_AT = 1 + 2 * _PART
_FIELDS_AT = _SIDES_AT + 2 * _SIDE
SIMILARITIES = _FIELDS_AT + _LEADING * _FIELD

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
    #: right column, then each field's agreement as text and as a number.
    agreements: np.ndarray

    @property
    def shared_rarity(self) -> np.ndarray:
        """The weight of the query's words that the candidate has, where the rarest word weighs about 1."""
        softened = self.similarities[:, _SIDES_AT + 2]
        return 2 * softened / (1 - softened)


class Comparer:
    """For one thread. A field is a left column and the right column that corresponds to it."""

    def __init__(self, index: Index, left: Corpus, fields: np.ndarray) -> None:
        self._index, self._left, self._fields = index, left, np.ascontiguousarray(fields, np.int64)
        most_words = max(left.most_words, index.right.most_words)
        most_features = max(left.vectors.most, index.right.vectors.most)
        self.work = Alignment.create(len(index.rarity), most_features, most_words)
        self._masks = np.empty((2 * len(fields), CODES), np.uint64)

    def __call__(self, queries: np.ndarray, candidates: np.ndarray) -> Compared:
        left, right = self._left, self._index.right
        width = left.words.columns + right.words.columns + 2 * len(self._fields)
        pairs = np.count_nonzero(candidates >= 0)
        out = Compared(
            np.zeros((pairs, SIMILARITIES), np.float32), np.full((pairs, width), MISSING, np.float32)
        )
        queries, candidates = (
            np.ascontiguousarray(queries, np.int64),
            np.ascontiguousarray(candidates, np.int32),
        )
        _compare(
            left, right, queries, candidates, self._fields, self._index.rarest, self.work, self._masks, out
        )
        return out


@kernel
def _compare(
    left: Corpus,
    right: Corpus,
    queries: np.ndarray,
    candidates: np.ndarray,
    fields: np.ndarray,
    rarest: float,
    work: Alignment,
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
        _prepare_fields(left.words, query, fields, masks)
        for place in range(candidates.shape[1]):
            candidate = np.int64(candidates[row, place])
            if candidate < 0:
                continue
            work.pairs[0] += 1
            pair = work.pairs[0]
            similar, agree = out.similarities[done], out.agreements[done]
            done += 1
            _compare_vectors(left, query, right, candidate, pair, rarest, work, similar)
            align(left.words, query, right.words, candidate, pair, work)
            for side in range(2):
                _sum_words(
                    right if side else left,
                    candidate if side else query,
                    work.covered[side],
                    rarest,
                    similar[_SIDES_AT + side * _SIDE :],
                    agree[side * left.words.columns :],
                )
            _compare_fields(left.words, query, right.words, candidate, fields, masks, similar, agree)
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
    rarest: float,
    work: Alignment,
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
            left.vectors.norms[2 * query + part] / rarest,
            vectors.norms[2 * candidate + part] / rarest,
        )
        at = 1 + part * _PART
        out[0] += product
        out[at], out[at + 1], out[at + 2] = product / share, ours / share, theirs / share
        out[at + 3], out[at + 4], out[at + 5] = _soften(product * norm * other), _soften(norm), _soften(other)
    work.hits[0] = 0


@step
def _soften(amount: float) -> float:
    """Brings an unbounded amount below 1."""
    return amount / (amount + 2)


@step
def _sum_words(
    corpus: Corpus, record: int, covered: np.ndarray, rarest: float, out: np.ndarray, columns: np.ndarray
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
            weight, cover = corpus.weights[word] / rarest, covered[word - base]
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
    out[0], out[1], out[2], out[3] = (
        exact / (total + 1e-9),
        near / (total + 1e-9),
        _soften(near),
        _soften(total - near),
    )
    out[4], out[5], out[6], out[7] = best, worst, _soften(4 * numbers), _soften(4 * lost_numbers)
    out[8], out[9], out[10], out[11] = codes, near_codes, _soften(4 * lost_codes), lost_heads / (heads + 1e-9)


@step
def _span(words: Words, value: int) -> tuple[int, int]:
    return words.starts[words.values[value]], words.starts[words.values[value + 1]]


@step
def _prepare_fields(words: Words, record: int, fields: np.ndarray, masks: np.ndarray) -> None:
    """Each field gets masks for its letters and, if it leads, masks for letters that sound like them."""
    for field in range(len(fields)):
        start, stop = _span(words, record * words.columns + fields[field, 0])
        prepare(words.text, start, stop, masks, 2 * field)
        if field < _LEADING:
            for code in range(CODES):
                masks[2 * field + 1, code] = masks[2 * field, code]
            for sound in range(len(_SOUNDS)):
                masks[2 * field + 1, _SOUNDS[sound, 0]] |= masks[2 * field, _SOUNDS[sound, 1]]


@step
def _compare_fields(
    left: Words,
    query: int,
    right: Words,
    candidate: int,
    fields: np.ndarray,
    masks: np.ndarray,
    similar: np.ndarray,
    agree: np.ndarray,
) -> None:
    for field in range(len(fields)):
        ours, theirs = query * left.columns + fields[field, 0], candidate * right.columns + fields[field, 1]
        (start, stop), (begin, end) = _span(left, ours), _span(right, theirs)
        length, other = min(stop - start, LONGEST), min(end - begin, LONGEST)
        if not (length and other):
            continue
        shared = common(masks, 2 * field, right.text, begin, end)
        at = left.columns + right.columns + 2 * field
        agree[at] = (2 * shared / (length + other)) ** 2
        one, two = left.numbers[ours], right.numbers[theirs]
        if not np.isnan(one + two):
            gap = abs(one - two) / (abs(one) + abs(two) + 1e-30)
            agree[at + 1] = np.sqrt(max(-np.log10(max(gap, 1e-5)), 0.0) / 5)
        if field < _LEADING:
            heard, shorter, front = (
                common(masks, 2 * field + 1, right.text, begin, end),
                min(length, other),
                0,
            )
            while front < shorter and left.text[start + front] == right.text[begin + front]:
                front += 1
            out = similar[_FIELDS_AT + field * _FIELD :]
            out[0], out[1], out[2], out[3] = 1, shared / length, shared / other, heard / length
            out[4], out[5], out[6] = heard / other, _soften(front), _soften(shorter / 6)
            out[7] = min(agree[fields[field, 0]], agree[left.columns + fields[field, 1]])
