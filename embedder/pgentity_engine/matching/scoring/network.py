"""The ranker's weights. They run in NumPy, so that default blocking never imports PyTorch."""

from contextlib import AbstractContextManager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from pgentity_engine.core.job import Job
from pgentity_engine.core.stored import Stored
from pgentity_engine.matching.scoring.features import CONTEXT_FEATURES, PAIR_FEATURES, ROW_FEATURES
from pgentity_engine.protocol.errors import Error

SHIPPED = Path(__file__).with_name("ranker.safetensors")
_libraries = cache(ThreadpoolController)

#: Each layer's matrix, then its bias. The first axis is for the members of an ensemble.
Network = list[Any]


def forward(network: Network, inputs: Any) -> Any:
    """Each member's logit for each vector of inputs. Takes NumPy arrays, or PyTorch tensors for training."""
    # A row for each unit, so that every loop is long. NumPy clips fastest with both bounds.
    hidden = inputs.reshape(-1, inputs.shape[-1]).T
    for layer in range(0, len(network), 2):
        hidden = network[layer].mT @ (hidden.clip(0, np.inf) if layer else hidden)
        hidden += network[layer + 1].mT
    return hidden.reshape(len(hidden), *inputs.shape[:-1])


def logits(network: Network, inputs: np.ndarray) -> np.ndarray:
    """The members' mean, rounded so that equal inputs tie wherever they fall in a matrix product."""
    return np.rint(forward(network, inputs).mean(axis=0) * 1024) / np.float32(1024)


class Ranker(NamedTuple):
    """Three small networks: for a pair by itself, for it beside its rivals, and for its row as a whole."""

    pair: Network
    context: Network
    row: Network

    def in_double_precision(self) -> "Ranker":
        """In single precision, a logit's rounding would now and then depend on the size of its batch."""
        return Ranker(*([tensor.astype(np.float64) for tensor in network] for network in self))


def write_ranker(ranker: Ranker) -> bytes:
    networks = {"pair": ranker.pair, "context": ranker.context, "row": ranker.row}
    tensors = {
        f"{name}.{at}": tensor for name, network in networks.items() for at, tensor in enumerate(network)
    }
    return Stored({"kind": "ranker", "tensors": [*map(len, networks.values())]}, tensors, format=1).to_bytes()


@lru_cache(maxsize=1)
def read_ranker(data: bytes) -> Ranker:
    stored = Stored.from_bytes(data)
    stored.require_format(1)
    sizes = zip(("pair", "context", "row"), stored.description["tensors"], strict=True)
    ranker = Ranker(*([stored.tensors[f"{name}.{at}"] for at in range(size)] for name, size in sizes))
    widths = [(len(features),) for features in (PAIR_FEATURES, CONTEXT_FEATURES, ROW_FEATURES)]
    if [network[0].shape[1:-1] for network in ranker] != widths:
        raise ValueError("it was trained for another version of pgentity")
    return ranker


def configured_ranker(job: Job) -> Ranker:
    path = Path(job.settings["ranker"] or SHIPPED)
    try:
        return read_ranker(path.read_bytes())
    except (Error, OSError, KeyError, ValueError) as error:
        raise Error(
            f'could not read a ranker from "{path}": {error}', 'Check the setting "ranker".'
        ) from None


def one_blas_thread() -> AbstractContextManager[object]:
    """Each of our own threads multiplies small matrices."""
    return _libraries().limit(limits=1, user_api="blas")
