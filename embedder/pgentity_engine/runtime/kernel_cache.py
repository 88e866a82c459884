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

    digest = hashlib.sha256(f"{sys.version} {version('numba')}".encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        if re.search(rb"numba|pgentity_engine.core.compiled", text := source.read_bytes()):
            digest.update(bytes(source) + text)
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


def load_without_the_compiler() -> None:
    """numba sets up its whole compiler, and SciPy, before it reads its cache: half a second.

    Only code that allocates needs any of that to run, and kernels never do. On a miss, the compiler sets
    itself up. numba has no public way to skip it, so pyproject.toml admits only releases that were tested.
    """
    from numba.core.caching import Cache

    Cache.load_overload = Cache._load_overload
