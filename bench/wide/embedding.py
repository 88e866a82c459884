"""Embedders beside fastText and FAISS, and the care of stored models beside plain SQL."""

import os
from functools import partial
from itertools import cycle
from time import perf_counter

import faiss
import fasttext
import numpy as np
import torch
from torch import nn

from bench import harness
from bench.wide import inputs
from bench.wide.blocking import store_pairs, texts
from bench.wide.stage import Stage
from bench.wide.times import Time, once, total

_DIMENSIONS, _EPOCHS, _BATCH = 256, 10, 256
_STAMP = f"md5(concat({', '.join(inputs.COLUMNS)}, vector_send(v.embedding)))"
_UPDATE = f"""ALTER TABLE twin ADD embedding vector({_DIMENSIONS}), ADD stamp text;
              UPDATE twin t SET embedding = v.embedding, stamp = {_STAMP} FROM vectors v WHERE v.id = t.id"""
_STALE = f"SELECT id FROM twin v WHERE stamp IS DISTINCT FROM {_STAMP}"


def _train(stage: Stage) -> fasttext.FastText._FastText:
    """With as many buckets and n-grams as pgentity's. The defaults take many times as long."""
    (corpus := stage.folder / "corpus.txt").write_text("\n".join(texts(stage, "a") + texts(stage, "b")))
    sizes = {"dim": _DIMENSIONS, "bucket": 1 << 15, "minn": 3, "maxn": 4, "minCount": 1}
    return fasttext.train_unsupervised(str(corpus), **sizes, thread=os.cpu_count(), verbose=0)


def _vectors(stage: Stage, model: fasttext.FastText._FastText, table: str) -> np.ndarray:
    return np.array([model.get_sentence_vector(text) for text in texts(stage, table)])


def _train_autoencoder(stage: Stage, model: fasttext.FastText._FastText) -> Time:
    """One epoch of a plain loop, scaled up."""
    rows = torch.from_numpy(np.vstack([_vectors(stage, model, it) for it in "ab"]))
    layers = [it for _ in range(4) for it in (nn.Linear(_DIMENSIONS, _DIMENSIONS), nn.Tanh())]
    network = nn.Sequential(*layers[:-1])
    optimiser, started = torch.optim.Adam(network.parameters()), perf_counter()
    for batch in rows[torch.randperm(len(rows))].split(_BATCH):
        optimiser.zero_grad()
        nn.functional.mse_loss(network(batch), batch).backward()
        optimiser.step()
    return Time(unrun=(perf_counter() - started) * (_EPOCHS - 1))


def store_vectors(stage: Stage, vectors: np.ndarray) -> None:
    stage.connection.execute("CREATE TABLE vectors (id int PRIMARY KEY, embedding vector)")
    with stage.connection.cursor().copy("COPY vectors FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(["int4", "vector"])
        for row in enumerate(vectors):
            copy.write_row(row)


def _embed_table(stage: Stage, model: fasttext.FastText._FastText) -> Time:
    vectors = []
    bare = once(lambda: vectors.append(_vectors(stage, model, "twin")))
    store_vectors(stage, vectors[0])
    stage.connection.execute(_UPDATE)
    return Time(bare=bare.seconds)


def _search(stage: Stage) -> Time:
    """From the vectors that embed_table wrote."""
    query, found = "SELECT vector_send(embedding) FROM {} WHERE embedding IS NOT NULL ORDER BY id", []
    read = [b"".join(it for (it,) in stage.connection.execute(query.format(it), binary=True)) for it in "ab"]
    left, right = (np.frombuffer(it, ">f4").reshape(-1, 1 + _DIMENSIONS)[:, 1:].astype("f4") for it in read)
    bare = once(lambda: found.extend(faiss.knn(left, right, 10, faiss.METRIC_INNER_PRODUCT)))
    store_pairs(stage, found[1])
    return Time(bare=bare.seconds)


def run(stage: Stage) -> None:
    connection, dataset = stage.connection, inputs.two_tables(stage.size.embedded_rows)
    harness.load_dataset(connection, dataset)
    harness.load_table(connection, "twin", dataset.left)
    connection.execute("CREATE TABLE few AS TABLE a LIMIT 100")
    stage.warm_up = stage.query("train_embedder", name="warm", sources=["few"], options={"max_steps": 1})
    torch.optim.Adam(nn.Linear(1, 1).parameters())  # It imports for a second.

    trained = []
    words = stage.time(lambda: trained.append(_train(stage)), "fastText")
    model, records = trained[-1], cycle(dataset.left.texts())
    stage.call("train_embedder", words, "`sif`", name="other", sources=["a", "b"], method="sif")
    peer = total("fastText, PyTorch", words, stage.time(partial(_train_autoencoder, stage, model)))
    stage.call("train_embedder", peer, keep=True, name="e", sources=["a", "b"])
    stage.warm_up = "SELECT embed('warm', 'e')"

    def send() -> None:
        connection.execute("SELECT %b", [model.get_sentence_vector(next(records))]).fetchall()

    stage.call("embed", stage.time(send, "fastText"), input=records, embedder="e")
    stage.call(
        "embed_table", stage.time(partial(_embed_table, stage, model), "fastText"), source="a", embedder="e"
    )
    _embed_table(stage, model)
    connection.execute("SELECT embed_table('a', 'e'), embed_table('b', 'e')")
    connection.execute("VACUUM ANALYZE a, b, twin")
    stage.call("stale_vectors", stage.time(_STALE, "plain SQL"), source="a")

    both = {"left_table": "a", "right_table": "b"}
    peer = stage.time(partial(_search, stage), "FAISS")
    dense = stage.call("block_tables", peer, "by an embedder", bulk=True, **both, method="e")
    lexical = stage.ours(f"CREATE TABLE result AS {stage.query('block_tables', **both, method='lexical')}")
    peer = total("two SQL calls", dense, lexical)
    stage.call("compare_neighbours", peer, bulk=True, **both, old_method="e", new_method="lexical")
    _care(stage)


def _care(stage: Stage) -> None:
    """The baselines do the same to a table of the user's own."""
    stage.connection.execute("""
        SELECT train_embedder('e', '{two}', 'sif'); CREATE TABLE chosen AS TABLE pgentity.stored_choice;
        CREATE TABLE chunks AS SELECT * FROM pgentity.usable_chunk WHERE name = 'e'""")
    update = stage.time("UPDATE chosen SET version = 1 WHERE name = 'e'", "UPDATE")
    for function in ("pin_model", "unpin_model", "roll_back_model"):
        stage.call(function, update, name="e")
    grant = stage.time("GRANT SELECT ON chosen TO PUBLIC", "GRANT")
    for function in ("grant_model", "revoke_model"):
        stage.call(function, grant, name="e", role="public")
    stage.call("drop_model", stage.time("DELETE FROM chunks", "DELETE"), name="e")
    for view, peer in (("models", "pg_tables"), ("jobs", "pg_stat_activity"), ("settings", "pg_settings")):
        times = {
            "ours": stage.ours(f"TABLE pgentity.{view}"),
            "peer": stage.time(f"TABLE {peer}", f"`{peer}`"),
        }
        stage.add("sql", f"`pgentity.{view}`", **times)
    peer = once(lambda: stage.connection.execute("ALTER SYSTEM RESET jit"), "ALTER SYSTEM")
    stage.add(
        "sql",
        "`pgentity.configure`",
        ours=stage.ours("SELECT pgentity.configure('ranker', NULL::text)"),
        peer=peer,
    )
