"""Trains and runs spaCy's EntityLinker. It needs only spaCy, so that it can have an environment of its own.

usage: spacy_peer.py train FOLDER MODEL | link TEXTS MODEL

Both folders of data and TEXTS are in the benchmark's format. `link` prints JSON.
"""

import gzip
import json
import random
import sys
import time
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
import spacy
from spacy.kb import InMemoryLookupKB
from spacy.tokens import Span
from spacy.training import Example

WIDTH = 64
EPOCHS = 3
#: As many as pgentity's network learns from by default.
MOST_WORDS = 600_000


@spacy.registry.misc("lower_case_candidates")
def lower_case_candidates():
    return lambda kb, span: kb.get_alias_candidates(" ".join(span.text.lower().split()))


def read(path):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def knowledge_base(folder, vocab):
    """spaCy leaves entity vectors to the user. These are hashed bags of the catalogue's words."""
    kb, words = InMemoryLookupKB(vocab, WIDTH), np.random.default_rng(0).normal(size=(1 << 16, WIDTH))
    for entity in read(folder / "entities.jsonl.gz"):
        text = " ".join([entity["title"], entity.get("description", ""), *entity["types"]])
        vector = words[[zlib.crc32(word.encode()) & 0xFFFF for word in text.lower().split()]].sum(0)
        kb.add_entity(entity["id"], 1, vector / np.linalg.norm(vector))
    ranked = defaultdict(list)
    for row in read(folder / "aliases.jsonl.gz"):
        ranked[row["alias"]].append(row)
    for alias, rows in ranked.items():
        # The small steps keep the file's order among equal counts.
        counts = np.array([row["count"] - place / 100 for place, row in enumerate(rows[:30])])
        kb.add_alias(alias, [row["entity_id"] for row in rows[:30]], 0.999 * counts / counts.sum())
    return kb


def marked(nlp, document, labelled):
    """The text with its mentions as entities, and for each the label that it came from."""
    doc = nlp.get_pipe("sentencizer")(nlp.make_doc(document["text"]))
    spans = {}
    for mention in document["mentions"]:
        if span := doc.char_span(mention["start"], mention["end"], alignment_mode="expand"):
            spans[span.start, span.end] = mention
    doc.ents = spacy.util.filter_spans(
        [
            Span(doc, *place, "NAME", kb_id=mention["entity_id"] if labelled else "")
            for place, mention in spans.items()
        ]
    )
    return doc, spans


def train(folder, model):
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    config = {"entity_vector_length": WIDTH, "get_candidates": {"@misc": "lower_case_candidates"}}
    linker = nlp.add_pipe("entity_linker", config=config)
    linker.set_kb(lambda vocab: knowledge_base(folder, vocab))
    documents, examples, words = read(folder / "train.jsonl.gz"), [], 0
    for document in random.sample(documents, len(documents)):
        if document["mentions"] and (words := words + len(document["text"].split())) <= MOST_WORDS:
            examples.append(Example(marked(nlp, document, False)[0], marked(nlp, document, True)[0]))
    optimiser = nlp.initialize(lambda: examples)
    for _ in range(EPOCHS):
        for batch in spacy.util.minibatch(random.sample(examples, len(examples)), 8):
            linker.update(batch, drop=0.2, sgd=optimiser)
    nlp.to_disk(model)


def link(texts, model):
    """The time covers tokenising and linking the given spans. It leaves out finding them."""
    nlp, documents = spacy.load(model), read(texts)
    started = time.perf_counter()
    inputs = [marked(nlp, document, False) for document in documents]
    docs = nlp.get_pipe("entity_linker").pipe(doc for doc, _ in inputs)
    links = [
        (
            document["id"],
            spans[name.start, name.end]["start"],
            spans[name.start, name.end]["end"],
            name.kb_id_,
        )
        for document, (_, spans), doc in zip(documents, inputs, docs, strict=True)
        for name in doc.ents
    ]
    print(json.dumps({"seconds": time.perf_counter() - started, "links": links}))


if __name__ == "__main__":
    {"train": train, "link": link}[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))
