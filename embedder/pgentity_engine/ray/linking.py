"""Spreads link_table: each task links some of the texts, as a call of its own."""

from dataclasses import replace
from functools import partial

from pgentity_engine.core.call import Call
from pgentity_engine.linking import operations
from pgentity_engine.linking.parts import part_sizes, parts
from pgentity_engine.protocol.options import Distribution, parse_options
from pgentity_engine.ray import executor_for
from pgentity_engine.ray.spools import Frames

# Linking this much text takes about as long as blocking a row.
_BYTES_A_ROW = 10


def link(call: Call) -> None:
    def rows() -> int:
        """One text cannot be shared out."""
        alone = len(next(call.input.batches("source.key"), ())) <= 1
        return 0 if alone else sum(map(len, call.input.frames("source.text"))) // _BYTES_A_ROW

    options = parse_options(Distribution, call.request.get("options", {}))
    with executor_for(
        call, options.distribute, rows, models=[call.request["linker"]], neural=True
    ) as executor:
        if executor.is_local:
            operations.link(call)
            return
        sizes = part_sizes(call)
        done = executor.map(partial(_link_part, call), parts(call, sizes))
        for _ in call.job.counted("linking parts of the table", done, len(sizes)):
            pass


def _link_part(call: Call, part: Frames) -> None:
    def fetch(digest: str) -> None:
        for chunk in call.input.frames(digest):
            part.write(digest, chunk)

    operations.link(replace(call, input=part, fetch=fetch))
