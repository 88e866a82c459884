"""Keeps compiled kernels on disk, so that they are compiled at install time and no query waits for it."""

import hashlib
import os
import re
import shutil
import sys
from pathlib import Path


def build_id() -> str:
    """Changes with anything that compiled code depends on. numba itself misses changes to a callee's file.

    The paths count, as numba files its cache by them. The times do not, as a container's image loses them.
    """
    from importlib.metadata import version

    package, sources = Path(__file__).parents[1], set()
    for source in package.rglob("*.py"):
        if re.search(r"numba|pgentity_engine.core.compiled", text := source.read_text("utf-8")):
            # A kernel is compiled with the values that its constants had, wherever they come from.
            constants = re.findall(r"from pgentity_engine\.([\w.]+) import [(\s]*[A-Z_]{2,}\b", text)
            sources |= {source, *(package / f"{module.replace('.', '/')}.py" for module in constants)}
    digest = hashlib.sha256(f"{sys.version} {version('numba')}".encode())
    for source in sorted(filter(Path.exists, sources)):
        digest.update(bytes(source) + source.read_bytes())
    return digest.hexdigest()[:16]


def share_compiled(installed: Path, private: Path, build: str) -> None:
    """Points workers at a copy of the installed kernels: numba reads only a cache that it may write.

    The copy lasts as long as its build, and so does what workers compile for another kind of processor.
    """
    if not (copied := private / f"copy of {build}").exists():
        shutil.rmtree(private, ignore_errors=True)
        shutil.copytree(installed, private)
        copied.touch()
    os.environ["NUMBA_CACHE_DIR"] = str(private.absolute())
