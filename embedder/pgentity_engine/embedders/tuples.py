"""Records as weighted sequences of words, which is what every embedder reads."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count, pairwise

import numpy as np
import regex
import torch

from pgentity_engine.core.text import fold
from pgentity_engine.protocol.wire import SEPARATOR

#: What is read of a record. The rest is ignored.
VALUE_CHARACTERS = 1000
RECORD_WORDS = 512

# Long runs are cut, so that text without spaces still gives several words.
_WORD = re.compile(r"[a-z0-9]{1,24}(?:[-./][a-z0-9]{1,24}){0,5}")
_JOINT = re.compile(r"[-./]")
#: A word before it is folded. Unlike \w in `re`, this holds the vowel signs of Indic scripts.
WRITTEN_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")

_CPU = torch.device("cpu")

Splitter = Callable[[str], list[str]]


def split_words(value: str) -> list[str]:
    """`KX-TS208W` gives `kxts208w`, `kx` and `ts208w`, since the other table may write it either way."""
    # The few letters that have no Latin spelling are named by their code points.
    plain = value.lower() if value.isascii() else fold(value).encode("ascii", "backslashreplace").decode()
    found = _WORD.findall(plain)
    if "".join(found).isalnum():
        return found
    words = []
    for word in found:
        if word.isalnum():
            words.append(word)
        else:
            parts = _JOINT.split(word)
            words.append("".join(parts))
            if not word[0].isdigit():
                words += parts
    return words


def split_written(value: str) -> list[str]:
    """As `split_words`, but a word that folding changed is followed by a space and what was written.

    `Café Noir` gives `cafe café` and `noir`. Pretrained vectors know a word by its own letters.
    """
    if value.isascii():
        return split_words(value)
    origins = {
        word: f"{word} {written}"
        for written in WRITTEN_WORD.findall(unicodedata.normalize("NFC", value).lower())
        if not written.isascii()
        for word in split_words(written)
    }
    return [origins.get(word, word) for word in split_words(value)]


@dataclass(frozen=True)
class Tuples:
    """The words of all tuples, end to end. `ids` point into `vocabulary`."""

    vocabulary: list[str]
    ids: np.ndarray
    weights: np.ndarray
    lengths: np.ndarray
    device: torch.device = _CPU
    #: Gives the `sums` of any tuples of this vocabulary, once a lexicon has read them.
    vectors: Callable[["Tuples"], torch.Tensor] | None = None

    @classmethod
    def of(cls, records: Sequence[str], split: Splitter) -> "Tuples":
        """The words of a long value weigh less, or a description would drown the title beside it."""
        values = [[split(value[:VALUE_CHARACTERS]) for value in row.split(SEPARATOR)] for row in records]
        sizes = np.fromiter(map(len, chain.from_iterable(values)), np.int64)
        numbers: dict[str, int] = defaultdict(count().__next__)
        words = chain.from_iterable(chain.from_iterable(values))
        ids = np.fromiter(map(numbers.__getitem__, words), np.int64)
        weights = np.repeat((10 / np.maximum(sizes, 10)) ** 0.75, sizes).astype(np.float32)
        lengths = np.fromiter((sum(map(len, record)) for record in values), np.int64)
        return cls(list(numbers), ids, weights, lengths).heaviest(RECORD_WORDS)

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    @property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def positions(self) -> np.ndarray:
        return np.arange(len(self.ids)) - np.repeat(self.starts, self.lengths)

    @cached_property
    def sums(self) -> torch.Tensor:
        """The weighted sum of each tuple's word vectors."""
        assert self.vectors
        return self.vectors(self)

    def word_vectors(self, ids: torch.Tensor) -> torch.Tensor:
        ones = np.ones(len(ids), np.int64)
        return replace(self, ids=ids.cpu().numpy(), weights=ones.astype(np.float32), lengths=ones).sums

    def take(self, rows: np.ndarray) -> "Tuples":
        taken = replace(self, lengths=self.lengths[rows])
        words = np.arange(taken.lengths.sum()) + np.repeat(self.starts[rows] - taken.starts, taken.lengths)
        return replace(taken, ids=self.ids[words], weights=self.weights[words])

    def heaviest(self, limit: int) -> "Tuples":
        """Each tuple's weightiest words, in their own order."""
        if self.lengths.max(initial=0) <= limit:
            return self
        return self._keep(1 - self.weights, np.minimum(self.lengths, limit))

    def perturbed(self, rng: np.random.Generator) -> "Tuples":
        """A synthetic match for each tuple: a random 60% or more of its words."""
        kept = np.ceil(self.lengths * rng.uniform(0.6, 1, len(self))).astype(np.int64)
        return self._keep(rng.random(len(self.ids)), kept)

    def _keep(self, priority: np.ndarray, lengths: np.ndarray) -> "Tuples":
        """Each tuple's words of lowest priority, which is from 0 to 1."""
        order = np.argsort(self.owners + priority / 2, kind="stable")
        words = np.sort(order[self.positions < np.repeat(lengths, self.lengths)])
        return replace(self, ids=self.ids[words], weights=self.weights[words], lengths=lengths)

    def texts(self) -> list[str]:
        words = [self.vocabulary[number] for number in self.ids.tolist()]
        return [" ".join(words[start:end]) for start, end in pairwise([*self.starts, len(words)])]

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def padded(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Ids and weights with a row for each tuple. Padding comes last, and weighs nothing."""
        shape = len(self), self.lengths.max()
        ids, weights = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
        cells = self.owners, self.positions
        ids[cells], weights[cells] = self.ids, self.weights
        return self.tensor(ids), self.tensor(weights)
