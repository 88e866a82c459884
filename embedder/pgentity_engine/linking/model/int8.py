"""Linear layers in 8-bit integers, which x86 processors multiply twice as fast as float32.

PyTorch's own dynamic quantisation is deprecated, and takes one scale from a whole batch, so that a sentence's
vectors would depend on the others in its batch.
"""

import torch
from torch import Tensor, nn

from pgentity_engine.core.private import int8_product

_LARGEST_INPUT, _ZERO = 127, 128
#: Without VNNI, a processor adds two products in 16 bits, which larger weights would overflow.
_LARGEST_WEIGHT = 63


class Int8Linear(nn.Module):
    """Each token and each output has a scale of its own."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        # Some models look at a layer's weight for its type.
        self.weight = linear.weight
        self.bias = torch.zeros(linear.out_features) if linear.bias is None else linear.bias
        weights, steps = _rounded(linear.weight, _LARGEST_WEIGHT)
        self._multiply = int8_product(weights, steps[:, 0], _ZERO)

    def forward(self, inputs: Tensor) -> Tensor:
        numbers, steps = _rounded(inputs, _LARGEST_INPUT)
        products = self._multiply(numbers.view(torch.uint8).add_(_ZERO))
        return torch.addcmul(self.bias, products, steps, out=products)


def quantise(model: nn.Module) -> None:
    """Replaces the linear layers of a float32 model that is never trained."""
    for name, layer in list(model.named_modules()):
        if type(layer) is nn.Linear:
            model.set_submodule(name, Int8Linear(layer))


def _rounded(rows: Tensor, largest: int) -> tuple[Tensor, Tensor]:
    """Whole numbers from -largest to largest, and what 1 stands for in each row."""
    scaled = rows.abs()
    steps = scaled.amax(-1, keepdim=True).clamp_(min=1e-12).div_(largest)
    return torch.div(rows, steps, out=scaled).round_().to(torch.int8), steps
