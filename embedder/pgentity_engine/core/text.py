"""Unicode-aware folding, shared by everything that compares text."""

import re
import unicodedata

from anyascii import anyascii

_NON_ASCII = re.compile(r"[^\x00-\x7f]+")


class _Spellings(dict[int, str]):
    def __missing__(self, code: int) -> str:
        # anyascii names emoji between colons, and has no spelling for a few letters, which stay as they are.
        letter = chr(code)
        self[code] = anyascii(letter) or (letter if letter.isalnum() else "")
        return self[code]


_SPELLINGS = _Spellings()


def _spell(run: re.Match[str]) -> str:
    return unicodedata.normalize("NFC", run[0]).translate(_SPELLINGS)


def fold(text: str) -> str:
    """Lower-case ASCII for any script: `Öser` gives `oser`, `Москва` `moskva`. The length may change."""
    return (text if text.isascii() else _NON_ASCII.sub(_spell, text)).lower()
