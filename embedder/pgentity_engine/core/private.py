"""Every use of another package's private parts, each with what it gains over the public way.

pyproject.toml admits only the releases of numba that were tested with these.
"""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

#: An option of numba's for kernels, which allocate nothing. GAIN_NRT
NO_REFERENCE_COUNTS = {"_nrt": False}


def load_kernels_without_the_compiler() -> None:
    """numba sets up its whole compiler, and SciPy, before it reads its cache: GAIN_LOAD.

    Only code that allocates needs any of that to run, and kernels never do. On a miss, the compiler sets
    itself up.
    """
    from numba.core.caching import Cache

    Cache.load_overload = Cache._load_overload


def wrap_module_loading(wrapper: Callable[..., Any]) -> None:
    """Has every import call `wrapper(load, name, ...)`, as Python has no public hook for the end of one.

    GAIN_IMPORT
    """
    bootstrap = vars(importlib)["_bootstrap"]
    bootstrap._find_and_load = partial(wrapper, bootstrap._find_and_load)
