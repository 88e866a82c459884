"""What pgentity's functions need of a database connection and of the engine."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from pgentity_engine.protocol.wire import Spool
from pgentity_plpython.backend.reply import Reply
from pgentity_plpython.models import Model


class Session(Protocol):
    #: Those of `pgentity_engine.protocol.settings`.
    settings: dict[str, Any]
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
        operation: str,
        arguments: dict[str, Any],
        inputs: Spool,
        *,
        quick: bool = False,
        models: Sequence[Model] = (),
    ) -> Reply:
        """Performs an engine operation. `quick` promises that it is over in a moment, once warm."""
