"""The lines of a text file, which may be compressed, or an error that says what the file holds instead."""

import codecs
import importlib
import io
import lzma
import re
import zlib
from collections.abc import Generator

from pgentity.local.formats import COMPRESSED, suffix
from pgentity_engine.protocol.errors import InputError

_SAVE = "Save it as CSV or Parquet."
_UNPACK = "Unpack it first."
#: How files begin that are mistaken for text, what they are, and what to do.
_SIGNATURES = [
    (rb"\x1f\x8b", "gzip data", "Give it a name that ends in .gz, or decompress it first."),
    (rb"BZh\d1AY&SY", "bzip2 data", "Give it a name that ends in .bz2, or decompress it first."),
    (rb"\xfd7zXZ", "xz data", "Give it a name that ends in .xz, or decompress it first."),
    (rb"\x28\xb5\x2f\xfd", "Zstandard data", _UNPACK),
    (rb"(?s).{257}ustar(\0|  \0)", "a tar archive", _UNPACK),
    (rb"PK\x03\x04", "a zip archive or a workbook", "Unpack an archive, and save a workbook as CSV."),
    (rb"\xd0\xcf\x11\xe0", "a workbook", _SAVE),
    (
        rb"PAR1\x15",
        "Parquet data",
        "Parquet is read from a file whose name ends in .parquet, and not from a pipe.",
    ),
    (rb"ARROW1\0", "Arrow data", _SAVE),
    (rb"SQLite format 3\0", "an SQLite database", _SAVE),
    (rb"%PDF-", "a PDF document", _SAVE),
]


def read_lines(name: str, encoding: str | None) -> Generator[str, None, None]:
    opener = importlib.import_module(COMPRESSED.get(suffix(name), "io"))
    with opener.open(name, "rb") as file:
        try:
            codec = codecs.lookup(encoding or "utf-8").name
            for signature, kind, hint in _SIGNATURES:
                if re.match(signature, file.peek(512)):
                    raise InputError(f'file "{name}" holds {kind}, not text', hint)
            yield from io.TextIOWrapper(file, "utf-8-sig" if codec == "utf-8" else codec, newline="")
        except LookupError:
            raise InputError(f'unknown encoding "{encoding}"', "Try utf-8, cp1252 or utf-16.") from None
        except UnicodeError:
            raise not_text(name, encoding) from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            # gzip and bz2 raise OSError for bad data, but only the system's own errors have a number.
            if getattr(error, "errno", None):
                raise
            raise InputError(f'file "{name}" is not whole {suffix(name)} data: {error}') from None


def not_text(name: str, encoding: str | None) -> InputError:
    return InputError(
        f'file "{name}" is not text in the encoding {encoding or "UTF-8"}',
        f"Save it as CSV UTF-8, or name its encoding, such as cp1252 or utf-16: --encoding {name}=cp1252",
    )
