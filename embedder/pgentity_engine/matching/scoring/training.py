"""Trains the ranker's networks: from nothing for the shipped weights, and from those for a user's labels."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import softplus

from pgentity_engine.core.job import Job
from pgentity_engine.matching.scoring.features import COSINE
from pgentity_engine.matching.scoring.network import Network, forward, logits

_COSINE_TEMPERATURE = 0.04
_NEVER = -30.0
_SURE = 0.9
_REFIT_ROWS = 64


def train(
    start: Network,
    loss: Callable[..., torch.Tensor],
    batches: Iterable[tuple[np.ndarray, ...]],
    steps: int,
    rate: float,
) -> Network:
    """A batch begins with features. `loss` takes each member's outputs, and then the whole batch."""
    network = [torch.tensor(tensor, requires_grad=True) for tensor in start]
    optimiser = torch.optim.AdamW(network, rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.1)
    for _, arrays in zip(range(steps), batches, strict=False):
        batch = [
            torch.from_numpy(array) if array.dtype == bool else torch.from_numpy(array).float()
            for array in arrays
        ]
        optimiser.zero_grad()
        (loss(forward(network, batch[0]), *batch) / len(batch[0])).backward()
        optimiser.step()
        schedule.step()
    return [tensor.detach().numpy() for tensor in network]


def log_loss(logits: torch.Tensor, targets: torch.Tensor, paired: torch.Tensor) -> torch.Tensor:
    """Of each row, over the places that hold a pair. A row of a large cluster is damped."""
    losses = (softplus(logits) - logits * targets) * paired
    return losses.sum(dim=-1) / (targets == 1).sum(dim=-1).clamp(min=1).sqrt()


class LossWeights(NamedTuple):
    #: For ranking each match above the non-matches.
    ordering: float
    #: For ranking the non-matches as the cosine does. Without it, a network is too sure in a new domain.
    caution: float


def ranking_loss(
    weights: LossWeights,
    logits: torch.Tensor,
    features: torch.Tensor,
    targets: torch.Tensor,
    paired: torch.Tensor,
) -> torch.Tensor:
    """The log loss and two more. `targets` are the probabilities of a match, and 0 where there is no pair."""
    matches, hidden = targets == 1, ~paired | (targets > 0.5)
    others = logits.masked_fill(hidden, _NEVER)
    misordered = softplus(others.logsumexp(dim=-1, keepdim=True) - logits)
    ordering = (misordered * matches / matches.sum(dim=1, keepdim=True).clamp(min=1)).sum()
    by_cosine = (features[..., COSINE] / _COSINE_TEMPERATURE).masked_fill(hidden, _NEVER).softmax(dim=1)
    caution = -(by_cosine * ~hidden * others.log_softmax(dim=-1)).sum()
    return log_loss(logits, targets, paired).sum() + weights.ordering * ordering + weights.caution * caution


def refit(
    start: Network,
    features: np.ndarray,
    paired: np.ndarray,
    matches: np.ndarray,
    others: np.ndarray,
    job: Job,
) -> Network:
    """Learns from the pairs that are labelled as `matches` and as `others`.

    A pair with no label is held to the probability that it had, so that a few labels do little harm.
    """
    torch.set_num_threads(job.settings["threads"])
    targets = (1 / (1 + np.exp(-logits(start, features).clip(-12, 12)))).astype(np.float32)
    # Beside a known match, whatever the network was not sure of is taken for a non-match.
    targets[matches.any(axis=1, keepdims=True) & (targets < _SURE) | others | ~paired] = 0
    targets[matches] = 1
    random, steps = np.random.default_rng(0), min(20 + len(targets) // 3, 500)
    draws = (random.integers(len(targets), size=_REFIT_ROWS) for _ in range(steps))
    batches = ((features[rows], targets[rows], paired[rows]) for rows in draws)
    loss = partial(ranking_loss, LossWeights(ordering=3, caution=1))
    return train(start, loss, job.counted("refitting the ranker", batches, steps), steps, rate=2e-3)
