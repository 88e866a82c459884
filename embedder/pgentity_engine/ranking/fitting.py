"""Trains the ranker's networks: from nothing for the shipped weights, and from those for a user's labels."""

from collections.abc import Callable, Iterable
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import softplus

from pgentity_engine.job import Job
from pgentity_engine.ranking.network import Network, forward

#: Inputs for each query and candidate, the cosine first; and the probability of a match, or -1 for a gap.
Batch = tuple[np.ndarray, np.ndarray]

_COSINE_TEMPERATURE = 0.04
_NEVER = -30.0
_SURE = 0.9
_REFIT_ROWS = 64


class Lesson(NamedTuple):
    """The loss is that of the probabilities, plus two more with these weights."""

    steps: int
    rate: float
    #: For ranking each match above the non-matches.
    ordering: float
    #: For ranking the non-matches as the cosine does. Without it, a network is too sure in a new domain.
    caution: float


def new_network(members: int, sizes: list[int]) -> Network:
    """Members that start apart disagree where they have seen no data, so their mean is the safer guess."""
    random = np.random.default_rng(0)
    network = []
    for inputs, outputs in pairwise([*sizes, 1]):
        network += [
            random.normal(0, inputs**-0.5, (members, inputs, outputs)),
            np.zeros((members, 1, outputs)),
        ]
    return [tensor.astype(np.float32) for tensor in network]


def descend(
    start: Network,
    loss: Callable[..., torch.Tensor],
    batches: Iterable[tuple[np.ndarray, ...]],
    steps: int,
    rate: float,
    progress: Callable[[int], None] = lambda step: None,
) -> Network:
    """A batch begins with inputs. `loss` takes each member's outputs, and then the whole batch."""
    network = [torch.tensor(tensor, requires_grad=True) for tensor in start]
    optimiser = torch.optim.AdamW(network, rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.1)
    for step, arrays in zip(range(steps), batches, strict=False):
        batch = [torch.from_numpy(it).float() for it in arrays]
        optimiser.zero_grad()
        (loss(forward(network, batch[0]), *batch) / len(batch[0])).backward()
        optimiser.step()
        schedule.step()
        progress(step)
    return [tensor.detach().numpy() for tensor in network]


def surprise(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """The log loss of each row. One in a large cluster counts for little more than any other."""
    losses = (softplus(logits) - logits * labels) * (labels >= 0)
    return losses.sum(dim=-1) / (labels == 1).sum(dim=-1).clamp(min=1).sqrt()


def fit(
    start: Network,
    batches: Iterable[Batch],
    lesson: Lesson,
    progress: Callable[[int], None] = lambda step: None,
) -> Network:
    def loss(logits: torch.Tensor, inputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        matches, hidden = labels == 1, (labels < 0) | (labels > 0.5)
        others = logits.masked_fill(hidden, _NEVER)
        misordered = softplus(others.logsumexp(dim=-1, keepdim=True) - logits)
        ordering = (misordered * matches / matches.sum(dim=1, keepdim=True).clamp(min=1)).sum()
        by_cosine = (inputs[..., 0] / _COSINE_TEMPERATURE).masked_fill(hidden, _NEVER).softmax(dim=1)
        caution = -(by_cosine * ~hidden * others.log_softmax(dim=-1)).sum()
        return surprise(logits, labels).sum() + lesson.ordering * ordering + lesson.caution * caution

    return descend(start, loss, batches, lesson.steps, lesson.rate, progress)


def refit(start: Network, inputs: np.ndarray, known: np.ndarray, logits: np.ndarray, job: Job) -> Network:
    """`known` is 1 for a match, 0 for a non-match, -1 for no label and -2 for a gap.

    A pair with no label is held to the probability that it had, so that a few labels do little harm.
    """
    torch.set_num_threads(job.settings["threads"])
    held = (1 / (1 + np.exp(-logits.clip(-12, 12)))).astype(np.float32)
    # Beside a known match, whatever the network was not sure of is taken for a non-match.
    held[(known == 1).any(axis=1, keepdims=True) & (held < _SURE)] = 0
    labels = np.where(known == -1, held, known.clip(-1))
    random = np.random.default_rng(0)
    draws = (random.integers(len(labels), size=_REFIT_ROWS) for _ in count())
    lesson = Lesson(min(20 + len(labels) // 3, 500), rate=2e-3, ordering=3, caution=1)
    batches = ((inputs[rows], labels[rows]) for rows in draws)
    return fit(start, batches, lesson, lambda step: job.progress("refitting the ranker", step, lesson.steps))
