"""Bar and line charts as inline SVG. Colours come from the page's style sheet."""

import math
from collections.abc import Callable, Sequence
from html import escape
from typing import NamedTuple

_WIDTH, _HEIGHT = 480, 210
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 466, 12, 170
_MOST_LABELS = 11


class Axis(NamedTuple):
    """A vertical axis. `share` is how far up a value is, from 0 to 1."""

    ticks: Sequence[tuple[float, str]]
    share: Callable[[float], float]

    def y(self, value: float) -> float:
        return round(_BOTTOM - self.share(value) * (_BOTTOM - _TOP), 1)


def logarithmic(highest: float) -> Axis:
    """Starts below 1, so that a count of 1 has a bar."""
    top = max(math.ceil(math.log10(max(highest, 1))), 1)
    ticks = [(10**power, _short(10**power)) for power in range(top + 1)]
    return Axis(ticks, lambda value: (math.log10(value) + 0.3) / (top + 0.3) if value else 0)


def linear(highest: float) -> Axis:
    unit = 10 ** max(math.floor(math.log10(max(highest, 1) / 4)), 0)
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 4 >= highest)
    steps = max(math.ceil(highest / step), 1)
    return Axis(
        [(step * tick, _short(step * tick)) for tick in range(steps + 1)],
        lambda value: value / (step * steps),
    )


def percentage(lowest: float) -> Axis:
    """Ends at 100%, where the differences that matter are."""
    step = next(size for size in (1, 2, 5, 10, 25) if 100 - 4 * size <= 100 * lowest)
    start = 100 - 4 * step
    ticks = [(percent / 100, f"{percent}%") for percent in range(start, 101, step)]
    return Axis(ticks, lambda value: (100 * value - start) / (4 * step))


def bars(
    name: str, x_title: str, labels: Sequence[str], series: dict[str, Sequence[tuple[int, str]]], edges: bool
) -> str:
    """Counts on a log scale. A series is a CSS class, and a count and a tooltip for each slot.

    With `edges`, the labels stand between the slots, and there is one more of them.
    """
    slots = len(labels) - edges
    axis = logarithmic(max((count for values in series.values() for count, _ in values), default=1))
    slot = (_RIGHT - _LEFT) / max(slots, 1)
    width = min(slot * 0.84 / len(series), 56)
    marks = [
        f'<rect class="{kind}" x="{_LEFT + slot * (at + 0.5) + width * (nth - len(series) / 2):.1f}"'
        f' y="{axis.y(count)}" width="{width:.1f}" height="{_BOTTOM - axis.y(count):.1f}">'
        f"<title>{escape(tip)}</title></rect>"
        for nth, (kind, values) in enumerate(series.items())
        for at, (count, tip) in enumerate(values)
        if count
    ]
    places = [_LEFT + slot * (at + (0 if edges else 0.5)) for at in range(len(labels))]
    return _frame(name, x_title, axis, [*zip(places, labels, strict=True)], marks)


def line(name: str, x_title: str, axis: Axis, points: Sequence[tuple[int, float, str]]) -> str:
    """A point is x, y and a tooltip, in order of x."""
    first, span = points[0][0], max(points[-1][0] - points[0][0], 1)
    xs = [round(_LEFT + 14 + (x - first) / span * (_RIGHT - _LEFT - 28), 1) for x, _, _ in points]
    path = " ".join(f"{x},{axis.y(y)}" for x, (_, y, _) in zip(xs, points, strict=True))
    radius = 4 if len(points) < 30 else 2
    marks = [f'<polyline points="{path}"/>'] + [
        f'<circle cx="{x}" cy="{axis.y(y)}" r="{radius}"><title>{escape(tip)}</title></circle>'
        for x, (_, y, tip) in zip(xs, points, strict=True)
    ]
    return _frame(
        name, x_title, axis, [(x, str(point[0])) for x, point in zip(xs, points, strict=True)], marks
    )


def _frame(name: str, x_title: str, axis: Axis, labels: list[tuple[float, str]], marks: list[str]) -> str:
    parts = [f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(name)}">']
    for value, text in axis.ticks:
        y = axis.y(value)
        parts.append(f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{y}" y2="{y}"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y + 4}" text-anchor="end">{text}</text>')
    for x, text in labels[:: math.ceil(len(labels) / _MOST_LABELS) or 1]:
        parts.append(f'<text x="{x:.1f}" y="{_BOTTOM + 16}" text-anchor="middle">{escape(text)}</text>')
    middle = (_LEFT + _RIGHT) / 2
    parts.append(f'<text x="{middle}" y="{_HEIGHT - 5}" text-anchor="middle">{escape(x_title)}</text>')
    return "".join([*parts, *marks, "</svg>"])


def _short(number: int) -> str:
    unit, suffix = next(
        unit
        for unit in ((10**9, "G"), (10**6, "M"), (1000, "k"), (1, ""))
        if unit[0] <= number or not unit[1]
    )
    return f"{number / unit:g}{suffix}"
