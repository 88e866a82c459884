"""The names in a stored embedder. Users' models hold them, so a change here needs a new format."""

import pytest

from catalogues import catalogues, one_thread, records
from pgentity_engine.core.stored import Stored
from pgentity_engine.embedders.embedder import fit, read_embedder
from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.options import Recipe
from pgentity_engine.protocol.settings import DEFAULT_ENCODER


def layers(prefix, stems):
    return {f"{prefix}.{stem}.{ending}" for stem in stems.split() for ending in ("weight", "bias")}


ROWS = records(catalogues(250)[0])
WORDS = {"words", "frequencies"}
WHITENING = {"centre", "whitening", "rotation"}
SIF = WORDS | {"network.0.component"}
ENCODER = SIF | layers("network.1", "first second")
LSTM = {
    *WORDS,
    "network.0.narrowing.weight",
    *(f"network.0.lstm.{name}_l0" for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")),
}
TRANSFORMER = {
    *WORDS,
    *("pieces", "network.0.narrowing.weight", "network.0.positions"),
    *(f"network.0.layers.{n}.self_attn.in_proj_{ending}" for n in "01" for ending in ("weight", "bias")),
    *layers("network.0.layers.0", "self_attn.out_proj linear1 linear2 norm1 norm2"),
    *layers("network.0.layers.1", "self_attn.out_proj linear1 linear2 norm1 norm2"),
}
BERT_LAYER = """attention.self.query attention.self.key attention.self.value attention.output.dense
    attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm"""
SBERT = {"fingerprint"}.union(
    *(layers(f"network.0.model.0.model.encoder.layer.{n}", BERT_LAYER) for n in "45")
)
OPTIONS = """seed sample_rows max_steps dimensions word_vectors spelling geometry aggregator classifier
    model fine_tune"""


@pytest.mark.parametrize(
    ("method", "options", "expected"),
    [
        ("sif", {}, SIF),
        ("sif", {"spelling": 0.5}, SIF | WHITENING | {"subwords"}),
        ("sif", {"word_vectors": DEFAULT_ENCODER}, SIF | WHITENING | {"fingerprint", "as_written"}),
        ("autoencoder", {}, ENCODER),
        ("ctt", {}, ENCODER),
        ("ctt", {"aggregator": "lstm"}, LSTM | layers("network.1", "first second")),
        ("ctt_cosine", {}, ENCODER),
        ("hybrid", {}, ENCODER | layers("network.2", "first second")),
        ("seq2seq", {}, LSTM),
        ("trans_encoder", {}, TRANSFORMER),
        ("sbert", {}, {"fingerprint"}),
        ("sbert", {"max_steps": 1}, SBERT),
    ],
)
def test_stored_names_stay_and_hold_the_whole_network(method, options, expected):
    recipe, job = Recipe(**{"dimensions": 16, "spelling": 1, "max_steps": 0} | options), one_thread()
    stored = fit(method, recipe, ROWS, job)
    assert stored.tensors.keys() == expected
    assert stored.description.keys() == {"recipe", "summary"}
    assert stored.description["summary"].keys() == {"method", "dimensions", "sample_rows", "training"}
    assert stored.description["recipe"].keys() == set(OPTIONS.split()) == vars(recipe).keys()
    if method != "sbert":
        weights = [name for name in expected if name.startswith("network.")]
        assert len(read_embedder(stored, job).network.state_dict()) == len(weights)


def test_a_newer_format_is_refused():
    with pytest.raises(Error, match="format 2, which is newer"):
        read_embedder(Stored({}, {}, format=2), one_thread())
