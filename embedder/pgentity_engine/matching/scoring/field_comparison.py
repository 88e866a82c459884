"""Compares the two values of each field: whether they agree or contradict, and how rare that is."""

from typing import NamedTuple

import numpy as np

from pgentity_engine.core.compiled import popcount, step
from pgentity_engine.matching.columns.nicknames import are_nicknames
from pgentity_engine.matching.columns.words import ALPHABET, CODES, DIGITS, Words
from pgentity_engine.matching.retrieval.text_index import Corpus
from pgentity_engine.matching.retrieval.tfidf import damping
from pgentity_engine.matching.scoring.features import FIELD, LEVEL, soften
from pgentity_engine.matching.scoring.fields import Fields
from pgentity_engine.matching.scoring.subsequences import LONGEST, common, prepare

# Letters that transliterations swap for one another.
_ALIKE = ["aeiouyw", "ckqg", "csz", "bpf", "fvw", "vb", "dt", "jyi", "jgz", "hxk", "xs", "mn", "lr"]
_SOUNDS = np.array(
    [(ALPHABET.index(a), ALPHABET.index(b)) for group in _ALIKE for a in group for b in group if a != b]
)
_NICKNAME, _NAME_WORDS, _WORDS_SOUGHT = 0.9, 3, 4
# Numbers of fewer digits turn up in other columns by chance. They are sought among so many words.
_TELLING_DIGITS, _NEARBY = 3, 32
# The log of the count of a word, which stops at 255, as a measure of how established it is.
_ESTABLISHED = (np.log(np.arange(256).clip(1)) / 4).astype(np.float32)


class Scales(NamedTuple):
    """What is the same for every pair of a job."""

    max_idf: float
    #: The records of both tables that have each term.
    counts: np.ndarray
    left_weights: np.ndarray
    right_weights: np.ndarray
    log_rows: float
    one_table: bool
    nicknames: np.ndarray


class _Coverage(NamedTuple):
    """How far the words of one value are found in the other record."""

    words: np.float32
    exact_share: np.float32
    share: np.float32
    shared_weight: np.float32
    rarest_shared: np.float32
    shared_code: np.float32
    missing: np.float32
    heaviest_missing: np.float32
    #: The weight that is missing in words with no digits.
    missing_text: np.float32
    established: np.float32
    worst_word: np.float32
    first_word: np.float32
    last_word: np.float32
    shared_numbers: np.float32
    missing_numbers: np.float32
    missing_letters: np.float32


@step
def _span(words: Words, value: int) -> tuple[int, int]:
    return words.starts[words.values[value]], words.starts[words.values[value + 1]]


@step
def prepare_fields(words: Words, record: int, fields: Fields, masks: np.ndarray) -> None:
    """Each of a query's values gets masks for its letters, and for letters that sound like them."""
    for field in range(len(fields.columns)):
        if min(fields.columns[field, 0], fields.columns[field, 1]) >= 0:
            start, stop = _span(words, record * words.columns + fields.columns[field, 0])
            prepare(words.text, start, stop, masks, 2 * field)
            for code in range(CODES):
                masks[2 * field + 1, code] = masks[2 * field, code]
            for sound in range(len(_SOUNDS)):
                masks[2 * field + 1, _SOUNDS[sound, 0]] |= masks[2 * field, _SOUNDS[sound, 1]]


@step
def cover_nicknames(
    left: Words,
    query: int,
    right: Words,
    candidate: int,
    fields: Fields,
    pairs: np.ndarray,
    covered: np.ndarray,
) -> None:
    for field in range(len(fields.columns)):
        if not fields.personal[field] or min(fields.columns[field, 0], fields.columns[field, 1]) < 0:
            continue
        ours, theirs = query * left.columns, candidate * right.columns
        base, other_base = left.values[ours], right.values[theirs]
        ours, theirs = ours + fields.columns[field, 0], theirs + fields.columns[field, 1]
        for one in range(left.values[ours], min(left.values[ours + 1], left.values[ours] + _NAME_WORDS)):
            first = right.values[theirs]
            for other in range(first, min(right.values[theirs + 1], first + _NAME_WORDS)):
                is_open = max(covered[0, one - base], covered[1, other - other_base]) < _NICKNAME
                if is_open and are_nicknames(pairs, left, one, right, other):
                    covered[0, one - base] = covered[1, other - other_base] = _NICKNAME


@step
def _words_of(words: Words, record: int, column: int) -> tuple[int, int]:
    value = record * words.columns + max(column, 0)
    return words.values[value], words.values[value + (column >= 0)]


@step
def _coverage(
    corpus: Corpus,
    span: tuple[int, int],
    covered: np.ndarray,
    base: int,
    other: Words,
    other_span: tuple[int, int],
    scale: float,
    counts: np.ndarray,
) -> _Coverage:
    words, (first, stop) = corpus.words, span
    total = exact = near = heaviest = established = numbers = lost_numbers = lost_letters = np.float32(0)
    rarest, code, lost_text = _ESTABLISHED[-1], np.float32(0), np.float32(0)
    worst = head = cover = np.float32(stop > first)
    for word in range(first, stop):
        weight, cover = corpus.weights[word] * scale, covered[word - base]
        length = words.starts[word + 1] - words.starts[word]
        if words.letters[word] & DIGITS:
            if cover == 1 and length < _TELLING_DIGITS and 0 < other_span[1] - other_span[0] <= _NEARBY:
                here = not words.spaced[word] or (word + 1 < stop and not words.spaced[word + 1])
                for theirs in range(other_span[0], other_span[1]):
                    here |= other.terms[theirs, 0] == words.terms[word, 0]
                cover = np.float32(here)
            numbers += np.float32(cover == 1)
            lost_numbers += np.float32(1) - cover
            code = max(code, weight * cover * np.float32(length > _TELLING_DIGITS))
        else:
            lost_text += weight - weight * cover
            lost_letters += (np.float32(1) - cover) * np.float32(length <= 2)
        usage = _ESTABLISHED[counts[words.terms[word, 0]]]
        if cover < 1:
            heaviest, established = max(heaviest, weight - weight * cover), max(established, usage)
        else:
            rarest = min(rarest, usage)
        total, near, exact = total + weight, near + weight * cover, exact + weight * np.float32(cover == 1)
        worst, head = min(worst, cover), cover if word == first else head
    whole = total + np.float32(1e-20)
    return _Coverage(
        np.float32(stop - first),
        exact / whole,
        near / whole,
        near,
        _ESTABLISHED[-1] - rarest,
        code,
        total - near,
        heaviest,
        lost_text,
        established,
        worst,
        head,
        cover,
        numbers,
        lost_numbers,
        lost_letters,
    )


@step
def _describe_words(one: _Coverage, other: _Coverage, out: np.ndarray) -> None:
    out[FIELD.words_low] = soften(min(one.words, other.words))
    out[FIELD.exact_share_high] = max(one.exact_share, other.exact_share)
    out[FIELD.share_low], out[FIELD.share_high] = min(one.share, other.share), max(one.share, other.share)
    out[FIELD.shared_weight] = soften(one.shared_weight + other.shared_weight)
    # Long values are damped so as not to drown others, but each of their words still tells.
    undamped = min(one.shared_weight / damping(one.words), other.shared_weight / damping(other.words))
    out[FIELD.shared_information] = soften(undamped / 4)
    out[FIELD.rarest_shared] = max(one.rarest_shared, other.rarest_shared)
    out[FIELD.shared_code] = max(one.shared_code, other.shared_code)
    out[FIELD.missing_low] = soften(3 * min(one.missing, other.missing))
    out[FIELD.missing_high] = soften(2 * max(one.missing, other.missing))
    out[FIELD.heaviest_missing_low] = min(one.heaviest_missing, other.heaviest_missing)
    out[FIELD.heaviest_missing_high] = max(one.heaviest_missing, other.heaviest_missing)
    out[FIELD.missing_text_low] = soften(3 * min(one.missing_text, other.missing_text))
    out[FIELD.missing_text_high] = soften(3 * max(one.missing_text, other.missing_text))
    out[FIELD.established_low] = min(one.established, other.established)
    out[FIELD.established_high] = max(one.established, other.established)
    out[FIELD.worst_word_high] = max(one.worst_word, other.worst_word)
    out[FIELD.first_word_low] = min(one.first_word, other.first_word)
    out[FIELD.first_word_high] = max(one.first_word, other.first_word)
    out[FIELD.last_word_high] = max(one.last_word, other.last_word)
    out[FIELD.shared_numbers] = soften(one.shared_numbers + other.shared_numbers)
    out[FIELD.missing_numbers_low] = soften(4 * min(one.missing_numbers, other.missing_numbers))
    out[FIELD.missing_numbers_high] = soften(4 * max(one.missing_numbers, other.missing_numbers))
    out[FIELD.missing_letters_low] = soften(4 * min(one.missing_letters, other.missing_letters))
    out[FIELD.missing_letters_high] = soften(4 * max(one.missing_letters, other.missing_letters))


@step
def _compare_letters(
    left: Words, ours: int, right: Words, theirs: int, masks: np.ndarray, field: int, out: np.ndarray
) -> int:
    """Returns the letters of the longer value that the shorter one lacks."""
    (start, stop), (begin, end) = _span(left, ours), _span(right, theirs)
    shorter, longer = min(stop - start, end - begin, LONGEST), min(max(stop - start, end - begin), LONGEST)
    front = 0
    while front < shorter and left.text[start + front] == right.text[begin + front]:
        front += 1
    shared = heard = front
    if front < shorter:
        shared = common(masks, 2 * field, right.text, begin, end)
        heard = common(masks, 2 * field + 1, right.text, begin, end)
    if max(stop - start, end - begin) > LONGEST:  # Only their starts were compared.
        most = round(longer * out[FIELD.share_low] - 0.45)
        shared, heard = min(shared, most), min(heard, most)
    out[FIELD.letters_low], out[FIELD.letters_high] = shared / longer, shared / shorter
    out[FIELD.sounds_low], out[FIELD.sounds_high] = heard / longer, heard / shorter
    out[FIELD.prefix], out[FIELD.length] = soften(front / 2), soften(shorter / 5)
    out[FIELD.edits_low], out[FIELD.edits_high] = soften(shorter - shared), soften(longer - shared)
    return longer - shared


@step
def _within(one: Words, span: tuple[int, int], other: Words, other_span: tuple[int, int]) -> float:
    found, words = 0, min(span[1] - span[0], _WORDS_SOUGHT)
    for word in range(span[0], span[0] + words):
        here = False
        for theirs in range(other_span[0], min(other_span[1], other_span[0] + _NEARBY)):
            here |= other.terms[theirs, 0] == one.terms[word, 0]
        found += here
    return found / words


@step
def _compare_numbers(one: float, other: float, density: float, log_rows: float, out: np.ndarray) -> float:
    """Returns the log of how seldom a random row would be as near."""
    gap = abs(one - other)
    out[FIELD.relative_gap] = -np.log(np.float32(gap / (abs(one) + abs(other) + 1e-30) + 1e-5)) / 10
    out[FIELD.absolute_gap] = np.log(np.float32(min(gap, 1e5) + 1e-5)) / 10
    nearness = min(-np.log(np.float32(min(2 * gap * density, 1.0) + 1e-12)), log_rows)
    out[FIELD.nearness] = nearness / 6
    return nearness


@step
def _level_of_text(edits: int, personal: bool, out: np.ndarray) -> int:
    alike = max(out[FIELD.letters_low] ** 2, (out[FIELD.share_low] + out[FIELD.share_high]) / 2)
    alike *= 1 - out[FIELD.other_ideographs]
    other_given_name = personal and out[FIELD.first_word_high] < 0.5 < out[FIELD.last_word_high]
    if other_given_name or (out[FIELD.missing_numbers_low] > 0.6 and alike > 0.4):
        return LEVEL.conflict
    if out[FIELD.share_high] > 0.97 and out[FIELD.letters_high] > 0.5 and alike > 0.4:
        return LEVEL.contained
    if alike > 0.8 or (edits <= 1 and alike > 0.5):
        return LEVEL.close
    return LEVEL.unlike if alike < 0.2 else LEVEL.faint + int(alike > 0.4) + int(alike > 0.6)


@step
def _level_of_numbers(nearness: float, edits: int, out: np.ndarray) -> int:
    if nearness > 2:
        return LEVEL.partial + int(nearness > 3.2) + int(nearness > 4.5) + int(nearness > 6)
    if edits <= 1 and out[FIELD.letters_low] > 0.7:
        return LEVEL.conflict
    return LEVEL.faint if nearness > 1 else LEVEL.unlike


@step
def compare_field(
    left: Corpus,
    query: int,
    right: Corpus,
    candidate: int,
    fields: Fields,
    field: int,
    scales: Scales,
    holders: float,
    density: float,
    covered: np.ndarray,
    masks: np.ndarray,
    out: np.ndarray,
) -> int:
    """Fills the FIELD features but for `new_information`, and returns the LEVEL."""
    ours, theirs = fields.columns[field, 0], fields.columns[field, 1]
    span, other_span = _words_of(left.words, query, ours), _words_of(right.words, candidate, theirs)
    if span[0] == span[1] and other_span[0] == other_span[1]:
        return LEVEL.empty
    base, other_base = _words_of(left.words, query, 0)[0], _words_of(right.words, candidate, 0)[0]
    scale = np.float32(1 / (scales.max_idf * scales.left_weights[max(ours, 0)] + 1e-9))
    one = _coverage(left, span, covered[0], base, right.words, other_span, scale, scales.counts)
    scale = np.float32(1 / (scales.max_idf * scales.right_weights[max(theirs, 0)] + 1e-9))
    other = _coverage(right, other_span, covered[1], other_base, left.words, span, scale, scales.counts)
    _describe_words(one, other, out)
    if span[0] == span[1] or other_span[0] == other_span[1]:
        return LEVEL.one_sided

    ours, theirs = query * left.words.columns + ours, candidate * right.words.columns + theirs
    edits = _compare_letters(left.words, ours, right.words, theirs, masks, field, out)
    if one.words <= other.words:
        out[FIELD.within] = _within(left.words, span, right.words, other_span)
    else:
        out[FIELD.within] = _within(right.words, other_span, left.words, span)
    # Han characters that sound alike are spelt alike in ASCII.
    glyphs, other_glyphs = left.words.ideographs[ours], right.words.ideographs[theirs]
    if glyphs and other_glyphs:
        fewer = min(popcount(glyphs), popcount(other_glyphs))
        out[FIELD.other_ideographs] = 1 - popcount(glyphs & other_glyphs) / fewer
    log_holders = np.log(np.float32(holders))
    out[FIELD.crowd] = log_holders / 4
    if left.words.wholes[ours] == right.words.wholes[theirs] and not out[FIELD.other_ideographs]:
        out[FIELD.equal], out[FIELD.information] = 1, max(scales.log_rows - log_holders, 0) / 6
        return LEVEL.equal
    number, conflict = left.words.numbers[ours], right.words.numbers[theirs]
    if not np.isnan(number + conflict):
        nearness = _compare_numbers(number, conflict, density, scales.log_rows, out)
        if fields.measured[field]:
            return _level_of_numbers(nearness, edits, out)
    return _level_of_text(edits, fields.personal[field], out)


@step
def count_once(fields: Fields, features: np.ndarray, levels: np.ndarray, pair: int) -> np.float32:
    """Takes from each equal field what a rarer one that agrees has said already. Returns the sum left."""
    total = np.float32(0)
    for field in range(len(levels)):
        information = new = features[field, pair, FIELD.information]
        for other in range(len(levels) if information > 0 else 0):
            theirs = features[other, pair, FIELD.information]
            if theirs > information or (theirs == information and other < field):
                new = min(new, fields.residual[other, field] / np.float32(6))
        features[field, pair, FIELD.new_information] = new
        total += new + features[field, pair, FIELD.nearness]
    return total
