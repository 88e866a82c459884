"""A timer that keeps a loop from reporting its progress at every step."""

from time import monotonic

from pgentity_engine.protocol import settings


class Interval:
    def __init__(self, seconds: float | None = None) -> None:
        """By default, the time between two notices of progress."""
        self._seconds = settings.PROGRESS_SECONDS if seconds is None else seconds
        self._started = monotonic()

    def passed(self) -> bool:
        """Whether the interval is over. If so, the next one starts."""
        if passed := monotonic() - self._started >= self._seconds:
            self._started = monotonic()
        return passed
