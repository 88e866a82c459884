"""The encoder's short cuts, each against the plain model."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers
from torch.nn import functional

import gazetteer
from gazetteer import new_job
from pgentity_engine.core.device import precision
from pgentity_engine.core.pretrained import model_folder
from pgentity_engine.linking.catalogue.aliases import Aliases
from pgentity_engine.linking.model import sentences
from pgentity_engine.linking.model.encoder import Encoder, Pending, open_encoder
from pgentity_engine.linking.model.int8 import Int8Linear
from pgentity_engine.linking.model.knowledge import Knowledge
from pgentity_engine.linking.model.linker import Linker
from pgentity_engine.linking.model.profiles import Profiles
from pgentity_engine.linking.model.sentences import WINDOW
from pgentity_engine.linking.text.tables import Document
from pgentity_engine.linking.training.inputs import read_inputs
from pgentity_engine.protocol.options import LinkerOptions
from pgentity_engine.protocol.settings import DEFAULT_ENCODER

TEXTS = [text for _, text in gazetteer.labelled(40, seed=1)[0]]
with_int8 = pytest.mark.skipif(precision(torch.device("cpu")) != "int8", reason="int8 is not used here")


@pytest.fixture(scope="module")
def encoder():
    return open_encoder(DEFAULT_ENCODER, None, new_job())


@pytest.fixture(scope="module")
def linker(encoder):
    """Untrained."""
    inputs = read_inputs(gazetteer.tables(), LinkerOptions(), new_job())
    catalogue, _, glosses, listed = inputs.entries
    profiles, shared = Profiles.build(catalogue.titles, glosses, encoder), torch.zeros(len(catalogue)).int()
    aliases = Aliases.build(catalogue, listed)
    return Linker(
        Knowledge(catalogue, aliases, profiles, shared.numpy(), inputs.slicer.slices),
        encoder,
        LinkerOptions(),
    )


def read(encoder, texts):
    with ThreadPoolExecutor(2) as threads:
        tokens = [tuple(encoder.tokenizer.encode(text).ids) for text in texts]
        return [pending.result().float() for pending in encoder.read(tokens, threads)]


@torch.no_grad()
def test_vectors_are_those_of_the_float32_model(encoder):
    folder = model_folder(DEFAULT_ENCODER, new_job())
    model = transformers.AutoModel.from_pretrained(folder, num_hidden_layers=encoder.layers)
    for text, vectors in zip(TEXTS, read(encoder, TEXTS), strict=True):
        plain = model(torch.tensor([encoder.tokenizer.encode(text).ids]))[0][0]
        assert torch.cosine_similarity(vectors, functional.layer_norm(plain, [encoder.width])).min() > 0.98


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_16_bit_checkpoint_reads_as_the_same_weights_do_in_32(encoder, tmp_path, dtype):
    config = transformers.BertConfig(
        hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2
    )
    model, encoders = transformers.BertModel(config), []
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=encoder.tokenizer)
    for saved in dtype, torch.float32:
        model.to(saved).save_pretrained(folder := tmp_path / str(saved))
        tokenizer.save_pretrained(folder)
        encoders.append(Encoder(folder, None, torch.device("cpu")))
    narrow, wide = encoders
    assert narrow.fingerprint == wide.fingerprint and torch.equal(narrow.static, wide.static)
    assert torch.equal(read(narrow, TEXTS)[0], read(wide, TEXTS)[0])


@with_int8
def test_company_does_not_change_a_sentence_in_int8(encoder):
    for text, vectors in zip(TEXTS, read(encoder, TEXTS), strict=True):
        assert torch.equal(vectors, read(encoder, [text])[0])


@with_int8
@pytest.mark.parametrize("bias", [True, False])
@torch.no_grad()
def test_int8_neither_overflows_nor_divides_by_zero(bias):
    linear = torch.nn.Linear(64, 3, bias)
    linear.weight[:] = torch.tensor([[1.0], [-1.0], [0.0]])
    inputs = torch.tensor([[1e4], [-1e-4], [0.0]]).repeat(1, 64)
    torch.testing.assert_close(Int8Linear(linear)(inputs), linear(inputs))


@pytest.mark.parametrize("before", [0, WINDOW - 2, WINDOW - 1, WINDOW, 25])
@pytest.mark.parametrize("after", [0, WINDOW - 2, WINDOW - 1, WINDOW, 25])
def test_a_mention_sees_the_tokens_around_it_and_no_others_are_read(linker, monkeypatch, before, after):
    def echo(extracts, _):
        """Each token's vector is its own number."""
        return [Pending(lambda tokens=tokens: torch.tensor([tokens]), 0, len(tokens)) for tokens in extracts]

    monkeypatch.setattr(linker.encoder, "read", echo)
    filler = [str(number) for number in range(50)]
    text = " ".join([*filler[:before], "Lyon", *filler[25:][:after]])
    ((_, batch),) = linker.batches([Document("1", text), Document("2", text)], 1000)
    tokens = linker.encoder.tokenizer.encode(text).ids
    padded, at = [-1] * WINDOW + tokens + [-1] * WINDOW, WINDOW + 1 + before
    expected = padded[at + 1 - WINDOW : at + 1] + padded[at : at + WINDOW]
    assert batch.words[batch.phrases].where(batch.phrases >= 0, -1).tolist() == [expected] * 2
    assert set(batch.words.tolist()) == {tokens[0], tokens[-1], *expected} - {-1}


def test_reading_ahead_keeps_every_text_in_its_place(linker, monkeypatch):
    def scores():
        documents = [Document(str(number), text) for number, text in enumerate(TEXTS)]
        return {
            (link.document.id, link.start): link.score for link in linker.link(documents, False, min_score=0)
        }

    at_once = scores()
    monkeypatch.setattr(sentences, "_SENTENCES_PER_READ", 17)
    in_groups = scores()
    assert len(at_once) >= len(TEXTS) and list(in_groups) == list(at_once)
    assert in_groups == pytest.approx(at_once, abs=1e-3)
