"""Readies this process for the engine. A worker pays for that once, and a command on every run."""

import os
import sys

from pgentity.installation import compiled_kernels
from pgentity_engine import kernels


def prepare() -> None:
    """Does nothing in a process that has numba already, as that reads its settings when it is imported."""
    if "numba" in sys.modules:
        return
    os.environ["NUMBA_CACHE_DIR"] = str(compiled_kernels(kernels.build_id()))
    kernels.load_without_the_compiler()
