"""Results: those of the engine, and rows that are made in the backend."""

from __future__ import annotations

import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pgentity_engine.protocol.wire import Spool


class SpooledReply:
    """A Reply, read from the output of an operation."""

    def __init__(self, spool: Spool) -> None:
        self.spool = spool
        self.summary: Any = json.loads(next(spool.frames("summary")))

    def rows(self) -> Iterator[list[str]]:
        return self.spool.batches("rows")


def as_row(*values: Any) -> list[str | None]:
    return [None if value is None else str(value) for value in values]
