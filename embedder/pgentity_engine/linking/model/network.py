"""Bootleg's network, and the baseline that the paper compares it with."""

from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from pgentity_engine.linking.mentions.candidates import MAX_CANDIDATES, TITLE_FEATURES
from pgentity_engine.linking.mentions.finder import NAME_USAGE_FEATURES, SHAPE_FEATURES
from pgentity_engine.linking.model.batches import NEARBY_MENTIONS, TILE, Batch, Entities
from pgentity_engine.linking.model.coherence import CLOSENESSES
from pgentity_engine.linking.model.features import CONTEXT_FEATURES, USAGE_FEATURES
from pgentity_engine.linking.model.sentences import WINDOW
from pgentity_engine.protocol.options import LinkerOptions

Layer = TypeVar("Layer", nn.Embedding, nn.EmbeddingBag, nn.Linear)

WIDTH, _GRAPH_WIDTH, _EXPERT_WIDTH = 64, 24, 16
_HEADS, _ROUNDS = 2, 2
_CANDIDATE_FEATURES = TITLE_FEATURES + CONTEXT_FEATURES + USAGE_FEATURES
_MENTION_FEATURES = [*SHAPE_FEATURES, *NAME_USAGE_FEATURES, "synthetic"]
#: The columns of `Scores.gates`: for a span that the linker found, and for one that the caller gave.
FOUND, GIVEN = 0, 1
#: The logit that pads a mention's candidates.
IMPOSSIBLE = -1e4
#: The share of training passages that are shown nothing learned from other labels, as a new subject would be.
_UNFAMILIAR = 0.5
#: The share of steps that hide an entity's title and description, lest it be known by them alone.
_TEXT_DROPOUT = 0.5
#: Noise added to the encoder's vectors in training. Without plenty, synthetic sentences are learned by heart.
_NOISE, _SYNTHETIC_NOISE = 0.5, 1.5


class Sizes(NamedTuple):
    words: int
    tokens: int
    entities: int
    kinds: int
    types: int
    relations: int
    slices: int


class Scores(NamedTuple):
    #: For each mention, a logit for each of its candidates, padded to MAX_CANDIDATES.
    choices: Tensor
    #: For each mention, the logits that it means any of them. A low one makes the linker abstain.
    gates: Tensor


class Views(NamedTuple):
    """The hidden vectors behind the scores: one for each candidate, and two for each mention."""

    states: Tensor
    spans: Tensor
    shapes: Tensor


class Network(nn.Module):
    """What both models have: a vector for each mention, entity embeddings, and a way to abstain."""

    def __init__(self, sizes: Sizes, options: LinkerOptions) -> None:
        super().__init__()
        self.options = options
        #: Whether it had enough labels. It is then told which texts are synthetic, so they cannot mislead it.
        self.supervised = False
        self.word = nn.Linear(sizes.words, WIDTH)
        self.span = nn.Linear(5 * WIDTH, WIDTH)
        self.shape = nn.Linear(len(_MENTION_FEATURES), WIDTH)
        self.entity = _small(nn.Embedding(sizes.entities, WIDTH, padding_idx=0))
        self.gate = _mlp(3 * WIDTH, WIDTH, 2)
        self.drop = nn.Dropout(0.3)
        # The rest of the network starts the same with slices as without.
        with torch.random.fork_rng(devices=[]):
            self.experts = Experts(sizes.slices) if sizes.slices else None

    def forward(self, batch: Batch) -> Scores:
        rounds, views = self.reason(batch, False)
        return self.experts(batch, rounds[-1], views)[0] if self.experts else rounds[-1]

    def reason(self, batch: Batch, synthetic: bool) -> tuple[list[Scores], Views]:
        """The scores after each round, before any expert has a say, and what they rest on."""
        raise NotImplementedError

    def learned(self, entities: Entities) -> Tensor:
        """What it starts from for each entity as a candidate."""
        return self.entity(entities.embeddings)

    def _mentions(self, batch: Batch, familiar: Tensor, synthetic: bool) -> tuple[Tensor, Tensor, Tensor]:
        """The words around each mention, a summary of them, and how the mention is written."""
        words = batch.words.float()
        if self.training:
            words = words + (_SYNTHETIC_NOISE if synthetic else _NOISE) * torch.randn_like(words)
        phrases = _gather(self.drop(self.word(words)), batch.phrases)
        edges = phrases[:, WINDOW - 2 : WINDOW + 2].flatten(1)
        spans = self.drop(self.span(torch.cat([edges, phrases.mean(1)], 1)))
        origin = torch.full_like(familiar, synthetic and self.supervised)
        return phrases, spans, self.shape(torch.cat([batch.shapes, batch.name_usage * familiar, origin], 1))

    def _scores(self, batch: Batch, logits: Tensor, states: Tensor, spans: Tensor, shapes: Tensor) -> Scores:
        choices = logits.new_full((len(spans), MAX_CANDIDATES), IMPOSSIBLE)
        choices = choices.index_put((batch.owners, batch.places), logits)
        expected = _sum_by(states * _probs(batch, choices), batch.owners, len(spans))
        return Scores(choices, self.gate(torch.cat([expected, spans, shapes], 1)))


class NedBase(Network):
    """Scores a candidate by the dot product of its embedding with the mention's vector."""

    def reason(self, batch: Batch, synthetic: bool) -> tuple[list[Scores], Views]:
        _, spans, shapes = self._mentions(batch, torch.ones_like(batch.shapes[:, :1]), synthetic)
        entities = self.entity(batch.distinct.embeddings[batch.entities])
        # It cannot compare spellings, so it falls back on similar names only where no alias matches.
        logits = (entities * spans[batch.owners]).sum(1) + torch.where(batch.exact, 20.0, 0.0)
        return [self._scores(batch, logits, entities, spans, shapes)], Views(entities, spans, shapes)


class Bootleg(Network):
    """Scores each candidate from its own sentence, and then twice more in the light of the other mentions."""

    def __init__(self, sizes: Sizes, options: LinkerOptions) -> None:
        super().__init__(sizes, options)
        self.kind = _small(nn.Embedding(sizes.kinds, WIDTH))
        self.types = _small(nn.EmbeddingBag(sizes.types, WIDTH, include_last_offset=True))
        self.relations = _small(nn.EmbeddingBag(sizes.relations, WIDTH, include_last_offset=True))
        self.text = nn.Linear(sizes.tokens, WIDTH, bias=False)
        self.features = nn.Linear(len(_CANDIDATE_FEATURES), WIDTH)
        self.phrase = _Attention(2 * WINDOW)
        self.local = _mlp(3 * WIDTH, 2 * WIDTH, WIDTH)
        self.cooccurrence = _Attention(2 * NEARBY_MENTIONS)
        self.graph = _GraphEvidence(sizes.relations)
        joined = 2 * WIDTH + 2 * _GRAPH_WIDTH
        self.rounds = nn.ModuleList(_mlp(joined, 2 * WIDTH, WIDTH) for _ in range(_ROUNDS))
        self.scorer = _mlp(WIDTH, WIDTH, 1)
        self.direct = nn.Linear(len(_CANDIDATE_FEATURES), 1)
        nn.init.zeros_(self.direct.weight)

    def reason(self, batch: Batch, synthetic: bool) -> tuple[list[Scores], Views]:
        familiar = self._coin(batch, 1 - _UNFAMILIAR)
        familiar = torch.zeros_like(familiar) if synthetic else familiar
        # Half of training ignores which spans were marked, as linking without spans must.
        marked = self._coin(batch, 0.5).where(batch.given[:, None], 0)
        phrases, spans, shapes = self._mentions(batch, familiar, synthetic)
        features = torch.cat([batch.features, batch.usage * familiar[batch.owners]], 1)
        payloads = self._payloads(batch, familiar, synthetic)
        states = self.features(features) + payloads
        states = states + self.drop(self.phrase(batch, states, phrases, _padding(batch.phrases)))
        span, shape = spans.index_select(0, batch.owners), shapes.index_select(0, batch.owners)
        states = states + self.local(torch.cat([states, span + shape, span * payloads], 1))
        prior = self.direct(features)

        rounds = [self._scores(batch, (prior + self.scorer(states))[:, 0], states, spans, shapes)]
        for update in self.rounds:
            found, given = rounds[-1].gates.detach().sigmoid().split(1, 1)
            real, probs = torch.lerp(found, given, marked), _probs(batch, rounds[-1].choices)
            others = _gather(_sum_by(states * probs, batch.owners, len(spans)), batch.nearby)
            weights = _padding(batch.nearby) + _gather(real, batch.nearby)[..., 0].clamp(min=1e-3).log()
            states = states + self.drop(self.cooccurrence(batch, states, others, weights))
            graph = self.graph(batch, probs, real)
            # A name tends to mean one thing throughout a text, so its mentions pool their evidence.
            pooled = [_pool(states, batch.senses, "mean"), _pool(graph, batch.senses, "amax")]
            states = states + update(torch.cat([states, graph, *pooled], 1))
            rounds.append(self._scores(batch, (prior + self.scorer(states))[:, 0], states, spans, shapes))
        return rounds, Views(states, spans, shapes)

    def _coin(self, batch: Batch, chance: float) -> Tensor:
        """For each mention 1, or in training 1 by chance, tossed once for its whole passage."""
        ones = torch.ones_like(batch.shapes[:, :1])
        return torch.bernoulli(chance * ones)[batch.passages] if self.training else ones

    def learned(self, entities: Entities) -> Tensor:
        return self._general(entities, 0.0) + super().learned(entities)

    def _general(self, entities: Entities, dropout: float) -> Tensor:
        """The part that holds for entities that training never saw."""
        general = functional.dropout1d(self.text(entities.texts.float()), dropout, self.training)
        if self.options.types:
            general = general + self.kind(entities.kinds) + self.types(*entities.types)
        return general + self.relations(*entities.relations)

    def _payloads(self, batch: Batch, familiar: Tensor, synthetic: bool) -> Tensor:
        # A few labelled texts have too few steps to average out the noise of hiding descriptions.
        dropout = _TEXT_DROPOUT if synthetic or self.supervised else 0.0
        general, rows = self._general(batch.distinct, dropout), batch.distinct.embeddings[batch.entities]
        if self.training and self.options.masking:
            # The rarer an entity, the more often its embedding is hidden: always, if no other text has it.
            hidden = 0.95 * batch.documents.float() ** -0.32
            rows = rows.where((torch.rand_like(hidden) > hidden) & (familiar[batch.owners, 0] > 0), 0)
        return self.drop(general.index_select(0, batch.entities) + self.entity(rows))


class Experts(nn.Module):
    """A small network for each slice, which adjusts the scores of what lies in that slice.

    New text comes with no slices, so an indicator learns to tell which mentions would be in them (Chen et
    al., NeurIPS 2019). A slice's own entities are known to be in it.
    """

    def __init__(self, count: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(3 * WIDTH)
        self.indicator = nn.Linear(3 * WIDTH, count)
        self.hidden = nn.Linear(3 * WIDTH + 1, count * _EXPERT_WIDTH)
        self.member = nn.Parameter(torch.zeros(count, _EXPERT_WIDTH))
        # Until they are trained, they change nothing.
        self.output = nn.Parameter(torch.zeros(count, _EXPERT_WIDTH, 3))

    def forward(self, batch: Batch, scores: Scores, views: Views) -> tuple[Scores, Tensor]:
        """The adjusted scores, and for each mention the logit that it is in each slice."""
        probs, count = _probs(batch, scores.choices), len(views.spans)
        mentions = torch.cat([views.spans, views.shapes], 1)
        seen = self.norm(torch.cat([views.states, mentions[batch.owners]], 1))
        indicators = self.indicator(_sum_by(seen * probs, batch.owners, count))
        members = batch.members[batch.entities]
        hidden = self.hidden(torch.cat([seen, probs], 1)).view(*members.shape, _EXPERT_WIDTH)
        hidden = functional.relu(hidden + members[..., None] * self.member)
        heeded = torch.maximum(members, indicators.detach().sigmoid()[batch.owners])
        shifts = torch.einsum("cs,csh,sho->co", heeded, hidden, self.output)
        choices = scores.choices.index_put((batch.owners, batch.places), shifts[:, 0], accumulate=True)
        gates = scores.gates + _sum_by(shifts[:, 1:] * probs, batch.owners, count)
        return Scores(choices, gates), indicators


class _Attention(nn.Module):
    """Each candidate attends to a fixed number of vectors that belong to its mention."""

    def __init__(self, slots: int) -> None:
        super().__init__()
        self.query = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH))
        self.positions = nn.Parameter(0.1 * torch.randn(slots, WIDTH))
        self.output = _small(nn.Linear(WIDTH, WIDTH))

    def forward(self, batch: Batch, states: Tensor, memory: Tensor, bias: Tensor) -> Tensor:
        tiles = len(batch.tiles)
        queries = states.new_zeros(tiles * TILE, WIDTH).index_copy(0, batch.tile_slots, self.query(states))
        keys = (memory + self.positions).index_select(0, batch.tiles)
        by_head = tiles, -1, _HEADS, WIDTH // _HEADS
        queries, keys = queries.view(by_head).transpose(1, 2), keys.view(by_head).transpose(1, 2)
        mixed = functional.scaled_dot_product_attention(queries, keys, keys, bias[batch.tiles, None, None])
        return self.output(mixed.transpose(1, 2).reshape(-1, WIDTH).index_select(0, batch.tile_slots))


class _GraphEvidence(nn.Module):
    """Weighs what other mentions are believed to mean, at each hub that a candidate reaches."""

    def __init__(self, relations: int) -> None:
        super().__init__()
        self.relation = _small(nn.Embedding(relations, _GRAPH_WIDTH))
        self.support = nn.Linear(4 * CLOSENESSES + 2, _GRAPH_WIDTH)
        self.output = nn.Linear(_GRAPH_WIDTH, _GRAPH_WIDTH)

    def forward(self, batch: Batch, probs: Tensor, real: Tensor) -> Tensor:
        candidates, visits, relations, hub_sizes, receivers, senders, closeness = batch.paths
        # The square root lets two unlikely candidates find each other.
        beliefs = (torch.cat([probs, probs**0.3], 1) * real[batch.owners])[candidates]
        itself = (relations == 0)[:, None]
        by_hops = torch.cat([beliefs.where(itself, 0), beliefs.where(~itself, 0)], 1)
        sent = _sum_by(by_hops, visits, len(visits)).clamp(max=1)
        received = _sum_by((sent[senders, :, None] * closeness[:, None]).flatten(1), receivers, len(visits))
        support = torch.cat([torch.log1p(8 * received[visits]), 2 * hub_sizes[:, None], itself], 1)
        reaches = self.output(functional.relu(self.support(support) + self.relation(relations)))
        strongest = reaches.new_zeros(len(probs), _GRAPH_WIDTH)
        return strongest.scatter_reduce(0, candidates[:, None].expand_as(reaches), reaches, "amax")


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def _small(layer: Layer) -> Layer:
    layer.weight.data.normal_(std=0.01)
    return layer


def _probs(batch: Batch, choices: Tensor) -> Tensor:
    return choices.detach().softmax(1)[batch.owners, batch.places, None]


def _gather(vectors: Tensor, indices: Tensor) -> Tensor:
    """Rows by index, with zeros for -1."""
    padded = functional.pad(vectors, (0, 0, 1, 0))
    return padded.index_select(0, indices.flatten() + 1).view(*indices.shape, -1)


def _padding(indices: Tensor) -> Tensor:
    return torch.where(indices < 0, -30.0, 0.0)


def _sum_by(values: Tensor, groups: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, values.shape[1]).index_add(0, groups, values)


def _pool(values: Tensor, groups: Tensor, how: str) -> Tensor:
    """Gives each row the mean or the maximum of its group."""
    spread = groups[:, None].expand_as(values)
    pooled = torch.zeros_like(values).scatter_reduce(0, spread, values, how, include_self=False)
    return pooled.index_select(0, groups)
