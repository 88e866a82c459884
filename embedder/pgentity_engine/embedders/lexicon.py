"""The paper's word embedding module: it turns records into tuples of weighted word vectors.

A word's vector is its hashed spelling plus its meaning, which is a fastText vector. Skip-gram moves the model
numbers of one brand together, and those are the words that tell rows apart, so spelling has the larger share.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from string import ascii_lowercase, digits

import numpy as np
import torch
from tokenizers import Tokenizer, models
from tokenizers.trainers import BpeTrainer
from torch.nn.functional import embedding_bag, normalize

from pgentity_engine.core.job import Job
from pgentity_engine.core.stored import pack_strings, unpack_strings
from pgentity_engine.embedders.spelling import Grams
from pgentity_engine.embedders.subwords import learn_table, look_up
from pgentity_engine.embedders.tuples import Splitter, Tuples, split_words, split_written
from pgentity_engine.embedders.word_vectors import WordVectors, check_word_vectors, open_word_vectors
from pgentity_engine.protocol.options import Recipe

#: SIF weighs a word of frequency p by a / (a + p).
SIF_A = 1e-3
BPE_PIECES = 8000
_WORDS_WHITENED = 20_000

Tensors = dict[str, np.ndarray]


def learn_words(sample: list[str], recipe: Recipe, width: int, job: Job) -> Tensors:
    """What a `Lexicon` of words needs."""
    tuples = Tuples.of(sample, split_words)
    tensors, words = _frequencies(tuples), tuples.vocabulary[:_WORDS_WHITENED]
    if recipe.word_vectors is not None:
        tensors["fingerprint"] = pack_strings([check_word_vectors(recipe.word_vectors, job)])
        tensors["as_written"] = np.array([True])
        written = Tuples.of(sample, split_written).vocabulary[:_WORDS_WHITENED]
        meanings = _pretrained_meanings(open_word_vectors(recipe.word_vectors, tensors, job), written)
    elif recipe.spelling_share < 1 and (table := learn_table(tuples)) is not None:
        tensors["subwords"], meanings = table, look_up(Grams(words), table.astype(np.float32))
    else:
        return tensors
    return tensors | _whitening(meanings, width, np.random.default_rng(recipe.seed))


def learn_pieces(sample: list[str]) -> Tensors:
    """What a `Lexicon` of byte-pair pieces needs."""
    tokenizer = Tokenizer(models.BPE())
    alphabet = list(ascii_lowercase + digits)
    trainer = BpeTrainer(
        vocab_size=BPE_PIECES, min_frequency=2, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator((word for record in sample for word in split_words(record)), trainer)
    pieces = {"pieces": pack_strings([tokenizer.to_str()])}
    return pieces | _frequencies(Tuples.of(sample, _piece_splitter(pieces)))


def _frequencies(tuples: Tuples) -> Tensors:
    """Words seen once are left out, since an unknown word is taken to be that rare."""
    counts = np.bincount(tuples.ids, minlength=len(tuples.vocabulary))
    repeated = np.flatnonzero(counts > 1)
    # In a few rows every word looks frequent, and the words that two rows share would weigh the least.
    total = max(len(tuples.ids), 2 / SIF_A)
    return {
        "words": pack_strings([tuples.vocabulary[number] for number in repeated]),
        "frequencies": (np.append(counts[repeated], 1) / total).astype(np.float32),
    }


def _whitening(meanings: np.ndarray, width: int, rng: np.random.Generator) -> Tensors:
    """An affine map under which unrelated words are nearly orthogonal, and a rotation into `width`."""
    known = meanings[meanings.any(axis=1)].astype(np.float64)
    size = meanings.shape[1]
    centre, linear = np.zeros(size), np.eye(size)
    if len(known) >= 2 * size:
        variances, axes = np.linalg.eigh(np.cov(known.T).reshape(size, size))
        scales = np.sqrt(np.abs(variances) + 1e-3 * variances.mean() + 1e-12)
        centre, linear = known.mean(axis=0), axes / scales
    linear = linear[:, -width:]
    rotation = np.linalg.qr(rng.standard_normal((width, linear.shape[1])))[0].T
    parts = {"centre": centre, "whitening": linear, "rotation": rotation}
    return {name: part.astype(np.float32) for name, part in parts.items()}


def _piece_splitter(tensors: Tensors) -> Splitter:
    model = Tokenizer.from_str(unpack_strings(tensors["pieces"])[0]).model
    return lambda value: [piece.value for word in split_words(value) for piece in model.tokenize(word)]


def _pretrained_meanings(pretrained: WordVectors, words: list[str]) -> np.ndarray:
    """`words` are from `split_written`."""
    return pretrained.vectors([pretrained.entry(word.rpartition(" ")[2]) for word in words])


class Lexicon:
    """Built from the tensors of `learn_words` or `learn_pieces`, which are stored under those names."""

    def __init__(self, tensors: Tensors, recipe: Recipe, width: int, device: torch.device, job: Job) -> None:
        self.width, self.device, self.spelling = width, device, recipe.spelling_share
        self.split: Splitter = _piece_splitter(tensors) if "pieces" in tensors else split_words
        self.numbers = {word: number for number, word in enumerate(unpack_strings(tensors["words"]))}
        self.sif = None if recipe.aggregator == "average" else SIF_A / (SIF_A + tensors["frequencies"])
        self.table = tensors["subwords"].astype(np.float32) if "subwords" in tensors else None
        maps = ("centre", "whitening", "rotation") if "rotation" in tensors else ()
        self.maps = [torch.tensor(tensors[name], device=device) for name in maps]
        if recipe.word_vectors is not None:
            pretrained = open_word_vectors(recipe.word_vectors, tensors, job)
            # An embedder that was trained on folded words keeps to them, as columns hold its vectors.
            self.pretrained: Callable[[list[str]], np.ndarray] = pretrained.vectors
            if "as_written" in tensors:
                self.split, self.pretrained = split_written, partial(_pretrained_meanings, pretrained)

    def read(self, records: list[str]) -> Tuples:
        tuples = Tuples.of(records, self.split)
        if not tuples.vocabulary:
            return tuples
        folded = [word.partition(" ")[0] for word in tuples.vocabulary]
        if self.sif is None:
            weights = np.ones_like(tuples.weights)
        else:
            # The last frequency is that of an unknown word.
            weights = tuples.weights * self.sif[[self.numbers.get(word, -1) for word in folded]][tuples.ids]
        vectors = self._vectors(tuples.vocabulary, Grams(folded))
        return replace(tuples, weights=weights, device=self.device, vectors=vectors)

    def _vectors(self, words: list[str], grams: Grams) -> Callable[[Tuples], torch.Tensor]:
        scales = np.ones(len(words), np.float32)
        if self.maps:
            found = self.pretrained(words) if self.table is None else look_up(grams, self.table)
            # A word that a .vec file lacks has only its spelling.
            share = np.where(found.any(axis=1), np.float32(1 - self.spelling), np.float32(0))
            centre, whitening, rotation = self.maps
            meanings, weights = (torch.from_numpy(array).to(self.device) for array in (found, np.sqrt(share)))
            meanings = normalize((meanings - centre) @ whitening) * weights[:, None]
            scales = np.sqrt(1 - share)

        def sums(tuples: Tuples) -> torch.Tensor:
            spelt = grams.spell(tuples.ids, tuples.weights * scales[tuples.ids], tuples.lengths, self.width)
            if not self.maps:
                return tuples.tensor(spelt)
            ids, starts, weights = map(tuples.tensor, (tuples.ids, tuples.starts, tuples.weights))
            meant = embedding_bag(ids, meanings, starts, mode="sum", per_sample_weights=weights)
            return tuples.tensor(spelt).addmm_(meant, rotation)

        return sums
