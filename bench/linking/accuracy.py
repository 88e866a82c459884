"""Linking through SQL, beside the prior, NED-Base and spaCy's EntityLinker. See docs/linking.md."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter
from typing import Any

import psycopg

from bench import harness
from bench.harness import print_header, print_row
from bench.linking import data
from bench.linking.data import Link
from pgentity.server import Server
from pgentity_engine.core.job import Job
from pgentity_engine.core.pretrained import model_folder
from pgentity_engine.protocol.settings import DEFAULT_ENCODER

VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "one_layer": {"layers": 1},
    "ned_base": {"model": "ned_base"},
    "no_types": {"types": False},
    "no_relations": {"relations": False},
    "no_masking": {"masking": False},
}
TIMED = "default", "one_layer"
#: These sets have no training split, and are linked against the catalogue of the first.
TEST_SETS = {"places": ["places"], "wiki": ["wiki", "kore50", "rss500"]}
SENTENCE = "Flooding closed the road from Paris to Reno, Texas"
_LONGEST_ALIAS = 8


def prior(catalogue: str, documents: list[dict[str, Any]], candidates: int = 1) -> set[Link]:
    ranked = data.ranked_aliases(catalogue)
    texts = {document["id"]: document["text"] for document in documents}
    return {
        (document, start, end, entity)
        for document, start, end, _ in data.labels(documents)
        for entity in ranked.get(" ".join(texts[document][start:end].lower().split()), [])[:candidates]
    }


def longest_match(catalogue: str, documents: list[dict[str, Any]], capitalised: bool) -> Iterator[Link]:
    ranked = data.ranked_aliases(catalogue)
    for document in documents:
        text, reached = document["text"], 0
        words = list(re.finditer(r"\w+|\S", text))
        for at, first in enumerate(words):
            if first.start() < reached or (capitalised and not first[0][0].isupper()):
                continue
            for last in reversed(words[at : at + _LONGEST_ALIAS]):
                if entities := ranked.get(" ".join(text[first.start() : last.end()].lower().split())):
                    yield document["id"], first.start(), (reached := last.end()), entities[0]
                    break


def train(server: Server, variant: str) -> harness.Cost:
    inputs = "'aliases', 'relations', 'train', 'train_mentions'"
    options = json.dumps(VARIANTS[variant])
    return harness.timed_query(
        server, f"SELECT train_linker('{variant}', 'entities', {inputs}, options => '{options}')"
    )


def linked(connection: psycopg.Connection, variant: str, arguments: str = "") -> set[Link]:
    return set(
        connection.execute(
            "SELECT source_id, start_pos - 1, start_pos - 1 + length, entity_id"
            f" FROM link_table('texts', 'text', '{variant}'{arguments})"
        )
    )


def calibration_error(connection: psycopg.Connection, arguments: str) -> float:
    """The mean gap between score and accuracy, over ten bins of the best candidates' scores."""
    ((error,),) = connection.execute(
        f"""SELECT sum(gap) / sum(size) FROM (
              SELECT abs(sum(l.score - (m.entity_id IS NOT NULL)::int)) AS gap, count(*) AS size
              FROM link_table('texts', 'text', 'default', min_score => 0{arguments}) l
              LEFT JOIN texts_mentions m ON (m.document_id, m.start_pos, m.length, m.entity_id)
                                          = (l.source_id, l.start_pos, l.length, l.entity_id)
              GROUP BY width_bucket(l.score, 0, 1, 10)) bins"""
    )
    return error


def spacy(python: str, *arguments: object) -> Any:
    script = Path(__file__).with_name("spacy_peer.py")
    return json.loads(subprocess.check_output([python, script, *map(str, arguments)]) or "null")


def accuracy(connection: psycopg.Connection, name: str, chosen: argparse.Namespace, peer: Path) -> None:
    documents = data.read(name, chosen.split)
    gold = data.labels(documents)
    uses = Counter(entity for *_, entity in data.labels(data.read(chosen.set, "train")))
    data.load_texts(connection, "texts", documents)
    spans = ", mentions => 'texts_mentions'"
    rows = {"prior": prior(chosen.set, documents)}
    if chosen.spacy:
        rows["spaCy"] = set(
            map(tuple, spacy(chosen.spacy, "link", data.path(name, chosen.split), peer)["links"])
        )
    rows |= {variant: linked(connection, variant, spans) for variant in chosen.variants}
    rows["ceiling of the alias table"] = prior(chosen.set, documents, 30)
    if "default" in chosen.variants:
        rows["default, min_score => 0"] = linked(connection, "default", f"{spans}, min_score => 0")
        rows["ceiling of pgentity's candidates"] = linked(
            connection, "default", f"{spans}, min_score => 0, top => 30"
        )
    print_header(f"{name}, spans given", "all", "torso", "tail", "unseen")
    for title, links in rows.items():
        print_row(title, *data.accuracies(links, gold, uses))
    # The other sets label only some of their names, so they cannot judge finding them.
    if name == "places":
        print_header(f"{name}, end to end", "precision", "recall", "F1")
        for title, capitalised in ("longest match and prior", False), ("the same, capitalised only", True):
            print_row(title, *data.end_to_end(set(longest_match(name, documents, capitalised)), gold))
        for variant in chosen.variants:
            print_row(variant, *data.end_to_end(linked(connection, variant), gold))
    if "default" in chosen.variants:
        print(f"\ncalibration error with spans given: {calibration_error(connection, spans):.3f}")
        if name == "places":
            print(f"calibration error end to end: {calibration_error(connection, ''):.3f}")


def float32_seconds(texts: list[str]) -> float:
    """The whole encoder over all the text, in pieces of 128 tokens sorted by length."""
    import torch
    import transformers

    folder = model_folder(DEFAULT_ENCODER, Job())
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(folder),
        transformers.AutoModel.from_pretrained(folder),
    )
    with torch.inference_mode():
        model(**tokenizer(SENTENCE, return_tensors="pt"))
        started = perf_counter()
        whole = tokenizer(texts, verbose=False)["input_ids"]
        pieces = sorted((ids[at : at + 128] for ids in whole for at in range(0, len(ids), 128)), key=len)
        for start in range(0, len(pieces), 16):
            model(**tokenizer.pad({"input_ids": pieces[start : start + 16]}, return_tensors="pt"))
    return perf_counter() - started


def speed(server: Server, connection: psycopg.Connection, chosen: argparse.Namespace, peer: Path) -> None:
    """Runs before any other linking, so that no name is in the engine's caches."""
    documents = data.read(chosen.set, chosen.split)
    data.load_texts(connection, "texts", documents)
    words = sum(len(document["text"].split()) for document in documents)

    def timed(using: psycopg.Connection, query: str) -> float:
        started = perf_counter()
        using.execute(query).fetchall()
        return perf_counter() - started

    sentence = f"SELECT * FROM link_entities('{SENTENCE}', 'default')"
    cold, fresh = timed(connection, sentence), []
    for _ in range(30):
        with harness.connect(server) as new:
            fresh.append(timed(new, sentence))
    print_header("one sentence", "ms")
    print_row("cold engine", f"{1000 * cold:,.0f}")
    print_row("new connection, median of 30", f"{1000 * statistics.median(fresh):.1f}")
    print_row("new connection, slowest of 30", f"{1000 * max(fresh):.1f}")
    print_row(
        "same connection", f"{1000 * statistics.median(timed(connection, sentence) for _ in range(30)):.1f}"
    )

    seconds = {}
    for variant in (name for name in chosen.variants if name in TIMED):
        connection.execute("SELECT link_entities(%s, %s)", [SENTENCE, variant])
        query = f"SELECT * FROM link_table('texts', 'text', '{variant}')"
        seconds[f"link_table, {variant}"] = timed(connection, query)
    seconds["plain float32 pass of the encoder"] = float32_seconds(
        [document["text"] for document in documents]
    )
    if chosen.spacy:
        seconds["spaCy, spans given"] = spacy(
            chosen.spacy, "link", data.path(chosen.set, chosen.split), peer
        )["seconds"]
    print_header(f"{words:,} words", "words a second")
    for title, taken in seconds.items():
        print_row(title, f"{words / taken:,.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=TEST_SETS)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--spacy", nargs="?", const=sys.executable, metavar="PYTHON", help="run spaCy too")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--speed", action="store_true", help="time linking too")
    chosen = parser.parse_args()
    harness.print_machine()
    with (
        harness.scratch_server() as server,
        harness.connect(server) as connection,
        tempfile.TemporaryDirectory() as peer,
    ):
        connection.execute("SELECT pgentity.configure('threads', %s::bigint)", [chosen.threads])
        data.load_catalogue(connection, chosen.set)
        print_header("training", "seconds", "MB")
        for variant in chosen.variants:
            cost = train(server, variant)
            print_row(variant, f"{cost.seconds:.0f}", f"{cost.megabytes:,.0f}")
        if chosen.spacy:
            started = perf_counter()
            spacy(chosen.spacy, "train", data.path(chosen.set, "train").parent, peer)
            print_row("spaCy", f"{perf_counter() - started:.0f}", "")
        if chosen.speed:
            speed(server, connection, chosen, Path(peer))
        for name in TEST_SETS[chosen.set] if chosen.split == "test" else [chosen.set]:
            accuracy(connection, name, chosen, Path(peer))


if __name__ == "__main__":
    main()
