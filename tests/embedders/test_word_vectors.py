"""Pretrained word vectors: finding words in any script, and refusing files that are cut short."""

import unicodedata

import fasttext
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models

from catalogues import one_thread
from pgentity_engine.core.stored import Stored
from pgentity_engine.embedders.embedder import fit, read_embedder
from pgentity_engine.embedders.tuples import split_words, split_written
from pgentity_engine.embedders.vector_files import require_whole_bin
from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.options import Recipe

#: A word in a file, and how a text writes it.
SPELLINGS = [
    ("café", "Café"),
    ("café", unicodedata.normalize("NFD", "café")),
    ("café", "cafe"),
    ("Москва", "МОСКВА"),
    ("Москва", "Moskva"),
    # Folding splits these in two, or gives two words one spelling.
    ("большой", "Большой"),
    ("мать", "мать"),
    ("мат", "мат"),
    ("हिन्दी", "हिन्दी"),
    ("Berlin", "berlin"),
    ("naive", "naïve"),
]
WORDS = list(dict.fromkeys(word for word, _ in SPELLINGS))


def train(path, spelling=0):
    job = one_thread(word_vectors=[str(path)], allowed_models=[str(path)])
    recipe = Recipe(word_vectors=str(path) if path.is_dir() else path.name, spelling=spelling, dimensions=16)
    return Stored.from_bytes(fit("sif", recipe, ["any row"], job).to_bytes()), job


def assert_embedded_as(path, texts, expected):
    """With so few rows, an embedder only rotates a word's vector."""
    stored, job = train(path)
    rotated = np.array(expected) @ stored.tensors["rotation"]
    rotated /= np.linalg.norm(rotated, axis=1, keepdims=True)
    assert read_embedder(stored, job).embed(texts, job) == pytest.approx(rotated, abs=1e-5)


@pytest.fixture
def vec(tmp_path):
    """Each word has an axis of its own."""
    lines = [" ".join([word, *map(str, row)]) for word, row in zip(WORDS, np.eye(len(WORDS)), strict=True)]
    (path := tmp_path / "own.vec").write_text("\n".join([f"{len(WORDS)} {len(WORDS)}", *lines, ""]))
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    (corpus := tmp_path_factory.mktemp("corpus") / "words").write_text(" ".join(WORDS) + "\n")
    return fasttext.train_unsupervised(
        str(corpus), minCount=1, epoch=1, dim=8, bucket=20, thread=1, verbose=0
    )


@given(st.text())
def test_written_words_are_the_folded_ones(text):
    assert [word.partition(" ")[0] for word in split_written(text)] == split_words(text)


def test_a_vec_file_is_searched_in_any_script(vec):
    axes = np.eye(len(WORDS))[[WORDS.index(word) for word, _ in SPELLINGS]]
    assert_embedded_as(vec, [text for _, text in SPELLINGS], axes)


def test_a_bin_file_is_searched_in_any_script_and_gives_new_words_their_own_n_grams(model, tmp_path):
    model.save_model(str(path := tmp_path / "own.bin"))
    cases = [*SPELLINGS, ("московский", "Московский")]
    assert_embedded_as(path, [text for _, text in cases], [model.get_word_vector(word) for word, _ in cases])


def test_a_models_tokens_are_found_in_the_scripts_that_it_has(tmp_path):
    tokens = ["[UNK]", "моск", "##ва", "café", "beijing"]
    tokenizer = Tokenizer(models.WordPiece({token: at for at, token in enumerate(tokens)}, unk_token="[UNK]"))
    tokenizer.add_special_tokens(["[UNK]"])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    save_file({"word_embeddings.weight": np.eye(5, dtype=np.float16)}, tmp_path / "model.safetensors")
    table = np.eye(5) - 1 / 5
    assert_embedded_as(tmp_path, ["Москва", "Café", "北京"], [table[1] + table[2], table[3], table[4]])


def test_an_embedder_that_was_trained_on_folded_words_keeps_its_vectors(vec):
    stored, job = train(vec, spelling=0.5)
    del stored.tensors["as_written"]
    vectors = read_embedder(stored, job).embed(["Москва", "café", "Berlin naïve"], job)
    from_the_first_release = [[0.5164, 0.1291, 0.1291], [0.0, 0.0, 0.0], [0.2126, -0.3943, -0.0562]]
    assert vectors[:, :3] == pytest.approx(np.array(from_the_first_release), abs=1e-4)


def test_a_bin_file_is_refused_wherever_it_is_cut(model, tmp_path):
    model.save_model(str(path := tmp_path / "own.bin"))
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="cut short" if size else "empty"):
            require_whole_bin(path)
    with pytest.raises(Error, match=r'could not read word vectors "own.bin": it is cut short'):
        train(path)


def test_a_quantised_bin_file_is_whole_only_with_its_last_byte(tmp_path):
    (corpus := tmp_path / "words").write_text("".join(f"__label__{n} word{n}\n" for n in range(300)))
    model = fasttext.train_supervised(str(corpus), epoch=1, dim=2, bucket=400, maxn=3, thread=1, verbose=0)
    model.quantize(qnorm=True, qout=True, cutoff=600)
    model.save_model(str(path := tmp_path / "own.bin"))
    require_whole_bin(path)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ValueError, match="cut short"):
        require_whole_bin(path)


def test_a_file_that_is_cut_after_training_is_never_loaded(model, tmp_path, monkeypatch):
    model.save_model(str(path := tmp_path / "own.bin"))
    stored, job = train(path)
    path.write_bytes(path.read_bytes()[:95])
    monkeypatch.delattr(fasttext, "load_model")
    with pytest.raises(Error, match="has changed"):
        read_embedder(stored, job)


@pytest.mark.parametrize(("lost", "message"), [(8, "in its last line"), (60, "8 words, and it has 7")])
def test_a_vec_file_that_is_cut_short_is_refused(vec, lost, message):
    vec.write_bytes(vec.read_bytes()[:-lost])
    with pytest.raises(Error, match=message):
        train(vec)


def test_a_models_weights_that_are_cut_short_are_refused(tmp_path):
    save_file({"word_embeddings.weight": np.eye(5)}, path := tmp_path / "model.safetensors")
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(Error, match="could not read word vectors"):
        train(tmp_path)
