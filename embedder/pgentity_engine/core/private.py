"""Every use of numba's and PyTorch's private parts, each with what it gains over the public way.

pyproject.toml admits only the releases that were tested with these.
"""

from collections.abc import Callable
from typing import Any

#: An option of numba's, for kernels, which allocate nothing. With it, matching two tables of 20,000 rows on
#: one thread takes 1.1 s, and without it 3.9 s.
NO_REFERENCE_COUNTS = {"_nrt": False}


def load_kernels_without_the_compiler() -> None:
    """A new process then gets through its first match in 0.3 s of processor time, and not 0.55 s.

    numba sets up its whole compiler, and SciPy, before it reads its cache. Only code that allocates needs any
    of that to run, and kernels never do. On a miss, the compiler sets itself up.
    """
    from numba.core.caching import Cache

    Cache.load_overload = Cache._load_overload


def int8_product(weights: Any, scales: Any, zero: int) -> Callable[[Any], Any]:
    """Multiplies rows of uint8, where `zero` stands for 0, by int8 weights with a scale for each output."""
    import torch

    # These are the oneDNN operators that torchao compiles to. With them a linker's encoder takes 21 ms for
    # 512 tokens with VNNI and 42 ms with AVX2, where float32 takes 60 ms.
    packed = torch.ops.onednn.qlinear_prepack(weights, None), scales, torch.zeros(len(scales)).long()
    multiply = torch.ops.onednn.qlinear_pointwise.default
    return lambda rows: multiply(rows, 1.0, zero, *packed, None, 1.0, 0, torch.float32, "none", [], "")
