"""The linker's fast paths, each against a slow and obvious twin."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgentity_engine.core.job import Job
from pgentity_engine.linking.catalogue.aliases import Aliases
from pgentity_engine.linking.catalogue.entities import Graph
from pgentity_engine.linking.catalogue.names import Names
from pgentity_engine.linking.catalogue.ragged import Ragged
from pgentity_engine.linking.catalogue.slices import Slicer, Slices
from pgentity_engine.linking.evaluation.metrics import Slicing, score_links
from pgentity_engine.linking.mentions.candidates import MAX_CANDIDATES, CandidateFinder
from pgentity_engine.linking.mentions.finder import MentionFinder
from pgentity_engine.linking.mentions.passages import MAX_MENTIONS, passages_of
from pgentity_engine.linking.mentions.spelling import TrigramIndex
from pgentity_engine.linking.model.coherence import find_paths
from pgentity_engine.linking.text.tables import Document, Link, Span
from pgentity_engine.linking.text.templates import HELD_OUT_EVERY, load_templates
from pgentity_engine.linking.text.words import Words, key_of
from pgentity_engine.linking.training.inputs import read_inputs
from pgentity_engine.protocol.options import LinkerOptions

WORDS = st.sampled_from(["a", "b", "ab", "é", "北", "."])


def finder_for(titles, popularity=None):
    entities = {"id": [f"{number:04}" for number in range(len(titles))], "title": titles}
    if popularity:
        entities["popularity"] = list(map(str, popularity))
    catalogue = read_inputs({"entities": entities}, LinkerOptions(), Job()).entries.catalogue
    return MentionFinder(CandidateFinder(catalogue, Aliases.build(catalogue, [])), set())


@given(st.text())
def test_words_keep_their_offsets_and_agree_with_keys(text):
    words = Words(text)
    assert [text[start:end] for start, end in zip(words.starts, words.ends, strict=True)] == words.written
    assert " ".join(words.keys) == key_of(text)


@given(st.lists(st.lists(WORDS, min_size=1, max_size=3), min_size=1), st.lists(WORDS))
def test_the_matcher_finds_every_run_of_words_that_is_a_key(names, text):
    keys, words = sorted({key_of(" ".join(name)) for name in names}), Words(" ".join(text))
    expected = [
        (number, first, last)
        for number, key in enumerate(keys)
        for first, last in product(range(len(words) + 1), repeat=2)
        if " ".join(words.keys[first:last]) == key
    ]
    assert sorted(Names(keys, Ragged.from_lists([[0]] * len(keys))).matches(words)) == expected


@given(st.lists(st.text("abc", min_size=1, max_size=6), min_size=1, unique=True), st.text("abcd", min_size=1))
def test_spellings_agree_with_exact_cosine(keys, name):
    def trigrams(key):
        return {f" {key} "[at : at + 3] for at in range(len(key))}

    def weight(some):
        return sum(
            math.log1p(len(keys) / sum(trigram in trigrams(key) for key in keys)) ** 2 for trigram in some
        )

    scores = [weight(trigrams(key) & trigrams(name)) / math.sqrt(weight(trigrams(key))) for key in keys]
    found = TrigramIndex(keys, np.ones(len(keys))).nearest(name, 3)
    assert [scores[number] for number in found] == pytest.approx(
        sorted(filter(None, scores), reverse=True)[:3]
    )


@given(
    st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=10),
    st.lists(st.tuples(st.integers(0, 1), st.integers(0, 2), st.integers(0, 7)), min_size=1, max_size=8),
)
def test_candidates_meet_exactly_when_they_are_within_two_hops(edges, mentions):
    subjects, objects = np.array(edges, np.int64).reshape(-1, 2).T
    graph = Graph.empty().extended(subjects, np.zeros_like(subjects), objects, 8)
    passages, names, entities = np.array(sorted(mentions)).T
    owners = np.arange(len(mentions))
    met = find_paths(
        graph, entities, owners, passages, 3 * passages + names, np.stack([owners, owners + 1], 1)
    )
    visitor = dict(zip(met.visits, met.candidates, strict=True))
    reach = [{entity, *(a + b - entity for a, b in edges if entity in (a, b))} for entity in entities]
    assert {(visitor[a], visitor[b]) for a, b in zip(met.receivers, met.senders, strict=True)} == {
        (a, b)
        for a, b in product(owners, repeat=2)
        if passages[a] == passages[b] and names[a] != names[b] and reach[a] & reach[b]
    }


@given(st.lists(st.sampled_from(["Lyon ", "New York ", "and ", ". ", "\n"]), max_size=30), st.integers(1, 60))
def test_passages_hold_every_mention_once_and_in_its_place(parts, repeats):
    text = "".join(parts) * repeats
    parsed = finder_for(["Lyon", "New York", "York"]).read(Document("1", text))
    assert len(parsed.mentions) == text.count("Lyon") + text.count("New York")
    passages = list(passages_of(parsed))
    assert [mention for passage in passages for mention in passage.mentions] == parsed.mentions
    for passage in passages:
        assert len(passage.mentions) <= MAX_MENTIONS
        for mention, (sentence, start, _) in zip(passage.mentions, passage.places, strict=True):
            assert passage.sentences[sentence][start:].startswith(text[mention.span.start :][:3])


def test_a_crowded_name_keeps_its_most_popular_entities():
    found = finder_for(["Springfield"] * 50, popularity=range(50)).candidates.find("SPRINGFIELD")
    assert found.entities.tolist() == list(range(49, 49 - MAX_CANDIDATES, -1))


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("Mt. Vernon", "Mount Vernon"),
        ("Platte Co.", "Platte County"),
        ("Zurich", "Zürich"),
        ("Moskva", "Москва"),
        ("hummingbirds", "Hummingbird"),
        ("W.F.P.", "World Food Programme"),
    ],
)
def test_candidates_are_widened(name, title):
    titles = ["Mount Vernon", "Platte County", "Zürich", "Москва", "Hummingbird", "World Food Programme"]
    assert titles[finder_for(titles).candidates.find(name).entities[0]] == title


def test_slices_follow_the_training_counts():
    document = Document("1", "abcdef", [Span(at, at + 1, at) for at in range(6)])
    links = [Link(document, at, at + 1, at, 1.0, 1) for at in (0, 1, 5)]
    slicing = Slicing(np.array([0, 1, 10, 11, 1000, 1001]), Slicer(Slices([], Ragged.blank(6))))
    scored = score_links([document], links, slicing)
    assert [(result.slice, result.mentions, result.correct) for result in scored] == [
        ("all", 6, 3),
        ("head", 1, 1),
        ("torso", 2, 0),
        ("tail", 2, 1),
        ("unseen", 1, 1),
    ]


def test_every_list_of_the_templates_has_entries_to_hold_out_and_one_place_for_a_name():
    book = load_templates()
    frames = [book.longer_names, *(kind.sentences for kind in book.kinds)]
    others = [book.plain, book.openers, book.closers, book.describing, book.topical, book.strangers]
    assert min(map(len, frames + others + [kind.names for kind in book.kinds[1:]])) >= HELD_OUT_EVERY
    assert {sentence.count("{}") for sentences in frames for sentence in sentences} == {1}
