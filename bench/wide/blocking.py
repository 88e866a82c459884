"""Blocking, and what is done with its pairs."""

from functools import partial

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import TfidfVectorizer

from bench import harness
from bench.wide import inputs
from bench.wide.script import neighbours
from bench.wide.stage import Stage
from bench.wide.times import Time, once, total, typical

_LIBRARIES = ("bm25s", "sparse_dot_topn")
_INDEXES = "ALTER TABLE result ADD PRIMARY KEY (left_id, right_id); CREATE INDEX ON result (right_id)"
_RECALLS = """
SELECT rank, sum(count(*)) OVER ranks, sum(count(gold.left_id)) OVER ranks / (SELECT count(*) FROM gold)
FROM pairs LEFT JOIN gold USING (left_id, right_id) GROUP BY rank WINDOW ranks AS (ORDER BY rank)
"""


def texts(stage: Stage, table: str) -> list[str]:
    rows = stage.connection.execute(f"TABLE {table} ORDER BY id")
    return [" ".join(filter(None, row[1:])) for row in rows.fetchall()]


def store_pairs(stage: Stage, found: np.ndarray) -> None:
    left, place = np.indices(found.shape).reshape(2, -1)
    # Where a search found too little, this keeps the pairs distinct.
    right = np.where(found.ravel() < 0, -1 - place, found.ravel())
    columns = {"left_id": left, "right_id": right, "score": 1 / (place + 1), "rank": place + 1}
    harness.store_columns(stage.connection, "result", **columns)


def _library(stage: Stage, *tables: str, k: int = 10, writes: bool = True) -> Time:
    def block(peer: str) -> Time:
        read, searched = [texts(stage, it) for it in tables], []
        bare = once(lambda: searched.extend(neighbours(peer, read[0], read[-1], k)))
        found, unrun = searched
        if writes:
            store_pairs(stage, found)
        return Time(unrun=unrun, bare=bare.seconds + unrun)

    # sparse_dot_topn is the faster only on small tables.
    peers = _LIBRARIES if stage.small else _LIBRARIES[:1]
    return min((stage.time(partial(block, it), it) for it in peers), key=lambda it: it.seconds)


def _with_indexes(stage: Stage, peer: Time) -> Time:
    with stage.connection.transaction(force_rollback=True):
        store_pairs(stage, np.random.default_rng(0).permutation(stage.size.rows)[:, None] + np.arange(10))
        return peer._replace(seconds=peer.seconds + stage.time(_INDEXES).seconds)


def _script(stage: Stage, *tables: str) -> Time:
    """In a small job, what counts is how fast a library starts."""
    peer = "bm25s_numpy" if stage.small else "bm25s"
    line = f"{peer} {{}}/theirs.csv " + " ".join(f"{{}}/{it}.csv" for it in tables)
    return typical(lambda: once(lambda: Time(unrun=float(stage.process("bench.wide.script", line))), peer))


def _components(stage: Stage) -> Time:
    """It reads only the likely pairs, and the ids of the rest."""
    fetch, rows, labels = partial(harness.fetch_columns, stage.connection), stage.size.rows, []
    left, right = fetch("SELECT left_id, right_id FROM pairs WHERE score >= 0.5", left=">i4", right=">i4")
    (nodes,) = fetch(f"SELECT left_id FROM pairs UNION SELECT right_id + {rows} FROM pairs", node=">i4")
    graph = partial(coo_matrix, (np.ones(len(left)), (left, right + rows)), (2 * rows, 2 * rows))
    bare = once(lambda: labels.append(connected_components(graph(), directed=False)[1][nodes]))
    side, ids = np.divmod(nodes, rows)
    sizes = np.bincount(labels[0])[labels[0]]
    harness.store_columns(stage.connection, "result", side=side, id=ids, cluster_id=labels[0], size=sizes)
    return Time(bare=bare.seconds)


def _weigh_columns(stage: Stage) -> None:
    """The similarity of one pair in each column, by the rarity of that column's 3-grams."""
    for column in list(zip(*stage.connection.execute("TABLE a UNION ALL TABLE b"), strict=True))[1:]:
        vectors = TfidfVectorizer(analyzer="char", ngram_range=(3, 3)).fit_transform(
            it or "" for it in column
        )
        vectors[0] @ vectors[-1].T


def _block(stage: Stage, verb: str, function: str, tables: dict[str, str]) -> None:
    """Large pairs are slow to find. So those that are timed are kept for what follows, and most interfaces
    are left to the part `targets`.
    """
    names, large = [*tables.values()], not stage.small
    peer = _library(stage, *names)
    stage.call(function, peer, bulk=True, keep=large, **tables)
    stage.connection.execute("DROP TABLE IF EXISTS result")
    into = stage.call(
        f"{verb}_into", _with_indexes(stage, peer), keep=large, target=f"{verb}_pairs", **tables
    )
    if stage.small:
        stage.command(f"`{verb} --into`", f"{verb} {' '.join(names)} -q --into result --dsn", lambda: into)
    if stage.small or verb == "block":
        line = f"{verb} -q -o {{}}/ours.csv " + " ".join(f"{{}}/{it}.csv" for it in names)
        stage.command(f"`{verb}`", line, partial(_script, stage, *names))


def run(stage: Stage) -> None:
    connection, dataset = stage.connection, inputs.two_tables(stage.size.rows)
    harness.load_dataset(connection, dataset)
    harness.load_table(connection, "c", inputs.one_table(stage.size.rows))
    harness.store_columns(connection, "gold", left_id=dataset.matches[:, 0], right_id=dataset.matches[:, 1])
    stage.export("a", "b", "c")
    for peer in _LIBRARIES:
        neighbours(peer, ["compiled now"], ["not later", "later"], 1)

    both = {"left_table": "a", "right_table": "b"}
    _block(stage, "block", "block_tables", both)
    _block(stage, "dedupe", "dedupe_table", {"source": "c"})
    if stage.small:
        connection.execute("SELECT block_into('block_pairs', 'a', 'b')")
    connection.execute("ALTER TABLE block_pairs RENAME TO pairs; ANALYZE pairs, gold")

    stage.call("suggest_k", _library(stage, "a", "b", k=50, writes=False), **both)
    weighing = stage.time(partial(_weigh_columns, stage), "TF-IDF by column")
    explained = stage.call("explain_pair", weighing, left_id="0", right_id="0", **both)
    pairs = {"pairs": "pairs", "same_table": False}
    judged = stage.call("evaluate_blocking", stage.time(_RECALLS, "plain SQL"), gold="gold", **pairs)
    components = stage.time(partial(_components, stage), "SciPy")
    clustered = stage.call("cluster_pairs", components, bulk=True, **pairs)
    parts = total("three SQL calls", explained, judged, clustered)
    stage.command("`report`", "report pairs --gold gold -o {}/report.html --dsn", lambda: parts)
