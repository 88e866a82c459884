"""Fine-tunes a trained linker on corrections, with self-distillation.

The text that trained it is gone, so its own earlier outputs stand in as soft labels: for the rest of the
corrected texts, for other texts, and for synthetic ones. That keeps a fix from spreading.
"""

import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from pgentity_engine.core.job import Job
from pgentity_engine.linking.mentions.candidates import MAX_CANDIDATES
from pgentity_engine.linking.mentions.finder import Mention
from pgentity_engine.linking.model.batches import Batch
from pgentity_engine.linking.model.linker import Linker
from pgentity_engine.linking.text.tables import NO_ENTITY, Document
from pgentity_engine.linking.training.inputs import sample_of
from pgentity_engine.linking.training.loop import optimise, schedule
from pgentity_engine.linking.training.synthetic import Synthesiser
from pgentity_engine.linking.training.targets import CANDIDATES_PER_STEP

_RATE, _FEWEST_STEPS, _FEWEST_EPOCHS = 7e-4, 120, 10
#: How much a correction outweighs an earlier output, and the probability that it aims at.
_CORRECTION_WEIGHT, _SURE = 8.0, 0.85
_OTHER_WORDS, _SYNTHETIC_TEXTS = 30_000, 300


class _SoftLabel(NamedTuple):
    probs: dict[int, float]
    #: That the span is found and then linked, and that it is linked if the caller gives it.
    found: float
    given: float


#: By document and place.
_SoftLabels = dict[tuple[str, tuple[int, int]], _SoftLabel]


class _SoftBatch(NamedTuple):
    """A batch, and for each mention the probabilities that it should get, and their weight."""

    inputs: Batch
    probs: Tensor
    gates: Tensor
    weights: Tensor


def tune(linker: Linker, documents: list[Document], job: Job) -> tuple[Linker, dict[str, int]]:
    """The documents' spans are the corrections. Returns a new linker, and how many each one obeys."""
    old, seed = linker.knowledge, linker.options.seed
    corrected = [document for document in documents if document.spans]
    aliases = old.aliases.with_labels(old.catalogue, corrected, corrections=True)
    torch.manual_seed(seed)
    tuned = linker.with_knowledge(replace(old, aliases=aliases).with_embeddings(corrected))
    others = sample_of([document for document in documents if not document.spans], _OTHER_WORDS, seed)
    others += _synthetic(linker, corrected)
    with linker.encoder.caching():
        before = _outputs(linker, corrected + others, job)
        batches, anchors = (list(_soft_batches(tuned, texts, before, job)) for texts in (corrected, others))
        if batches:
            _fit(tuned, batches, anchors or batches, job)
        after = _outputs(tuned, corrected, job)
    given, right_before = sum(len(document.spans) for document in corrected), _obeyed(corrected, before)
    return tuned, {"given": given, "right_before": right_before, "right_after": _obeyed(corrected, after)}


def _synthetic(linker: Linker, corrected: list[Document]) -> list[Document]:
    """Half are about the other meanings of the corrected names, which have the most to lose."""
    rivals, half = set(), _SYNTHETIC_TEXTS // 2
    for document in corrected:
        for span in document.spans:
            named = linker.finder.candidates.find(document.under(span)).named
            rivals |= set(named[:3]) - {span.entity}
    synthesiser = Synthesiser(linker, [""] * len(linker.knowledge.catalogue), [])
    documents = synthesiser.make(half) + synthesiser.make(half, about=sorted(rivals))
    # No id from PostgreSQL holds a NUL. The spans go, as the linker's own answers are what is to be kept.
    return [Document(f"\0{number}", document.text) for number, document in enumerate(documents)]


def _read(
    linker: Linker, texts: list[Document], job: Job
) -> Iterator[tuple[list[tuple[str, Mention]], Batch]]:
    """Batches, each with its mentions and the ids of their documents."""
    for run, batch in linker.batches(job.counted("reading text", texts, len(texts)), CANDIDATES_PER_STEP):
        mentions = [(passage.parsed.document.id, mention) for passage in run for mention in passage.mentions]
        # A correction must hold where nobody marks its span.
        yield mentions, batch._replace(given=torch.tensor([not mention.found for _, mention in mentions]))


@torch.no_grad()
def _outputs(linker: Linker, texts: list[Document], job: Job) -> _SoftLabels:
    labels = {}
    for mentions, batch in _read(linker, texts, job):
        choices, gates = linker.scores(batch)
        rows = zip(mentions, choices.softmax(1).tolist(), gates.sigmoid().tolist(), strict=True)
        for (key, mention), probs, (found, given) in rows:
            by_entity = dict(zip(mention.candidates.entities.tolist(), probs, strict=False))
            labels[key, mention.span.place] = _SoftLabel(by_entity, found if mention.found else 0.0, given)
    return labels


def _soft_batches(
    linker: Linker, texts: list[Document], before: _SoftLabels, job: Job
) -> Iterator[_SoftBatch]:
    for mentions, batch in _read(linker, texts, job):
        probs, gates, weights = (torch.zeros(len(mentions), *size) for size in ([MAX_CANDIDATES], [2], []))
        # A corrected name's repeats in its text are free to follow it.
        repeated = {(key, mention.key) for key, mention in mentions if mention.given}
        for row, (key, mention) in enumerate(mentions):
            label = before.get((key, mention.span.place))
            if mention.given:
                label, weights[row] = _corrected(mention, label), _CORRECTION_WEIGHT
            elif label and (key, mention.key) not in repeated:
                weights[row] = 1
            if label:
                own = [label.probs.get(entity, 0) for entity in mention.candidates.entities.tolist()]
                probs[row, : len(own)] = torch.tensor(own)
                gates[row] = torch.tensor([label.found, label.given])
        yield _SoftBatch(batch, probs, gates, weights)


def _corrected(mention: Mention, before: _SoftLabel | None) -> _SoftLabel:
    """The earlier output, moved most of the way. Aiming at certainty would move all that is like it too."""
    entity = mention.span.entity
    probs, found, given = before or _SoftLabel({entity: 1.0}, 0.5, 0.5)
    if entity == NO_ENTITY:
        # That a name is found in error says little of the spans that callers mark.
        return _SoftLabel(probs, min(found, 1 - _SURE), given if mention.found else 1 - _SURE)
    probs = {candidate: (1 - _SURE) * prob for candidate, prob in probs.items()}
    return _SoftLabel(probs | {entity: probs.get(entity, 0) + _SURE}, max(found, _SURE), max(given, _SURE))


def _fit(linker: Linker, batches: list[_SoftBatch], anchors: list[_SoftBatch], job: Job) -> None:
    """Each step takes corrections and an anchor. With noise, the linker would not agree with itself."""
    device, shuffler = linker.encoder.device, random.Random(linker.options.seed)

    def loss_of(batch: _SoftBatch) -> Tensor:
        choices, gates = linker.scores(batch.inputs)
        chosen = functional.cross_entropy(choices, batch.probs.to(device), reduction="none")
        gated = functional.binary_cross_entropy_with_logits(gates, batch.gates.to(device), reduction="none")
        return ((chosen + gated.sum(1)) * batch.weights.to(device)).mean()

    epochs = max(_FEWEST_EPOCHS, -(-_FEWEST_STEPS // len(batches)))
    paired = zip(schedule(batches, epochs, shuffler), cycle(anchors))
    steps = [(moment, (batch, anchor)) for (moment, batch), anchor in paired]
    optimise(linker.network, steps, lambda pair: loss_of(pair[0]) + loss_of(pair[1]), _RATE, "tuning", job)


def _obeyed(corrected: list[Document], outputs: _SoftLabels) -> int:
    """A name that is never found, such as one inside a longer name, is judged as a given span."""
    count = 0
    for document in corrected:
        for span in document.spans:
            probs, found, given = outputs.get((document.id, span.place), _SoftLabel({}, 0.0, 0.0))
            if span.entity == NO_ENTITY:
                count += found < 0.5
            elif (found or given) >= 0.5:
                count += max(probs, key=probs.__getitem__) == span.entity
    return count
