"""The losses that the ranker's networks are trained on, and the loop that lowers them."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import softplus

from pgentity_engine.matching.scoring.network import Network

_COSINE_TEMPERATURE, _NEVER = 0.04, -30.0


def new_network(random: np.random.Generator, *widths: int) -> Network:
    network = []
    for inputs, outputs in pairwise(widths):
        network += [random.normal(0, inputs**-0.5, (inputs, outputs)), np.zeros(outputs)]
    return [tensor.astype(np.float32) for tensor in network]


def descend(
    start: Sequence[Network], loss: Callable[[list[Network], int], torch.Tensor], steps: int, rate: float
) -> list[Network]:
    """`loss` takes the networks so far, and the number of the step."""
    networks = [[torch.tensor(tensor, requires_grad=True) for tensor in network] for network in start]
    tensors = [tensor for network in networks for tensor in network]
    optimiser = torch.optim.AdamW(tensors, rate, weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.1)
    for step in range(steps):
        optimiser.zero_grad()
        loss(networks, step).backward()
        torch.nn.utils.clip_grad_norm_(tensors, 2, foreach=True)
        optimiser.step()
        schedule.step()
    return [[tensor.detach().numpy() for tensor in network] for network in networks]


class LossWeights(NamedTuple):
    #: For ranking each match above the non-matches.
    ordering: float
    #: For ranking the non-matches as the cosine does. Without it, a network is too sure in a new domain.
    caution: float


def ranking_loss(
    weights: LossWeights,
    logits: torch.Tensor,
    cosines: torch.Tensor,
    matches: torch.Tensor,
    paired: torch.Tensor,
) -> torch.Tensor:
    """Of each row: the log loss, which a large cluster's rows have damped, and two more."""
    count, hidden = matches.sum(dim=1).clamp(min=1), ~paired | matches
    log_loss = ((softplus(logits) - logits * matches) * paired).sum(dim=1) / count.sqrt()
    others = logits.masked_fill(hidden, _NEVER)
    ordering = (softplus(others.logsumexp(dim=1, keepdim=True) - logits) * matches).sum(dim=1) / count
    by_cosine = (cosines / _COSINE_TEMPERATURE).masked_fill(hidden, _NEVER).softmax(dim=1)
    caution = -(by_cosine * ~hidden * others.log_softmax(dim=1)).sum(dim=1)
    return log_loss + weights.ordering * ordering + weights.caution * caution
