"""Turns passages into the tensors that the network reads."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from pgentity_engine.linking.catalogue.ragged import Ragged, bounds_of, number_pairs, places_in
from pgentity_engine.linking.mentions.passages import Passage
from pgentity_engine.linking.model import features
from pgentity_engine.linking.model.coherence import GraphPaths, find_paths
from pgentity_engine.linking.model.encoder import Encoder
from pgentity_engine.linking.model.features import CONTEXT_FEATURES, BatchCandidates, Scope, Scopes
from pgentity_engine.linking.model.knowledge import Knowledge
from pgentity_engine.linking.model.sentences import WINDOW, Encoded, encoded, grouped
from pgentity_engine.linking.model.tensors import Bags, bags_of, tensor_of

#: A mention attends to this many mentions on each side.
NEARBY_MENTIONS = 6
#: Attention takes a mention's candidates this many at a time, which wastes less than padding all to 30.
TILE = 6
#: A passage counts as this many candidates at least, for the sake of its tokens.
_LEAST_WORK = 36


class Entities(NamedTuple):
    """What the network knows of entities before it has read any text."""

    embeddings: torch.Tensor
    kinds: torch.Tensor
    types: Bags
    relations: Bags
    texts: torch.Tensor

    @classmethod
    def of(cls, entities: np.ndarray, knowledge: Knowledge, profiles: torch.Tensor) -> "Entities":
        """`profiles` are their `Profiles.vectors`."""
        types, relations = knowledge.catalogue.types, knowledge.catalogue.graph.relations_by_entity
        numbers = tensor_of(knowledge.embeddings[entities]), tensor_of(knowledge.profiles.kinds[entities])
        texts = torch.nn.functional.normalize(profiles.sum(1))
        return cls(*numbers, bags_of(types.take(entities)), bags_of(relations.take(entities)), texts)


class Batch(NamedTuple):
    """Candidates lie mention by mention. An index of -1 is padding."""

    #: The encoder's vector for each token.
    words: torch.Tensor

    # For each mention: its passage, the tokens and the mentions that it attends to, and its own features.
    passages: torch.Tensor
    phrases: torch.Tensor
    nearby: torch.Tensor
    shapes: torch.Tensor
    name_usage: torch.Tensor
    given: torch.Tensor

    # For each candidate: its mention, its place among that mention's, and its row of `distinct`.
    owners: torch.Tensor
    places: torch.Tensor
    entities: torch.Tensor
    #: A sense is one entity as a meaning of one name in one passage.
    senses: torch.Tensor
    #: TITLE_FEATURES and then CONTEXT_FEATURES; USAGE_FEATURES; and the other documents that label it.
    features: torch.Tensor
    usage: torch.Tensor
    documents: torch.Tensor
    exact: torch.Tensor
    #: Each candidate's place among all the tiles, and the mention of each tile.
    tile_slots: torch.Tensor
    tiles: torch.Tensor

    distinct: Entities
    #: For each distinct entity, whether it belongs to each slice.
    members: torch.Tensor
    #: With its columns as tensors.
    paths: Any

    def half(self) -> "Batch":
        """With its vectors in 16 bits. They are most of what training holds, and its noise hides the loss."""
        texts = self.distinct.texts.half()
        return self._replace(words=self.words.half(), distinct=self.distinct._replace(texts=texts))


def batches_of(
    passages: Iterable[Passage], knowledge: Knowledge, encoder: Encoder, size: int
) -> Iterator[tuple[list[Passage], Batch]]:
    """Batches of about `size` candidates, each with its passages."""
    for reads in grouped(encoded(passages, encoder), _work, size):
        yield [read.passage for read in reads], _batch(reads, knowledge, encoder)


def _work(read: Encoded) -> int:
    return max(sum(len(mention.candidates.entities) for mention in read.passage.mentions), _LEAST_WORK)


def _batch(reads: list[Encoded], knowledge: Knowledge, encoder: Encoder) -> Batch:
    catalogue, profiles = knowledge.catalogue, knowledge.profiles
    mentions = [mention for read in reads for mention in read.passage.mentions]
    passages = np.repeat(np.arange(len(reads)), [len(read.places) for read in reads])
    numbered: dict[tuple[int, str], int] = {}
    keys = zip(passages.tolist(), (mention.key for mention in mentions), strict=True)
    names = np.array([numbered.setdefault(key, len(numbered)) for key in keys])
    sizes = np.array([len(mention.candidates.entities) for mention in mentions])
    each = (mention.candidates for mention in mentions)
    entities, rows, title_features = map(np.concatenate, zip(*each, strict=True))
    candidates = BatchCandidates(Ragged(bounds_of(sizes), entities), rows)
    owners, places = candidates.owners, places_in(sizes)

    scopes, vectors = _scopes(reads, passages, encoder), profiles.vectors(candidates.distinct, encoder)
    by_alias, by_entity = _other_documents(reads, candidates, passages[owners], knowledge)
    measured = features.priors(candidates, catalogue, knowledge.aliases)
    measured |= features.overlap(candidates, profiles, encoder, scopes)
    measured |= features.cosines(candidates, vectors, encoder, scopes)
    measured |= features.topic(candidates, profiles, scopes)
    usage = features.usage(candidates, "alias", by_alias) | features.usage(candidates, "entity", by_entity)
    tile_counts = -(-sizes // TILE)
    extents = np.array([(mention.first, mention.last) for mention in mentions])
    paths = find_paths(catalogue.graph, entities, owners, passages, names, extents)
    # Last, as it may have to wait for the encoder.
    words, phrases = _phrases(reads)
    return Batch(
        words=words,
        passages=tensor_of(passages),
        phrases=tensor_of(phrases),
        nearby=tensor_of(_nearby_mentions(passages, names)),
        shapes=tensor_of(np.array([mention.shape for mention in mentions], np.float32)),
        name_usage=tensor_of(np.array([mention.usage for mention in mentions], np.float32)),
        given=torch.tensor([mention.given for mention in mentions]),
        owners=tensor_of(owners),
        places=tensor_of(places),
        entities=tensor_of(candidates.which),
        senses=tensor_of(number_pairs(names[owners], entities)[1]),
        features=tensor_of(np.column_stack([title_features, *(measured[name] for name in CONTEXT_FEATURES)])),
        usage=tensor_of(np.column_stack([usage[name] for name in features.USAGE_FEATURES])),
        documents=tensor_of(by_entity),
        exact=torch.from_numpy(rows >= 0),
        tile_slots=tensor_of(TILE * bounds_of(tile_counts)[owners] + places),
        tiles=tensor_of(np.repeat(np.arange(len(mentions)), tile_counts)),
        distinct=Entities.of(candidates.distinct, knowledge, vectors),
        members=tensor_of(knowledge.slices.holding(candidates.distinct)),
        paths=GraphPaths._make(map(tensor_of, paths)),
    )


def _phrases(reads: list[Encoded]) -> tuple[torch.Tensor, np.ndarray]:
    """All the vectors, and for each mention the ones up to its first token and from its last."""
    vectors, limits, total = [], [], 0
    for read in reads:
        starts = {}
        for sentence, (skipped, vector) in read.vectors.items():
            vectors.append(vector.result())
            starts[sentence], total = total - skipped, total + vector.length
        limits += [(starts[home], len(read.tokens[home]), first, last) for home, first, last in read.places]
    start, size, first, last = np.array(limits).T[:, :, None]
    near = np.hstack([first + np.arange(1 - WINDOW, 1), last + np.arange(WINDOW)])
    return torch.cat(vectors), np.where((near >= 0) & (near < size), start + near, -1)


def _nearby_mentions(passages: np.ndarray, names: np.ndarray) -> np.ndarray:
    """For each mention, the mentions of other names on either side of it."""
    own = np.arange(len(names))[:, None]
    near = own + np.r_[-NEARBY_MENTIONS:0, 1 : NEARBY_MENTIONS + 1]
    within = near.clip(0, len(names) - 1)
    attended = (near == within) & (passages[within] == passages[own]) & (names[within] != names[own])
    return np.where(attended, near, -1)


def _scopes(reads: list[Encoded], passages: np.ndarray, encoder: Encoder) -> Scopes:
    written = [read.tokens[home][first : last + 1] for read in reads for home, first, last in read.places]
    spans = (mention.span for read in reads for mention in read.passage.mentions)
    names = [
        tuple(encoder.tokens([span.looked_up])[0].tolist()) if span.looked_up else own
        for span, own in zip(spans, written, strict=True)
    ]
    sentences = Ragged.from_lists([tokens for read in reads for tokens in read.tokens])
    firsts = bounds_of([len(read.tokens) for read in reads])
    homes = firsts[passages] + [home for read in reads for home, _, _ in read.places]
    return Scopes(
        Scope(Ragged.from_lists(names), np.arange(len(names))),
        Scope(Ragged.from_lists(written), np.arange(len(names))),
        Scope(sentences, homes),
        Scope(Ragged(sentences.bounds[firsts], sentences.values), passages),
    )


def _other_documents(
    reads: list[Encoded], candidates: BatchCandidates, passages: np.ndarray, knowledge: Knowledge
) -> tuple[np.ndarray, np.ndarray]:
    """How many labelled documents use each candidate's alias and its entity, apart from the one in hand."""
    by_alias = candidates.of_alias(knowledge.aliases.documents)
    by_entity = knowledge.aliases.entity_documents[candidates.entities]
    for number, read in enumerate(reads):
        if own := read.passage.parsed.own:
            here = passages == number
            by_alias[here] -= np.isin(candidates.rows[here], own.rows)
            by_entity[here] -= np.isin(candidates.entities[here], own.entities)
    return by_alias, by_entity
