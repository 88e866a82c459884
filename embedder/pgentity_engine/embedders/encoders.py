"""The parts that an embedder keeps: aggregators, which read tuples, and feed-forward layers."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize

from pgentity_engine.embedders.tuples import Tuples

#: How many words of a tuple a sequence model reads. It takes the weightiest.
SEQUENCE_WORDS = 32
# In a handful of rows the first principal component is one of the rows, not what they have in common.
_FEWEST_FOR_COMPONENT = 100


class Average(nn.Module):
    """The weighted mean of the word vectors. Once fitted it is SIF, which removes the first component."""

    component: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("component", torch.zeros(width))

    def fit(self, tuples: Tuples) -> None:
        if len(tuples) >= _FEWEST_FOR_COMPONENT:
            means = self(tuples)
            component = means.mean(dim=0)
            for _ in range(20):
                component = normalize(means.T @ (means @ component), dim=0)
            self.component.copy_(component)

    def forward(self, tuples: Tuples) -> Tensor:
        sums = tuples.sums
        return normalize(sums - (sums * self.component).sum(dim=1, keepdim=True) * self.component)


def sequences(tuples: Tuples) -> tuple[Tensor, Tensor]:
    """The ids and weights of the words that a sequence model reads."""
    ids, weights = tuples.heaviest(SEQUENCE_WORDS).padded()
    return ids, normalize(weights)


class Projection(nn.Linear):
    """Gives a sequence model word vectors of its own width, with entries of about unit size."""

    def __init__(self, wide: int, width: int) -> None:
        super().__init__(wide, width, bias=False)

    def words(self, tuples: Tuples, ids: Tensor) -> Tensor:
        distinct, places = ids.unique(return_inverse=True)
        return embedding(places, self(tuples.word_vectors(distinct)).float() * (3 * self.in_features) ** 0.5)


def run_lstm(lstm: nn.LSTM, inputs: Tensor, state: tuple[Tensor, Tensor] | None = None) -> Tensor:
    """Each step's output, in float32. Autocast may run cuDNN's LSTM in float16, where gradients vanish."""
    with torch.autocast(inputs.device.type, enabled=False):
        return lstm(inputs, state)[0]


class LstmEncoder(nn.Module):
    """An LSTM's last hidden state."""

    def __init__(self, wide: int, width: int) -> None:
        super().__init__()
        self.projection = Projection(wide, width)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        # With its usual initial weights an LSTM forgets all but the last few words. These make it a running
        # sum, so that training starts from a bag of words.
        weights = dict(self.lstm.named_parameters())
        for name in ("weight_hh_l0", "bias_hh_l0", "bias_ih_l0"):
            nn.init.zeros_(weights[name])
        nn.init.constant_(weights["bias_ih_l0"][width : 2 * width], 5)

    def forward(self, tuples: Tuples) -> Tensor:
        ids, weights = sequences(tuples)
        states = run_lstm(self.lstm, self.projection.words(tuples, ids) * weights[..., None])
        return states[torch.arange(len(ids), device=ids.device), (weights > 0).sum(dim=1) - 1]


class TransformerEncoder(nn.Module):
    """A transformer encoder's weighted mean output."""

    def __init__(self, wide: int, width: int) -> None:
        super().__init__()
        self.projection = Projection(wide, width)
        self.positions = nn.Parameter(torch.zeros(SEQUENCE_WORDS, width))
        self.layers = nn.ModuleList(transformer_layer(nn.TransformerEncoderLayer, width) for _ in range(2))

    def forward(self, tuples: Tuples) -> Tensor:
        ids, weights = sequences(tuples)
        states = self.projection.words(tuples, ids) + self.positions[: ids.shape[1]]
        for layer in self.layers:
            states = layer(states, src_key_padding_mask=weights == 0)
        return normalize((states * weights[..., None]).sum(dim=1))


def transformer_layer(kind: type[nn.Module], width: int) -> nn.Module:
    heads = max(count for count in (1, 2, 4) if width % count == 0)
    return kind(width, heads, 2 * width, dropout=0.0, batch_first=True, norm_first=True)


class FeedForward(nn.Module):
    """Two layers with tanh between them: the paper's encoder, decoder and summarizer."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        hidden = 2 * min(inputs, outputs)
        self.first, self.second = nn.Linear(inputs, hidden), nn.Linear(hidden, outputs)
        # The entries of a unit vector are too small to reach the bend of tanh, or to outweigh a bias.
        self.scale = inputs**0.5 / 4

    def forward(self, vectors: Tensor) -> Tensor:
        return self.second(torch.tanh(self.first(normalize(vectors) * self.scale))) / self.scale
