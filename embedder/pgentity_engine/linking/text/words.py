"""Splits text into words, and spells names in the one form under which they are looked up."""

import re
from functools import lru_cache

import regex
from rapidfuzz.distance import LCSseq

from pgentity_engine.core.text import fold

# In these scripts any letter can start a name, so each is a word.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー]"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
# Punctuation is kept, to tell `C++` from `C`. Dashes count as spaces.
_WORD = regex.compile(rf"(?V1){_LETTER}[{_LETTER}\p{{M}}]*|[^\s\p{{Pd}}\p{{Cf}}\p{{Cc}}]\p{{M}}*")
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+|[!-,.-~]")
_FOLDABLE = regex.compile(rf"(?V1){_LETTER}|\p{{P}}")
_QUALIFIER = re.compile(r"\s+\(.*\)$|,\s.*$")
_ENDING = re.compile(r"(?<=[a-z]{3})(ies|ians?|ists?|isms?|ical|ing|ic|al|ed|es|s|e|y|a)\b")

_SENTENCE_ENDS = frozenset(".!?。")
FUNCTION_WORDS = frozenset(
    """a about after all also an and any are as at be been but by can could de did do does for from had has
    have he her here him his how i if in into is it its me more most my no not of off on one only or other
    our out over s she so some such t than that the their them then there these they this those to too under
    up us was we were what when where which while who why will with would you your""".split()  # noqa: SIM905
)


class Words:
    """A text's words, as written and as keys, with their offsets in characters."""

    def __init__(self, text: str) -> None:
        matches = list((_ASCII_WORD if text.isascii() else _WORD).finditer(text))
        self.text = text
        self.written = [match[0] for match in matches]
        self.starts = [match.start() for match in matches]
        self.ends = [match.end() for match in matches]
        self.keys = [_word_key(word) for word in self.written]

    def __len__(self) -> int:
        return len(self.keys)

    def gap(self, word: int) -> str:
        """What lies between a word and the one before."""
        return self.text[self.ends[word - 1] : self.starts[word]]

    def opens_sentence(self, word: int) -> bool:
        if word == 0 or "\n" in self.gap(word):
            return True
        # The stop after an initial or after `St` ends nothing.
        shortened = word > 1 and len(before := self.written[word - 2]) <= 2 and before.istitle()
        return self.keys[word - 1] in _SENTENCE_ENDS and not shortened


def _word_key(word: str) -> str:
    return word.lower() if word.isascii() else _folded(word)


@lru_cache(maxsize=1 << 16)
def _folded(word: str) -> str:
    # Spelling out Chinese would merge the many names that sound alike.
    return (fold(word).replace(" ", "") if _FOLDABLE.match(word) else "") or word


def key_of(name: str) -> str:
    """A name without its case, accents and dashes: `Saint-Étienne` gives `saint etienne`."""
    if name.isascii():
        return " ".join(_ASCII_WORD.findall(name.lower()))
    return " ".join(map(_word_key, _WORD.findall(name)))


def plain_title(title: str) -> str:
    """`Dunkirk (film)` and `Dunkirk, Indiana` both give `Dunkirk`."""
    return _QUALIFIER.sub("", title) or title


def letters_of(key: str) -> str:
    """A key without spaces or punctuation, so that `u . s .` and `us` compare equal."""
    return "".join(filter(str.isalnum, key))


def stems_of(key: str) -> list[str]:
    """A key's words, less punctuation and common English endings."""
    return [word for word in _ENDING.sub("", key).split() if word.isalnum() and word != "s"]


def abbreviates(short: list[str], full: list[str]) -> bool:
    """Whether one name's words are cut or squeezed from the other's, as in `mt vernon` and `lake co`."""
    return len(short) == len(full) and all(map(_shortens, short, full))


def _shortens(word: str, whole: str) -> bool:
    return (
        word[0] == whole[0]
        and word[-1] in (whole[-1], whole[len(word) - 1 : len(word)])
        and LCSseq.similarity(word, whole) == len(word)
    )


def acronym_of(key: str) -> str:
    """The initials of a name of several words, or '' for any other name."""
    initials = "".join(word[0] for word in key.split() if word.isalpha() and word not in FUNCTION_WORDS)
    return initials if 2 <= len(initials) <= 8 and initials.isascii() else ""
