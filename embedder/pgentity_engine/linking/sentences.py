"""Has the encoder read the sentences of passages, while the caller's thread gets on with other work."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from pgentity_engine.linking.encoder import Encoder, Pending, Tokens
from pgentity_engine.linking.passages import Passage

T = TypeVar("T")

#: The encoder is given about this many sentences at once, so that it can group them by length.
_SENTENCES_PER_READ = 400


@dataclass
class Encoded:
    """A passage as tokens. Only the sentences that hold a mention get vectors."""

    passage: Passage
    tokens: list[Tokens]
    #: For each mention: its sentence, and its first and last token there.
    places: list[tuple[int, int, int]]
    vectors: dict[int, Pending]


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
    encodings = iter(encoder.tokenizer.encode_batch([text for it in passages for text in it.sentences]))
    reads, wanted = [], []
    for passage in passages:
        own = [next(encodings) for _ in passage.sentences]
        read = Encoded(passage, [tuple(encoding.ids or [0]) for encoding in own], [], {})
        edges = {}
        for sentence, start, end in passage.places:
            if sentence not in edges:
                wanted.append((read, sentence))
                # The mark that ends a sentence has no offsets, and would break their order.
                edges[sentence] = list(zip(*own[sentence].offsets[:-1] or [(0, 0)], strict=True))
            starts, ends = edges[sentence]
            first = min(bisect_right(ends, max(start, 0)), len(read.tokens[sentence]) - 1)
            read.places.append((sentence, first, max(first, bisect_left(starts, end) - 1)))
        reads.append(read)
    vectors = encoder.read([read.tokens[sentence] for read, sentence in wanted], threads)
    for (read, sentence), vector in zip(wanted, vectors, strict=True):
        read.vectors[sentence] = vector
    return reads
