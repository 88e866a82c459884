"""An embedder holds only a fingerprint of the pretrained files that it goes on reading."""

import hashlib
from pathlib import Path

import numpy as np

from pgentity_engine.core.stored import unpack_strings
from pgentity_engine.protocol.errors import Error


def fingerprint(paths: list[Path]) -> str:
    """Tells files of many gigabytes apart at once, from their sizes and 64 evenly spaced samples."""
    digest = hashlib.sha256()
    for path in paths:
        size = path.stat().st_size
        digest.update(str(size).encode())
        with path.open("rb") as file:
            for sample in range(64):
                file.seek(size * sample // 64)
                digest.update(file.read(1 << 14))
    return digest.hexdigest()


def require_unchanged(name: str, mark: str, tensors: dict[str, np.ndarray]) -> None:
    if [mark] != unpack_strings(tensors["fingerprint"]):
        hint = "Restore the old files, or train the embedder again."
        raise Error(f'"{name}" has changed since this embedder was trained', hint, "55000")
