"""A trained linker. `Linker.batches` takes documents to tensors, and `Linker.link` to links."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch

from pgentity_engine.linking.catalogue.ragged import grown
from pgentity_engine.linking.mentions.candidates import CandidateFinder
from pgentity_engine.linking.mentions.finder import Mention, MentionFinder, ParsedDocument
from pgentity_engine.linking.mentions.passages import Passage, passages_of
from pgentity_engine.linking.model.batches import Batch, batches_of
from pgentity_engine.linking.model.encoder import Encoder
from pgentity_engine.linking.model.knowledge import Knowledge
from pgentity_engine.linking.model.network import FOUND, GIVEN, Bootleg, NedBase, Scores, Sizes
from pgentity_engine.linking.model.tensors import moved
from pgentity_engine.linking.text.tables import Document, Link
from pgentity_engine.linking.text.templates import load_templates
from pgentity_engine.protocol.options import LinkerOptions

_CANDIDATES_PER_BATCH = 4000


class Calibration(NamedTuple):
    """Factors for the logits of the choice and of each gate. They change no ranking, and no abstention."""

    choice: float = 1.0
    found: float = 1.0
    given: float = 1.0


class Prediction(NamedTuple):
    """What the network makes of one mention."""

    parsed: ParsedDocument
    mention: Mention
    #: The probability that it means any of its candidates.
    gate: float
    #: The best candidates, each with its probability if it does.
    ranked: list[tuple[int, float]]

    def links(self, min_score: float | None) -> Iterator[Link]:
        """With no `min_score`, a mention must more likely than not have a link."""
        if min_score is not None or self.gate >= 0.5:
            for rank, (entity, prob) in enumerate(self.ranked, 1):
                if (score := self.gate * prob) >= (min_score or 0):
                    yield Link(self.parsed.document, *self.mention.span.place, entity, score, rank)


class Linker:
    def __init__(self, knowledge: Knowledge, encoder: Encoder, options: LinkerOptions) -> None:
        """With a network of random weights, for training or a stored model to fill."""
        self.knowledge, self.encoder, self.options = knowledge, encoder, options
        sizes = Sizes(
            words=encoder.width,
            tokens=encoder.static.shape[1],
            entities=int(knowledge.embeddings.max()) + 1,
            kinds=len(load_templates().kinds),
            types=max(len(knowledge.catalogue.type_names), 1),
            relations=2 * len(knowledge.catalogue.relation_names) + 1,
            slices=len(knowledge.slices.names),
        )
        network = NedBase if options.model == "ned_base" else Bootleg
        self.network = network(sizes, options).to(encoder.device).eval()
        self.calibration = Calibration()

    @cached_property
    def finder(self) -> MentionFinder:
        candidates = CandidateFinder(self.knowledge.catalogue, self.knowledge.aliases)
        return MentionFinder(candidates, self.encoder.vocabulary)

    def with_knowledge(self, knowledge: Knowledge) -> "Linker":
        """A copy with other knowledge of the same entities, or of more. Each keeps its embedding, if any."""
        other = Linker(knowledge, self.encoder, self.options)
        other.calibration, other.network.supervised = self.calibration, self.network.supervised
        before = grown(self.knowledge.embeddings, len(knowledge.embeddings))
        rows = np.zeros(other.network.entity.num_embeddings, np.int64)
        rows[knowledge.embeddings] = np.where(knowledge.embeddings > 0, before, 0)
        weights = self.network.state_dict()
        weights["entity.weight"] = weights["entity.weight"][rows]
        other.network.load_state_dict(weights)
        return other

    def link(
        self, documents: Iterable[Document], spans_given: bool, min_score: float | None = None, top: int = 1
    ) -> Iterator[Link]:
        """Links in order of position."""
        for prediction in self.predict(documents, spans_given, top):
            yield from prediction.links(min_score)

    def predict(self, documents: Iterable[Document], spans_given: bool, top: int) -> Iterator[Prediction]:
        """The mentions at the documents' own spans, or else those that are found beside them."""
        wanted = (document for document in documents if document.spans or not spans_given)
        (choice, *gate_scales), column = self.calibration, GIVEN if spans_given else FOUND
        for passages, batch in self.batches(wanted, _CANDIDATES_PER_BATCH):
            with torch.inference_mode():
                choices, gates = self.scores(batch)
                probs, order = (choices * choice).softmax(1).sort(dim=1, descending=True, stable=True)
                gates = (gates * gates.new_tensor(gate_scales)).sigmoid()[:, column]
            mentions = [(passage.parsed, mention) for passage in passages for mention in passage.mentions]
            columns = gates.tolist(), probs[:, :top].tolist(), order[:, :top].tolist()
            for (parsed, mention), gate, best, places in zip(mentions, *columns, strict=True):
                if mention.given == spans_given:
                    entities = mention.candidates.entities
                    ranked = zip(entities[places[: len(entities)]].tolist(), best, strict=False)
                    yield Prediction(parsed, mention, gate, list(ranked))

    def batches(
        self, documents: Iterable[Document], size: int, leave_one_out: bool = False
    ) -> Iterator[tuple[list[Passage], Batch]]:
        """Batches of about `size` candidates, each with its passages."""
        parsed = (self.finder.read(document, leave_one_out) for document in documents)
        return batches_of(chain.from_iterable(map(passages_of, parsed)), self.knowledge, self.encoder, size)

    def scores(self, batch: Batch) -> Scores:
        """The network's answer, before calibration."""
        return self.network(moved(batch, self.encoder.device))
