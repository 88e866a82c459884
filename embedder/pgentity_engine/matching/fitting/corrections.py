"""What a user's labels add to the logit for each field and level: a logistic regression around no change."""

import numpy as np

from pgentity_engine.matching.scoring.features import LEVEL
from pgentity_engine.matching.scoring.network import logistic

# The prior variance of a correction.
_VARIANCE = 4.0
# The pairs with no label hold on to their scores, and weigh as much as this many labels for each answer.
_ANCHOR = 20
_STEPS = 30


def fit_corrections(
    levels: np.ndarray, logits: np.ndarray, matches: np.ndarray, others: np.ndarray
) -> np.ndarray:
    labelled, before = matches | others, logistic(logits.astype(np.float64))
    design = (levels.T[:, :, None] == np.arange(len(LEVEL))).reshape(len(logits), -1).astype(np.float64)
    likely = before > 0.5
    anchors = _ANCHOR / np.maximum(np.bincount(likely[~labelled], minlength=2), _ANCHOR)[likely.astype(int)]
    targets, weights = np.where(labelled, matches, before), np.where(labelled, 1, anchors)

    def loss(corrections: np.ndarray) -> float:
        after = logits + design @ corrections
        return (
            weights @ (np.logaddexp(0, after) - targets * after) + corrections @ corrections / 2 / _VARIANCE
        )

    corrections = np.zeros(design.shape[1])
    for _ in range(_STEPS):
        scores = logistic(logits + design @ corrections)
        gradient = (weights * (scores - targets)) @ design + corrections / _VARIANCE
        curvature = (design.T * weights * scores * (1 - scores)) @ design + np.eye(len(gradient)) / _VARIANCE
        newton = np.linalg.solve(curvature, gradient)
        if gradient @ newton < 1e-6:
            break
        # A full step may overshoot where the labels contradict sure scores.
        corrections = min((corrections - newton / 2**halvings for halvings in range(8)), key=loss)
    return corrections.reshape(len(levels), len(LEVEL)).astype(np.float32)
