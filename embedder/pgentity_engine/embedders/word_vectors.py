"""Pretrained word vectors: a fastText .bin or .vec file, or the token vectors of an allowed model."""

import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Protocol

import fasttext
import numpy as np
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from pgentity_engine.core.job import Job
from pgentity_engine.core.pretrained import model_folder
from pgentity_engine.embedders.fingerprints import fingerprint, require_unchanged
from pgentity_engine.embedders.tuples import WRITTEN_WORD, split_words
from pgentity_engine.embedders.vector_files import read_vec_header, require_whole_bin, require_whole_vec
from pgentity_engine.protocol.errors import Error, InputError


class WordVectors(Protocol):
    def entry(self, word: str) -> str:
        """What to look up for a word that is in lower case, and in its own script."""

    def vectors(self, entries: list[str]) -> np.ndarray:
        """A row for each entry, of zeros where it is unknown."""


def check_word_vectors(name: str, job: Job) -> str:
    """Requires a whole file, and returns its fingerprint, which stands for that check from then on."""
    path = _path(name, job)
    with _reading(name):
        if path.suffix == ".bin":
            require_whole_bin(path)
        elif path.suffix == ".vec":
            require_whole_vec(path)
        return fingerprint([path])


def open_word_vectors(name: str, tensors: dict[str, np.ndarray], job: Job) -> WordVectors:
    """The vectors that have the fingerprint in an embedder's tensors."""
    path = _path(name, job)
    with _reading(name):
        mark = fingerprint([path])
        require_unchanged(name, mark, tensors)
        return _read(path, mark)


def _path(name: str, job: Job) -> Path:
    """The file that a superuser has made available under `name`."""
    files = {Path(path).name: Path(path) for path in job.settings["word_vectors"]}
    if name in files:
        return files[name]
    if name in job.settings["allowed_models"]:
        return model_folder(name, job) / "model.safetensors"
    raise InputError(
        f'word vectors "{name}" are not registered',
        f"Available: {', '.join([*files, *job.settings['allowed_models']]) or 'none'}. "
        "A superuser can add a file with pgentity.configure('word_vectors', ...).",
    )


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, MemoryError, SafetensorError) as error:
        raise Error(f'could not read word vectors "{name}": {error}') from error


@lru_cache(maxsize=1)
def _read(path: Path, _fingerprint: str) -> WordVectors:
    if path.suffix == ".safetensors":
        return _Tokens(path)
    return _Bin(path) if path.suffix == ".bin" else _Vec(path)


def _folded(word: str) -> str:
    return "".join(split_words(word))


class _Listed:
    """A file with a list of words, the most frequent first."""

    @cached_property
    def words(self) -> Collection[str]:
        raise NotImplementedError

    def entry(self, word: str) -> str:
        """The word itself, or else the commonest that differs only in case, or else in accents or script."""
        for form in word, _folded(word):
            if form in self.words:
                return form
            if form in self._variants:
                return self._variants[form]
        return word

    @cached_property
    def _variants(self) -> dict[str, str]:
        """The file's words by their spellings in lower case, and in plain Latin letters."""
        by_case: dict[str, str] = {}
        by_folding: dict[str, str] = {}
        for word in self.words:
            if (lower := unicodedata.normalize("NFC", word).lower()) != word:
                by_case.setdefault(lower, word)
            if not word.isascii() and WRITTEN_WORD.fullmatch(word):
                by_folding.setdefault(_folded(word), word)
        return by_folding | by_case


class _Bin(_Listed):
    """A word that it does not list has the vector of its n-grams."""

    def __init__(self, path: Path) -> None:
        self.model = fasttext.load_model(str(path))

    @cached_property
    def words(self) -> Collection[str]:
        return dict.fromkeys(self.model.get_words(on_unicode_error="replace"))

    def vectors(self, entries: list[str]) -> np.ndarray:
        return np.array([self.model.get_word_vector(entry) for entry in entries], np.float32)


class _Vec(_Listed):
    """A vector is parsed when it is asked for: most of the millions in a file never are."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.places: dict[str, int] = {}
        self.words = self.places
        with path.open("rb") as file:
            self.size, place = read_vec_header(file)[1], file.tell()
            for line in file:
                self.places.setdefault(line.partition(b" ")[0].lower().decode(errors="replace"), place)
                place += len(line)

    def vectors(self, entries: list[str]) -> np.ndarray:
        vectors = np.zeros((len(entries), self.size), np.float32)
        with self.path.open("rb") as file:
            for row, entry in enumerate(entries):
                if (place := self.places.get(entry)) is not None:
                    file.seek(place)
                    try:
                        vectors[row] = np.array(file.readline().split()[1:], np.float32).reshape(self.size)
                    except ValueError as error:
                        message = f'the line for "{entry}" in {self.path.name} is not {self.size} numbers'
                        raise Error(message) from error
        return np.nan_to_num(vectors, posinf=0, neginf=0)


class _Tokens:
    """A word is the sum of its tokens' input vectors. The transformer itself never runs."""

    def __init__(self, path: Path) -> None:
        with safe_open(path, "pt") as weights:
            listed = weights.keys()
            names = [name for name in listed if name.endswith("word_embeddings.weight")]
            if not names:
                raise ValueError("the model is not of the BERT family")
            table = weights.get_tensor(names[0]).float().numpy()
        self.table = table - table.mean(axis=0)
        self.tokenizer = Tokenizer.from_str(path.with_name("tokenizer.json").read_text(encoding="utf-8"))
        self.tokenizer.no_padding()
        self.special = frozenset(self.tokenizer.get_added_tokens_decoder())

    def entry(self, word: str) -> str:
        """A script that the model lacks is given in Latin letters, or all its words would be one token."""
        tokens = () if word.isascii() else self.tokenizer.encode(word, add_special_tokens=False).ids
        return word if self.special.isdisjoint(tokens) else _folded(word)

    def vectors(self, entries: list[str]) -> np.ndarray:
        encodings = self.tokenizer.encode_batch_fast(entries, add_special_tokens=False)
        return np.array([self.table[encoding.ids].sum(axis=0) for encoding in encodings])
