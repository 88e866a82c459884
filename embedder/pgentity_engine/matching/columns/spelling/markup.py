"""Undoes HTML entities and LaTeX, before text is folded."""

import re
from html import unescape
from html.entities import html5

_ENTITY = re.compile(r"&(?:amp;)*(#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z][A-Za-z0-9]{1,10};)")
_LETTERS = r"ss|ae|AE|oe|OE|aa|AA|[oOlLij]"
# An accent is dropped and not composed, as folding would drop it next.
_LATEX = re.compile(
    rf"""
    \{{\\(?: ["'`^~=.]\ ?|[cvuHkrdb][ ]|[cvuHkrdb](?=\{{) ) \{{? \\?([A-Za-z]) \}}? \}}
    | \\["'`^~=.cvuHkrdb] \{{ \\?([A-Za-z]) \}}
    | \\(?<=[A-Za-z]\\) ["'`^~] ([AEINOUYaeinouy])
    | \{{\\({_LETTERS})\}} | \\({_LETTERS})\{{\}}
    | \\(?:text(?:it|bf|sc|tt|rm)|emph|math(?:rm|bf|it|cal)|mbox)(?=\{{)()
    | \{{(?<![\w\\]\{{)([A-Z]+)\}}(?=[a-z])
    """,
    re.VERBOSE,
)


def without_markup(text: str) -> str:
    if "&" in text:
        text = _ENTITY.sub(_character, text)
    if "\\" in text or "{" in text:
        text = _LATEX.sub(lambda found: found[found.lastindex or 0], text)
    return text


def _character(entity: re.Match[str]) -> str:
    # `unescape` drops control characters, so it never makes a SEPARATOR.
    name = entity[1]
    return unescape("&" + name) if name[0] == "#" else html5.get(name) or html5.get(name.lower(), entity[0])
