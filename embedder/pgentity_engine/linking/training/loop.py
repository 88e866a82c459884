"""Turns labelled documents into lessons, and fits a network to them."""

import random
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from pgentity_engine.core.job import Job
from pgentity_engine.linking.catalogue.slices import Slices
from pgentity_engine.linking.mentions.passages import Passage
from pgentity_engine.linking.model.batches import Batch
from pgentity_engine.linking.model.calibration import Truth
from pgentity_engine.linking.model.linker import Linker
from pgentity_engine.linking.model.network import Network
from pgentity_engine.linking.text.tables import Document

T = TypeVar("T")

_MARKED_MISTAKES = 0.25
CANDIDATES_PER_STEP = 800
#: A little labelled text is cut into about this many lessons. With fewer steps in an epoch, training ends
#: before the network has begun to heed the sentences, or just after, as chance has it.
_FEWEST_LESSONS = 10


class Lesson(NamedTuple):
    batch: Batch
    truth: Truth
    made_up: bool
    #: For each mention, whether its label puts it in each slice.
    slices: Tensor


def lessons_of(
    linker: Linker, documents: Sequence[Document], activity: str, job: Job, made_up: bool = False
) -> list[Lesson]:
    """A real document's own labels must have been tallied, and are left out of its prior."""
    # A made-up text may quote a description, with names in it that nobody has marked.
    complete, slices = not made_up and linker.options.complete_labels, linker.knowledge.slices

    def of_size(size: int) -> list[Lesson]:
        shown = job.counted(activity, documents, len(documents))
        return [
            Lesson(batch.halved(), _truth(group, complete, made_up), made_up, _slices(group, slices))
            for group, batch in linker.batches(shown, size, tallied=not made_up)
        ]

    lessons = of_size(CANDIDATES_PER_STEP)
    if made_up or len(lessons) >= _FEWEST_LESSONS:
        return lessons
    return of_size(CANDIDATES_PER_STEP * len(lessons) // _FEWEST_LESSONS)


def _truth(passages: list[Passage], complete: bool, made_up: bool) -> Truth:
    choices, counted = [], []
    for passage in passages:
        labelled = any(not span.source for span in passage.reading.document.spans)
        # People who mark a name often leave out its repeats.
        marked = {mention.key for mention in passage.mentions if mention.given}
        for mention in passage.mentions:
            entities = mention.candidates.entities.tolist()
            choices.append(entities.index(mention.span.entity) if mention.span.entity in entities else -1)
            passed_over = labelled and (complete or mention.ordinary) and mention.key not in marked
            known = mention.given or bool(mention.span.source) or passed_over
            # Callers seldom mark what is no entity, so made-up mistakes count for less among marked spans.
            share = _MARKED_MISTAKES if made_up and choices[-1] < 0 else 1.0
            counted.append((mention.found and known, mention.given * share))
    return Truth(torch.tensor(choices), torch.tensor(counted))


def _slices(passages: list[Passage], slices: Slices) -> Tensor:
    spans = [mention.span for passage in passages for mention in passage.mentions]
    inside = torch.zeros(len(spans), len(slices.names))
    for row, span in enumerate(spans if slices.names else ()):
        inside[row, [*span.slices, *slices.of_entity(span.entity)]] = 1
    return inside


def spread(lessons: list[T], epochs: int, shuffler: random.Random, until: float = 1) -> list[tuple[float, T]]:
    """Gives each lesson a moment in each epoch. Training runs from 0 to 1."""
    return [
        (until * shuffler.uniform(it, it + 1) / epochs, lesson) for it in range(epochs) for lesson in lessons
    ]


def descend(
    parameters: Iterable[nn.Parameter],
    plan: list[tuple[float, T]],
    loss_of: Callable[[T], Tensor],
    rate: float,
    activity: str,
    job: Job,
) -> None:
    """One step for each lesson of the plan, in the order of their moments."""
    parameters = list(parameters)
    optimiser = torch.optim.AdamW(parameters, rate, weight_decay=0.05, fused=True)
    for step, (_, lesson) in enumerate(job.counted(activity, sorted(plan, key=lambda it: it[0]), len(plan))):
        share = (step + 0.5) / len(plan)
        optimiser.param_groups[0]["lr"] = rate * min(share / 0.05, 1 - share)
        optimiser.zero_grad()
        loss_of(lesson).backward()
        nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimiser.step()


def fit(network: Network, plan: list[tuple[float, Lesson]], rate: float, activity: str, job: Job) -> None:
    """Trains all of the network but its experts."""

    def loss_of(lesson: Lesson) -> Tensor:
        rounds, _ = network.reason(lesson.batch.to(network.entity.weight.device), lesson.made_up)
        losses = [lesson.truth.objective(scores) for scores in rounds]
        return (losses[-1] + 0.3 * sum(losses[:-1])) / len(lesson.truth.choices)

    descend(network.train().parameters(), plan, loss_of, rate, activity, job)
    network.eval()
