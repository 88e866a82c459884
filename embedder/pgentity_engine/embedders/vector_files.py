"""Checks that a fastText file holds all that its header promises. Each check raises ValueError.

fastText never notices the end of a .bin file. It takes a missing matrix for zeros, and goes on reading a
word that was cut short until memory runs out.
"""

import mmap
import struct
from pathlib import Path
from typing import BinaryIO

_MAGIC = 793712314
_MOST_DIMENSIONS = 4096
_CENTROIDS = 256


def read_vec_header(file: BinaryIO) -> tuple[int, int]:
    """The number of words, and of dimensions."""
    header = file.readline(100).split()
    if len(header) != 2 or not all(map(bytes.isdigit, header)) or not 0 < int(header[1]) <= _MOST_DIMENSIONS:
        raise ValueError("its first line is not the number of words and the number of dimensions")
    return int(header[0]), int(header[1])


def require_whole_vec(path: Path) -> None:
    with path.open("rb") as file:
        (promised, dimensions), count, last = read_vec_header(file), 0, b""
        for line in filter(bytes.strip, file):
            count, last = count + 1, line
    if count < promised:
        raise ValueError(f"it is cut short: its first line promises {promised:,} words, and it has {count:,}")
    if len(last.split()) <= dimensions:
        raise ValueError("it is cut short in its last line")


def require_whole_bin(path: Path) -> None:
    """Steps over each part that FastText::saveModel writes."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        cursor = _Cursor(data)
        if cursor.read("i4x") != (_MAGIC,):
            raise ValueError("it is not a fastText model")
        (dimensions,) = cursor.read("i52x")
        entries, pruned = cursor.read("i16xq")
        for _ in range(entries):
            cursor.skip_entry()
        cursor.skip(8 * max(pruned, 0))
        (quantised,) = cursor.read("?")
        cursor.skip_matrix(quantised, dimensions)
        (output_quantised,) = cursor.read("?")
        cursor.skip_matrix(quantised and output_quantised, dimensions)


class _Cursor:
    def __init__(self, data: mmap.mmap) -> None:
        self.data, self.place = data, 0

    def skip(self, size: int) -> None:
        if not 0 <= size <= len(self.data) - self.place:
            raise ValueError("it is cut short or damaged")
        self.place += size

    def read(self, layout: str) -> tuple[int, ...]:
        start = self.place
        self.skip(struct.calcsize(f"<{layout}"))
        return struct.unpack_from(f"<{layout}", self.data, start)

    def skip_entry(self) -> None:
        """A word up to its NUL, then its count and its type."""
        self.skip(self.data.find(b"\0", self.place) - self.place)
        self.skip(10)

    def skip_matrix(self, quantised: int, dimensions: int) -> None:
        if quantised:
            has_norms, rows, columns, codes = self.read("?qqi")
            self._skip_codes(codes)
            if has_norms:
                self._skip_codes(rows)
        else:
            rows, columns = self.read("qq")
            self.skip(4 * rows * columns)
        if columns != dimensions:
            raise ValueError("it is damaged")

    def _skip_codes(self, count: int) -> None:
        """Bytes, and the product quantiser that decodes them."""
        self.skip(count)
        (dimensions,) = self.read("i12x")
        self.skip(4 * _CENTROIDS * dimensions)
