"""What pgentity's functions need of a database connection and of the engine.

A backend is one Session, and the command line is another. Backends import this only to check types.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from pgentity_engine.protocol.messages import Settings
from pgentity_engine.protocol.requests import Operation, Request, Summary
from pgentity_engine.protocol.wire import Spool


class Reply(Protocol[Summary]):
    """The finished result of an engine operation. The worker that made it is free by now."""

    spool: Spool
    summary: Summary

    def rows(self) -> Iterator[list[str]]:
        """Batches of rows, each as one array literal a column."""


class Fetchable(Protocol):
    """A stored model, which the engine asks for if it does not have it open."""

    @property
    def digest(self) -> str: ...

    def chunks(self, session: "Session") -> Iterator[bytes]: ...


class Session(Protocol):
    settings: Settings
    #: Whether the call may write. If not, all its statements see one snapshot.
    writes: bool

    def query(self, sql: str, *parameters: str | bytes | None) -> list[dict[str, Any]]:
        """Runs a statement on the catalogues, as the caller. $1, $2 and so on are text, or else bytea."""

    def on_tables(self, sql: str, *parameters: str | bytes | None) -> list[dict[str, Any]]:
        """Like `query`, under the caller's search_path, which their names, views and triggers may need."""

    def batches(self, sql: str, size: int = ...) -> Iterator[list[dict[str, Any]]]:
        """Streams the rows of a query on tables. All streams up to the next `run` share a snapshot."""

    def notice(self, message: str) -> None: ...

    def spool(self) -> Spool:
        """An empty spool, for the input of an operation."""

    def run(
        self,
        operation: Operation[Request, Summary],
        request: Request,
        inputs: Spool,
        *,
        quick: bool = False,
        models: Sequence[Fetchable] = (),
    ) -> Reply[Summary]:
        """Performs an engine operation. `quick` promises that it is over in a moment, once warm."""
