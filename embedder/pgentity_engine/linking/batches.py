"""Turns passages into the tensors that the network reads."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from pgentity_engine.linking import evidence
from pgentity_engine.linking.candidates import FIT_FEATURES
from pgentity_engine.linking.coherence import find_meetings
from pgentity_engine.linking.encoder import Encoder
from pgentity_engine.linking.evidence import Rivals, Scope, Scopes
from pgentity_engine.linking.knowledge import Knowledge
from pgentity_engine.linking.passages import Passage
from pgentity_engine.linking.ragged import Ragged, bounds_of, number_pairs, places_in
from pgentity_engine.linking.sentences import REACH, Encoded, encoded, grouped

FEATURES = FIT_FEATURES + evidence.STANDING_FEATURES + evidence.WORDING_FEATURES
#: A mention attends to this many mentions on each side.
COMPANY = 6
#: Attention takes a mention's candidates this many at a time, which wastes less than padding all to 30.
TILE = 6
#: A passage counts as this many candidates at least, for the sake of its tokens.
_LEAST_WORK = 36


class Bags(NamedTuple):
    values: torch.Tensor
    bounds: torch.Tensor


class Batch(NamedTuple):
    """Candidates lie mention by mention. An index of -1 is padding."""

    #: The encoder's vector for each token.
    words: torch.Tensor

    # For each mention.
    passages: torch.Tensor
    names: torch.Tensor
    phrases: torch.Tensor
    company: torch.Tensor
    shapes: torch.Tensor
    sightings: torch.Tensor
    given: torch.Tensor

    # For each candidate. A sense is one entity as a meaning of one name in one passage.
    owners: torch.Tensor
    places: torch.Tensor
    entities: torch.Tensor
    senses: torch.Tensor
    features: torch.Tensor
    usage: torch.Tensor
    documents: torch.Tensor
    exact: torch.Tensor
    seats: torch.Tensor
    #: The mention of each tile. A candidate's seat is its place among all the tiles.
    tiles: torch.Tensor

    # For each distinct entity.
    embeddings: torch.Tensor
    kinds: torch.Tensor
    types: Bags
    relations: Bags
    texts: torch.Tensor

    #: The columns of `coherence.Meetings`.
    meetings: tuple[torch.Tensor, ...]
    #: For each distinct entity, whether it belongs to each slice.
    members: torch.Tensor

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(_moved(field, device) for field in self))


def _moved(field: Any, device: torch.device) -> Any:
    return field.to(device) if isinstance(field, torch.Tensor) else [part.to(device) for part in field]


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
    entities, rows, fit = map(np.concatenate, zip(*(mention.candidates for mention in mentions), strict=True))
    rivals = Rivals(Ragged(bounds_of(sizes), entities), rows)
    owners, places = rivals.owners, places_in(sizes)

    measured = evidence.standing(rivals, catalogue, knowledge.aliases)
    measured += evidence.wording(rivals, profiles, encoder, _scopes(reads, passages, encoder))
    alias_documents, entity_documents = _other_documents(reads, rivals, passages[owners], knowledge)
    distinct, which = np.unique(entities, return_inverse=True)
    tile_counts = -(-sizes // TILE)
    extents = np.array([(mention.first, mention.last) for mention in mentions])
    texts = encoder.summed(profiles.titles.take(distinct)) + encoder.summed(profiles.abouts.take(distinct))
    # Last, as it may have to wait for the encoder.
    words, phrases = _phrases(reads)
    return Batch(
        words=words,
        passages=_tensor(passages),
        names=_tensor(names),
        phrases=_tensor(phrases),
        company=_tensor(_company(passages, names)),
        shapes=_tensor(np.array([mention.shape for mention in mentions], np.float32)),
        sightings=_tensor(np.array([mention.sightings for mention in mentions], np.float32)),
        given=torch.tensor([mention.given for mention in mentions]),
        owners=_tensor(owners),
        places=_tensor(places),
        entities=_tensor(which),
        senses=_tensor(number_pairs(names[owners], entities)[1]),
        features=_tensor(np.column_stack([fit, *measured])),
        usage=_tensor(np.column_stack(evidence.usage(rivals, alias_documents, entity_documents))),
        documents=_tensor(entity_documents),
        exact=torch.from_numpy(rows >= 0),
        seats=_tensor(TILE * bounds_of(tile_counts)[owners] + places),
        tiles=_tensor(np.repeat(np.arange(len(mentions)), tile_counts)),
        embeddings=_tensor(knowledge.embeddings[distinct]),
        kinds=_tensor(profiles.kinds[distinct]),
        types=_bags(catalogue.types.take(distinct)),
        relations=_bags(catalogue.graph.relations_by_entity.take(distinct)),
        texts=torch.nn.functional.normalize(texts).to(words.dtype),
        meetings=tuple(
            map(_tensor, find_meetings(catalogue.graph, entities, owners, passages, names, extents))
        ),
        members=_tensor(knowledge.slices.holding(distinct)),
    )


def _tensor(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array.astype(np.float32 if array.dtype.kind == "f" else np.int64, copy=False))


def _bags(rows: Ragged) -> Bags:
    return Bags(_tensor(rows.values), _tensor(rows.bounds))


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
    near = np.hstack([first + np.arange(1 - REACH, 1), last + np.arange(REACH)])
    return torch.cat(vectors), np.where((near >= 0) & (near < size), start + near, -1)


def _company(passages: np.ndarray, names: np.ndarray) -> np.ndarray:
    """For each mention, the mentions of other names on either side of it."""
    own = np.arange(len(names))[:, None]
    near = own + np.r_[-COMPANY:0, 1 : COMPANY + 1]
    within = near.clip(0, len(names) - 1)
    return np.where(
        (near == within) & (passages[within] == passages[own]) & (names[within] != names[own]), near, -1
    )


def _scopes(reads: list[Encoded], passages: np.ndarray, encoder: Encoder) -> Scopes:
    written = [read.tokens[home][first : last + 1] for read in reads for home, first, last in read.places]
    decoys = [mention.span.decoy for read in reads for mention in read.passage.mentions]
    names = [
        tuple(encoder.tokens([decoy])[0].tolist()) if decoy else own
        for decoy, own in zip(decoys, written, strict=True)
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
    reads: list[Encoded], rivals: Rivals, passages: np.ndarray, knowledge: Knowledge
) -> tuple[np.ndarray, np.ndarray]:
    """How many labelled documents use each candidate's alias and its entity, apart from the one in hand."""
    by_alias = rivals.of_alias(knowledge.aliases.documents)
    by_entity = knowledge.aliases.entity_documents[rivals.entities]
    for number, read in enumerate(reads):
        if own := read.passage.reading.own:
            here = passages == number
            by_alias[here] -= np.isin(rivals.rows[here], own.rows)
            by_entity[here] -= np.isin(rivals.entities[here], own.entities)
    return by_alias, by_entity
