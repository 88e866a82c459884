"""What passes between a caller and the engine: short JSON messages on a socket, and bulk data in spools."""

from __future__ import annotations

import json
import os
import socket
import sys

from pgentity_engine import __version__
from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.settings import how_to_raise

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
    from typing import Any

#: Separates the values of a record.
SEPARATOR = "\x1f"
#: `json.dumps` with no escapes for letters, which a database in SQL_ASCII could not read.
to_json = json.JSONEncoder(ensure_ascii=False).encode

# A message is its length and its JSON. A frame is the lengths of its name and its payload, and then those.
_INT, _LONG = 4, 8
_MOST_FILES = 3
# Written as the byte 0xFF, which no UTF-8 text holds.
_NULL = "\udcff"
# A server that cannot write its log of changes stops, so a large spool leaves it this much of the disk.
_RESERVE_BYTES, _RESERVE_SHARE = 1 << 30, 0.05
_SMALL_SPOOL = 1 << 20


def send(peer: socket.socket, message: Mapping[str, object], files: Sequence[int] = ()) -> None:
    """Sends one of those in messages.py, and with it any open files."""
    body = json.dumps(message).encode()
    whole = _packed(len(body)) + body
    rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, b"".join(map(_packed, files)))] if files else []
    # In one write, so that a process which is killed leaves no half of a message before the pool's own.
    if rest := whole[peer.sendmsg([whole], rights) :]:
        peer.sendall(rest)


def receive(peer: socket.socket) -> tuple[Any, list[int]]:
    """Waits for one message and its files. Raises ConnectionError if the peer has gone, even in mid-word."""
    start, rights, _, _ = peer.recvmsg(_INT, socket.CMSG_LEN(_MOST_FILES * _INT))
    files = [file for _, _, packed in rights for file in memoryview(packed).cast("i")]
    body = _read(peer, _unpacked(start + _read(peer, _INT - len(start))))
    try:
        return json.loads(body.decode()), files
    except ValueError:
        raise ConnectionResetError("the peer broke off a message") from None


def require_version(callers: str) -> None:
    if callers != __version__:
        raise Error(
            f"the extension's files are of pgentity {callers}, but its engine is {__version__}",
            "Run pgentity install, and then ALTER EXTENSION pgentity UPDATE on a new connection.",
            "55000",
        )


def _packed(number: int, size: int = _INT) -> bytes:
    return number.to_bytes(size, sys.byteorder)


def _unpacked(data: bytes) -> int:
    return int.from_bytes(data, sys.byteorder)


def _read(peer: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (part := peer.recv(size - len(data))):
            raise ConnectionResetError("the peer closed the connection")
        data += part
    return data


class ModelHeader:
    """What is written to a spool beside the chunks of a trained model."""

    def __init__(self, digest: str, format: int | str) -> None:
        self.digest, self.format = digest, int(format)

    def write(self, spool: Spool) -> None:
        spool.write_strings("model.about", [self.digest, str(self.format)])

    @classmethod
    def read(cls, spool: Spool) -> ModelHeader:
        return cls(*spool.strings("model.about"))


class Spool:
    """Named frames in a file that has no name, so that a crash leaves nothing behind.

    A name may repeat: a column is written a batch at a time, and read back whole or in those batches.
    """

    def __init__(self, file: int, most_mb: int = 0) -> None:
        self.file, self._most_mb = file, most_mb
        #: The size of each payload by its start, for each name, as far as the file has been `_listed`.
        self._payloads: dict[str, dict[int, int]] = {}
        self._listed = 0

    @classmethod
    def create(cls, folder: str, most_mb: int = 0) -> Spool:
        path = os.path.join(folder, f"spool.{os.urandom(8).hex()}")
        file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
        os.unlink(path)
        return cls(file, most_mb)

    def __del__(self) -> None:
        os.close(self.file)

    def size(self) -> int:
        return os.fstat(self.file).st_size

    def write(self, name: str, payload: bytes | memoryview) -> None:
        label = name.encode()
        self._require_room(len(payload))
        header = _packed(len(label)) + _packed(len(payload), _LONG) + label
        try:
            written = os.writev(self.file, [header, payload])
            while written < len(header) + len(payload):
                written += os.write(self.file, (header + payload)[written:])
        except OSError as error:
            raise Error(f"could not write to pgentity's spool: {error.strerror}", sqlstate="53100") from None

    def _require_room(self, more: int) -> None:
        if (size := self.size() + more) < _SMALL_SPOOL:
            return
        if self._most_mb and size > self._most_mb << 20:
            message = f"the job needs more than spool_mb ({self._most_mb:,} MB) of disk"
            raise Error(message, how_to_raise("spool_mb"), "53100")
        disk = os.fstatvfs(self.file)
        free, whole = disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize
        if free - more < min(_RESERVE_BYTES, whole * _RESERVE_SHARE):
            message = f"pgentity's spool would fill its disk, which has {free >> 20:,} MB left"
            raise Error(message, "Free some space, or run the job in parts.", "53100")

    def holds(self, name: str) -> bool:
        self._list()
        return name in self._payloads

    def frames(self, name: str, only: Container[int] | None = None) -> Iterator[bytes]:
        """The frames of that name, or `only` some, counted from 0."""
        self._list()
        for number, (start, size) in enumerate(list(self._payloads.get(name, {}).items())):
            if only is None or number in only:
                yield os.pread(self.file, size, start)

    def _list(self) -> None:
        """Finds the frames that have been added, by any process. Two threads may both do so."""
        offset = self._listed
        while header := os.pread(self.file, _INT + _LONG, offset):
            label = os.pread(self.file, _unpacked(header[:_INT]), offset + len(header))
            start, size = offset + len(header) + len(label), _unpacked(header[_INT:])
            self._payloads.setdefault(label.decode(), {})[start] = size
            offset = self._listed = start + size

    def write_strings(self, name: str, strings: Iterable[str | None]) -> None:
        """Appends a batch to a column. PostgreSQL's text cannot hold the NUL that ends each string."""
        values: list[Any] = [*strings, ""]
        try:
            ended = "\0".join(values)
        except TypeError:
            ended = "\0".join([_NULL if value is None else value for value in values])
        self.write(name, ended.encode(errors="surrogateescape"))

    def batches(self, name: str, only: Container[int] | None = None) -> Iterator[list[Any]]:
        """A column as it was written: lists of strings, with None for NULL."""
        for frame in self.frames(name, only):
            strings = frame.decode(errors="surrogateescape").split("\0")[:-1]
            yield [None if string == _NULL else string for string in strings] if b"\xff" in frame else strings

    def strings(self, name: str) -> list[Any]:
        """A whole column. One that was never written is empty."""
        return [string for batch in self.batches(name) for string in batch]
