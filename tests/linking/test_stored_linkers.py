"""The names in a stored linker. Users' models hold them, so a change here needs a new format."""

import pytest
import torch

import gazetteer
from gazetteer import columns, new_job
from pgentity_engine.core.stored import Stored
from pgentity_engine.linking.model.encoder import open_encoder
from pgentity_engine.linking.model.stored import read_linker, write_linker
from pgentity_engine.linking.training.inputs import read_inputs
from pgentity_engine.linking.training.train import train_linker
from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.options import LinkerOptions
from pgentity_engine.protocol.settings import DEFAULT_ENCODER


def names(prefix, stems, endings):
    return {f"{prefix}.{stem}.{ending}" for stem in stems.split() for ending in endings.split()}


KNOWLEDGE = {
    "knowledge.embeddings",
    *names("knowledge", "catalogue", "ids titles popularity scale type_names relation_names"),
    *names("knowledge", "catalogue.graph", "relations degrees"),
    *names("knowledge", "aliases", "counts mentions documents entity_mentions entity_documents seen linked"),
    *names("knowledge", "aliases.names aliases.acronyms", "keys entities.sizes entities.values"),
    *names("knowledge", "catalogue.types catalogue.graph.neighbours", "sizes values"),
    *names("knowledge", "profiles.titles profiles.abouts slices.members", "sizes values"),
    *names("knowledge", "profiles", "rarity kinds hints"),
    *names("knowledge", "slices", "names"),
    *names("knowledge", "weak_labels", "documents mentions sources spans"),
}
NED_BASE = {"network.entity.weight", *names("network", "word span shape gate.0 gate.2", "weight bias")}
BOOTLEG = {
    *NED_BASE,
    *names("network", "kind types relations text graph.relation", "weight"),
    *names("network", "features direct local.0 local.2 scorer.0 scorer.2", "weight bias"),
    *names(
        "network", "rounds.0.0 rounds.0.2 rounds.1.0 rounds.1.2 graph.support graph.output", "weight bias"
    ),
    *names("network", "phrase cooccurrence", "positions output.weight output.bias"),
    *names("network", "phrase.query cooccurrence.query", "0.weight 0.bias 1.weight 1.bias"),
}
EXPERTS = names("network.experts", "norm indicator hidden", "weight bias") | names(
    "network", "experts", "member output"
)
OPTIONS = """model encoder layers types relations masking complete_labels refine swaps epochs max_words
    examples seed"""


@pytest.fixture(scope="module", autouse=True)
def encoder():
    """While it is held, every training shares it."""
    return open_encoder(DEFAULT_ENCODER, None, new_job())


@pytest.mark.parametrize(("model", "weights"), [("bootleg", BOOTLEG), ("ned_base", NED_BASE)])
@pytest.mark.parametrize("slices", [[], [("towns", "lyon")]])
def test_stored_names_stay_and_hold_the_whole_linker(model, weights, slices):
    tables = gazetteer.tables(*gazetteer.labelled(2, seed=1)) | {"slices": columns("slice entity_id", slices)}
    options, job = LinkerOptions(model=model, examples=0, epochs=1, swaps=0), new_job()
    linker, _ = train_linker(read_inputs(tables, options, job), options, job)
    stored = Stored.from_bytes(write_linker(linker).to_bytes())
    assert stored.tensors.keys() == KNOWLEDGE | weights | (EXPERTS if slices else set())
    assert stored.description.keys() == {"options", "calibration", "encoder", "tells_origin"}
    assert stored.description["options"].keys() == set(OPTIONS.split())
    assert stored.description["calibration"].keys() == {"choice", "found", "given"}

    opened = read_linker(stored, job)
    assert write_linker(opened).to_bytes() == stored.to_bytes()
    assert stored.description["options"].keys() == vars(options).keys()
    torch.testing.assert_close(opened.network.state_dict(), linker.network.state_dict(), rtol=0, atol=0)


def test_a_newer_format_is_refused():
    with pytest.raises(Error, match="format 2, which is newer"):
        read_linker(Stored({}, {}, format=2), new_job())
