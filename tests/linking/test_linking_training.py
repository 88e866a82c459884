"""Training on labelled text, and its options. These call the engine, to spare a worker's start for each."""

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

import gazetteer
from gazetteer import columns, new_job
from pgentity_engine.core.pretrained import model_folder
from pgentity_engine.core.stored import Stored
from pgentity_engine.linking.catalogue.slices import Slicer
from pgentity_engine.linking.evaluation.metrics import Slicing, score_links
from pgentity_engine.linking.model.encoder import open_encoder
from pgentity_engine.linking.model.network import Scores
from pgentity_engine.linking.model.stored import read_linker, write_linker
from pgentity_engine.linking.text.tables import Document, Span
from pgentity_engine.linking.training.inputs import read_inputs
from pgentity_engine.linking.training.loop import fit_calibration
from pgentity_engine.linking.training.targets import Targets
from pgentity_engine.linking.training.train import train_linker
from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.options import LinkerOptions
from pgentity_engine.protocol.settings import DEFAULT_ENCODER


@pytest.fixture(scope="module", autouse=True)
def encoder():
    """While it is held, every training shares it and none loads it again."""
    return open_encoder(DEFAULT_ENCODER, None, new_job())


def train(labels, job=None, order=None, **chosen):
    job, options = job or new_job(), LinkerOptions(**chosen)
    inputs = gazetteer.tables(*gazetteer.labelled(labels, seed=1), order)
    return train_linker(read_inputs(inputs, options, job), options, job)


def results(linker):
    numbers = linker.knowledge.catalogue.numbers
    documents = [
        Document(str(number), text, [Span(start - 1, start - 1 + length, numbers[entity])])
        for (number, text), (_, start, length, entity) in zip(*gazetteer.labelled(60, seed=2), strict=True)
    ]
    links = linker.link([Document(document.id, document.text) for document in documents], spans_given=False)
    slicing = Slicing(linker.knowledge.aliases.entity_mentions, Slicer(linker.knowledge.slices))
    return {result.slice: result for result in score_links(documents, links, slicing)}


@pytest.mark.parametrize("model", ["bootleg", "ned_base"])
def test_labelled_text_teaches_what_the_catalogue_cannot(model):
    linker, summary = train(320, model=model, examples=100, epochs=6)
    assert (summary["labelled_mentions"], summary["calibrated_on"]) == (320, "labelled text")
    scored = results(read_linker(Stored.from_bytes(write_linker(linker).to_bytes()), new_job()))
    assert scored == results(linker)
    assert scored["torso"].mentions == 60 and scored["torso"].f1 > 0.95


def test_labels_that_can_all_be_fitted_do_not_inflate_the_network():
    """An inflated network trains so unsteadily that the encoder's precision decides what it learns."""
    linker, _ = train(20, examples=0, epochs=30)
    texts = [Document(str(number), text) for number, text in gazetteer.labelled(20, seed=1)[0]]
    ((_, batch),) = linker.batches(texts, 4000)
    with torch.no_grad():
        choices, gates = linker.scores(batch)
    assert choices.softmax(1).amax(1).min() > 0.9 and gates.sigmoid().min() > 0.9
    assert max(choices.max(), gates.max()) < 10


@pytest.mark.parametrize("seed", [1, 2])
def test_a_few_labels_are_learned_whatever_the_seed(seed):
    linker, _ = train(60, examples=0, epochs=20, seed=seed)
    assert results(linker)["all"].f1 == 1


def test_row_order_does_not_change_the_model_and_the_seed_does():
    first, shuffled, reseeded = (
        write_linker(train(10, order=order, examples=40, epochs=1, seed=seed)[0]).to_bytes()
        for order, seed in ((None, 0), (5, 0), (None, 1))
    )
    assert first == shuffled != reseeded


def test_options_leave_out_types_and_relations():
    catalogue = train(0, examples=40, types=False, relations=False)[0].knowledge.catalogue
    assert len(catalogue.types.values) == len(catalogue.graph.relations) == 0


@pytest.mark.parametrize("masking", [True, False])
def test_masking_hides_the_embedding_of_an_entity_that_only_one_text_has(masking):
    def embedding(epochs):
        return train(1, examples=0, epochs=epochs, masking=masking)[0].network.entity.weight[1]

    # Weight decay shrinks an embedding that gets no gradient, but cannot turn it.
    turned = torch.cosine_similarity(embedding(1), embedding(5), dim=0) < 0.9999
    assert turned != masking


@settings(max_examples=6)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), max_size=6))
def test_any_titles_and_descriptions_can_be_trained_on(texts):
    titles = ["Lyon", "-", "{name} {}", *filter(str.strip, texts)]
    entities = {"id": list(map(str, range(len(titles)))), "title": titles, "description": titles[::-1]}
    options, job = LinkerOptions(examples=60, epochs=1), new_job()
    linker, _ = train_linker(read_inputs({"entities": entities}, options, job), options, job)
    links = list(linker.link([Document("1", " and ".join(titles))], spans_given=False, min_score=0))
    assert links[0].start == 0 and all(0 <= link.score <= 1 for link in links)


@pytest.mark.parametrize("complete", [True, False])
def test_unmarked_names_are_counterexamples_only_where_labels_are_complete(complete):
    entities = columns("id title", [("lyon", "Lyon"), ("york", "York")])
    documents = columns("id text", [(number, "We flew from Lyon to York.") for number in range(40)])
    mentions = columns(
        "document_id start_pos length entity_id", [(number, 14, 4, "lyon") for number in range(40)]
    )
    options, job = LinkerOptions(examples=100, epochs=20, complete_labels=complete), new_job()
    inputs = read_inputs({"entities": entities, "documents": documents, "mentions": mentions}, options, job)
    links = train_linker(inputs, options, job)[0].link(
        [Document("1", documents["text"][0])], spans_given=False
    )
    assert [link.entity for link in links] == ([0] if complete else [0, 1])


def test_training_reports_progress(monkeypatch):
    monkeypatch.setattr("pgentity_engine.protocol.settings.PROGRESS_SECONDS", 0)
    notices = []
    train(5, new_job(notice=notices.append), examples=20, epochs=1)
    assert {"reading labelled text", "making examples", "training"} <= {it.split(":")[0] for it in notices}


def test_another_encoder_serves_until_its_weights_change(tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_folder(DEFAULT_ENCODER, new_job()))
    config = transformers.DistilBertConfig(dim=16, hidden_dim=16, n_layers=2, n_heads=2)
    job = new_job()
    job.settings["allowed_models"] = [str(tmp_path / "first"), str(tmp_path / "second")]
    for folder in job.settings["allowed_models"]:
        tokenizer.save_pretrained(folder)
        transformers.DistilBertModel(config).save_pretrained(folder)
    linker, _ = train(0, job, encoder=str(tmp_path / "first"), examples=40)
    (link,) = linker.link([Document("1", "We flew to Lyon.")], spans_given=False, min_score=0)
    assert (linker.encoder.width, linker.knowledge.catalogue.ids[link.entity]) == (16, "lyon")

    stored = write_linker(linker)
    stored.description["options"]["encoder"] = str(tmp_path / "second")
    with pytest.raises(Error, match="has changed since"):
        read_linker(stored, job)
    with pytest.raises(Error, match="is not allowed"):
        read_linker(stored, new_job())
    with pytest.raises(Error, match="the encoder has 2"):
        train(0, job, encoder=str(tmp_path / "first"), layers=3)


def test_calibration_undoes_overconfidence():
    torch.manual_seed(0)
    choices, gates = 2 * torch.randn(5000, 4), 2 * torch.randn(5000, 1).expand(-1, 2)
    drawn = torch.multinomial(choices.softmax(1), 1)[:, 0]
    targets = Targets(drawn.where(torch.rand(5000) < gates[:, 0].sigmoid(), -1), torch.ones(5000, 2))
    fitted = fit_calibration([(Scores(2 * choices, 3 * gates), targets)])
    assert (fitted.choice, fitted.found, fitted.given) == pytest.approx((1 / 2, 1 / 3, 1 / 3), rel=0.1)
