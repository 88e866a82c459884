"""How a time is taken, and how the times are shown."""

import gc
import sys
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

from bench.harness import print_header, print_row

INTERFACES = {"sql": "SQL", "sqlalchemy": "SQLAlchemy", "dbt": "dbt", "files": "files", "dsn": "`--dsn`"}
_ONCE_SECONDS, _BUDGET_SECONDS, _MOST_RUNS = 1.5, 0.4, 25


class Time(NamedTuple):
    seconds: float = 0.0
    name: str = ""
    #: The part of `seconds` that was not run, but scaled up from a sample.
    unrun: float = 0.0
    #: The part that is left with no reading and no writing.
    bare: float | None = None

    def __str__(self) -> str:
        mark = "~" * (self.unrun > 0)
        return mark + _figure(self.seconds) + (f" ({mark}{_figure(self.bare)})" if self.bare else "")


def _figure(seconds: float) -> str:
    amount, unit = (seconds, "s") if seconds >= 1 else (1000 * seconds, "ms")
    return f"{amount:.{2 if amount < 1 else 1 if amount < 100 else 0}f} {unit}"


def once(work: Callable[[], object], name: str = "") -> Time:
    """`work` may return a Time, to tell of its `unrun` and `bare` parts."""
    # Or whatever makes many objects would pay for collecting over all that this process holds.
    gc.freeze()
    started = perf_counter()
    said = work()
    said = said if isinstance(said, Time) else Time()
    return said._replace(seconds=perf_counter() - started + said.unrun, name=name)


def total(name: str, *times: Time) -> Time:
    return Time(sum(it.seconds for it in times), name, sum(it.unrun for it in times))


def median(times: list[Time]) -> Time:
    return sorted(times, key=lambda it: it.seconds)[len(times) // 2]


def typical(run: Callable[[], Time]) -> Time:
    """One run of what is slow. Of what is quick, the median of some runs after the first."""
    if (first := run()).seconds > _ONCE_SECONDS:
        return first
    times = [run()]
    while sum(it.seconds for it in times) < _BUDGET_SECONDS and len(times) < _MOST_RUNS:
        times.append(run())
    return median(times)


class Results:
    def __init__(self) -> None:
        #: By interface, call and size: our time and the peer's.
        self.times: dict[str, dict[str, dict[str, tuple[Time, Time]]]] = {it: {} for it in INTERFACES}

    def add(self, interface: str, call: str, size: str, ours: Time, peer: Time) -> None:
        self.times[interface].setdefault(call, {})[size] = ours, peer
        print(f"{interface}, {size}, {call}: {ours}; {peer.name}: {peer}", file=sys.stderr)

    def functions(self) -> set[str]:
        return {call.split("`")[1] for call in self.times["sql"]}

    def show(self) -> None:
        sizes = sorted({size for calls in self.times.values() for it in calls.values() for size in it})[::-1]
        for interface, calls in self.times.items():
            if calls:
                titles = (title for size in sizes for title in (size, "peer", "ratio"))
                print_header(INTERFACES[interface], "peer", *titles)
            for call, times in calls.items():
                peers = " / ".join(dict.fromkeys(times[size][1].name for size in sizes if size in times))
                print_row(call, peers, *(cell for size in sizes for cell in _cells(times.get(size))))


def _cells(times: tuple[Time, Time] | None) -> tuple[object, ...]:
    if not times:
        return "", "", ""
    ratio = times[0].seconds / times[1].seconds
    return *times, f"**{ratio:.2f}**" if ratio > 1 else f"{ratio:.{2 + (ratio < 0.01)}f}"
