"""Linking, beside the least that a neural linker does: running its whole encoder, in float32."""

import json
import subprocess
import sys
from functools import cache, partial
from itertools import cycle

import numpy as np
from sentence_transformers import SentenceTransformer

from bench.wide import inputs
from bench.wide.blocking import texts
from bench.wide.embedding import store_vectors
from bench.wide.stage import Stage
from bench.wide.times import Time, once, total
from pgentity_engine.protocol.settings import DEFAULT_ENCODER

_NAME = "the encoder"
_SAMPLE_CHARACTERS, _EPOCHS = 12_000, 3
#: Training with these takes seconds, so that what an interface adds can be seen.
_BRIEFLY = {"layers": 1, "epochs": 1, "examples": 50, "max_words": 2000}
_TABLES = {name: name for name in ("entities", "relations", "documents", "mentions")}
_COPY_MODEL = (
    "CREATE TABLE result AS SELECT data || '' AS data FROM pgentity.usable_chunk WHERE name = 'places'"
)


@cache
def _encoder() -> SentenceTransformer:
    return SentenceTransformer(DEFAULT_ENCODER, device="cpu")


@cache
def _start_up() -> float:
    """Of a script that loads the encoder."""
    load = f"SentenceTransformer({DEFAULT_ENCODER!r}, local_files_only=True)"
    script = f"from sentence_transformers import SentenceTransformer; {load}"
    return once(
        lambda: subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    ).seconds


def _learn(sample: list[str]) -> None:
    _encoder()(_encoder().preprocess(sample))["sentence_embedding"].sum().backward()


def _encode(stage: Stage, table: str, epochs: int = 0) -> Time:
    """Reads a table and encodes a sample, or with `epochs` takes its gradients, and scales that up."""
    read = texts(stage, table)
    sample = read[: max(1, len(read) * _SAMPLE_CHARACTERS // sum(map(len, read)))]
    seconds = once(lambda: (_learn if epochs else _encoder().encode)(sample)).seconds
    return Time(unrun=seconds * (max(epochs, 1) * len(read) / len(sample) - 1))


def run(stage: Stage) -> None:
    connection = stage.connection
    inputs.load_catalogue(connection, stage.size)
    stage.export(*_TABLES)
    _learn(["warm"])
    reading, learning, catalogue, additions = (
        stage.time(partial(_encode, stage, *it), _NAME)
        for it in (["documents"], ["documents", _EPOCHS], ["entities"], ["additions"])
    )
    stage.warm_up = stage.query("train_linker", name="warm", entities="additions", options=_BRIEFLY)

    training = total(_NAME, catalogue, learning)
    if stage.small:
        _train_briefly(stage, training)
    stage.call("train_linker", training, keep=True, name="places", **_TABLES)
    stage.warm_up = "SELECT link_entities('Warm', 'places')"
    _use(stage, reading, catalogue)
    _link_command(stage, reading)

    labelled = {"documents": "documents", "corrections": "fixes"}
    connection.execute("CREATE VIEW fixes AS SELECT * FROM mentions WHERE document_id < 5")
    stage.call("tune_linker", learning, linker="places", **labelled)
    copying = stage.time(_COPY_MODEL, "a copy of the model")
    stage.call(
        "extend_linker",
        total(_NAME, copying, additions),
        "100 entities",
        linker="places",
        entities="additions",
    )
    stage.call("compress_linker", copying, linker="places")


def _use(stage: Stage, reading: Time, catalogue: Time) -> None:
    split = (it for text in texts(stage, "documents") for it in text.split(". "))
    sentences = cycle(f"{it}." for it in split if it and f"{it}." not in inputs.PLAIN)
    one = stage.time(lambda: _encoder().encode([next(sentences)]), _NAME)
    source, labelled = (
        {"source": "documents", "text_column": "text"},
        {"documents": "documents", "mentions": "mentions"},
    )
    for function in ("link_entities", "embed_mentions"):
        stage.call(function, one, input=sentences, linker="places")
    for function in ("link_table", "embed_mentions_in"):
        stage.call(function, reading, bulk=True, **source, linker="places")
    for function in ("evaluate_linker", "linker_errors"):
        stage.call(function, reading, linker="places", **labelled)
    stage.call(
        "compare_links", total(_NAME, reading, reading), **source, old_linker="places", new_linker="places"
    )
    stage.connection.execute("CREATE TABLE labels AS SELECT * FROM weak_labels('places')")
    stage.call("weak_labels", stage.time("TABLE labels", "a table of them"), linker="places")
    writing = stage.time(partial(store_vectors, stage, np.ones((stage.size.entities, 384), np.float32)))
    stage.call("embed_entities", total(_NAME, catalogue, writing), linker="places", target="result")


def _script(work: Time) -> Time:
    return total("a script of the encoder", Time(_start_up()), work)


def _train_briefly(stage: Stage, training: Time) -> None:
    inside = stage.call("train_linker", training, "briefly", name="brief", **_TABLES, options=_BRIEFLY)
    title, options = "`train-linker`, briefly", json.dumps(_BRIEFLY, separators=(",", ":"))
    start = f"train-linker {{}}/brief -q --options {options} "
    stage.command(
        title, start + " ".join(f"--{it} {{}}/{it}.csv" for it in _TABLES), partial(_script, training)
    )
    stage.command(title, start + " ".join(f"--{it} {it}" for it in _TABLES) + " --dsn", lambda: inside)


def _link_command(stage: Stage, reading: Time) -> None:
    chunks = stage.connection.execute(
        "SELECT data FROM pgentity.usable_chunk WHERE name = 'places' ORDER BY position"
    )
    (stage.folder / "places").write_bytes(b"".join(it for (it,) in chunks))
    start = "link -q --linker {}/places"
    stage.command("`link`", f"{start} {{}}/documents.csv -o {{}}/ours.csv", partial(_script, reading))
    inside = "CREATE TABLE result AS SELECT * FROM link_table('documents', 'text', 'places')"
    stage.command("`link --into`", f"{start} documents --into result --dsn", partial(stage.ours, inside))
