"""What a running job knows of its surroundings."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.interval import Interval
from pgentity_engine.protocol.messages import Settings
from pgentity_engine.protocol.settings import defaults
from pgentity_engine.protocol.wire import Spool

T = TypeVar("T")


@dataclass
class Job:
    """A cancel kills a long job's worker, so jobs never poll for one."""

    settings: Settings = field(default_factory=defaults)
    #: Tells the user something at once. In SQL this is a NOTICE.
    notice: Callable[[str], None] = lambda message: None
    #: Where downloaded models go. None leaves the choice to Hugging Face.
    downloads: Path | None = None
    #: Takes every step of progress, for whoever lists the running jobs.
    on_progress: Callable[[str, int, int], None] = lambda activity, done, total: None
    #: Fails the job from another thread, when its own may never return.
    abort: Callable[[Error], None] = lambda error: None
    #: Names the error to give if a library ends the process from here on.
    on_exit: Callable[[Error], None] = lambda error: None
    _interval: Interval = field(default_factory=Interval)

    def spool(self) -> Spool:
        """For the job's own use, on the disk that holds the call's."""
        folder = self.downloads.parent if self.downloads else tempfile.gettempdir()
        return Spool.create(str(folder), self.settings["spool_mb"])

    def progress(self, activity: str, done: int, total: int) -> None:
        """Call this as often as is convenient: it gives a notice once in a few seconds."""
        self.on_progress(activity, int(done), int(total))
        if self._interval.passed():
            self.notice(f"{activity}: {done:,} of {total:,} ({done / max(total, 1):.0%})")

    def counted(self, activity: str, items: Iterable[T], total: int) -> Iterator[T]:
        """Yields the items, and reports progress as they go by."""
        for done, item in enumerate(items):
            self.progress(activity, done, total)
            yield item
