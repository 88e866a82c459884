"""Readies this process for the engine. A worker pays for that once, and a command on every run."""

import os
import sys

from pgentity.installation import compiled_kernels
from pgentity_engine.core.private import load_kernels_without_the_compiler
from pgentity_engine.runtime import kernel_cache


def prepare() -> None:
    """Does nothing in a process that has numba already, as that reads its settings when it is imported."""
    if "numba" in sys.modules:
        return
    os.environ["NUMBA_CACHE_DIR"] = str(compiled_kernels(kernel_cache.build_id()))
    load_kernels_without_the_compiler()
