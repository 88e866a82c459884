"""Turns labelled documents into training batches, whose targets give the loss."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from pgentity_engine.core.job import Job
from pgentity_engine.linking.catalogue.slices import Slices
from pgentity_engine.linking.mentions.passages import Passage
from pgentity_engine.linking.model.batches import Batch
from pgentity_engine.linking.model.linker import Linker
from pgentity_engine.linking.model.network import IMPOSSIBLE, Scores
from pgentity_engine.linking.text.tables import Document

#: The weight of squared logits in training. It holds a sure answer near 0.99, and more would blur the scores.
_LOGIT_PENALTY = 1e-3
#: Callers seldom mark what is no entity, so synthetic counterexamples count for this much among given spans.
_GIVEN_COUNTEREXAMPLE = 0.25
CANDIDATES_PER_STEP = 800
#: A little labelled text is cut into about this many batches. With fewer steps in an epoch, training ends
#: before the network has begun to heed the sentences, or just after, as chance has it.
_FEWEST_BATCHES = 10


class Targets(NamedTuple):
    #: For each mention, the place of the right candidate, or -1 if there is none.
    choices: Tensor
    #: For each mention, its weight in the loss of each gate.
    gate_weights: Tensor

    def log_losses(self, scores: Scores, weights: Tensor | float = 1.0) -> Tensor:
        """The summed log loss of the choices, and then of each gate. `weights` has one for each mention."""
        choices, gate_weights = (tensor.to(scores.gates.device) for tensor in self)
        linked = (choices >= 0).float()[:, None].expand_as(scores.gates)
        gates = functional.binary_cross_entropy_with_logits(scores.gates, linked, reduction="none")
        chosen = functional.cross_entropy(scores.choices, choices, ignore_index=-1, reduction="none")
        return torch.hstack([(chosen * weights).sum(), ((gates * gate_weights).T * weights).sum(1)])

    def objective(self, scores: Scores, weights: Tensor | float = 1.0) -> Tensor:
        """What training minimises: the log loss, and a penalty on large logits.

        Log loss alone has no minimum where the labels can all be fitted. Adam then inflates the network
        without end, until rounding in the encoder is enough to change what it learns.
        """
        choices, gate_weights = (tensor.to(scores.gates.device) for tensor in self)
        possible = scores.choices > IMPOSSIBLE
        squares = scores.choices.where(possible, 0).square().sum(1) / possible.sum(1)
        squares = squares.where(choices >= 0, 0) + (scores.gates.square() * gate_weights).sum(1)
        return self.log_losses(scores, weights).sum() + _LOGIT_PENALTY * (squares * weights).sum()


class TrainingBatch(NamedTuple):
    inputs: Batch
    targets: Targets
    synthetic: bool
    #: For each mention, whether its label puts it in each slice.
    slices: Tensor


def training_batches(
    linker: Linker, documents: Sequence[Document], activity: str, job: Job, synthetic: bool = False
) -> list[TrainingBatch]:
    """The alias table must have counted a real document's labels, which are then left out of its prior."""
    # A synthetic text may quote a description, with names in it that nobody has marked.
    complete, slices = not synthetic and linker.options.complete_labels, linker.knowledge.slices

    def of_size(size: int) -> list[TrainingBatch]:
        shown = job.counted(activity, documents, len(documents))
        return [
            TrainingBatch(batch.half(), _targets(run, complete, synthetic), synthetic, _slices(run, slices))
            for run, batch in linker.batches(shown, size, leave_one_out=not synthetic)
        ]

    batches = of_size(CANDIDATES_PER_STEP)
    if synthetic or len(batches) >= _FEWEST_BATCHES:
        return batches
    return of_size(CANDIDATES_PER_STEP * len(batches) // _FEWEST_BATCHES)


def _targets(passages: list[Passage], complete: bool, synthetic: bool) -> Targets:
    choices, gate_weights = [], []
    for passage in passages:
        labelled = any(not span.source for span in passage.parsed.document.spans)
        # People who mark a name often leave out its repeats.
        marked = {mention.key for mention in passage.mentions if mention.given}
        for mention in passage.mentions:
            entities = mention.candidates.entities.tolist()
            choices.append(entities.index(mention.span.entity) if mention.span.entity in entities else -1)
            passed_over = labelled and (complete or mention.ordinary) and mention.key not in marked
            known = mention.given or bool(mention.span.source) or passed_over
            weight = _GIVEN_COUNTEREXAMPLE if synthetic and choices[-1] < 0 else 1.0
            gate_weights.append((float(mention.found and known), weight if mention.given else 0.0))
    return Targets(torch.tensor(choices), torch.tensor(gate_weights))


def _slices(passages: list[Passage], slices: Slices) -> Tensor:
    spans = [mention.span for passage in passages for mention in passage.mentions]
    inside = torch.zeros(len(spans), len(slices.names))
    for row, span in enumerate(spans if slices.names else ()):
        inside[row, [*span.slices, *slices.of_entity(span.entity)]] = 1
    return inside
