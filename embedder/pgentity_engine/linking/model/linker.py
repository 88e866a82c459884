"""A trained linker. `Linker.batches` takes documents to tensors, and `Linker.link` to links."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from pgentity_engine.linking.catalogue.ragged import grown
from pgentity_engine.linking.mentions.candidates import CandidateFinder
from pgentity_engine.linking.mentions.finder import Mention, MentionFinder, Reading
from pgentity_engine.linking.mentions.passages import Passage, passages_of
from pgentity_engine.linking.model.batches import Batch, batches_of
from pgentity_engine.linking.model.calibration import Calibration
from pgentity_engine.linking.model.encoder import Encoder
from pgentity_engine.linking.model.knowledge import Knowledge
from pgentity_engine.linking.model.network import Scores, Sizes, build_network
from pgentity_engine.linking.text.tables import Document, Link
from pgentity_engine.linking.text.templates import phrasebook
from pgentity_engine.protocol.options import LinkerOptions

_CANDIDATES_PER_BATCH = 4000


class Verdict(NamedTuple):
    """What the network makes of one mention."""

    reading: Reading
    mention: Mention
    #: The probability that it means any of its candidates.
    gate: float
    #: The best candidates, each with its probability if it does.
    ranked: list[tuple[int, float]]

    def links(self, min_score: float | None) -> Iterator[Link]:
        """With no `min_score`, a mention must more likely than not have a link."""
        if min_score is not None or self.gate >= 0.5:
            for rank, (entity, chance) in enumerate(self.ranked, 1):
                if (score := self.gate * chance) >= (min_score or 0):
                    yield Link(self.reading.document, *self.mention.span[:2], entity, score, rank)


class Linker:
    def __init__(self, knowledge: Knowledge, encoder: Encoder, options: LinkerOptions) -> None:
        self.knowledge, self.encoder, self.options = knowledge, encoder, options
        sizes = Sizes(
            words=encoder.width,
            tokens=encoder.static.shape[1],
            entities=int(knowledge.embeddings.max()) + 1,
            kinds=len(phrasebook().kinds),
            types=max(len(knowledge.catalogue.type_names), 1),
            relations=2 * len(knowledge.catalogue.relation_names) + 1,
            slices=len(knowledge.slices.names),
        )
        self.network = build_network(sizes, options).to(encoder.device).eval()
        self.calibration = Calibration()

    @cached_property
    def finder(self) -> MentionFinder:
        candidates = CandidateFinder(self.knowledge.catalogue, self.knowledge.aliases)
        return MentionFinder(candidates, self.encoder.vocabulary)

    def knowing(self, knowledge: Knowledge) -> "Linker":
        """A copy with other knowledge of the same entities, or of more. Each keeps its embedding, if any."""
        other = Linker(knowledge, self.encoder, self.options)
        other.calibration, other.network.tells_origin = self.calibration, self.network.tells_origin
        before = grown(self.knowledge.embeddings, len(knowledge.embeddings))
        rows = np.zeros(other.network.entity.num_embeddings, np.int64)
        rows[knowledge.embeddings] = before * (knowledge.embeddings > 0)
        weights = self.network.state_dict()
        weights["entity.weight"] = weights["entity.weight"][rows]
        other.network.load_state_dict(weights)
        return other

    def link(
        self, documents: Iterable[Document], spans_given: bool, min_score: float | None = None, top: int = 1
    ) -> Iterator[Link]:
        """Links in order of position."""
        for verdict in self.judge(documents, spans_given, top):
            yield from verdict.links(min_score)

    def judge(self, documents: Iterable[Document], spans_given: bool, top: int) -> Iterator[Verdict]:
        """The mentions at the documents' own spans, or else those that are found beside them."""
        wanted = (document for document in documents if document.spans or not spans_given)
        for group, batch in self.batches(wanted, _CANDIDATES_PER_BATCH):
            with torch.inference_mode():
                chances, gates = self.calibration.apply(self.scores(batch))
                chances, order = chances.sort(dim=1, descending=True, stable=True)
            mentions = [(passage.reading, it) for passage in group for it in passage.mentions]
            columns = gates[:, int(spans_given)].tolist(), chances[:, :top].tolist(), order[:, :top].tolist()
            for (reading, mention), gate, best, places in zip(mentions, *columns, strict=True):
                if mention.given == spans_given:
                    entities = mention.candidates.entities
                    ranked = zip(entities[places[: len(entities)]].tolist(), best, strict=False)
                    yield Verdict(reading, mention, gate, list(ranked))

    def batches(
        self, documents: Iterable[Document], size: int, tallied: bool = False
    ) -> Iterator[tuple[list[Passage], Batch]]:
        """Batches of about `size` candidates. `tallied` says that the alias table has the texts' labels."""
        passages = (passage for it in documents for passage in passages_of(self.finder.read(it, tallied)))
        return batches_of(passages, self.knowledge, self.encoder, size)

    def scores(self, batch: Batch) -> Scores:
        """The network's answer, before calibration."""
        return self.network(batch.to(self.encoder.device))
