"""Lays out the report on a linker: its slices, its errors by bucket, and examples of each."""

from html import escape

from pgentity.report.page import Facts, card, folder, frame, tiles

_BUCKETS = {
    "granularity": ("Granularity", "The linker preferred something broader or narrower."),
    "numerical": ("Numerical", "A number tells the two titles apart."),
    "multi_hop": ("Multi-hop", "The right entity is two edges away from another in the text."),
    "exact_match": ("Exact match", "The mention is the right entity's whole title."),
    "missing_candidate": ("Missing candidate", "The right entity was not considered. Add it, or an alias."),
    "abstained": (
        "Abstained",
        "The right entity came first, but the linker doubted that the name means any.",
    ),
    "not_found": ("Not found", "The linker saw no name at exactly this span."),
    "spurious": ("Spurious", "The linker made a link where the labels have none."),
    "other": ("Other", "Wrong choices that fit no other bucket."),
}


def render(facts: Facts) -> str:
    about = (
        f"Version {facts['version']} of this linker, on <b>{escape(facts['documents'])}</b>,"
        f" judged by <b>{escape(facts['mentions'])}</b>."
        f" {'It was given the spans' if facts['spans_given'] else 'It had to find the spans'}"
    )
    whole, buckets = facts["slices"][0], {name: facts["buckets"][name] for name in _BUCKETS}
    buckets = {name: bucket for name, bucket in buckets.items() if bucket["examples"]}
    figures = {
        "labelled mentions": f"{whole['mentions']:,}",
        "precision": _percent(whole["precision"]),
        "recall": _percent(whole["recall"]),
        "F1": _percent(whole["f1"]),
        "errors": f"{sum(bucket['counts']['all'] for bucket in buckets.values()):,}",
    }
    slices = [row for row in facts["slices"] if row is whole or row["mentions"] or row["links"]]
    examples = (
        folder(name, *_BUCKETS[name], "".join(map(_example, bucket["examples"])))
        for name, bucket in buckets.items()
    )
    body = [tiles(figures), _slices(slices), _buckets(buckets, slices), *examples]
    return frame(escape(facts["name"]), about, "\n".join(body))


def _percent(ratio: float | None) -> str:
    return "–" if ratio is None else f"{ratio:.1%}"


def _table(head: str, rows: list[str]) -> str:
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<div class="wide"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'


def _slices(slices: list[Facts]) -> str:
    rows = [
        f'<th dir="auto">{escape(row["slice"])}</th><td>{row["mentions"]:,}</td>'
        f"<td>{_percent(row['precision'])}</td><td>{_percent(row['recall'])}</td>"
        f'<td class="chart"><span class="bar" style="width:{70 * (row["f1"] or 0):.0f}%"></span>'
        f"{_percent(row['f1'])}</td>"
        for row in slices
    ]
    head = '<th>slice</th><th>mentions</th><th>precision</th><th>recall</th><th class="chart">F1</th>'
    note = "Head, torso, tail and unseen go by how many labels training had of an entity."
    return card("slices", "Slices", note, _table(head, rows))


def _buckets(buckets: dict[str, Facts], slices: list[Facts]) -> str:
    if not buckets:
        return card("buckets", "Errors by bucket", "There are none.")
    head = "".join(f'<th><a href="#{name}">{_BUCKETS[name][0]}</a></th>' for name in buckets)
    rows = [
        f'<th dir="auto">{escape(row["slice"])}</th>'
        + "".join(f"<td>{bucket['counts'].get(row['slice'], 0):,}</td>" for bucket in buckets.values())
        for row in slices
    ]
    note = "linker_errors returns them all as rows."
    return card("buckets", "Errors by bucket", note, _table(f"<th>slice</th>{head}", rows))


def _example(example: Facts) -> str:
    before, mention, after = (escape(example[part]) for part in ("before", "mention", "after"))
    score = f" <small>· score {example['score']:.2f}</small>" if example["link"] else ""
    entries = {
        "label": _entity(example["label"], "nothing in the catalogue"),
        "linked to": _entity(example["link"], "nothing") + score,
        "document": escape(example["document"]),
        "slices": escape(", ".join(example["slices"])),
    }
    listed = "".join(f"<dt>{title}</dt><dd>{value}</dd>" for title, value in entries.items())
    text = f'<blockquote dir="auto">{before}<mark>{mention}</mark>{after}</blockquote>'
    return f"<article>{text}<dl>{listed}</dl></article>"


def _entity(entity: Facts | None, otherwise: str) -> str:
    if not entity:
        return f"<small>{otherwise}</small>"
    details = escape(" · ".join([*entity["neighbours"], entity["id"]]))
    return f"<b><bdi>{escape(entity['title'])}</bdi></b> <small>{details}</small>"
