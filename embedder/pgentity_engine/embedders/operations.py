"""The engine's side of train_embedder, embed and embed_table."""

from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from pgentity_engine.call import Call
from pgentity_engine.distribution import Distribution, crew_for
from pgentity_engine.embedders.embedder import Embedder, fit, sample_records
from pgentity_engine.embedders.recipe import parse_recipe
from pgentity_engine.errors import InputError
from pgentity_engine.literals import array_literal
from pgentity_engine.options import parse_options

_NUMBERS_AT_ONCE = 32_768


def train(call: Call) -> dict[str, Any]:
    method = call.arguments["method"]
    recipe = parse_recipe(method, call.arguments["options"])
    sample = sample_records(chain.from_iterable(call.input.batches("rows.record")), recipe)
    if not sample:
        raise InputError("there is no text to train an embedder on")
    call.job.notice(f"training {method} on {len(sample):,} rows")
    stored = fit(method, recipe, sample, call.job)
    call.return_model(stored)
    given = {name: call.arguments[name] for name in ("rows", "columns", "options")}
    return stored.description["summary"] | given


def embed(call: Call) -> bool:
    """Returns an array for each batch, of its vectors end to end, and tells whether any record had words."""
    digest, rows = call.arguments["digest"], call.arguments.get("rows", 0)
    options = parse_options(Distribution, call.arguments.get("options", {}))
    with crew_for(call, options, lambda: rows, models=[digest], neural=True) as crew:
        done, worded = 0, False
        for count, words in crew.map(partial(_embed_batch, call), call.input.batches("records")):
            done, worded = done + count, worded or words
            if not crew.alone:
                call.job.progress("embedding rows", done, rows)
    return worded


def _embed_batch(call: Call, records: list[str]) -> tuple[int, bool]:
    vectors = call.model(call.arguments["digest"], Embedder).embed(records, call.job)
    # Digits are written twice as fast in pieces that stay in the processor's cache.
    pieces = np.array_split(vectors.ravel(), vectors.size // _NUMBERS_AT_ONCE + 1)
    call.output.write_strings("rows", ["{" + ",".join(array_literal(it)[1:-1] for it in pieces) + "}"])
    return len(records), bool(vectors.any())
