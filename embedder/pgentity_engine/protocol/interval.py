"""Keeps a loop from speaking at every step."""

from __future__ import annotations

from time import monotonic

from pgentity_engine.protocol import settings


class Interval:
    def __init__(self, seconds: float | None = None) -> None:
        """By default, the time between two notices of progress."""
        self._seconds = settings.PROGRESS_SECONDS if seconds is None else seconds
        self._started = monotonic()

    def passed(self) -> bool:
        """If so, the next one starts."""
        if passed := monotonic() - self._started >= self._seconds:
            self._started = monotonic()
        return passed
