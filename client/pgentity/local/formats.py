"""The kinds of file, known by their names, and what a reader of one provides."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any, Protocol

PARQUET = (".parquet", ".parq", ".pq")
_TEXT = (".csv", ".tsv", ".tab", ".psv", ".txt")
#: The module that opens each.
COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
UNSUPPORTED = (
    *(".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".json", ".jsonl", ".ndjson", ".feather"),
    *(".zip", ".zst", ".lz4", ".7z", ".tar", ".tgz"),
)
BATCH_ROWS = 10_000


class Batch(Protocol):
    #: Where each row is in the file.
    places: Sequence[int]

    def words(self, column: int) -> list[str]:
        """The values as a table's would read, with "" for none."""

    def raw(self, column: int) -> Sequence[Any]:
        """The values as they are in the file."""


class Reader(Protocol):
    names: list[str]
    #: The nearest PostgreSQL type of each column.
    types: list[str]
    #: The numbers of the columns that only label rows, and so are not compared by default.
    index_columns: Sequence[int]
    #: What a place in the file is called.
    unit: str

    def batches(self) -> Iterator[Batch]:
        """It may be read once only, as the file may be a pipe."""

    def close(self) -> None: ...


def suffix(name: str | PurePath) -> str:
    return PurePath(name).suffix.lower()


def content_suffix(name: str) -> str:
    """That of the file once it is decompressed."""
    return suffix(PurePath(name).stem if suffix(name) in COMPRESSED else name)


def looks_like_file(name: str) -> bool:
    """A table of such a name can be written with double quotes."""
    known = (*PARQUET, *_TEXT, *COMPRESSED, *UNSUPPORTED)
    return not name.endswith('"') and (suffix(name) in known or "/" in name)


def plain_heading(heading: str) -> str:
    """The same for headings that differ only in case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "_", heading.strip().casefold())
