"""Trains a linker from the user's tables.

A first pass learns from labels and made-up examples. Where there is text to refine or a slice to guide, a
second learns from weak labels and swapped copies too.
"""

import random
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from pgentity_engine.core.job import Job
from pgentity_engine.linking.catalogue.aliases import Aliases
from pgentity_engine.linking.model.calibration import Calibration
from pgentity_engine.linking.model.encoder import open_encoder
from pgentity_engine.linking.model.knowledge import Knowledge, WeakLabels
from pgentity_engine.linking.model.linker import Linker
from pgentity_engine.linking.model.profiles import Profiles
from pgentity_engine.linking.text.tables import Document, sample_of
from pgentity_engine.linking.training.augmentation import Swapper
from pgentity_engine.linking.training.experts import guide
from pgentity_engine.linking.training.inputs import Inputs
from pgentity_engine.linking.training.loop import Lesson, fit, lessons_of, spread
from pgentity_engine.linking.training.pages import description_labels, with_names
from pgentity_engine.linking.training.synthetic import Examples
from pgentity_engine.linking.training.weak_labels import is_open, refine
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.options import LinkerOptions

#: With fewer labelled mentions than this, made-up examples set the tone and the calibration.
ENOUGH_LABELS = 300
_HELD_OUT_SHARE = 0.1
#: For the first pass, for a second with weak labels, and for a second with swaps alone.
_RATE, _REFINING_RATE, _SWAPPING_RATE = 3e-3, 2e-3, 3e-4
#: Labelled text is gone through for about this many steps, within the limits on epochs.
_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 1500, 3, 10
_MADE_UP_EPOCHS = 3
_SWAPS = 3
#: Text without labels gets what labelled text leaves of `max_words`, or at least this share of it.
_UNLABELLED_SHARE = 0.25


def train_linker(inputs: Inputs, options: LinkerOptions, job: Job) -> tuple[Linker, dict[str, Any]]:
    """Returns the linker and a summary of it."""
    course = _Course(inputs, options, job)
    with course.linker.encoder.remembering(course.has_second_pass):
        epochs = course.first_pass()
        if course.has_second_pass:
            course.second_pass()
    course.calibrate()
    linker = course.linker
    return linker, {
        "model": options.model,
        "encoder": options.encoder,
        "device": str(linker.encoder.device),
        **linker.knowledge.sizes(),
        "labelled_mentions": _count(course.labelled),
        "made_up_examples": course.example_count,
        "weak_labels": Counter(linker.knowledge.weak_labels.sources),
        "swapped_texts": course.copy_count,
        "slices": linker.knowledge.slices.names,
        "epochs": epochs,
        "calibrated_on": "labelled text" if course.held_out else "made-up examples",
        "problems": inputs.problems,
    }


class _Course:
    """One training: the texts that it has chosen, and the linker as it stands."""

    def __init__(self, inputs: Inputs, options: LinkerOptions, job: Job) -> None:
        self.inputs, self.options, self.job = inputs, options, job
        self.shuffler = random.Random(options.seed)
        catalogue, descriptions, abouts, listed = inputs.entries
        self.labelled = [it for it in inputs.documents if it.spans]
        enough = _count(self.labelled) >= ENOUGH_LABELS
        studied = self._sample(self.labelled, options.max_words)
        kept = round(_HELD_OUT_SHARE * len(studied)) if enough else 0
        self.held_out, self.studied = studied[:kept], [self._sliced(it) for it in studied[kept:]]
        left = max(options.max_words - sum(it.size for it in studied), _UNLABELLED_SHARE * options.max_words)
        unlabelled = [it for it in inputs.documents if it.text and not it.spans and options.refine]
        self.unlabelled = self._sample(unlabelled, left)

        encoder = open_encoder(options.encoder, options.layers, job)
        self.untallied = Aliases.build(catalogue, listed)
        aliases = self.untallied.tallied(catalogue, self.labelled)
        if not aliases.names.keys:
            raise InputError("no title or alias has a letter, a digit or a symbol in it")
        profiles = Profiles.build(catalogue.titles, abouts, encoder)
        shared = np.zeros(len(catalogue), np.int32)
        knowledge = Knowledge(catalogue, aliases, profiles, shared, inputs.slicer.slices).embedding(studied)
        torch.manual_seed(options.seed)
        self.linker = Linker(knowledge, encoder, options)
        self.linker.network.tells_origin = enough

        usual = min(1500 + 10 * len(catalogue), 2000 if enough else 4000) * (options.model != "ned_base")
        self.example_count = usual if options.examples is None else options.examples
        examples = Examples(knowledge, abouts, listed, encoder, options.seed)
        texts = examples.make(self.example_count)
        self.made_held_out = [] if kept else examples.make(self.example_count // 8, held_out=True)
        self.described = []
        if options.refine and texts:
            self.described = description_labels(self.linker, descriptions)[: len(texts) // 4]
            knowledge.weak_labels = WeakLabels.of(self.described)
        texts += [with_names(self.linker, it) for it in self.described]
        self.made = lessons_of(self.linker, texts, "making examples", job, made_up=True)
        self.real: list[Lesson] = []
        self.copy_count = 0

    @property
    def _refinable(self) -> list[Document]:
        complete = self.options.complete_labels
        own = [it for it in self.studied if self._is_annotated(it) or is_open(it, complete)]
        return own + self.unlabelled if self.options.refine else []

    @property
    def has_second_pass(self) -> bool:
        return bool(self._refinable or self.inputs.slicer.slices.names or self.options.swaps)

    def first_pass(self) -> int:
        """Returns the epochs."""
        real = self.real = lessons_of(self.linker, self.studied, "reading labelled text", self.job)
        usual = min(max(_STEPS // len(real), _FEWEST_EPOCHS), _MOST_EPOCHS) if real else _MADE_UP_EPOCHS
        epochs = self.options.epochs or usual
        self._fit(real, epochs, self.made * (_MADE_UP_EPOCHS if real else epochs), _RATE, "training")
        return epochs

    def second_pass(self) -> None:
        refined = refine(self.linker, self._refinable, self.inputs.votes, self.job)
        if weak := [it for it in refined if any(span.source for span in it.spans)]:
            self._adopt(weak)
        usual = _SWAPS if weak or self.inputs.slicer.slices.names else 0
        swaps = usual if self.options.swaps is None else self.options.swaps
        copies = Swapper(self.linker.knowledge, self.options.seed).copies(self.studied, swaps)
        copied = sample_of(list(copies), self.options.max_words, self.options.seed, self._is_sliced)
        self.copy_count = len(copied)
        lessons = self.real + lessons_of(self.linker, copied, "reading swapped text", self.job)
        if weak:
            self._fit(lessons, 2, self.made, _REFINING_RATE, "training on weak labels")
        elif copied:
            made = [] if self.linker.network.tells_origin else self.made
            self._fit(lessons, 1, made, _SWAPPING_RATE, "training on swapped text")
        guide(self.linker.network, lessons or self.made, self.options.seed, self.job)

    def calibrate(self) -> None:
        """Never on weak labels, which are the cases that the linker was sure of."""
        texts = self.held_out or self.made_held_out
        lessons = lessons_of(self.linker, texts, "reading held-out text", self.job, made_up=not self.held_out)
        with torch.no_grad():
            scored = [(self.linker.scores(it.batch), it.truth) for it in lessons]
        self.linker.calibration = Calibration.fit(scored)

    def _adopt(self, weak: list[Document]) -> None:
        """Weak labels count towards the prior as others do, and their entities get embeddings."""
        named = {it.id: with_names(self.linker, self._sliced(it)) for it in weak}
        self.studied = list(({it.id: it for it in self.studied} | named).values())
        tallied, old = list(({it.id: it for it in self.labelled} | named).values()), self.linker.knowledge
        aliases = self.untallied.tallied(old.catalogue, tallied)
        labels = WeakLabels.of(self.described + weak)
        self.linker = self.linker.knowing(replace(old, aliases=aliases, weak_labels=labels).embedding(weak))
        label_count = sum(span.entity >= 0 for it in tallied for span in it.spans)
        self.linker.network.tells_origin |= label_count >= ENOUGH_LABELS
        # The old lessons must go before the new are made, or both would be held at once.
        self.real.clear()
        self.real = lessons_of(self.linker, self.studied, "reading weak labels", self.job)

    def _fit(self, real: list[Lesson], epochs: int, made: list[Lesson], rate: float, activity: str) -> None:
        """Where real text is plentiful, it has the last steps to itself."""
        network = self.linker.network
        plan = spread(made, 1, self.shuffler, 0.8 if network.tells_origin else 1)
        fit(network, plan + spread(real, epochs, self.shuffler), rate, activity, self.job)

    def _sample(self, documents: list[Document], words: float) -> list[Document]:
        return sample_of(documents, words, self.options.seed, self._is_annotated)

    def _is_annotated(self, document: Document) -> bool:
        return document.page_of >= 0 or document.id in self.inputs.votes

    def _is_sliced(self, document: Document) -> bool:
        return any(it.slices or self.inputs.slicer.slices.of_entity(it.entity) for it in document.spans)

    def _sliced(self, document: Document) -> Document:
        return replace(document, spans=self.inputs.slicer.marked(document))


def _count(documents: list[Document]) -> int:
    return sum(len(it.spans) for it in documents)
