"""Past a limit, or with no network, a call is refused before the engine does its work."""

import socket

import huggingface_hub.constants
import pytest
from huggingface_hub import HfApi

from pgentity_engine.core import pretrained
from pgentity_engine.core.job import Job
from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.settings import DEFAULT_ENCODER
from servers import configured
from workload import CALLS, Call

FUNCTIONS = {
    "max_k": (1, "block_tables dedupe_table block_into dedupe_into block_lookup compare_neighbours"),
    "max_columns": (
        1,
        "block_tables dedupe_into suggest_k explain_pair create_block_index train_embedder embed_table"
        " describe_columns explain_pairs",
    ),
    "max_pairs": (
        100,
        "block_tables dedupe_table block_into dedupe_into suggest_k cluster_pairs explain_pairs",
    ),
    "max_text_length": (
        20,
        "block_lookup link_entities link_table train_linker evaluate_linker embed_mentions",
    ),
}


@pytest.mark.parametrize("setting", FUNCTIONS)
def test_a_refusal_names_the_setting(full, setting):
    value, functions = FUNCTIONS[setting]
    with configured(full, **{setting: value}):
        for call in (call for call in CALLS if call.function in functions.split()):
            error = full.error(call.sql)
            assert (error.sqlstate, f"{setting} is {value}" in str(error)) == ("22023", True), call
            assert f"configure('{setting}'" in error.diag.message_hint


def test_the_defaults_refuse_what_could_never_finish(full):
    full.execute("""CREATE VIEW many AS SELECT id, 'row ' || id AS name FROM generate_series(1, 40000) id;
                    CREATE VIEW long AS SELECT 1 AS id, repeat('x ', 20000000) AS text""")
    for call, setting in (
        ("dedupe_table('many', 30000)", "max_pairs"),
        ("dedupe_table('many', 100001)", "max_k"),
        ("link_table('long', 'text', {linker})", "max_text_length"),
    ):
        assert setting in str(full.error(Call(call).sql))


def test_a_limit_can_be_raised(full):
    with configured(full, max_k=200_000):
        assert full.rows(Call("block_tables({a}, {b}, 200000)").sql)


@pytest.mark.parametrize("hub", ["refuses", "never answers"])
def test_with_no_network_the_error_says_how_to_supply_a_model(tmp_path, monkeypatch, hub):
    job = Job(downloads=tmp_path / "downloads")
    with socket.socket() as stand_in:
        stand_in.bind(("127.0.0.1", 0))
        if hub == "never answers":
            stand_in.listen()
        endpoint = f"http://127.0.0.1:{stand_in.getsockname()[1]}"
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(pretrained, "model_info", HfApi(endpoint).model_info)
        monkeypatch.setattr(pretrained, "_PATIENCE_SECONDS", 0.2)
        with pytest.raises(Error, match="could not download") as raised:
            pretrained.model_folder(DEFAULT_ENCODER, job)
        assert "model_folder" in raised.value.hint
        (tmp_path / DEFAULT_ENCODER).mkdir(parents=True)
        job.settings["model_folder"] = str(tmp_path)
        assert pretrained.model_folder(DEFAULT_ENCODER, job) == tmp_path / DEFAULT_ENCODER


@pytest.mark.parametrize(
    "call", ["block_lookup({index}, @)", "link_entities(@)", "embed_mentions(@)", "embed(@, {embedder})"]
)
def test_a_long_text_is_refused_before_it_is_copied_many_times(full, call):
    def peak_mb():
        return (
            full.value("SELECT substring(pg_read_file('/proc/self/status') FROM 'VmHWM:\\s*(\\d+)')::int")
            >> 10
        )

    full.execute(Call(call.replace("@", "'Paris'")).sql)
    before = peak_mb()
    error = full.error(Call(call.replace("@", "repeat('Paris ', 5000000)")).sql)
    assert "30,000,000 characters, and max_text_length" in str(error)
    assert peak_mb() - before < 30 * (6 if "embed(" in call else 3)
