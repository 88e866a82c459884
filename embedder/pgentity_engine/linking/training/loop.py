"""The training loop, and the three things that are fitted to batches: network, experts and calibration."""

import random
from collections.abc import Callable
from operator import itemgetter
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from pgentity_engine.core.job import Job
from pgentity_engine.linking.model.linker import Calibration
from pgentity_engine.linking.model.network import Network, Scores, Views
from pgentity_engine.linking.model.tensors import moved
from pgentity_engine.linking.training.targets import Targets, TrainingBatch

T = TypeVar("T")
#: Batches, each with the moment of its step. Training runs from 0 to 1.
Schedule = list[tuple[float, T]]

_EXPERT_RATE, _EXPERT_STEPS, _MOST_EXPERT_EPOCHS = 3e-3, 1500, 30
#: For an expert, a mistake within a slice counts for this many others.
_SLICE_WEIGHT = 2.0


def schedule(batches: list[T], epochs: int, shuffler: random.Random, until: float = 1) -> Schedule[T]:
    """Gives each batch a random moment in each epoch. Schedules are interleaved by adding them."""
    steps = ((epoch, batch) for epoch in range(epochs) for batch in batches)
    return [(until * shuffler.uniform(epoch, epoch + 1) / epochs, batch) for epoch, batch in steps]


def optimise(
    model: nn.Module, steps: Schedule[T], loss_of: Callable[[T], Tensor], rate: float, activity: str, job: Job
) -> None:
    """AdamW, with a learning rate that warms up and then decays linearly."""
    parameters, steps = list(model.parameters()), sorted(steps, key=itemgetter(0))
    optimiser = torch.optim.AdamW(parameters, rate, weight_decay=0.05, fused=True)
    for step, (_, batch) in enumerate(job.counted(activity, steps, len(steps))):
        share = (step + 0.5) / len(steps)
        optimiser.param_groups[0]["lr"] = rate * min(share / 0.05, 1 - share)
        optimiser.zero_grad()
        loss_of(batch).backward()
        nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimiser.step()


def train_network(
    network: Network, steps: Schedule[TrainingBatch], rate: float, activity: str, job: Job
) -> None:
    """Trains all of the network but its experts. The earlier rounds' scores count for less than the last."""

    def loss_of(batch: TrainingBatch) -> Tensor:
        rounds, _ = network.reason(moved(batch.inputs, network.entity.weight.device), batch.synthetic)
        losses = [batch.targets.objective(scores) for scores in rounds]
        return (losses[-1] + 0.3 * sum(losses[:-1])) / len(batch.targets.choices)

    optimise(network.train(), steps, loss_of, rate, activity, job)
    network.eval()


def train_experts(network: Network, batches: list[TrainingBatch], seed: int, job: Job) -> None:
    """The rest of the network stays as it is, so what lies outside every slice is hardly touched."""
    if not (experts := network.experts) or not batches:
        return

    def loss_of(step: tuple[TrainingBatch, Scores, Views]) -> Tensor:
        (inputs, targets, _, inside), scores, views = step
        adjusted, indicators = experts(inputs, scores, views)
        inside, labelled = inside.to(device), targets.gate_weights.amax(1, keepdim=True).to(device)
        membership = binary_cross_entropy_with_logits(indicators, inside, labelled, reduction="sum")
        loss = targets.objective(adjusted, 1 + (_SLICE_WEIGHT - 1) * inside.amax(1))
        return (loss + membership) / len(inside)

    scored, device = [], network.entity.weight.device
    with torch.no_grad():
        for batch in job.counted("reading for the experts", batches, len(batches)):
            rounds, views = network.reason(inputs := moved(batch.inputs, device), batch.synthetic)
            scored.append((batch._replace(inputs=inputs), rounds[-1], views))
    steps = schedule(scored, min(-(-_EXPERT_STEPS // len(scored)), _MOST_EXPERT_EPOCHS), random.Random(seed))
    optimise(experts, steps, loss_of, _EXPERT_RATE, "training the experts", job)


def fit_calibration(held_out: list[tuple[Scores, Targets]]) -> Calibration:
    """Temperature scaling: for each output, the factor that gives held-out text the least log loss."""
    if not held_out:
        return Calibration()
    choices, gates = map(torch.cat, zip(*(scores for scores, _ in held_out), strict=True))
    joined = Targets(*map(torch.cat, zip(*(targets for _, targets in held_out), strict=True)))
    scales = torch.logspace(-0.7, 0.2, 37)
    losses = [joined.log_losses(Scores(choices * scale, gates * scale)) for scale in scales.tolist()]
    # The penalty keeps a scale near 1 when there are too few mistakes to learn from.
    penalised = torch.stack(losses).cpu() + 4 * scales.log()[:, None] ** 2
    return Calibration(*scales[penalised.argmin(0)].tolist())
