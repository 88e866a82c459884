"""Has the encoder read the sentences of passages, while the caller's thread gets on with other work."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import TypeVar

from pgentity_engine.linking.mentions.passages import Passage
from pgentity_engine.linking.model.encoder import Encoder, Pending, Tokens

T = TypeVar("T")

#: A mention sees this many tokens on each side, counting its own first and last.
WINDOW = 12
#: The encoder is given about this many sentences at once, so that it can group them by length.
_SENTENCES_PER_READ = 400


@dataclass
class Encoded:
    """A passage as tokens. Only the sentences that hold a mention get vectors."""

    passage: Passage
    tokens: list[Tokens]
    #: For each mention: its sentence, and its first and last token there.
    places: list[tuple[int, int, int]]
    #: By sentence: how many tokens are left out after its first, and the vectors of the rest.
    vectors: dict[int, tuple[int, Pending]]


def encoded(passages: Iterable[Passage], encoder: Encoder) -> Iterator[Encoded]:
    """Keeps one group ahead, so the encoder has work while names are found and candidates are scored."""
    with ThreadPoolExecutor(encoder.threads) as threads:
        earlier: list[Encoded] = []
        for group in grouped(passages, lambda passage: len(passage.sentences), _SENTENCES_PER_READ):
            started = _start(group, encoder, threads)
            yield from earlier
            earlier = started
        yield from earlier


def grouped(items: Iterable[T], weigh: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Each group ends with the item that takes its weight to the limit."""
    group, weight = [], 0
    for item in items:
        group.append(item)
        if (weight := weight + weigh(item)) >= limit:
            yield group
            group, weight = [], 0
    if group:
        yield group


def _start(passages: list[Passage], encoder: Encoder, threads: Executor) -> list[Encoded]:
    texts = [sentence for passage in passages for sentence in passage.sentences]
    encodings = iter(encoder.tokenizer.encode_batch(texts))
    reads, homes, extracts = [], [], []
    for passage in passages:
        own = [next(encodings) for _ in passage.sentences]
        reads.append(read := Encoded(passage, [tuple(encoding.ids or [0]) for encoding in own], [], {}))
        for sentence, places in groupby(passage.places, itemgetter(0)):
            tokens = read.tokens[sentence]
            # The mark that ends a sentence has no offsets, and would break their order.
            starts, ends = zip(*own[sentence].offsets[:-1] or [(0, 0)], strict=True)
            low, high = len(tokens), 0
            for _, start, end in places:
                first = min(bisect_right(ends, max(start, 0)), len(tokens) - 1)
                last = max(first, bisect_left(starts, end) - 1)
                read.places.append((sentence, first, last))
                low, high = min(low, first + 1 - WINDOW), max(high, last + WINDOW)
            # What no mention sees is left out, apart from the marks for the start and the end.
            skipped = max(low - 1, 0)
            homes.append((read, sentence, skipped))
            extracts.append(tokens[:1] + tokens[1 + skipped : high] + tokens[high:][-1:])
    for (read, sentence, skipped), vectors in zip(homes, encoder.read(extracts, threads), strict=True):
        read.vectors[sentence] = skipped, vectors
    return reads
