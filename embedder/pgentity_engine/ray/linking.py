"""Spreads link_table: each task links some of the texts, as a call of its own."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice

from pgentity_engine.core.call import Call
from pgentity_engine.linking import operations
from pgentity_engine.protocol.options import Distribution, parse_options
from pgentity_engine.protocol.requests import LinkRequest
from pgentity_engine.ray import executor_for
from pgentity_engine.ray.spools import Frames

# Linking this much text takes about as long as blocking a row.
_BYTES_A_ROW = 10


def link(call: Call[LinkRequest]) -> None:
    def rows() -> int:
        """One text cannot be shared out."""
        alone = len(next(call.input.batches("source.key"), ())) <= 1
        return 0 if alone else sum(map(len, call.input.frames("source.text"))) // _BYTES_A_ROW

    distribute = parse_options(Distribution, call.request["options"]).distribute
    with executor_for(call, distribute, rows, models=[call.request["linker"]], neural=True) as executor:
        if executor.is_local:
            operations.link(call)
            return
        sizes = operations.part_sizes(call)
        done = executor.map(partial(_link_part, call), _parts(call, sizes))
        for _ in call.job.counted("linking parts of the table", done, len(sizes)):
            pass


def _parts(call: Call[LinkRequest], sizes: list[int]) -> Iterator[Frames]:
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


def _link_part(call: Call[LinkRequest], part: Frames) -> None:
    def fetch(digest: str) -> None:
        for chunk in call.input.frames(digest):
            part.write(digest, chunk)

    operations.link(replace(call, input=part, fetch=fetch))
