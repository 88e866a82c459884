"""Mention detection: finds the names in a text, and gives each its candidates and its features."""

import math
import zlib
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass
from operator import itemgetter

from pgentity_engine.linking.catalogue.aliases import LOWER_CASE, OwnCounts, case_of
from pgentity_engine.linking.mentions.candidates import CandidateFinder, Candidates
from pgentity_engine.linking.text.tables import MAX_NAME, Document, Span
from pgentity_engine.linking.text.words import FUNCTION_WORDS, Words, acronym_of, key_of, letters_of

#: The layouts of `Mention.shape` and `Mention.usage`.
SHAPE_FEATURES = """found lower_case upper_case starts_lower text_has_case opens_sentence after_capitals
    before_capitals opens_longer ends_longer also_in_lower_case everyday one_word length repeats candidates
    is_alias after_name_and_comma before_comma_and_name""".split()  # noqa: SIM905
NAME_USAGE_FEATURES = ["seen", "linked", "link_probability"]
_shape_of = itemgetter(*SHAPE_FEATURES)
#: The share of aliases that training hides when only the document in hand is known to use them.
_HIDDEN_SHARE = 0.7


@dataclass(slots=True)
class Mention:
    span: Span
    #: The first word, and the one after the last.
    first: int
    last: int
    key: str
    #: Whether the caller marked this span, and whether it is found without being marked.
    given: bool
    found: bool
    candidates: Candidates
    #: Whether it is one everyday word, with no capital but what a sentence begins with.
    ordinary: bool = False
    #: Whether it ends a longer run of capitalised words that is no known name, here or elsewhere.
    ends_longer: bool = False
    shape: tuple[float, ...] = ()
    #: How often labelled documents hold the name, and how often they link it.
    usage: tuple[float, ...] = ()


@dataclass
class ParsedDocument:
    """A text and its mentions, in order."""

    document: Document
    words: Words
    mentions: list[Mention]
    #: What the text's own labels added to the alias table, which its features must leave out.
    own: OwnCounts | None


class MentionFinder:
    def __init__(self, candidates: CandidateFinder, vocabulary: Container[str]) -> None:
        """`vocabulary` holds everyday words, which are never taken for misspellings."""
        self.candidates, self.aliases, self.vocabulary = candidates, candidates.aliases, vocabulary
        # In lower case, these were seen often in labelled text and hardly ever linked.
        linked, seen = self.aliases.linked[:, LOWER_CASE], self.aliases.seen[:, LOWER_CASE]
        self._ordinary = linked + 0.1 < 0.02 * (seen + 1)

    def read(self, document: Document, leave_one_out: bool = False) -> ParsedDocument:
        """Names found beside a document's own spans are kept too: they are evidence about those spans.

        Training asks to `leave_one_out`: to read as if the alias table lacked this document's labels.
        """
        words = Words(document.text)
        runs = list(_capitalised_runs(words))
        found = self._find(words, runs)
        # A span that is labelled twice is still one mention.
        given = {span.place: span for span in document.spans}
        places = [(span, *_words_under(words, span)) for span in given.values()]
        taken = {word for _, first, last in places for word in range(first, last)}
        for first, last in found:
            if taken.isdisjoint(range(first, last)):
                places.append((Span(words.starts[first], words.ends[last - 1]), first, last))
        mentions = []
        long_forms: dict[str, tuple[str, ...]] = {}
        for span, first, last in sorted(places):
            name = span.looked_up or words.text[span.start : span.end]
            key = key_of(name)
            hidden = self._hidden_row(key, span.entity) if leave_one_out else None
            candidates = self.candidates.find(name, long_forms.get(letters_of(key), ()), hidden)
            if first < last and len(candidates.entities):
                still_known = hidden is None or len(self.aliases.names.rows(key)) > 1
                is_found = ((first, last) in found and still_known) or bool(span.looked_up)
                # Nobody would mark a span that a weak label calls no name.
                is_given = span.place in given and not (span.source and span.entity < 0)
                mentions.append(Mention(span, first, last, key, is_given, is_found, candidates))
                for short in _short_forms(key):
                    long_forms[short] = tuple(dict.fromkeys((key, *long_forms.get(short, ()))))[:2]
        own = self.aliases.own_counts(document, words) if leave_one_out else None
        self._describe(words, mentions, runs, own)
        return ParsedDocument(document, words, mentions, own)

    def _find(self, words: Words, runs: list[tuple[int, int]]) -> set[tuple[int, int]]:
        """Aliases, near spellings of them, acronyms and short forms. Of two that overlap, the longer."""
        spans = {
            (first, last)
            for number, first, last in self.aliases.names.matches(words)
            if self._may_be_name(words, number, first, last)
        }
        covered = {word for first, last in spans for word in range(first, last)}
        rare = [
            (word, word + 1)
            for word, key in enumerate(words.keys)
            if len(key) > 4 and word not in covered and key not in self.vocabulary and key.isalpha()
            if words.written[word].lower() not in self.vocabulary
        ]
        for first, last in {*rare, *(run for run in runs if run[1] - run[0] > 1)} - spans:
            short_enough = words.ends[last - 1] - words.starts[first] <= MAX_NAME
            if short_enough and self.candidates.is_misspelling(" ".join(words.keys[first:last])):
                spans.add((first, last))

        chosen, taken = {}, set[int]()
        by_length = sorted((words.starts[first] - words.ends[last - 1], first, last) for first, last in spans)
        for _, first, last in by_length:
            if taken.isdisjoint(range(first, last)):
                taken.update(range(first, last))
                chosen[first] = last

        shortened: set[str] = set()
        for word, (written, key) in enumerate(zip(words.written, words.keys, strict=True)):
            if word in chosen:
                shortened.update(_short_forms(" ".join(words.keys[word : chosen[word]])))
            elif written[0].isupper() and word not in taken:
                is_acronym = len(key) > 2 and written.isupper() and key in self.aliases.acronyms.numbers
                if is_acronym or (key in shortened and (written.isupper() or key not in FUNCTION_WORDS)):
                    chosen[word] = word + 1
        return set(chosen.items())

    def _may_be_name(self, words: Words, number: int, first: int, last: int) -> bool:
        written = words.text[words.starts[first] : words.ends[last - 1]]
        if written.islower() and self._ordinary[number]:
            return False
        if all(key in FUNCTION_WORDS or not key[0].isalnum() for key in words.keys[first:last]):
            # `US` and `The Who` can be names, and so can `It` in the middle of a sentence.
            telling = written[1:] if words.opens_sentence(first) else written
            return telling != telling.lower()
        return len(written) <= MAX_NAME

    def _hidden_row(self, key: str, entity: int) -> int | None:
        """An alias that one document alone uses would be unknown in a new text.

        Hiding it teaches the model to use near spellings. A count of 1 may be real, or only a default.
        """
        aliases = self.aliases
        for row in aliases.names.rows(key) if entity >= 0 else ():
            if aliases.names.entities.values[row] == entity:
                _, plain, whole = self.candidates.title(entity)
                alone = aliases.documents[row] == 1 and aliases.counts[row] <= 1
                drawn = aliases.counts[row] == 0 or zlib.crc32(key.encode()) < _HIDDEN_SHARE * 2**32
                return row if alone and drawn and key not in (plain.key, whole.key) else None
        return None

    def _describe(
        self, words: Words, mentions: list[Mention], runs: list[tuple[int, int]], own: OwnCounts | None
    ) -> None:
        """How each mention is written, here and elsewhere in the text. The encoder may not see case."""
        in_lower_case = {written for written in words.written if written.islower()}
        uses = Counter(mention.key for mention in mentions)
        exact = {(mention.first, mention.last) for mention in mentions}
        starts, ends = {first for first, _ in exact}, {last for _, last in exact}
        # `Walsh` is no town in a text that also has `Arch Walsh`.
        unknown = [run for run in runs if run[1] - run[0] > 1 and run not in exact]
        in_unknown = {word for run in unknown for word in range(*run)}
        opens_unknown = {words.keys[first] for first, _ in unknown}
        ends_unknown = {words.keys[last - 1] for _, last in unknown}
        has_case = not words.text.islower()
        for mention in mentions:
            first, last, key = mention.first, mention.last, mention.key
            written = words.text[mention.span.start : mention.span.end]
            seen = linked = 0
            if (number := self.aliases.names.numbers.get(key)) is not None:
                occurrence = number, case_of(written)
                seen = self.aliases.seen[occurrence] - bool(own and occurrence in own.seen)
                linked = self.aliases.linked[occurrence] - bool(own and occurrence in own.linked)
            opens = words.opens_sentence(first)
            mention.ordinary = (written[0].lower() + written[1:] if opens else written) in self.vocabulary
            mention.ends_longer = words.keys[last - 1] in ends_unknown
            shape = {
                "found": mention.found,
                "lower_case": written.islower(),
                "upper_case": written.isupper(),
                "starts_lower": written[0].islower(),
                "text_has_case": has_case,
                "opens_sentence": opens,
                "after_capitals": first in in_unknown and first - 1 in in_unknown,
                "before_capitals": last - 1 in in_unknown and last in in_unknown,
                "opens_longer": words.keys[first] in opens_unknown,
                "ends_longer": mention.ends_longer,
                "also_in_lower_case": written.lower() in in_lower_case,
                "everyday": written.lower() in self.vocabulary,
                "one_word": last - first == 1,
                "length": math.log(len(written)) - 2,
                "repeats": math.log(uses[key]) / 2,
                "candidates": math.log(len(mention.candidates.entities)) / 2,
                "is_alias": max(mention.candidates.rows.tolist()) >= 0,
                "after_name_and_comma": first - 1 in ends and words.keys[first - 1] == ",",
                "before_comma_and_name": last + 1 in starts and words.keys[last] == ",",
            }
            mention.shape = _shape_of(shape)
            mention.usage = math.log1p(seen) / 2, math.log1p(linked) / 2, (2 * linked - seen) / (seen + 1)


def _words_under(words: Words, span: Span) -> tuple[int, int]:
    return bisect_right(words.ends, span.start), bisect_left(words.starts, span.end)


def _capitalised_runs(words: Words) -> Iterator[tuple[int, int]]:
    first = last = 0
    for word, written in enumerate(words.written):
        if written[0].isupper() and words.keys[word] not in FUNCTION_WORDS:
            if word != last or (word and "\n" in words.gap(word)):
                if first < last:
                    yield first, last
                first = word
            last = word + 1
    if first < last:
        yield first, last


def _short_forms(key: str) -> list[str]:
    """What a name of several words may be called once it has been given: an end of it, or its initials."""
    if len(parts := key.split()) < 2:
        return []
    ends = [part for part in (parts[0], parts[-1]) if len(part) > 2 and part not in FUNCTION_WORDS]
    return [*ends, acronym] if (acronym := acronym_of(key)) else ends
