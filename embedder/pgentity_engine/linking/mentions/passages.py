"""Cuts a text into sentences, which the encoder reads, and passages, whose mentions inform each other."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from pgentity_engine.linking.mentions.finder import Mention, ParsedDocument

#: A document with more mentions is cut into equal passages, which keeps the time linear.
MAX_MENTIONS = 256
_FEWEST_WORDS, _MOST_WORDS = 8, 60
_MOST_CHARACTERS = 600


@dataclass
class Passage:
    parsed: ParsedDocument
    mentions: list[Mention]
    sentences: list[str]
    #: For each mention: its sentence, and its start and end in that sentence's characters.
    places: list[tuple[int, int, int]]


def passages_of(parsed: ParsedDocument) -> Iterator[Passage]:
    words, mentions = parsed.words, parsed.mentions
    if not mentions:
        return
    cuts = _cuts(parsed)
    homes = [bisect_right(cuts, mention.first) - 1 for mention in mentions]
    count = -(-len(mentions) // MAX_MENTIONS)
    for part in range(count):
        low, high = len(mentions) * part // count, len(mentions) * (part + 1) // count
        first = homes[low] if part else 0
        last = max(homes[high], homes[high - 1] + 1) if high < len(mentions) else len(cuts) - 1
        starts = [words.starts[word] for word in cuts[first:last]]
        sentences = [
            words.text[start : min(words.ends[after - 1], start + 2 * _MOST_CHARACTERS)]
            for start, after in zip(starts, cuts[first + 1 : last + 1], strict=True)
        ]
        places = [
            (home - first, mention.span.start - starts[home - first], mention.span.end - starts[home - first])
            for mention, home in zip(mentions[low:high], homes[low:high], strict=True)
        ]
        yield Passage(parsed, mentions[low:high], sentences, places)


def _cuts(parsed: ParsedDocument) -> list[int]:
    """The first word of each sentence, and then the number of words. A short sentence joins the next."""
    words = parsed.words
    inside = {word for mention in parsed.mentions for word in range(mention.first + 1, mention.last)}
    cuts = [0]
    for word in range(1, len(words)):
        size = word - cuts[-1]
        full = size >= _MOST_WORDS or words.starts[word] - words.starts[cuts[-1]] > _MOST_CHARACTERS
        if full or (size >= _FEWEST_WORDS and words.opens_sentence(word) and word not in inside):
            cuts.append(word)
    return [*cuts, len(words)]
