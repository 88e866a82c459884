"""The parts that improve a linker through its data. These call the engine."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import gazetteer
from gazetteer import columns, new_job
from pgentity_engine.core.stored import Stored
from pgentity_engine.linking.catalogue.aliases import Aliases
from pgentity_engine.linking.catalogue.entities import Graph
from pgentity_engine.linking.catalogue.reading import read_entries
from pgentity_engine.linking.evaluation.mistakes import bucket_of
from pgentity_engine.linking.model.linker import Calibration
from pgentity_engine.linking.model.stored import read_linker, write_linker
from pgentity_engine.linking.text.tables import Document, Problems, Span
from pgentity_engine.linking.text.words import Words
from pgentity_engine.linking.training import changes
from pgentity_engine.linking.training.augmentation import Augmenter, Rewording, reworded
from pgentity_engine.linking.training.inputs import read_inputs
from pgentity_engine.linking.training.loop import train_experts
from pgentity_engine.linking.training.pages import page_labels, with_names
from pgentity_engine.linking.training.targets import training_batches
from pgentity_engine.linking.training.train import train_linker
from pgentity_engine.linking.training.weak_labels import with_weak_labels
from pgentity_engine.protocol.options import LinkerOptions

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
NAMES = st.lists(st.sampled_from(["a", "b", "Cd", "é", "-"]), min_size=1, max_size=3).map(" ".join)


def train(tables, job=None, **chosen):
    job, options = job or new_job(), LinkerOptions(**chosen)
    return train_linker(read_inputs(tables, options, job), options, job)[0]


@pytest.fixture(scope="module")
def linker():
    """Training sees nothing of its slice, so the expert has yet to learn it."""
    tables = gazetteer.tables() | {"slices": columns("slice document_id", [("rodeos", "none")])}
    return train(tables, examples=150, epochs=8)


def entity(linker, entity_id):
    return linker.knowledge.catalogue.numbers[entity_id]


def shown(linker, document):
    ids = linker.knowledge.catalogue.ids
    return [
        (document.text[span.start : span.end], ids[span.entity] if span.entity >= 0 else None, span.source)
        for span in document.spans
    ]


def reopened(linker):
    return read_linker(Stored.from_bytes(write_linker(linker).to_bytes()), new_job())


def linked(linker, text):
    return [linker.knowledge.catalogue.ids[link.entity] for link in linker.link([Document("", text)], False)]


@given(st.lists(NAMES, min_size=1, max_size=8), st.lists(st.tuples(NAMES, st.integers(0, 7))), st.data())
def test_names_added_later_give_the_table_that_they_would_have_given_at_once(titles, aliases, data):
    def table(built):
        names = built.names
        rows = {
            key: [(names.entities.values[row], built.counts[row]) for row in names.rows(key)]
            for key in names.keys
        }
        acronyms = {key: built.acronyms.entities[at].tolist() for key, at in built.acronyms.numbers.items()}
        return rows, acronyms, sorted((names.keys[number], *place) for number, *place in names.matches(text))

    def catalogue(count, known=None):
        entities = columns(
            "id title popularity", [(number, titles[number], number % 3) for number in range(count)]
        )
        return read_entries({"entities": entities}, LinkerOptions(), Problems(), known).catalogue

    text, cut = Words(" ".join(titles)), data.draw(st.integers(1, len(titles)))
    listed = [(alias, entity, 2.0) for alias, entity in aliases if entity < len(titles)]
    early = catalogue(cut)
    first = Aliases.build(early, [row for row in listed if row[1] < cut])
    before = table(first)
    later = first.extended(catalogue(len(titles), early), listed)
    whole = catalogue(len(titles))
    assert table(later) == table(Aliases.build(whole, listed))
    assert table(first) == before


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=20), st.integers(0, 20))
def test_edges_added_later_give_the_same_graph(edges, cut):
    def ends(some):
        subjects, objects = np.array(some, np.int64).reshape(-1, 2).T
        return subjects, np.zeros_like(subjects), objects

    graph = Graph.empty().extended(*ends(edges[:cut]), 8).extended(*ends(edges), 9)
    expected = [
        sorted({a + b - number for a, b in edges if number in (a, b) and a != b}) for number in range(9)
    ]
    assert [sorted(graph.neighbours[number]) for number in range(9)] == expected
    assert graph.degrees.tolist() == list(map(len, expected))


@given(st.text("ab ", min_size=12), st.sets(st.tuples(st.integers(0, 8), st.integers(1, 4))), st.data())
def test_rewording_keeps_every_span_on_its_words(text, places, data):
    spans = sorted(Span(start, start + length, 0) for start, length in places)
    new = {
        other: Rewording("X" * data.draw(st.integers(1, 6)), 1, "'s")
        for other in spans
        if data.draw(st.booleans())
    }
    changed = reworded(Document("", text, spans), new)
    for old, span in zip(spans, changed.spans, strict=True):
        alone = not any(other != old and other.start < old.end and old.start < other.end for other in spans)
        expected = (new[old].name, 1) if alone and old in new else (text[old.start : old.end], 0)
        assert (changed.text[span.start : span.end], span.entity) == expected


def test_swaps_keep_types_and_relations(linker):
    spans = [Span(0, 5, entity(linker, "paris_tx")), Span(7, 12, entity(linker, "texas"))]
    original = Document("1", "Paris, Texas held a fair.", spans)
    copies = list(Augmenter(linker.knowledge, 0).copies([original], 200))
    assert {(altered.text, *(label[1] for label in shown(linker, altered))) for altered in copies} == {
        ("Reno, Texas held a fair.", "reno_tx", "texas"),
        ("Amarillo, Texas held a fair.", "amarillo", "texas"),
    }
    assert all(altered.origin is original for altered in copies)


def test_a_page_labels_its_own_names_and_pronouns(linker):
    text = "Marie Curie left Paris. Her work grew. It was hard. He helped. She won, she said. Curie died."
    page = Document("1", text, sorted(page_labels(linker, text, entity(linker, "curie"))))
    assert [label[0] for label in shown(linker, page)] == ["Marie Curie", "Her", "She", "Curie"]
    named = with_names(linker, page)
    assert named.text == text.replace("Her", "Marie Curie's").replace("She", "Marie Curie")
    assert [label[0] for label in shown(linker, named)] == ["Marie Curie"] * 3 + ["Curie"]


def test_weak_labels_go_only_where_labels_leave_room(linker):
    text, mine = "We flew to Paris and to Lyon. Paris was hot.", [Span(11, 16, entity(linker, "paris_tx"))]
    partial = copy.copy(linker)
    partial.options = replace(linker.options, complete_labels=False)
    partial.calibration = Calibration(found=10)
    assert with_weak_labels(linker, [Document("1", text, mine)], {}, new_job()) == []
    (open_ended,) = with_weak_labels(partial, [Document("1", text, mine)], {}, new_job())
    assert shown(linker, open_ended) == [
        ("Paris", "paris_tx", ""),
        ("Lyon", "lyon", "unambiguous"),
        ("Paris", "paris_tx", "repeat"),
    ]


@pytest.mark.parametrize("town", ["Amarillo", "amarillo"])
def test_lower_case_is_a_counterexample_only_where_documents_capitalise_such_names(linker, town):
    texts = [f"We drove to {town}."] * 25 + ["We drove to lyon."]
    labelled = with_weak_labels(
        linker, [Document(str(at), text) for at, text in enumerate(texts)], {}, new_job()
    )
    last = [shown(linker, document) for document in labelled if document.text == texts[-1]]
    assert (last == [[("lyon", None, "lower_case")]]) == town.istitle()


def test_an_expert_learns_its_slice_and_leaves_the_rest(linker):
    guided = reopened(linker)
    rodeo, fashion = "The rodeo in Paris drew many cowboys.", "The show in Paris drew many designers."
    documents = [
        Document("1", rodeo, [Span(13, 18, entity(linker, "paris_tx"), slices=(0,))]),
        Document("2", fashion, [Span(12, 17, entity(linker, "paris_fr"))]),
    ]
    train_experts(
        guided.network, training_batches(guided, documents, "", new_job(), synthetic=True) * 5, 0, new_job()
    )
    assert [linked(version, text) for version in (linker, guided) for text in (rodeo, fashion)] == [
        *(["paris_fr"], ["paris_fr"]),
        *(["paris_tx"], ["paris_fr"]),
    ]
    before, after = linker.network.state_dict(), guided.network.state_dict()
    assert {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])} == {
        "experts"
    }


def test_an_extended_linker_gives_the_same_links_open_and_stored(linker):
    text = Document("1", "We drove from Tonopa to Elko, Tonopah and Ely.")
    extended = linker
    for town in "Tonopah", "Ely":
        assert town not in linked(extended, text.text)
        added = {
            "entities": columns("id title description", [(town, town, "town in Nevada")]),
            "relations": columns("subject relation object", [(town, "in", "nevada")]),
        }
        extended, _ = changes.extend(extended, added, new_job())
    links = list(extended.link([text], False, 0))
    assert [extended.knowledge.catalogue.ids[link.entity] for link in links] == [
        "Tonopah",
        "elko",
        "Tonopah",
        "Ely",
    ]
    assert links == list(reopened(extended).link([text], False, 0))
    assert len(list(linker.link([text], False, 0))) == 1


def test_compression_keeps_the_embeddings_of_the_most_used_and_shares_one(linker):
    old = linker.knowledge
    uses = {"lyon": 3, "elko": 2, "paris_fr": 1, "paris_tx": 1}
    documents = [
        Document("", "x", [Span(0, 1, entity(linker, key))]) for key, n in uses.items() for _ in range(n)
    ]
    full = linker.with_knowledge(
        replace(old, aliases=old.aliases.with_labels(old.catalogue, documents)).with_embeddings(documents)
    )
    full.network.entity.weight.data.normal_()
    small = changes.compress(full, 0.75)
    rows = [entity(linker, key) for key in ("lyon", "elko", "paris_fr", "art", "art")]
    expected = full.network.entity.weight[full.knowledge.embeddings[rows]]
    rows[3] = entity(linker, "paris_tx")
    assert torch.equal(small.network.entity.weight[small.knowledge.embeddings[rows]], expected)
    assert len(small.network.entity.weight) == 4


@pytest.mark.parametrize(
    ("name", "meant", "chosen", "context", "bucket"),
    [
        ("Paris", "paris_tx", "texas", [], "granularity"),
        ("Summer Olympics", "games_1976", "games_1984", [], "numerical"),
        ("Paris", "paris_tx", "paris_fr", ["amarillo"], "multi_hop"),
        ("Paris", "paris_tx", "paris_fr", ["amarillo", "texas"], "other"),
        ("Paris", "paris_tx", "reno_tx", ["amarillo"], "exact_match"),
    ],
)
def test_buckets(linker, name, meant, chosen, context, bucket):
    numbers = [entity(linker, key) for key in (meant, chosen, *context)]
    assert bucket_of(name, *numbers[:2], set(numbers[2:]), linker.knowledge.catalogue) == bucket


def test_a_multilingual_encoder_carries_german_labels_over_to_new_words_and_to_russian():
    habits = {
        "bird": [
            "Der {} baut sein Nest hoch im Baum.",
            "Im Herbst fliegt ein {} mit seinen Jungen nach Süden.",
            "Die Federn vom {} sind schwarz.",
            "{} und Adler jagen in den Bergen.",
        ],
        "firm": [
            "{} meldet einen höheren Gewinn.",
            "Der Vorstand von {} entlässt hundert Mitarbeiter.",
            "Eine Bank kauft {} für drei Millionen Euro.",
            "Im Herbst stieg der Umsatz bei {}.",
        ],
    }
    cases = [
        (f"{n}. {frame}", meant) for n in range(4) for meant, frames in habits.items() for frame in frames
    ]
    tables = {
        "entities": columns(
            "id title description", [("bird", "Kondor", "Greifvogel"), ("firm", "Kondor", "Unternehmen")]
        ),
        "documents": columns("id text", [(at, text.format("Kondor")) for at, (text, _) in enumerate(cases)]),
        "mentions": columns(
            "document_id start_pos length entity_id",
            [(at, text.index("{}") + 1, 6, meant) for at, (text, meant) in enumerate(cases)],
        ),
    }
    job = new_job()
    job.settings["allowed_models"] = [MULTILINGUAL]
    german = train(tables, job, encoder=MULTILINGUAL, examples=0, epochs=60)
    texts = {
        "Ein Kondor kreist mit weiten Flügeln über dem Tal.": "bird",
        "Die Aktie von Kondor fiel an der Börse.": "firm",
        "Кондор высиживает яйца в гнезде на скале.": "bird",
        "Акционеры обсудили прибыль и долги «Кондор».": "firm",
    }
    assert {text: linked(german, text) for text in texts} == {text: [meant] for text, meant in texts.items()}
