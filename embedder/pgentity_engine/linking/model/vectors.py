"""Vectors of entities and of mentions, which share one space.

An entity's vector is its words and its neighbours' words, beside what the network learned of it. A mention's
is the entity that the linker expects it to mean, plus the words around it. The network's own state for a
mention would serve worse: it is trained to choose among rivals, and not to tell all entities apart.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.functional import normalize

from pgentity_engine.linking.catalogue.ragged import Ragged
from pgentity_engine.linking.model.batches import Entities
from pgentity_engine.linking.model.linker import Linker
from pgentity_engine.linking.model.network import WIDTH
from pgentity_engine.linking.model.tensors import moved, summed, tensor_of
from pgentity_engine.linking.text.tables import Link

#: The weights of the other parts, where an entity's own words have 1.
_NEIGHBOURS, _LEARNED, _CONTEXT = 0.5, 0.5, 0.3
_CONTEXT_CHARACTERS = 200


@torch.no_grad()
def entity_vectors(linker: Linker, entities: np.ndarray) -> Tensor:
    graph = linker.knowledge.catalogue.graph
    near = graph.neighbours.take(entities)
    distinct, which = np.unique(near.values, return_inverse=True)
    # A neighbour that many share says less.
    weights = 1 / np.log(2 + graph.degrees[near.values])
    around = normalize(summed(_profile(linker, distinct), Ragged(near.bounds, which), weights))
    words = normalize(_profile(linker, entities) + _NEIGHBOURS * around)
    return normalize(torch.cat([words, _LEARNED * normalize(_learned(linker, entities))], 1))


@torch.no_grad()
def mention_vectors(linker: Linker, mentions: list[list[Link]]) -> Tensor:
    """The chance that a mention means none of its candidates goes to its own spelling."""
    choices = Ragged.from_lists([[link.entity for link in links] for links in mentions])
    distinct, which = np.unique(choices.values, return_inverse=True)
    scores = np.array([link.score for links in mentions for link in links])
    expected = summed(entity_vectors(linker, distinct), Ragged(choices.bounds, which), scores)
    doubt = 1 - tensor_of(np.add.reduceat(scores, choices.bounds[:-1]))[:, None]

    def words(reach: int) -> Tensor:
        texts = [link.document.text[max(link.start - reach, 0) : link.end + reach] for link, *_ in mentions]
        return _words(linker, linker.encoder.tokens(texts))

    written = doubt * words(0) + _CONTEXT * words(_CONTEXT_CHARACTERS)
    return normalize(expected + functional.pad(written, (0, WIDTH)))


def _words(linker: Linker, tokens: Ragged) -> Tensor:
    return normalize(summed(linker.encoder.static, tokens, linker.knowledge.profiles.idf[tokens.values]))


def _profile(linker: Linker, entities: np.ndarray) -> Tensor:
    titles, glosses = linker.knowledge.profiles.titles, linker.knowledge.profiles.glosses
    return normalize(_words(linker, titles.take(entities)) + _words(linker, glosses.take(entities)))


def _learned(linker: Linker, entities: np.ndarray) -> Tensor:
    knowledge, encoder = linker.knowledge, linker.encoder
    known = Entities.of(entities, knowledge, knowledge.profiles.vectors(entities, encoder))
    return linker.network.learned(moved(known, encoder.device)).cpu()
