"""The everyday sentences that synthetic examples are built from."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

#: One entry in this many is kept out of training, for calibration.
HELD_OUT_EVERY = 6
#: The kind of an entity whose description does not say. Its sentences suit anything.
ANY_KIND = 0


@dataclass
class Kind:
    """A coarse type, such as person or place, which an entity is given from its description."""

    #: Words that give an entity this kind when its description has them, and words that texts use near it.
    keywords: list[str]
    cues: list[str]
    #: Typical names, of one word each.
    names: list[str]
    #: Whether names of this kind keep their capitals in the middle of a sentence.
    proper: bool
    #: In each, `{}` stands for a name of this kind.
    sentences: list[str]


@dataclass
class Templates:
    kinds: list[Kind]
    #: Sentences that name nothing.
    plain: list[str]
    #: Phrases that can begin and end any sentence.
    openers: list[str]
    closers: list[str]
    #: Sentences around a description, and around a few words on a topic.
    describing: list[str]
    topical: list[str]
    #: Longer names that hold a name, `{}`, and mean something else.
    longer_names: list[str]
    #: Names that a catalogue is unlikely to have.
    strangers: list[str]


@cache
def load_templates() -> Templates:
    book = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    kinds = []
    for kind in book.pop("kinds").values():
        keywords, cues, names = (kind[field].split() for field in ("keywords", "cues", "names"))
        kinds.append(Kind(keywords, cues, names, kind["proper"], _entries(kind["sentences"])))
    return Templates(kinds, **{name: _entries(lines) for name, lines in book.items()})


def _entries(lines: str) -> list[str]:
    return lines.replace("|", "\n").splitlines()
