"""Fine-tunes a trained linker on corrections.

The text that trained it is gone, so its own earlier beliefs stand in: about the rest of the corrected texts,
about other texts, and about made-up ones. Straying from those is penalised, which keeps a fix from spreading.
"""

import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from pgentity_engine.core.job import Job
from pgentity_engine.linking.mentions.candidates import MAX_CANDIDATES
from pgentity_engine.linking.mentions.finder import Mention
from pgentity_engine.linking.model.batches import Batch
from pgentity_engine.linking.model.linker import Linker
from pgentity_engine.linking.text.tables import Document, sample_of
from pgentity_engine.linking.training.loop import CANDIDATES_PER_STEP, descend, spread
from pgentity_engine.linking.training.synthetic import Examples

_RATE = 7e-4
_FEWEST_STEPS, _FEWEST_EPOCHS = 120, 10
#: How much a correction outweighs an earlier belief.
_CORRECTION_WEIGHT = 8.0
_SURE = 0.85
_OTHER_WORDS, _MADE_UP = 30_000, 300

Place = tuple[str, int, int]


class _Belief(NamedTuple):
    chances: dict[int, float]
    #: That it means anything, where it is found and where the caller marks it.
    gates: list[float]


class _Aim(NamedTuple):
    """A batch, and for each mention the probabilities that it should get, and their weights."""

    batch: Batch
    chances: Tensor
    gates: Tensor
    weights: Tensor


def tune(linker: Linker, documents: list[Document], job: Job) -> tuple[Linker, dict[str, Any]]:
    """The documents' spans are the corrections. Returns a new linker, and how many each one obeys."""
    old, seed = linker.knowledge, linker.options.seed
    corrected = [it for it in documents if it.spans]
    aliases = old.aliases.tallied(old.catalogue, corrected, corrections=True)
    torch.manual_seed(seed)
    tuned = linker.knowing(replace(old, aliases=aliases).embedding(corrected))
    others = sample_of([it for it in documents if not it.spans], _OTHER_WORDS, seed)
    others += _made_up(linker, corrected)
    with linker.encoder.remembering():
        before = _beliefs(linker, corrected + others, job)
        lessons, anchors = (list(_aims(tuned, texts, before, job)) for texts in (corrected, others))
        if lessons:
            _fit(tuned, lessons, anchors or lessons, job)
        after = _beliefs(tuned, corrected, job)
    counts = {"given": sum(len(it.spans) for it in corrected)}
    return tuned, counts | {
        "right_before": _obeyed(corrected, before),
        "right_after": _obeyed(corrected, after),
    }


def _made_up(linker: Linker, corrected: list[Document]) -> list[Document]:
    """Half are about the other meanings of the corrected names, which have the most to lose."""
    rivals = set()
    for document in corrected:
        for span in document.spans:
            named = linker.finder.candidates.find(document.text[span.start : span.end]).named
            rivals |= set(named[:3]) - {span.entity}
    knowledge = linker.knowledge
    examples = Examples(knowledge, [""] * len(knowledge.catalogue), [], linker.encoder, linker.options.seed)
    texts = examples.make(_MADE_UP // 2) + examples.make(_MADE_UP // 2, about=sorted(rivals))
    # No id from PostgreSQL holds a NUL. The spans go, as the linker's own answers are what is to be kept.
    return [Document(f"\0{number}", it.text) for number, it in enumerate(texts)]


def _read(
    linker: Linker, documents: list[Document], job: Job
) -> Iterator[tuple[list[tuple[str, Mention]], Batch]]:
    shown = job.counted("reading text", documents, len(documents))
    for group, batch in linker.batches(shown, CANDIDATES_PER_STEP):
        mentions = [(passage.reading.document.id, it) for passage in group for it in passage.mentions]
        # A correction must hold where nobody marks its span.
        yield mentions, batch._replace(given=torch.tensor([not it.found for _, it in mentions]))


@torch.no_grad()
def _beliefs(linker: Linker, documents: list[Document], job: Job) -> dict[Place, _Belief]:
    beliefs = {}
    for mentions, batch in _read(linker, documents, job):
        choices, gates = linker.scores(batch)
        rows = zip(mentions, choices.softmax(1).tolist(), gates.sigmoid().tolist(), strict=True)
        for (document_id, mention), chances, (found, given) in rows:
            by_entity = dict(zip(mention.candidates.entities.tolist(), chances, strict=False))
            beliefs[document_id, *mention.span[:2]] = _Belief(by_entity, [found * mention.found, given])
    return beliefs


def _aims(
    linker: Linker, documents: list[Document], before: dict[Place, _Belief], job: Job
) -> Iterator[_Aim]:
    for mentions, batch in _read(linker, documents, job):
        chances, gates = torch.zeros(len(mentions), MAX_CANDIDATES), torch.zeros(len(mentions), 2)
        weights = torch.zeros(len(mentions))
        # A corrected name's repeats in its text are free to follow it.
        repeated = {(document_id, it.key) for document_id, it in mentions if it.given}
        for row, (document_id, mention) in enumerate(mentions):
            belief = before.get((document_id, *mention.span[:2]))
            if mention.given:
                belief, weights[row] = _corrected(mention, belief), _CORRECTION_WEIGHT
            elif belief and (document_id, mention.key) not in repeated:
                weights[row] = 1
            if belief:
                own = [belief.chances.get(it, 0) for it in mention.candidates.entities.tolist()]
                chances[row, : len(own)], gates[row] = torch.tensor(own), torch.tensor(belief.gates)
        yield _Aim(batch, chances, gates, weights)


def _corrected(mention: Mention, before: _Belief | None) -> _Belief:
    """The earlier belief, moved most of the way. Aiming at certainty would move all that is like it too."""
    entity = mention.span.entity
    chances, (found, given) = before or ({entity: 1.0}, [0.5, 0.5])
    if entity < 0:
        # That a name is found in error says little of the spans that callers mark.
        return _Belief(chances, [min(found, 1 - _SURE), given if mention.found else 1 - _SURE])
    chances = {it: (1 - _SURE) * chance for it, chance in chances.items()}
    return _Belief(chances | {entity: chances.get(entity, 0) + _SURE}, [max(found, _SURE), max(given, _SURE)])


def _fit(linker: Linker, lessons: list[_Aim], anchors: list[_Aim], job: Job) -> None:
    """Without the noise of training, under which the linker would not agree with itself."""
    device, shuffler = linker.encoder.device, random.Random(linker.options.seed)

    def loss_of(aim: _Aim) -> Tensor:
        choices, gates = linker.scores(aim.batch)
        chosen = functional.cross_entropy(choices, aim.chances.to(device), reduction="none")
        gated = functional.binary_cross_entropy_with_logits(gates, aim.gates.to(device), reduction="none")
        return ((chosen + gated.sum(1)) * aim.weights.to(device)).mean()

    epochs = max(_FEWEST_EPOCHS, -(-_FEWEST_STEPS // len(lessons)))
    steps = zip(spread(lessons, epochs, shuffler), cycle(anchors))
    plan = [(moment, (lesson, anchor)) for (moment, lesson), anchor in steps]
    descend(
        linker.network.parameters(), plan, lambda it: loss_of(it[0]) + loss_of(it[1]), _RATE, "tuning", job
    )


def _obeyed(corrected: list[Document], beliefs: dict[Place, _Belief]) -> int:
    """A name that is never found, such as one inside a longer name, is judged as a marked span."""
    count = 0
    for document in corrected:
        for span in document.spans:
            chances, (found, given) = beliefs.get((document.id, *span[:2]), ({-1: 1.0}, [0.0, 0.0]))
            best = max(chances, key=chances.__getitem__)
            count += (best == span.entity and (found or given) >= 0.5) if span.entity >= 0 else found < 0.5
    return count
