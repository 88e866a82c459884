"""The paper's eight methods, each a network and the tasks that train it (its Table 3)."""

from collections.abc import Iterator

from torch import nn

from pgentity_engine.embedders import tasks
from pgentity_engine.embedders.encoders import Average, FeedForward, LstmEncoder, TransformerEncoder
from pgentity_engine.embedders.tuples import Tuples
from pgentity_engine.protocol.options import Recipe

_LAYERS = {"autoencoder": 1, "ctt": 1, "ctt_cosine": 1, "hybrid": 2}


def word_width(method: str, recipe: Recipe) -> int:
    """Wide word vectors blur less, and every method but `sif` learns how to narrow them."""
    return recipe.dimensions if method == "sif" else max(1024, recipe.dimensions)


def word_network(method: str, recipe: Recipe) -> nn.Sequential:
    """An aggregator, then an encoder or a summarizer or both. `sbert` is its pretrained model instead."""
    width, dimensions = word_width(method, recipe), recipe.dimensions
    if method == "trans_encoder":
        return nn.Sequential(TransformerEncoder(width, dimensions))
    recurrent = method == "seq2seq" or recipe.aggregator == "lstm"
    aggregator = LstmEncoder(width, dimensions) if recurrent else Average(width)
    inputs = [dimensions if recurrent else width, dimensions][: _LAYERS.get(method, 0)]
    return nn.Sequential(aggregator, *(FeedForward(size, dimensions) for size in inputs))


def stages(method: str, recipe: Recipe, network: nn.Sequential, tuples: Tuples) -> Iterator[tasks.Task]:
    """The tasks that train `network`. Each is made when the one before it is finished."""
    if method == "sbert":
        yield tasks.Triplet(network)
        return

    dimensions, geometry = recipe.dimensions, recipe.geometry
    aggregator = network[0]
    average = aggregator if isinstance(aggregator, Average) else Average(word_width(method, recipe))
    average.to(tuples.device)
    if recipe.aggregator != "average":
        average.fit(tuples)

    if method in ("autoencoder", "hybrid"):
        yield tasks.Reproduction(network[:2], average, geometry, dimensions)
        # Stacked, not joint: cross-tuple training must not change the encoder.
        network[:2].requires_grad_(False)
    if method in ("ctt", "hybrid"):
        yield tasks.CrossTuple(network, average, geometry, dimensions, recipe.classifier == "concatenation")
    elif method == "ctt_cosine":
        yield tasks.CrossTupleCosine(network, average, geometry)
    elif method == "seq2seq":
        yield tasks.NextWord(network, average, geometry, tasks.LstmDecoder(dimensions), dimensions)
    elif method == "trans_encoder":
        yield tasks.NextWord(network, average, geometry, tasks.TransformerDecoder(dimensions), dimensions)
