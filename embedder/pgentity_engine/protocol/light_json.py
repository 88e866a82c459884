"""JSON by the standard library's C core alone.

The `json` package imports `re`, `enum` and more, which would cost every new connection 10 ms.
"""

from __future__ import annotations

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Decoding:
    """What `json.JSONDecoder` tells the scanner. There are no hooks."""

    strict, parse_int, parse_float, parse_constant = True, int, float, float

    def __getattr__(self, hook: str) -> None:
        return None


_scan = _json.make_scanner(_Decoding())  # type: ignore[arg-type]


def loads(text: str) -> Any:
    """For text that starts with a value, as that of `dumps` and of PostgreSQL's jsonb does."""
    try:
        return _scan(text, 0)[0]
    except (StopIteration, SystemError):  # The latter, as the scanner's own error is in the `json` package.
        raise ValueError("not valid JSON") from None


def dumps(value: Any, ensure_ascii: bool = False) -> str:
    """By default with no escapes for letters, which a database in SQL_ASCII could not read."""
    quote = _json.encode_basestring_ascii if ensure_ascii else _json.encode_basestring
    encode = _json.make_encoder(None, _refuse, quote, None, ": ", ", ", False, False, True)
    return "".join(encode(value, 0))


def _refuse(value: object) -> None:
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")
