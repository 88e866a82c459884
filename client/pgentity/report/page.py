"""Lays out the report. It has no script and loads nothing, and all text from the database is escaped."""

import re
from collections import Counter
from html import escape
from importlib.resources import files
from typing import Any

from pgentity.report import charts, evidence
from pgentity_engine import __version__
from pgentity_engine.core.text import fold

_GROUPS = {
    "likely": ("Likely matches", "A sample of the pairs that score {0} or more."),
    "borderline": ("Borderline", "The pairs that score nearest to {0}."),
    "false": ("False matches", "They score {0} or more, and are not among the true pairs."),
    "underrated": ("Underrated", "True pairs that are candidates, and score below {0}."),
    "missed": ("Misses", "True pairs that are not among the candidates."),
    "unmatched": ("Possible misses", "Rows whose best candidate scores below {0}, with that candidate."),
}
_SIZES = (1, 2, 3, 4, 9, 29, 99)
_LONGEST_SHOWN = 240
_WORD = re.compile(r"(\w+)")

Facts = dict[str, Any]


def render(facts: Facts) -> str:
    name, tables = escape(facts["name"]), [f"<b>{escape(table)}</b>" for table in facts["tables"] or ()]
    about = "Candidate pairs"
    if tables:
        about += f" within {tables[0]}" if facts["same_table"] else f" from {tables[0]} to {tables[1]}"
    if facts["gold"]:
        about += f", judged by <b>{escape(facts['gold'])}</b>"
    cards = _scores(facts) + _by_k(facts) + _weights(facts) + _clusters(facts)
    return frame(name, about, f'{_figures(facts)}\n<div class="charts">{cards}</div>\n{_examples(facts)}')


def frame(name: str, about: str, body: str) -> str:
    """A whole page. Like every part of one, its arguments are HTML."""
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{name} · pgentity report</title>
<style>{files("pgentity.report").joinpath("page.css").read_text("utf-8")}</style></head>
<body><header><h1>{name}</h1><p>{about}.</p></header><main>
{body}
</main><footer>Made by pgentity {__version__}. This page holds values from the tables.</footer></body></html>
"""


def _figures(facts: Facts) -> str:
    likely, least = facts["likely"], f"{facts['min_score']:g}"
    figures = {"pairs": f"{facts['pairs']:,}", f"score {least} or more": f"{likely:,}"}
    if facts["gold"] and likely:
        figures["of those are true"] = f"{facts['likely_matches'] / likely:.1%}"
    if facts["gold"] and facts["by_k"]:
        k, _, recall = facts["by_k"][-1]
        figures[f"recall at k = {k}"] = f"{recall:.1%}"
    figures["clusters of two or more"] = f"{sum(count for size, count in facts['clusters'] if size > 1):,}"
    figures["rows in the largest"] = f"{max((size for size, _ in facts['clusters']), default=0):,}"
    return tiles(figures)


def tiles(figures: dict[str, str]) -> str:
    each = (f"<div><dt>{title}</dt><dd>{value}</dd></div>" for title, value in figures.items())
    return f'<dl id="figures">{"".join(each)}</dl>'


def folder(anchor: str, title: str, note: str, examples: str) -> str:
    return (
        f'<details id="{anchor}" open><summary><h2>{title}</h2> {note}</summary>'
        f'<div class="examples">{examples}</div></details>'
    )


def card(anchor: str, title: str, note: str, body: str = "") -> str:
    return f'<section id="{anchor}"><h2>{title}</h2><p>{note}</p>{body}</section>'


def _scores(facts: Facts) -> str:
    bins, found = facts["bins"], {row["bin"]: row for row in facts["scores"]}
    series: dict[str, Any] = {"plain": [], "true": []}
    for at in range(bins):
        row, span = found.get(at, {"pairs": 0, "matches": 0}), f"{at / bins:g} to {(at + 1) / bins:g}"
        others = row["pairs"] - row["matches"]
        series["plain"].append((others, f"{span}: {others:,} {'other ' * bool(facts['gold'])}pairs"))
        series["true"].append((row["matches"], f"{span}: {row['matches']:,} true pairs"))
    note = "Pairs, on a log scale."
    if facts["gold"]:
        note += ' <span class="key true">true</span> <span class="key plain">other</span>'
    else:
        del series["true"]
    labels = [f"{at / bins:g}" for at in range(bins + 1)]
    return card("scores", "Scores", note, charts.bars("Pairs by score", "score", labels, series, edges=True))


def _by_k(facts: Facts) -> str:
    if not (rows := facts["by_k"]):
        return card("pairs", "Pairs and recall against k", "No pair has a rank.")
    counts = [(k, count, f"k = {k}: {count:,} pairs") for k, count, _ in rows]
    chart = charts.line("Pairs against k", "k", charts.linear(rows[-1][1]), counts)
    pairs = card("pairs", "Pairs against k", "The pairs of rank k or better.", chart)
    if rows[0][2] is None:
        return card("recall", "Recall against k", "These scores give no estimate. Use --gold.") + pairs
    recalls = [(k, recall, f"k = {k}: {recall:.1%}") for k, _, recall in rows]
    chart = charts.line("Recall against k", "k", charts.percentage(rows[0][2]), recalls)
    if facts["gold"]:
        return card("recall", "Recall against k", "The share of the true pairs found.", chart) + pairs
    note = "From the scores, and only of the matches in this table. Use --gold to measure it."
    return card("recall", "Estimated recall against k", note, chart) + pairs


def _column_name(entry: Facts) -> str:
    names = dict.fromkeys(entry[field] for field in ("left_column", "right_column") if field in entry)
    return escape(" / ".join(names))


def _weights(facts: Facts) -> str:
    if not facts["columns"]:
        why = "The tables have none of the example rows." if facts["tables"] else "Use --left and --right."
        return card("weights", "Column weights", why)
    sides = ["left"] if facts["same_table"] else ["left", "right"]
    rows = []
    for entry in facts["columns"]:
        cells = (
            "<td></td>"
            if (weight := entry.get(f"{side}_weight")) is None
            else f'<td><span class="bar" style="width:{weight * 70:.0f}%"></span>{weight:.2f}</td>'
            for side in sides
        )
        rows.append(f"<tr><th>{_column_name(entry)}</th>{''.join(cells)}</tr>")
    head = "".join(f"<th>{side}</th>" for side in sides) if len(sides) > 1 else "<th>weight</th>"
    table = f"<table><thead><tr><th>column</th>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    return card("weights", "Column weights", "What the default method learns from these tables.", table)


def _clusters(facts: Facts) -> str:
    counts: Counter[int] = Counter()
    for size, count in facts["clusters"]:
        counts[next((at for at, most in enumerate(_SIZES) if size <= most), len(_SIZES))] += count
    labels = [
        str(b) if b == a + 1 else f"{a + 1}–{b}" for a, b in zip((0, *_SIZES), _SIZES, strict=False)
    ] + [f"{_SIZES[-1] + 1}+"]
    labels = labels[: max([4, *counts]) + 1]
    values = [(counts[at], f"size {label}: {counts[at]:,} clusters") for at, label in enumerate(labels)]
    chart = charts.bars("Clusters by size", "rows in the cluster", labels, {"plain": values}, edges=False)
    return card("clusters", "Cluster sizes", "Clusters from cluster_pairs, on a log scale.", chart)


def _examples(facts: Facts) -> str:
    legend = "In the examples, a <mark>marked</mark> word is one that the other row lacks."
    if any(example.get("terms") for examples in facts["examples"].values() for example in examples):
        legend += (
            ' The bars are evidence <span class="key for">for</span> and'
            ' <span class="key against">against</span> a match, in bits, and add up to the score.'
            " Each bit doubles the odds, and the line is even odds."
        )
    sections = [f"<p>{legend}</p>"]
    for group, examples in facts["examples"].items():
        title, note = (text.format(facts["min_score"]) for text in _GROUPS[group])
        cards = "".join(_example(facts, example) for example in examples) or "<p>There are none.</p>"
        sections.append(folder(group, title, note, cards))
    return "\n".join(sections)


def _example(facts: Facts, example: Facts) -> str:
    score, rank = example["score"], example["rank"]
    caption = "not a candidate" if rank is None else "no score" if score is None else f"score {score:.3f}"
    caption += f", rank {rank}" if rank else ""
    if facts["gold"]:
        kind = "true" if example["is_match"] else "plain"
        caption += f' <span class="key {kind}">{"true" if example["is_match"] else "not true"}</span>'
    keys = "".join(
        f"<th>{escape(example[end])}{' (gone)' if example.get(side, True) is None else ''}</th>"
        for side, end in (("left", "l"), ("right", "r"))
    )
    left, right, rows = example.get("left") or {}, example.get("right") or {}, []
    for entry in facts["columns"]:
        one, other = left.get(entry.get("left_column"), ""), right.get(entry.get("right_column"), "")
        if one or other:
            cells = f'<td dir="auto">{_marked(one, right)}</td><td dir="auto">{_marked(other, left)}</td>'
            rows.append(f"<tr><th>{_column_name(entry)}</th>{cells}</tr>")
    chart = evidence.chart(example["terms"], score) if example.get("terms") else ""
    return (
        f"<article><table><caption>{caption}</caption><thead><tr><th>key</th>{keys}</tr></thead>"
        f"<tbody>{''.join(rows)}</tbody></table>{chart}</article>"
    )


def _marked(value: str, other: dict[str, str]) -> str:
    """Marks the words that the other row lacks."""
    theirs = set(map(fold, _WORD.findall(" ".join(other.values()))))
    parts = _WORD.split(value[:_LONGEST_SHOWN])
    marked = (
        f"<mark>{escape(part)}</mark>" if at % 2 and fold(part) not in theirs else escape(part)
        for at, part in enumerate(parts)
    )
    return "".join(marked) + "…" * (len(value) > _LONGEST_SHOWN)
