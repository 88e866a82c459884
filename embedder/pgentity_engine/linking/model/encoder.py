"""The pretrained transformer that reads sentences. It is never trained, so each is read only once."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np
import torch
import transformers
from torch.nn import functional

from pgentity_engine.core.device import choose_device, fast_dtype, precision
from pgentity_engine.core.job import Job
from pgentity_engine.core.pretrained import model_folder
from pgentity_engine.linking.catalogue.ragged import Ragged
from pgentity_engine.linking.model.int8 import quantise
from pgentity_engine.protocol.errors import InputError

MAX_TOKENS = 128
_PAD_TO = 4
_TOKENS_PER_PASS = 512
#: A new thread has a few milliseconds of setting up to do, which a short text would notice.
_FEWEST_SHARED = 16
_TEXTS_PER_CALL = 20_000

Tokens = tuple[int, ...]


class Pending(NamedTuple):
    """A sentence's vectors, which a thread may still be working on."""

    #: Waits for the pass that has the sentence.
    states: Callable[[], torch.Tensor]
    row: int
    length: int

    def result(self) -> torch.Tensor:
        return self.states()[self.row, : self.length]


class Encoder:
    def __init__(self, folder: Path, layers: int | None, device: torch.device) -> None:
        """Keeps the first `layers` layers, by default half, as they take most of the time of linking."""
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        config = transformers.AutoConfig.from_pretrained(folder)
        if config.is_encoder_decoder:
            raise InputError(f"a linker needs an encoder such as BERT, not a {config.model_type} model")
        if layers and layers > config.num_hidden_layers:
            raise InputError(f'option "layers" is {layers}, but the encoder has {config.num_hidden_layers}')
        self.layers = config.num_hidden_layers = layers or (config.num_hidden_layers + 1) // 2
        self.width: int = config.hidden_size
        self.device, self.threads = device, 1
        model = transformers.AutoModel.from_pretrained(folder, config=config, use_safetensors=True)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder).backend_tokenizer
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)

        table = model.get_input_embeddings().weight.detach().float()
        #: Tells whether a name still stands for the weights that a linker was trained on.
        self.fingerprint = hashlib.sha256(table[::97].numpy().tobytes()).hexdigest()
        #: A vector for each token, out of context.
        self.static = table - table.mean(0)
        self.static[list(self.tokenizer.get_added_tokens_decoder())] = 0
        spellings = self.tokenizer.decode_batch([[token] for token in range(len(table))])
        self.spellings = [spelling.strip() for spelling in spellings]
        #: The words that are common enough to have a token of their own.
        self.vocabulary = frozenset(self.spellings[token] for token in self.whole_words())
        self.numeric = np.array([spelling.isdecimal() for spelling in self.spellings])
        self._model = model.requires_grad_(False).to(device, fast_dtype(device)).eval()
        if precision(device) == "int8":
            quantise(self._model)
        self._cache: dict[Tokens, Pending] | None = None

    def whole_words(self) -> list[int]:
        """The tokens that are words in lower case. Some tokenizers mark a word's start, others its rest."""
        mark = self.tokenizer.encode("a cat", add_special_tokens=False).tokens[-1][0].strip("cat")
        return [
            token
            for token, word in enumerate(self.spellings)
            if word.isalpha() and word == word.lower() and self.tokenizer.id_to_token(token).startswith(mark)
        ]

    def tokens(self, texts: Sequence[str]) -> Ragged:
        """Each text's tokens, without the marks for its start and end."""
        distinct = {text: number for number, text in enumerate(dict.fromkeys(texts))}
        listed, parts = list(distinct), [Ragged.blank(0)]
        for start in range(0, len(listed), _TEXTS_PER_CALL):
            some = listed[start : start + _TEXTS_PER_CALL]
            encodings = self.tokenizer.encode_batch_fast(some, add_special_tokens=False)
            parts.append(Ragged.from_lists([encoding.ids for encoding in encodings]))
        return Ragged.joined(parts).take(np.array([distinct[text] for text in texts], np.int64))

    def use_threads(self, job: Job) -> None:
        """Threads take whole passes. Within one, and in the network, operations are too small to share."""
        self.threads = job.settings["threads"]
        torch.set_num_threads(1)

    @contextmanager
    def caching(self, wanted: bool = True) -> Iterator[None]:
        """Within this, a sentence is read only once."""
        self._cache = {} if wanted else None
        try:
            yield
        finally:
            self._cache = None

    def read(self, sentences: Sequence[Tokens], threads: Executor) -> list[Pending]:
        """Starts on a vector for each token of each sentence.

        A sentence's padding depends on its length alone, so the other sentences do not change its vectors.
        """
        known = {} if self._cache is None else self._cache
        by_length = defaultdict(list)
        for tokens in dict.fromkeys(sentences):
            if tokens not in known:
                by_length[-(-len(tokens) // _PAD_TO) * _PAD_TO].append(tokens)
        for length, alike in by_length.items():
            passes = -(-len(alike) * length // _TOKENS_PER_PASS)
            for part in (alike[start::passes] for start in range(passes)):
                work = partial(self._pass, [tokens + (-1,) * (length - len(tokens)) for tokens in part])
                states = threads.submit(work).result if len(sentences) >= _FEWEST_SHARED else cache(work)
                known.update((tokens, Pending(states, row, len(tokens))) for row, tokens in enumerate(part))
        return [known[tokens] for tokens in sentences]

    @torch.inference_mode()
    def _pass(self, padded: list[Tokens]) -> torch.Tensor:
        ids = torch.tensor(padded, device=self.device)
        states = self._model(input_ids=ids.clamp(min=0), attention_mask=ids >= 0)[0]
        states = functional.layer_norm(states, [self.width]).cpu()
        return states if self._cache is None else states.half()


_open: WeakValueDictionary[tuple[Path, int | None, torch.device], Encoder] = WeakValueDictionary()


def open_encoder(name: str, layers: int | None, job: Job) -> Encoder:
    """The linkers of one worker share an encoder."""
    key = model_folder(name, job), layers, choose_device(job)
    encoder = _open.get(key) or _open.setdefault(key, Encoder(*key))
    encoder.use_threads(job)
    return encoder
