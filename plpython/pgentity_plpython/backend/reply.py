"""The finished result of an engine operation. The worker that made it is free by now."""

from __future__ import annotations

import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pgentity_engine.protocol.wire import Spool


class Reply:
    def __init__(self, spool: Spool) -> None:
        self.spool = spool
        self.summary: Any = json.loads(next(spool.frames("summary")))

    def rows(self) -> Iterator[list[str]]:
        """Batches of rows, each as one array literal a column."""
        return self.spool.batches("rows")


def as_row(*values: Any) -> list[str | None]:
    """One row of a result that is made in the backend."""
    return [None if value is None else str(value) for value in values]
