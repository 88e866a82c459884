"""The paper's auxiliary tasks. Each wraps the network that it trains, and adds parts that are not kept."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.functional import cross_entropy, embedding, normalize, pad, relu

from pgentity_engine.embedders import encoders
from pgentity_engine.embedders.encoders import SEQUENCE_WORDS, Average, FeedForward, Projection
from pgentity_engine.embedders.tuples import Tuples

# Unrelated tuples reach a cosine of about this by chance.
_CHANCE = 0.1


class Task(nn.Module):
    """Called with a batch, it returns the loss."""

    name: str
    batch_rows, max_steps, learning_rate = 256, 240, 2e-3
    #: The weight of `distortion`, which brings it to the scale of the task's own loss.
    distortion_weight = 1.0
    #: The share of each cosine to keep. Less than all leaves more room to tell similar tuples apart.
    cosine_share = 0.6

    def __init__(self, network: nn.Module, average: Average | None = None, geometry: float = 0) -> None:
        super().__init__()
        self.network, self.average, self.geometry = network, average, geometry

    def forward(self, tuples: Tuples, rng: np.random.Generator) -> Tensor:
        codes = self.network(tuples).float()
        loss = self.loss(tuples, codes, rng)
        if self.average and self.geometry:
            penalty = distortion(normalize(codes), self.average(tuples), self.cosine_share)
            loss = loss + self.geometry * self.distortion_weight * penalty
        return loss

    def loss(self, tuples: Tuples, codes: Tensor, rng: np.random.Generator) -> Tensor:
        raise NotImplementedError

    def matches(self, tuples: Tuples, rng: np.random.Generator) -> Tensor:
        """The unit vector of each tuple's synthetic match. Those of the other tuples are its non-matches."""
        return normalize(self.network(tuples.perturbed(rng)).float())


def distortion(units: Tensor, averages: Tensor, cosine_share: float) -> Tensor:
    """How far the cosines between embeddings are from those between the tuples' averages, less chance.

    Each task alone spends a vector's length on what many rows share, and loses some of the rare words that
    identify a row.
    """
    wanted = cosine_share * relu((averages @ averages.T).float() - _CHANCE)
    return ((units @ units.T).float() - wanted).fill_diagonal_(0).square().mean() * units.shape[1]


def _hardest(anchors: Tensor, others: Tensor, count: int) -> Tensor:
    """Each anchor's most similar non-matches. Most random ones are so easy that they teach nothing."""
    similarities = (anchors @ others.T).detach().fill_diagonal_(-2)
    # Unlike indexing, this has a repeatable gradient.
    return embedding(similarities.topk(min(count, len(others) - 1)).indices, others)


class Reproduction(Task):
    """Recovers a tuple's average from its embedding.

    An LSTM aggregator's own output cannot be the target, because it would learn to be constant.
    """

    name, distortion_weight = "self-reproduction", 0.5

    def __init__(self, network: nn.Module, average: Average, geometry: float, dimensions: int) -> None:
        super().__init__(network, average, geometry)
        self.target, self.decoder = average, FeedForward(dimensions, len(average.component))

    def loss(self, tuples: Tuples, codes: Tensor, rng: np.random.Generator) -> Tensor:
        return (self.decoder(codes) - self.target(tuples)).square().sum(dim=1).mean()


class NextWord(Task):
    """Recovers a tuple's words, one after another, from its embedding."""

    name, batch_rows, max_steps, learning_rate = "word reproduction", 128, 120, 1e-3
    # This task pulls similar tuples apart by itself.
    distortion_weight, cosine_share = 20.0, 1.0

    def __init__(
        self, network: nn.Module, average: Average, geometry: float, decoder: nn.Module, dimensions: int
    ) -> None:
        super().__init__(network, average, geometry)
        self.decoder, self.projection = decoder, Projection(len(average.component), dimensions)

    def loss(self, tuples: Tuples, codes: Tensor, rng: np.random.Generator) -> Tensor:
        ids, weights = encoders.sequences(tuples)
        mask = weights > 0
        # A softmax over the whole vocabulary would be most of the cost, so it is over the batch's words.
        distinct, places = ids.unique(return_inverse=True)
        words, scale = self.projection.words(tuples, distinct), codes.shape[1] ** 0.5
        previous = pad(embedding(places[:, :-1], words), (0, 0, 1, 0))
        context = normalize(codes)[:, None] * scale
        states = self.decoder(previous, context) + context
        return cross_entropy(states[mask] @ words.T / scale, places[mask])


class LstmDecoder(nn.Module):
    """The embedding is both the first state and part of every input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(2 * width, width, batch_first=True)

    def forward(self, previous: Tensor, context: Tensor) -> Tensor:
        first = context.transpose(0, 1).tanh().contiguous()
        inputs = torch.cat([previous, context.expand_as(previous)], dim=2)
        return encoders.run_lstm(self.lstm, inputs, (first, torch.zeros_like(first)))


class TransformerDecoder(nn.Module):
    """It attends to the embedding alone, so that the embedding has to hold the whole tuple."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.positions = nn.Parameter(torch.zeros(SEQUENCE_WORDS, width))
        self.layer = encoders.transformer_layer(nn.TransformerDecoderLayer, width)

    def forward(self, previous: Tensor, context: Tensor) -> Tensor:
        length = previous.shape[1]
        future = nn.Transformer.generate_square_subsequent_mask(length, previous.device)
        inputs = previous + self.positions[:length]
        return self.layer(inputs, context, tgt_mask=future, tgt_is_causal=True) - previous


class CrossTuple(Task):
    """Tells synthetic matches from non-matches, with a feed-forward classifier."""

    name = "cross-tuple training"

    def __init__(
        self, network: nn.Module, average: Average, geometry: float, dimensions: int, concatenate: bool
    ) -> None:
        super().__init__(network, average, geometry)
        self.concatenate, self.scale = concatenate, dimensions**0.5
        inputs = 2 * dimensions if concatenate else dimensions
        self.classifier = nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 1))

    def loss(self, tuples: Tuples, codes: Tensor, rng: np.random.Generator) -> Tensor:
        anchors, matches = normalize(codes), self.matches(tuples, rng)
        others = torch.cat([matches[:, None], _hardest(anchors, matches, 4)], dim=1)
        anchors = anchors[:, None].expand_as(others)
        features = torch.cat([anchors, others], dim=2) if self.concatenate else (anchors - others).abs()
        logits = self.classifier(features * self.scale)[..., 0].float()
        labels = torch.zeros_like(logits)
        labels[:, 0] = 1
        return functional.binary_cross_entropy_with_logits(logits, labels)


class CrossTupleCosine(Task):
    """Tells synthetic matches from non-matches by cosine similarity alone."""

    name = "cross-tuple training"

    def loss(self, tuples: Tuples, codes: Tensor, rng: np.random.Generator) -> Tensor:
        cosines = normalize(codes) @ self.matches(tuples, rng).T
        return cross_entropy(cosines.float() * 5, torch.arange(len(codes), device=codes.device))


class Triplet(Task):
    """Keeps a tuple nearer to its synthetic match than to random non-matches, by a margin."""

    name, batch_rows, max_steps, learning_rate = "triplet training", 32, 60, 1e-4
    margin = 1.2

    def loss(self, tuples: Tuples, codes: Tensor, rng: np.random.Generator) -> Tensor:
        squared_distances = 2 - 2 * (normalize(codes) @ self.matches(tuples, rng).T).float()
        shortfalls = squared_distances.diagonal()[:, None] - squared_distances + self.margin
        return relu(shortfalls.fill_diagonal_(0)).mean()
