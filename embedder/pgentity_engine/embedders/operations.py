"""The engine's side of train_embedder, embed and embed_table."""

from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from pgentity_engine.core.call import Call
from pgentity_engine.core.executor import Executor
from pgentity_engine.core.literals import array_literal
from pgentity_engine.embedders.embedder import fit, read_embedder, sample_records
from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.options import parse_recipe
from pgentity_engine.protocol.requests import EmbedRequest, TrainEmbedderRequest

_NUMBERS_AT_ONCE = 32_768


def train(call: Call[TrainEmbedderRequest]) -> dict[str, Any]:
    method = call.request["method"]
    recipe = parse_recipe(method, call.request["options"])
    sample = sample_records(chain.from_iterable(call.input.batches("rows.record")), recipe)
    if not sample:
        raise InputError("there is no text to train an embedder on")
    call.job.notice(f"training {method} on {len(sample):,} rows")
    stored = fit(method, recipe, sample, call.job)
    call.return_model(stored)
    given = {name: call.request[name] for name in ("rows", "columns", "options")}
    return stored.description["summary"] | given


def embed(call: Call[EmbedRequest], executor: Executor) -> bool:
    """Returns an array for each batch, of its vectors end to end, and tells whether any record had words."""
    done, worded = 0, False
    for count, words in executor.map(partial(_embed_batch, call), call.input.batches("records")):
        done, worded = done + count, worded or words
        if not executor.is_local:
            call.job.progress("embedding rows", done, call.request["rows"])
    return worded


def _embed_batch(call: Call[EmbedRequest], records: list[str]) -> tuple[int, bool]:
    vectors = call.model(call.request["digest"], read_embedder).embed(records, call.job)
    # Digits are written twice as fast in pieces that stay in the processor's cache.
    pieces = np.array_split(vectors.ravel(), vectors.size // _NUMBERS_AT_ONCE + 1)
    call.output.write_strings("rows", ["{" + ",".join(array_literal(part)[1:-1] for part in pieces) + "}"])
    return len(records), bool(vectors.any())
