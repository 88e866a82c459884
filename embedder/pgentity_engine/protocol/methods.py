"""The methods of block_tables. Any other name is that of a stored embedder."""

from pgentity_engine.protocol.errors import InputError

#: Both search words and 3-grams. `auto` then scores what it finds.
LEXICAL = ("auto", "lexical")

_WORDS = {"dimensions", "word_vectors", "spelling"}
_SAMPLED = {"seed", "sample_rows"}
_STEPPED = _SAMPLED | {"max_steps", "geometry"}
#: DeepBlocker's methods, which train an embedder, each with the options that mean something to it.
TRAINED = {
    "sif": _SAMPLED | _WORDS | {"aggregator"},
    "autoencoder": _STEPPED | _WORDS | {"aggregator"},
    "seq2seq": _STEPPED | _WORDS,
    "trans_encoder": _STEPPED | {"dimensions"},
    "ctt": _STEPPED | _WORDS | {"aggregator", "classifier"},
    "ctt_cosine": _STEPPED | _WORDS | {"aggregator"},
    "sbert": _SAMPLED | {"max_steps", "model", "fine_tune"},
    "hybrid": _STEPPED | _WORDS | {"aggregator", "classifier"},
}
#: It compares a column of vectors as it is.
VECTOR = "vector"
METHODS = (*LEXICAL, *TRAINED, VECTOR)


def is_scored(methods: list[str]) -> bool:
    """Whether pairs get probabilities. One method by itself, apart from `auto`, gives its own similarity."""
    return len(methods) != 1 or methods == ["auto"]


def require_trained(method: str | None) -> str:
    if method is None or method not in TRAINED:
        raise InputError(f'unknown embedding method "{method}"', f"The methods are: {', '.join(TRAINED)}.")
    return method
