"""What stands in for a call's spools where there is no file."""

from collections.abc import Container, Iterable, Iterator
from typing import Any

from pgentity_engine.protocol.wire import Spool

Frame = tuple[str, bytes]


class Frames(Spool):
    """A spool in memory."""

    def __init__(self, frames: Iterable[Frame] = ()) -> None:
        self._frames: list[tuple[str, Any]] = list(frames)

    def __del__(self) -> None:
        pass

    def write(self, name: str, payload: bytes | memoryview) -> None:
        self._frames.append((name, bytes(payload)))

    def frames(self, name: str, only: Container[int] | None = None) -> Iterator[bytes]:
        named = enumerate(frame for label, frame in self._frames if label == name)
        return (self._read(frame) for number, frame in named if only is None or number in only)

    def _read(self, frame: Any) -> bytes:
        return frame

    def take(self) -> list[Frame]:
        """Empties it."""
        taken, self._frames = self._frames, []
        return taken
