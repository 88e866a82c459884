"""The ranker's weights. They run in NumPy, so that default blocking never imports PyTorch."""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pgentity_engine.errors import Error
from pgentity_engine.ranking.context import CONTEXT_INPUTS, OF_A_PAIR
from pgentity_engine.ranking.evidence import PAIR_INPUTS
from pgentity_engine.ranking.levels import LEVEL_INPUTS
from pgentity_engine.stored import Stored

SHIPPED = Path(__file__).with_name("ranker.safetensors")
#: The row network sees a row's best pair, the levels around it, so many top logits, and `Rivals.same`.
LEADERS = 3
ROW_INPUTS = OF_A_PAIR + LEVEL_INPUTS + LEADERS + 1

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
    pair: Network
    context: Network
    row: Network

    def to_bytes(self) -> bytes:
        tensors = {
            f"{name}.{at}": it for name, network in self._asdict().items() for at, it in enumerate(network)
        }
        return Stored({"kind": "ranker", "tensors": [*map(len, self)]}, tensors).to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Ranker":
        return _parse(data)

    @classmethod
    def of(cls, settings: dict[str, Any]) -> "Ranker":
        return cls.load(Path(settings["ranker"] or SHIPPED))

    @classmethod
    def load(cls, path: Path) -> "Ranker":
        try:
            return _parse(path.read_bytes())
        except (Error, OSError, KeyError, ValueError) as error:
            raise Error(
                f'could not read a ranker from "{path}": {error}', 'Check the setting "ranker".'
            ) from None


@lru_cache(maxsize=1)
def _parse(data: bytes) -> Ranker:
    stored = Stored.from_bytes(data)
    sizes = zip(Ranker._fields, stored.description["tensors"], strict=True)
    ranker = Ranker(*([stored.tensors[f"{name}.{at}"] for at in range(size)] for name, size in sizes))
    if [network[0].shape[1:-1] for network in ranker] != [(PAIR_INPUTS,), (CONTEXT_INPUTS,), (ROW_INPUTS,)]:
        raise ValueError("it was trained for another version of pgentity")
    return ranker
