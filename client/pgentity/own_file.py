"""A file that pgentity writes: whole or not at all, and never over one that it did not make.

A CSV file has no room for a mark, so the digest of each file written is noted in the cache folder. That also
protects a result in which somebody has since made notes.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from pgentity.platforms import cache_folder
from pgentity_engine.protocol.errors import InputError


class OwnFile:
    """Checks at once, so that a refusal comes before the long job."""

    def __init__(self, path: Path, inputs: Sequence[str | None] = ()) -> None:
        self.path = path
        self._note = cache_folder() / "written" / hashlib.sha256(bytes(path.resolve())).hexdigest()
        if not path.parent.is_dir():
            raise InputError(f"there is no folder {path.parent}")
        if not os.access(path.parent, os.W_OK | os.X_OK):
            raise InputError(f"cannot write in the folder {path.parent}")
        if any(name and Path(name).resolve() == path.resolve() for name in inputs):
            raise InputError(f"{path} cannot be both an input and the output")
        self._require_ours()

    def _require_ours(self) -> None:
        if not os.path.lexists(self.path):
            return
        hint = "Name another file, or delete this one."
        if self.path.is_symlink() or not self.path.is_file() or not self._note.exists():
            raise InputError(f"{self.path} exists, and pgentity did not make it", hint)
        if self._note.read_text() != _digest(self.path):
            raise InputError(f"{self.path} has changed since pgentity wrote it", hint)

    @contextmanager
    def writing(self, mode: int = 0o666) -> Iterator[IO[bytes]]:
        scratch = self.path.with_name(f".pgentity-{os.urandom(8).hex()}")
        try:
            with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                if self.path.exists():
                    shutil.copymode(self.path, scratch)
                yield file
                file.flush()
                os.fsync(file.fileno())
            digest = _digest(scratch)
            self._require_ours()
            os.replace(scratch, self.path)
        finally:
            scratch.unlink(missing_ok=True)
        # Without the note, the worst that follows is a refusal.
        with suppress(OSError):
            self._note.parent.mkdir(parents=True, exist_ok=True)
            self._note.write_text(digest)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
