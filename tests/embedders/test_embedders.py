import fasttext
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sentence_transformers import SentenceTransformer

from catalogues import catalogues, one_thread, recall, records
from pgentity_engine.core.device import PRECISION_VARIABLE
from pgentity_engine.core.pretrained import model_folder
from pgentity_engine.core.stored import Stored
from pgentity_engine.embedders import spelling, subwords
from pgentity_engine.embedders.embedder import fit, read_embedder, sample_records
from pgentity_engine.embedders.tuples import Tuples, split_words
from pgentity_engine.protocol.errors import Error, InputError
from pgentity_engine.protocol.options import Recipe, parse_recipe
from pgentity_engine.protocol.settings import DEFAULT_ENCODER

LEFT, RIGHT = map(records, catalogues(300))
JOB = one_thread()
# Narrow vectors train quickly, and leave room to improve.
SMALL = {"dimensions": 32, "spelling": 1}


def train(method, job=JOB, rows=LEFT + RIGHT, **options):
    recipe = parse_recipe(method, options)
    return fit(method, recipe, sample_records(rows, recipe), job)


def quality(stored, job=JOB):
    embedder = read_embedder(Stored.from_bytes(stored.to_bytes()), job)
    return recall(embedder.embed(LEFT, job), embedder.embed(RIGHT, job), 5)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("autoencoder", SMALL),
        ("ctt", SMALL),
        ("ctt", SMALL | {"classifier": "concatenation"}),
        ("ctt", SMALL | {"aggregator": "lstm"}),
        ("ctt_cosine", SMALL),
        ("hybrid", SMALL),
        ("seq2seq", SMALL),
        ("trans_encoder", {"dimensions": 32}),
    ],
)
def test_training_beats_the_initial_weights(method, options):
    before, after = (quality(train(method, max_steps=steps, **options)) for steps in (0, 100))
    assert after > max(before, 0.6)


def test_sbert_is_fine_tuned_only_when_asked():
    plain, tuned = train("sbert", fine_tune=False), train("sbert", max_steps=4)
    (stage,) = tuned.description["summary"]["training"]
    assert stage["loss"] < stage["first_loss"]
    assert len(plain.to_bytes()) < 100_000
    before, after = (
        read_embedder(stored, JOB).embed(LEFT[:40] + RIGHT[:40], JOB) for stored in (plain, tuned)
    )
    assert np.abs(before - after).max() > 0.005
    assert recall(before[:40], before[40:], 1) > 0.8
    assert recall(after[:40], after[40:], 1) > 0.8


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_sbert_trains_a_16_bit_checkpoint_as_it_does_the_same_weights_in_32(tmp_path, dtype):
    folder = str(model_folder(DEFAULT_ENCODER, JOB))
    model = SentenceTransformer(folder, device="cpu", config_kwargs={"num_hidden_layers": 1})
    job = one_thread(allowed_models=[str(tmp_path / "narrow"), str(tmp_path / "wide")])
    for name, saved in zip(job.settings["allowed_models"], (dtype, torch.float32), strict=True):
        model.to(saved).save(name, create_model_card=False)
    narrow, wide = (train("sbert", job, model=name, max_steps=3) for name in job.settings["allowed_models"])
    (stage,) = narrow.description["summary"]["training"]
    assert stage["loss"] < stage["first_loss"]
    assert np.array_equal(*(read_embedder(stored, job).embed(LEFT[:5], job) for stored in (narrow, wide)))


@pytest.mark.parametrize(("method", "lstms"), [("seq2seq", 2), ("ctt", 1)])
def test_lstms_train_in_float32_among_layers_in_bfloat16(monkeypatch, method, lstms):
    seen = {torch.nn.LSTM: set(), torch.nn.Linear: set()}

    def note(module, _, outputs):
        if type(module) is torch.nn.LSTM:
            seen[torch.nn.LSTM].add((module, torch.is_autocast_enabled("cpu"), outputs[0].dtype))
        elif isinstance(module, torch.nn.Linear):
            seen[torch.nn.Linear].add(outputs.dtype)

    monkeypatch.setenv(PRECISION_VARIABLE, "bfloat16")
    with torch.nn.modules.module.register_module_forward_hook(note):
        train(method, max_steps=1, **SMALL, **({"aggregator": "lstm"} if method == "ctt" else {}))
    assert [call[1:] for call in seen[torch.nn.LSTM]] == [(False, torch.float32)] * lstms
    assert torch.bfloat16 in seen[torch.nn.Linear]


def test_sif_weighs_common_words_down_and_the_average_does_not():
    rows = [f"{record} limited holding company international group" for record in LEFT]
    strangers = {}
    for aggregator in ("sif", "average"):
        vectors = read_embedder(train("sif", rows=rows, aggregator=aggregator), JOB).embed(rows, JOB)
        strangers[aggregator] = (vectors @ vectors.T).mean()
    assert strangers["sif"] < 0.05 < 0.3 < strangers["average"]


@pytest.mark.parametrize(("method", "sensitive"), [("autoencoder", False), ("seq2seq", True)])
def test_only_sequence_models_see_word_order(method, sensitive):
    one, other = read_embedder(train(method, max_steps=5, **SMALL), JOB).embed(
        ["red big fox", "fox big red"], JOB
    )
    assert (np.abs(one - other).max() > 1e-3) == sensitive


def test_hybrid_is_stacked_on_the_autoencoder():
    encoder, hybrid = (
        train(method, max_steps=20, geometry=1, **SMALL).tensors for method in ("autoencoder", "hybrid")
    )
    shared = [name for name in encoder if name.startswith("network.1.")]
    assert len(shared) == 4
    assert all(np.array_equal(encoder[name], hybrid[name]) for name in shared)
    assert "network.2.first.weight" in hybrid


@pytest.mark.parametrize("method", ["hybrid", "trans_encoder"])
def test_the_seed_alone_decides_the_model(method):
    rows, options = LEFT + RIGHT, {"max_steps": 5, "dimensions": 32}
    first = train(method, rows=rows, **options).to_bytes()
    assert train(method, rows=rows[::-1] + rows[:9], **options).to_bytes() == first
    assert (
        train(method, rows=rows, seed=1, **options).tensors.keys() == Stored.from_bytes(first).tensors.keys()
    )
    assert quality(train(method, rows=rows, seed=1, **options)) != quality(Stored.from_bytes(first))


def test_training_stops_early():
    (stage,) = train("autoencoder", max_steps=100_000, **SMALL).description["summary"]["training"]
    assert stage["steps"] < 1000
    assert stage["loss"] < stage["first_loss"]


def test_a_large_table_is_sampled_evenly_in_any_order():
    rows, recipe = [f"row {number}" for number in range(20_000)], Recipe(sample_rows=200)
    sample = sample_records(iter(rows), recipe)
    assert sample == sample_records(reversed(rows), recipe)
    assert len(set(sample)) == 200
    assert 8000 < np.mean([int(record[4:]) for record in sample]) < 12_000


@pytest.fixture(scope="module")
def embedder():
    return read_embedder(train("autoencoder", max_steps=5), JOB)


@given(st.lists(st.text(max_size=30), min_size=1, max_size=5))
def test_a_vector_is_unit_or_zero_whatever_shares_its_batch(embedder, texts):
    together = embedder.embed(texts, JOB)
    assert np.allclose(together[:1], embedder.embed(texts[:1], JOB), atol=1e-5)
    wanted = [any(map(split_words, text.split("\x1f"))) for text in texts]
    assert np.allclose(np.linalg.norm(together, axis=1), wanted, atol=1e-5)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(0, 99))
def test_a_synthetic_match_keeps_most_words_in_order(lengths, seed):
    tuples = Tuples.of([" ".join(f"w{n:02}" for n in range(length)) for length in lengths], split_words)
    for length, text in zip(lengths, tuples.perturbed(np.random.default_rng(seed)).texts(), strict=True):
        words = text.split()
        assert words == sorted(set(words))
        assert 0.6 * length <= len(words) <= length


@pytest.fixture(scope="module")
def vector_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vectors")
    (folder / "corpus").write_text("\n".join(LEFT).replace("\x1f", " "))
    shape = {"minn": spelling.SHORTEST, "maxn": spelling.LONGEST, "bucket": subwords.BUCKETS, "dim": 16}
    model = fasttext.train_unsupervised(
        str(folder / "corpus"), minCount=1, epoch=1, thread=1, verbose=0, **shape
    )
    model.save_model(str(folder / "own.bin"))
    (folder / "own.vec").write_text("3 2\nSofa 1 0\ncouch 1 0.01\ntable 0 1\n")
    return folder, model, one_thread(word_vectors=[str(folder / "own.bin"), str(folder / "own.vec")])


def test_subword_vectors_are_those_of_fasttext(vector_files):
    _, model, _ = vector_files
    unseen = ["q", "xy", "kxts208w", "unheardof"]
    ours = subwords.look_up(spelling.Grams(unseen), model.get_input_matrix()[-subwords.BUCKETS :])
    theirs = [model.get_input_matrix()[model.get_subwords(word)[1]].mean(axis=0) for word in unseen]
    assert np.allclose(ours, theirs, atol=1e-6)


def test_spelling_estimates_shared_n_grams():
    words = ["photoshop", "photoshops", "dishwasher"]
    vectors = spelling.Grams(words).spell(np.arange(3), np.ones(3, np.float32), np.ones(3, int), 2000)
    assert (vectors @ vectors[0]).tolist() == pytest.approx([1, 15 / (17 * 19) ** 0.5, 0], abs=0.07)


@given(st.lists(st.text("ab1", min_size=1, max_size=30), min_size=1, max_size=5))
def test_a_sum_of_spellings_is_that_of_each_words_unit_vector(words):
    grams, ids = spelling.Grams(words), np.arange(len(words))
    weights = (ids + 1).astype(np.float32)
    # So narrow that many n-grams fall in one cell.
    each = grams.spell(ids, np.ones_like(weights), np.ones_like(ids), 16)
    assert np.allclose(np.linalg.norm(each, axis=1), each.any(axis=1))
    assert np.allclose(
        grams.spell(ids, weights, np.array([0, len(ids)]), 16), [[0] * 16, weights @ each], atol=1e-5
    )


@pytest.mark.parametrize("source", [None, "own.bin", DEFAULT_ENCODER])
def test_word_vectors_block_without_help_from_spelling(vector_files, source):
    job = vector_files[2]
    assert quality(train("sif", job, word_vectors=source, spelling=0), job) > 0.4


def test_a_vec_file_brings_synonyms_together_and_must_not_change(vector_files):
    folder, _, job = vector_files
    stored = train("sif", job, word_vectors="own.vec", spelling=0.2)
    sofa, couch, table = read_embedder(stored, job).embed(["sofa", "couch", "table"], job)
    assert sofa @ couch > 0.7 > 0.3 > sofa @ table
    (folder / "own.vec").write_text("1 2\nsofa 0 1\n")
    with pytest.raises(Error, match="has changed"):
        read_embedder(stored, job)


@pytest.mark.parametrize("name", ["bad.bin", "bad.vec"])
def test_a_file_that_holds_no_vectors_is_refused(tmp_path, name):
    (tmp_path / name).write_text("not vectors at all\n")
    with pytest.raises(Error, match="could not read"):
        train("sif", one_thread(word_vectors=[str(tmp_path / name)]), word_vectors=name)


def test_a_caller_cannot_name_a_path(vector_files):
    folder, _, job = vector_files
    with pytest.raises(InputError, match="not registered"):
        train("sif", job, word_vectors=str(folder / "own.bin"))
    with pytest.raises(InputError, match="not allowed"):
        train("sbert", job, model=str(folder))
