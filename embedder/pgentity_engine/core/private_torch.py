"""The private parts of PyTorch that pgentity uses. pyproject.toml admits only releases that were tested."""

from collections.abc import Callable
from typing import Any


def int8_product(weights: Any, scales: Any, zero: int) -> Callable[[Any], Any]:
    """Multiplies rows of uint8, where `zero` stands for 0, by int8 weights with a scale for each output."""
    import torch

    # These are the oneDNN operators that torchao compiles to. With them a linker's encoder takes 21 ms for
    # 512 tokens with VNNI and 42 ms with AVX2, where float32 takes 60 ms.
    packed = torch.ops.onednn.qlinear_prepack(weights, None), scales, torch.zeros(len(scales)).long()
    multiply = torch.ops.onednn.qlinear_pointwise.default
    return lambda rows: multiply(rows, 1.0, zero, *packed, None, 1.0, 0, torch.float32, "none", [], "")
