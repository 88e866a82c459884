"""Cuts the input of link_table into parts."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice

from pgentity_engine.core.call import Call
from pgentity_engine.ray.spools import Frames

_PART_CHARACTERS = 250_000


def part_sizes(call: Call) -> list[int]:
    """The number of texts in each part. A part, if cut again, is one part."""
    counts, size = [0], 0
    for text in chain.from_iterable(call.input.batches("source.text")):
        if size >= _PART_CHARACTERS:
            counts.append(size := 0)
        counts[-1] += 1
        size += len(text or "") + 1
    return counts


def parts(call: Call, sizes: list[int]) -> Iterator[Frames]:
    """Each part's texts, with their mentions. Those of no text go with the last, to be reported."""
    columns = [f"mentions.{name}" for name in call.request["tables"].get("mentions", ())]
    mentions = defaultdict(list)
    for row in zip(*map(call.input.strings, columns), strict=True):
        mentions[row[columns.index("mentions.document_id")]].append(row)
    source = {name: chain.from_iterable(call.input.batches(name)) for name in ("source.key", "source.text")}
    for number, size in enumerate(sizes, 1):
        part = Frames()
        for name, values in source.items():
            part.write_strings(name, islice(values, size))
        owners = list(mentions) if number == len(sizes) else part.strings("source.key")
        rows = [row for owner in owners for row in mentions.pop(owner, ())]
        for place, column in enumerate(columns):
            part.write_strings(column, (row[place] for row in rows))
        yield part
