"""Scales the network's logits so that its scores are probabilities on text that it has not seen."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from pgentity_engine.linking.model.network import IMPOSSIBLE, Scores

#: The weight of squared logits in training. It holds a sure answer near 0.99, and more would blur the scores.
_LOGIT_PENALTY = 1e-3


class Truth(NamedTuple):
    #: For each mention, the place of the right candidate, or -1.
    choices: Tensor
    #: For each mention, its weight in each of the two gates.
    counted: Tensor

    def losses(self, scores: Scores, weights: Tensor | float = 1.0) -> tuple[Tensor, Tensor]:
        """The summed log loss of the choices, and of each gate. `weights` has one for each mention."""
        choices, counted = self.choices.to(scores.gates.device), self.counted.to(scores.gates.device)
        linked = (choices >= 0).float()[:, None].expand_as(scores.gates)
        gates = functional.binary_cross_entropy_with_logits(scores.gates, linked, reduction="none")
        chosen = functional.cross_entropy(scores.choices, choices, ignore_index=-1, reduction="none")
        return (chosen * weights).sum(), ((gates * counted).T * weights).sum(1)

    def objective(self, scores: Scores, weights: Tensor | float = 1.0) -> Tensor:
        """What training minimises: the log loss, and a penalty on large logits.

        Log loss alone has no minimum where the labels can all be fitted. Adam then inflates the network
        without end, until rounding in the encoder is enough to change what it learns.
        """
        choices, counted = self.choices.to(scores.gates.device), self.counted.to(scores.gates.device)
        possible = scores.choices > IMPOSSIBLE
        squares = (scores.choices * possible).square().sum(1) / possible.sum(1) * (choices >= 0)
        squares = squares + (scores.gates.square() * counted).sum(1)
        return torch.hstack(self.losses(scores, weights)).sum() + _LOGIT_PENALTY * (squares * weights).sum()


@dataclass
class Calibration:
    """Temperatures only: they change no ranking, and no decision to abstain."""

    choice: float = 1.0
    found: float = 1.0
    given: float = 1.0

    def apply(self, scores: Scores) -> tuple[Tensor, Tensor]:
        scales = scores.gates.new_tensor([self.found, self.given])
        return (scores.choices * self.choice).softmax(1), (scores.gates * scales).sigmoid()

    @classmethod
    def fit(cls, held_out: list[tuple[Scores, Truth]]) -> "Calibration":
        if not held_out:
            return cls()
        scores = Scores(*map(torch.cat, zip(*(it for it, _ in held_out), strict=True)))
        truth = Truth(*map(torch.cat, zip(*(it for _, it in held_out), strict=True)))
        scales = torch.logspace(-0.7, 0.2, 37)
        losses = [
            torch.hstack(truth.losses(Scores(scores.choices * it, scores.gates * it)))
            for it in scales.tolist()
        ]
        # The penalty keeps a scale near 1 when there are too few mistakes to learn from.
        penalised = torch.stack(losses).cpu() + 4 * scales.log()[:, None] ** 2
        return cls(*scales[penalised.argmin(0)].tolist())
