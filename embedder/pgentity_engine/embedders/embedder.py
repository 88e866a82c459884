"""`fit` trains any method to a stored model, and `read_embedder` opens one to turn records into vectors."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.functional import normalize

from pgentity_engine.core.device import choose_device, fast_dtype
from pgentity_engine.core.job import Job
from pgentity_engine.core.pretrained import require_allowed
from pgentity_engine.core.stored import Stored, flatten, pack_strings
from pgentity_engine.embedders import methods
from pgentity_engine.embedders.encoders import Average, FeedForward, LstmEncoder, TransformerEncoder
from pgentity_engine.embedders.fingerprints import require_unchanged
from pgentity_engine.embedders.lexicon import Lexicon, Tensors, learn_pieces, learn_words
from pgentity_engine.embedders.training import train
from pgentity_engine.embedders.tuples import VALUE_CHARACTERS, Tuples, split_words
from pgentity_engine.protocol.options import Recipe
from pgentity_engine.protocol.wire import SEPARATOR

# The vectors of this many rows stay in the processor's cache.
READ_ROWS = 512
# Long records fill the sample sooner, which bounds the cost of training.
_SAMPLE_CHARACTERS_A_ROW = 300
#: The options that a stored embedder holds, as the user writes them.
_OPTIONS = """seed sample_rows max_steps dimensions word_vectors spelling geometry aggregator classifier model
    fine_tune"""


@dataclass
class Embedder:
    read: Callable[[list[str]], Tuples]
    network: nn.Sequential
    dimensions: int

    @torch.no_grad()
    def embed(self, records: Sequence[str], job: Job) -> np.ndarray:
        """A unit vector for each record, or zeros for one without words."""
        choose_device(job)
        batch_rows = READ_ROWS if isinstance(self.network[0], Average) else 64
        vectors = np.zeros((len(records), self.dimensions), np.float32)
        for first in range(0, len(records), READ_ROWS):
            tuples = self.read(list(records[first : first + READ_ROWS]))
            # Tuples of like length need the least padding.
            order = np.argsort(tuples.lengths, kind="stable")[np.count_nonzero(tuples.lengths == 0) :]
            for start in range(0, len(order), batch_rows):
                rows = order[start : start + batch_rows]
                vectors[first + rows] = normalize(self.network(tuples.take(rows))).cpu().numpy()
                job.progress("embedding rows", first + start + len(rows), len(records))
        return vectors


def fit(method: str, recipe: Recipe, sample: list[str], job: Job) -> Stored:
    """Trains on what `sample_records` drew, which must not be empty. The summary is in the description."""
    device = choose_device(job)
    if method == "sbert":
        tensors = {}
    elif method == "trans_encoder":
        tensors = learn_pieces(sample)
    else:
        tensors = learn_words(sample, recipe, methods.word_width(method, recipe), job)

    torch.manual_seed(recipe.seed)
    read, network = _assemble(method, recipe, tensors, device, job)
    if isinstance(network[0], Average) and fast_dtype(device) == torch.bfloat16:
        # In bfloat16, steps on averages are so short that more threads only wait for each other.
        torch.set_num_threads(1)
    tuples = read(sample)
    # Again, so that the first stage of `hybrid` is `autoencoder` to the last bit.
    torch.manual_seed(recipe.seed + 1)
    trained = [train(task, tuples, recipe, job) for task in methods.stages(method, recipe, network, tuples)]
    with torch.no_grad():
        dimensions = network(tuples.take(np.arange(1))).shape[1]
    summary = {"method": method, "dimensions": dimensions, "sample_rows": len(sample), "training": trained}
    return write_embedder(recipe, summary, tensors, network)


def sample_records(records: Iterable[str], recipe: Recipe) -> list[str]:
    """Distinct records that have words, in a random order that depends only on the seed. It streams."""
    salt, drawn = recipe.seed.to_bytes(4), {}
    for record in records:
        drawn[blake2b(record.encode(), digest_size=8, salt=salt).digest()] = record
        if len(drawn) == 8 * recipe.sample_rows:
            drawn = dict(sorted(drawn.items())[: 2 * recipe.sample_rows])
    sample, room = [], recipe.sample_rows * _SAMPLE_CHARACTERS_A_ROW
    for _, record in sorted(drawn.items())[: 2 * recipe.sample_rows]:
        values = [value[:VALUE_CHARACTERS] for value in record.split(SEPARATOR)]
        if any(map(split_words, values)):
            sample.append(SEPARATOR.join(values))
            room -= len(sample[-1])
            if room <= 0 or len(sample) == recipe.sample_rows:
                break
    return sample


def _assemble(
    method: str, recipe: Recipe, tensors: Tensors, device: torch.device, job: Job
) -> tuple[Callable[[list[str]], Tuples], nn.Sequential]:
    """A method's reader of records, and its network with the initial weights."""
    if method != "sbert":
        lexicon = Lexicon(tensors, recipe, methods.word_width(method, recipe), device, job)
        return lexicon.read, methods.word_network(method, recipe).to(device)

    require_allowed(recipe.model, job)
    from pgentity_engine.embedders.sentences import Sentences  # It takes seconds to import.

    model = Sentences(recipe.model, device, job)
    tensors.setdefault("fingerprint", pack_strings([model.fingerprint]))
    require_unchanged(recipe.model, model.fingerprint, tensors)
    return model.read, nn.Sequential(model).eval()


def write_embedder(recipe: Recipe, summary: dict[str, Any], tensors: Tensors, net: nn.Sequential) -> Stored:
    """`tensors` are those of the lexicon, or the fingerprint of a pretrained model."""
    weights = {name: weight.detach().half().cpu().numpy() for name, weight in _weights(net, summary).items()}
    options = {name: getattr(recipe, name) for name in _OPTIONS.split()}
    return Stored({"recipe": options, "summary": summary}, tensors | weights, format=1)


def read_embedder(stored: Stored, job: Job) -> Embedder:
    stored.require_format(1)
    summary, recipe = stored.description["summary"], Recipe(**stored.description["recipe"])
    read, network = _assemble(summary["method"], recipe, stored.tensors, choose_device(job), job)
    for name, weight in _weights(network, summary).items():
        weight.detach().copy_(torch.tensor(stored.tensors[name]))
    return Embedder(read, network.eval(), summary["dimensions"])


def _weights(network: nn.Sequential, summary: dict[str, Any]) -> dict[str, torch.Tensor]:
    """The weights that are stored. Users' models hold the names in quotes, so none may change."""

    def layers(part: Any) -> dict[str, Any]:
        if isinstance(part, Average):
            return {"component": part.component}
        if isinstance(part, FeedForward):
            return {"first": part.first, "second": part.second}
        if isinstance(part, LstmEncoder):
            return {"narrowing": part.projection, "lstm": part.lstm}
        if isinstance(part, TransformerEncoder):
            return {"narrowing": part.projection, "positions": part.positions, "layers": part.layers}
        # A pretrained model that no step changed is not worth a copy.
        return {"model": part.tuned_weights()} if summary["training"][0]["steps"] else {}

    return flatten({f"network.{place}": layers(part) for place, part in enumerate(network)})
