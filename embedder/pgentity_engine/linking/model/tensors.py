"""Arrays and ragged rows, as PyTorch takes them."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pgentity_engine.linking.catalogue.ragged import Ragged


class Bags(NamedTuple):
    """Ragged rows as the arguments of an EmbeddingBag."""

    values: Tensor
    bounds: Tensor


def bags_of(rows: Ragged) -> Bags:
    return Bags(tensor_of(rows.values), tensor_of(rows.bounds))


def tensor_of(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array.astype(np.float32 if array.dtype.kind == "f" else np.int64, copy=False))


def summed(vectors: Tensor, rows: Ragged, weights: np.ndarray | None = None) -> Tensor:
    """For each row, the sum of the vectors that it lists."""
    values, bounds = bags_of(rows)
    scales = None if weights is None else tensor_of(weights)
    return functional.embedding_bag(
        values, vectors, bounds, mode="sum", per_sample_weights=scales, include_last_offset=True
    )


def moved(tensors: Any, device: torch.device) -> Any:
    """Takes a tensor, or named tuples of them."""
    if isinstance(tensors, Tensor):
        return tensors.to(device)
    return tensors._make(moved(part, device) for part in tensors)
