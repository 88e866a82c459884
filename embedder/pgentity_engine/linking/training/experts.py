"""Guiding: trains each slice's expert, on labelled text and on copies of it with other entities."""

import random

import torch
from torch import Tensor
from torch.nn import functional

from pgentity_engine.core.job import Job
from pgentity_engine.linking.model.batches import Batch
from pgentity_engine.linking.model.network import Network, Scores, Views
from pgentity_engine.linking.training.loop import Lesson, descend, spread

_RATE = 3e-3
_STEPS = 1500
_MOST_EPOCHS = 30
#: A mistake within a slice counts for this many others.
_SLICE_WEIGHT = 2.0


def guide(network: Network, lessons: list[Lesson], seed: int, job: Job) -> None:
    """The rest of the network stays as it is, so what lies outside every slice is hardly touched."""
    if not (experts := network.experts) or not lessons:
        return

    def loss_of(step: tuple[Lesson, Batch, Scores, Views]) -> Tensor:
        lesson, batch, scores, views = step
        adjusted, indicators = experts(batch, scores, views)
        inside = lesson.slices.to(indicators.device)
        labelled = lesson.truth.counted.amax(1, keepdim=True).to(indicators.device)
        told = functional.binary_cross_entropy_with_logits(indicators, inside, labelled, reduction="sum")
        loss = lesson.truth.objective(adjusted, 1 + (_SLICE_WEIGHT - 1) * inside.amax(1))
        return (loss + told) / len(inside)

    steps = []
    with torch.no_grad():
        for lesson in job.counted("reading for the experts", lessons, len(lessons)):
            batch = lesson.batch.to(network.entity.weight.device)
            rounds, views = network.reason(batch, lesson.made_up)
            steps.append((lesson, batch, rounds[-1], views))
    plan = spread(steps, min(-(-_STEPS // len(steps)), _MOST_EPOCHS), random.Random(seed))
    descend(experts.parameters(), plan, loss_of, _RATE, "training the experts", job)
