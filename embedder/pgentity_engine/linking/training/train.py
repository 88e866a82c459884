"""Trains a linker from the user's tables.

A first pass learns from labels and synthetic examples. Where there is unlabelled text or a slice, a second
learns from weak labels and augmented copies too.
"""

import random
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from pgentity_engine.core.job import Job
from pgentity_engine.linking.catalogue.aliases import Aliases
from pgentity_engine.linking.model.encoder import open_encoder
from pgentity_engine.linking.model.knowledge import Knowledge, WeakLabels
from pgentity_engine.linking.model.linker import Linker
from pgentity_engine.linking.model.profiles import Profiles
from pgentity_engine.linking.text.tables import Document
from pgentity_engine.linking.training.augmentation import Augmenter
from pgentity_engine.linking.training.inputs import Inputs, sample_of
from pgentity_engine.linking.training.loop import fit_calibration, schedule, train_experts, train_network
from pgentity_engine.linking.training.pages import description_labels, with_names
from pgentity_engine.linking.training.synthetic import Synthesiser
from pgentity_engine.linking.training.targets import TrainingBatch, training_batches
from pgentity_engine.linking.training.weak_labels import is_open, with_weak_labels
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.options import LinkerOptions

#: With fewer labelled mentions than this, synthetic examples set the tone and the calibration.
ENOUGH_LABELS = 300
_HELD_OUT_SHARE = 0.1
#: For the first pass, for a second with weak labels, and for a second with augmented copies alone.
_RATE, _WEAK_RATE, _AUGMENTED_RATE = 3e-3, 2e-3, 3e-4
#: Adam's first steps are all of full size, whatever the gradient. A second pass with fewer steps than this
#: cannot mend what they do to a trained network, so its rate is lower in proportion.
_SHORT_PASS = 100
#: Labelled text is gone through for about this many steps, within the limits on epochs.
_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 1500, 3, 10
_SYNTHETIC_EPOCHS, _COPIES = 3, 3
#: Text without labels gets what labelled text leaves of `max_words`, or at least this share of it.
_UNLABELLED_SHARE = 0.25


def train_linker(inputs: Inputs, options: LinkerOptions, job: Job) -> tuple[Linker, dict[str, Any]]:
    """Returns the linker and a summary of it."""
    catalogue, slicer, shuffler = inputs.entries.catalogue, inputs.slicer, random.Random(options.seed)
    labelled = [document for document in inputs.documents if document.spans]
    label_count = sum(len(document.spans) for document in labelled)
    texts, held_out, unsettled = _choose_texts(inputs, labelled, label_count >= ENOUGH_LABELS, options)
    listed = Aliases.build(catalogue, inputs.entries.aliases)
    linker = _untrained(inputs, listed.with_labels(catalogue, labelled), held_out + texts, options, job)
    linker.network.supervised = label_count >= ENOUGH_LABELS
    example_count, synthetic, synthetic_held_out, described = _synthesise(linker, inputs, not held_out, job)

    def fit(real: list[TrainingBatch], epochs: int, repeats: int, rate: float, activity: str) -> None:
        """Mixes in `repeats` of the synthetic batches. Plentiful real text has the last steps to itself."""
        steps = schedule(synthetic * repeats, 1, shuffler, 0.8 if linker.network.supervised else 1)
        train_network(linker.network, steps + schedule(real, epochs, shuffler), rate, activity, job)

    with linker.encoder.caching(bool(unsettled or slicer.slices.names or options.swaps)):
        real = training_batches(linker, texts, "reading labelled text", job)
        usual = min(max(_STEPS // len(real), _FEWEST_EPOCHS), _MOST_EPOCHS) if real else _SYNTHETIC_EPOCHS
        epochs = options.epochs or usual
        fit(real, epochs, _SYNTHETIC_EPOCHS if real else epochs, _RATE, "training")

        if weak := with_weak_labels(linker, unsettled, inputs.votes, job):
            named = [with_names(linker, slicer.marked(document)) for document in weak]
            texts, counted = _updated(texts, named), _updated(labelled, named)
            linker = _adopt(linker, listed.with_labels(catalogue, counted), weak, described)
            links = sum(span.entity >= 0 for document in counted for span in document.spans)
            linker.network.supervised |= links >= ENOUGH_LABELS
            # The old batches must go before the new are made, or both would be held at once.
            real.clear()
            real = training_batches(linker, texts, "reading weak labels", job)
        copies = _augment(linker, texts, _COPIES if weak or slicer.slices.names else 0)
        real += training_batches(linker, copies, "reading swapped text", job)
        if weak:
            rate = _WEAK_RATE * min((2 * len(real) + len(synthetic)) / _SHORT_PASS, 1)
            fit(real, 2, 1, rate, "training on weak labels")
        elif copies:
            fit(real, 1, 0 if linker.network.supervised else 1, _AUGMENTED_RATE, "training on swapped text")
        train_experts(linker.network, real or synthetic, options.seed, job)

    # Never on weak labels, which are the cases that the linker was sure of.
    texts = held_out or synthetic_held_out
    unseen = training_batches(linker, texts, "reading held-out text", job, synthetic=not held_out)
    with torch.no_grad():
        scored = [(linker.scores(batch.inputs), batch.targets) for batch in unseen]
    linker.calibration = fit_calibration(scored)
    return linker, {
        "model": options.model,
        "encoder": options.encoder,
        "device": str(linker.encoder.device),
        **linker.knowledge.sizes(),
        "labelled_mentions": label_count,
        "made_up_examples": example_count,
        "weak_labels": Counter(linker.knowledge.weak_labels.sources),
        "swapped_texts": len(copies),
        "slices": slicer.slices.names,
        "epochs": epochs,
        "calibrated_on": "labelled text" if held_out else "made-up examples",
        "problems": inputs.problems,
    }


def _choose_texts(
    inputs: Inputs, labelled: list[Document], hold_out: bool, options: LinkerOptions
) -> tuple[list[Document], list[Document], list[Document]]:
    """Within `max_words`: labelled texts to train on, some to hold out, and texts to make weak labels for."""

    def is_annotated(document: Document) -> bool:
        return document.page_of is not None or document.id in inputs.votes

    sample = sample_of(labelled, options.max_words, options.seed, is_annotated)
    held = round(_HELD_OUT_SHARE * len(sample)) if hold_out else 0
    texts = [inputs.slicer.marked(document) for document in sample[held:]]
    room = max(options.max_words - sum(text.size for text in sample), _UNLABELLED_SHARE * options.max_words)
    unlabelled = [document for document in inputs.documents if document.text and not document.spans]
    unsettled = [text for text in texts if is_annotated(text) or is_open(text, options.complete_labels)]
    unsettled += sample_of(unlabelled, room, options.seed, is_annotated)
    return texts, sample[:held], unsettled if options.refine else []


def _untrained(
    inputs: Inputs, aliases: Aliases, texts: list[Document], options: LinkerOptions, job: Job
) -> Linker:
    """The entities that the texts label get embeddings of their own."""
    encoder, catalogue = open_encoder(options.encoder, options.layers, job), inputs.entries.catalogue
    if not aliases.names.keys:
        raise InputError("no title or alias has a letter, a digit or a symbol in it")
    profiles = Profiles.build(catalogue.titles, inputs.entries.glosses, encoder)
    no_embeddings = np.zeros(len(catalogue), np.int32)
    knowledge = Knowledge(catalogue, aliases, profiles, no_embeddings, inputs.slicer.slices)
    torch.manual_seed(options.seed)
    return Linker(knowledge.with_embeddings(texts), encoder, options)


def _synthesise(
    linker: Linker, inputs: Inputs, hold_out: bool, job: Job
) -> tuple[int, list[TrainingBatch], list[Document], list[Document]]:
    """The number of synthetic texts, their batches, more to hold out, and the descriptions in the batches."""
    options, (catalogue, descriptions, glosses, listed) = linker.options, inputs.entries
    if (count := options.examples) is None:
        most = 2000 if linker.network.supervised else 4000
        count = 0 if options.model == "ned_base" else min(1500 + 10 * len(catalogue), most)
    synthesiser = Synthesiser(linker, glosses, listed)
    texts, held_out = synthesiser.make(count), synthesiser.make(count // 8 if hold_out else 0, held_out=True)
    described = description_labels(linker, descriptions)[: count // 4] if options.refine and count else []
    linker.knowledge.weak_labels = WeakLabels.of(described)
    texts += [with_names(linker, document) for document in described]
    return count, training_batches(linker, texts, "making examples", job, synthetic=True), held_out, described


def _adopt(linker: Linker, aliases: Aliases, weak: list[Document], described: list[Document]) -> Linker:
    """Weak labels count towards the prior as others do, and their entities get embeddings."""
    knowledge = replace(linker.knowledge, aliases=aliases, weak_labels=WeakLabels.of(described + weak))
    return linker.with_knowledge(knowledge.with_embeddings(weak))


def _augment(linker: Linker, texts: list[Document], usual_count: int) -> list[Document]:
    """Copies of the texts with other entities, within `max_words`. Those in a slice come first."""
    options, slices = linker.options, linker.knowledge.slices

    def is_sliced(document: Document) -> bool:
        return any(span.slices or slices.of_entity(span.entity) for span in document.spans)

    count = usual_count if options.swaps is None else options.swaps
    copies = list(Augmenter(linker.knowledge, options.seed).copies(texts, count)) if count else []
    return sample_of(copies, options.max_words, options.seed, is_sliced)


def _updated(documents: list[Document], newer: list[Document]) -> list[Document]:
    return list({document.id: document for document in documents + newer}.values())
