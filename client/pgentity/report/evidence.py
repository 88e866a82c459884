"""The evidence for one pair, as a waterfall: each term's bar starts where the one before it ended."""

import math
from collections.abc import Sequence
from html import escape
from itertools import accumulate

#: A term and its bits. An infinite one settles the pair alone.
Term = tuple[str, float]

# Scores are shown to three places.
_SAME_SCORE = 0.0005


def chart(terms: Sequence[Term], score: float | None) -> str:
    """`score` is the one in the table of pairs, which the tables may no longer give."""
    terms = [term for term in terms if math.isinf(term[1])][:1] or sorted(terms, key=_order)
    ends = [*accumulate((max(-1e9, min(bits, 1e9)) for _, bits in terms), initial=0.0)]
    low, span = min(ends), max(ends) - min(ends) or 1

    def row(kind: str, name: str, start: float, stop: float, bits: float) -> str:
        left, width = (min(start, stop) - low) / span, abs(stop - start) / span
        return (
            f'<li class="{kind}"><span dir="auto">{escape(name)}</span><span class="track">'
            f'<span class="zero" style="left:{-low / span:.1%}"></span>'
            f'<span class="step" style="left:{left:.1%};width:{width:.1%}"></span>'
            f'</span><data value="{bits}">{_signed(bits)}</data></li>'
        )

    rows = [
        row("for" if bits >= 0 else "against", name, start, stop, bits)
        for (name, bits), start, stop in zip(terms, ends, ends[1:], strict=False)
    ]
    total = sum(bits for _, bits in terms)
    probability = (1 + math.tanh(total * math.log(2) / 2)) / 2
    rows.append(row("total", f"score {probability:.3f}", 0, ends[-1], total))
    stale = score is not None and abs(score - probability) > _SAME_SCORE
    note = "<p>The pair was scored on other rows, or with other arguments.</p>" * stale
    return f'<ol class="evidence" aria-label="Evidence in bits">{"".join(rows)}</ol>{note}'


def _order(term: Term) -> int:
    """From what is known before the rows are read, to what is known after."""
    return {"(prior)": -1, "(rivals)": 1}.get(term[0], 0)


def _signed(bits: float) -> str:
    return f"{bits:+.1f}".replace("inf", "\N{INFINITY}").replace("-", "\N{MINUS SIGN}")
