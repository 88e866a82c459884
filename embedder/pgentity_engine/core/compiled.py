"""How kernels are compiled, and how they are spread over threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numba
import numpy as np
from llvmlite import ir

from pgentity_engine.core.private import NO_REFERENCE_COUNTS

_OPTIONS = {
    "nogil": True,
    "cache": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
    **NO_REFERENCE_COUNTS,
}
kernel: Callable[[Any], Any] = numba.njit(**_OPTIONS)
#: For a step that only other kernels call.
step: Callable[[Any], Any] = numba.njit(
    **_OPTIONS | {"cache": False, "no_cpython_wrapper": True, "forceinline": True}
)

_SMALLEST_SHARE = 64


def spread(threads: int, count: int, work: Callable[[int, int], None]) -> None:
    """Calls work(start, stop) on slices that cover range(count). No result may depend on the slices."""
    # More slices than threads, as some take longer than others.
    slices = min(threads * 3, count // _SMALLEST_SHARE)
    if threads == 1 or slices < 2:
        work(0, count)
        return
    edges = np.linspace(0, count, slices + 1).astype(int).tolist()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda edge: work(*edge), pairwise(edges)))


@numba.extending.intrinsic
def popcount(context: Any, value: Any) -> Any:
    """The number of bits that are set, as one instruction."""
    return numba.int64(numba.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@numba.extending.intrinsic
def _prefetch_line(context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [builder.inttoptr(args[0], pointer), flag(0), flag(2), flag(1)])

    return numba.void(numba.int64), generate


@step
def prefetch(array: np.ndarray, start: int, stop: int) -> None:
    """Starts loading array[start:stop]. A kernel that hops between records mostly waits for memory."""
    first = np.int64(array.ctypes.data) + start * array.strides[0]
    for address in range(first & -64, first + min((stop - start) * array.strides[0], 1024), 64):
        _prefetch_line(address)
