"""The ranker's weights. They run in NumPy, so that default blocking never imports PyTorch."""

from contextlib import AbstractContextManager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from pgentity_engine.core.job import Job
from pgentity_engine.core.stored import Stored
from pgentity_engine.matching.scoring.features import (
    COLUMN_FEATURES,
    CONTEXT_FEATURES,
    FIELD,
    RECORD_FEATURES,
    RIVALS,
)
from pgentity_engine.protocol.errors import Error

SHIPPED = Path(__file__).with_name("ranker.safetensors")
_libraries = cache(ThreadpoolController)

#: Each layer's matrix, then its bias, as NumPy arrays, or as PyTorch tensors in training.
Network = list[Any]
_EMPTY = COLUMN_FEATURES.index("empty")
_PARTS = ("column", "field", "pair")


class Member(NamedTuple):
    """The small networks that score a pair by itself, each of which feeds the next."""

    #: From the COLUMN_FEATURES to how the field network is tuned for one field and level. It runs once a job.
    column: Network
    #: From the FIELD features to what the field says. All fields share its two matrices.
    field: Network
    #: From the RECORD_FEATURES, and the sum and the highest of what the fields say, to a pair's logit.
    pair: Network


class Ranker(NamedTuple):
    #: They disagree most where they have seen no data, so their mean logit is the safer guess.
    members: list[Member]
    #: From the CONTEXT_FEATURES to what a pair's rivals and the job's prior add to that logit.
    context: Network

    def in_double_precision(self) -> "Ranker":
        """In single precision, a logit's rounding would now and then depend on the size of its batch."""
        return Ranker([Member(*map(_doubled, member)) for member in self.members], _doubled(self.context))


def _doubled(network: Network) -> Network:
    return [tensor.astype(np.float64) for tensor in network]


def _relu(values: Any) -> Any:
    # NumPy clips fastest with both bounds.
    return values.clip(0, np.inf) if isinstance(values, np.ndarray) else values.relu()


def forward(network: Network, inputs: Any) -> Any:
    for layer in range(0, len(network), 2):
        inputs = (_relu(inputs) if layer else inputs) @ network[layer]
        inputs += network[layer + 1]
    return inputs


def tunings(member: Member, columns: Any) -> list[Any]:
    """For each field and level: a shift of the field network's hidden units, and a gain and a shift of its
    outputs, after Perez et al. (FiLM, 2018). A field that is empty says nothing."""
    hidden, said = member.field[1].shape
    tuning = forward(member.column, columns.reshape(-1, len(COLUMN_FEATURES)))
    known = 1 - columns.reshape(len(tuning), -1)[:, _EMPTY, None]
    return [tuning[:, :hidden], (1 + tuning[:, hidden:-said]) * known, tuning[:, -said:] * known]


def pair_logits(member: Member, records: Any, fields: Any, tuned: list[Any], arrays: Any = np) -> Any:
    """The first axis of `fields` and of their `tunings` is for fields. `arrays` is numpy, or torch."""
    hidden = fields @ member.field[0]
    hidden += tuned[0]
    said = _relu(hidden) @ member.field[1] * tuned[1] + tuned[2]
    units = _relu(said)
    pooled = arrays.concatenate([records, units.sum(0) / 3, arrays.amax(units, 0)], -1)
    # The first unit is a weight of evidence, which goes straight into the logit as in Fellegi and Sunter.
    return forward(member.pair, pooled)[..., 0] + said[..., 0].sum(0)


def context_logits(context: Network, features: Any) -> Any:
    return 6 * features[..., RIVALS.logit] + forward(context, features)[..., 0]


def rounded(logits: np.ndarray) -> np.ndarray:
    """So that equal inputs tie wherever they fall in a matrix product."""
    return np.rint(logits * 1024) / np.float32(1024)


def logistic(logit: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logit.clip(-30)))


def write_ranker(ranker: Ranker) -> bytes:
    networks = {"context": ranker.context}
    for nth, member in enumerate(ranker.members):
        networks |= {f"{nth}.{part}": network for part, network in zip(_PARTS, member, strict=True)}
    tensors = {
        f"{name}.{at}": tensor.astype(np.float32)
        for name, network in networks.items()
        for at, tensor in enumerate(network)
    }
    sizes = {name: len(network) for name, network in networks.items()}
    return Stored(
        {"kind": "ranker", "members": len(ranker.members), "tensors": sizes}, tensors, format=2
    ).to_bytes()


@lru_cache(maxsize=1)
def read_ranker(data: bytes) -> Ranker:
    stored = Stored.from_bytes(data)
    stored.require_format(2)

    def network(name: str) -> Network:
        return [stored.tensors[f"{name}.{at}"] for at in range(stored.description["tensors"][name])]

    if stored.format == 2:
        numbers = range(stored.description["members"])
        members = [Member(*(network(f"{nth}.{part}") for part in _PARTS)) for nth in numbers]
        if all(map(_fits_features, members)) and len(network("context")[0]) == len(CONTEXT_FEATURES):
            return Ranker(members, network("context"))
    raise ValueError("it was trained for another version of pgentity")


def _fits_features(member: Member) -> bool:
    pooled = len(RECORD_FEATURES) + 2 * member.field[-1].shape[1]
    return [len(network[0]) for network in member] == [len(COLUMN_FEATURES), len(FIELD), pooled]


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
