"""Recall, pairs, time and memory of block_tables, beside its peers.

    python -m bench.matching.speed [SET ...]

Our time is the whole CREATE TABLE AS, on a new connection to a warm engine. A peer that runs out of time is
measured on a sample of the left rows, and its time is scaled up; such figures are marked with ~.
"""

import argparse
from pathlib import Path

import numpy as np

from bench import harness
from bench.datasets import Dataset, baselines, load
from bench.harness import print_row
from bench.matching import peers
from bench.matching.large import LARGE
from bench.training.scenarios import held_out_ranker
from pgentity.server import Server

PEERS = ("bm25s", "sparse_dot_topn", "pg_trgm")


def _ours(server: Server, dataset: Dataset, call: str, method: str, ks: list[int]) -> None:
    cost = harness.timed_query(server, f"CREATE TABLE pairs AS SELECT * FROM {call}, {ks[-1]}, '{method}')")
    with harness.connect(server) as connection:
        left, right, _, rank = harness.fetch_pairs(connection)
        connection.execute("DROP TABLE pairs")
    hits = dataset.is_match(left, right)
    recalls = [f"{100 * (hits & (rank <= k)).sum() / len(dataset.matches):.2f}" for k in ks]
    print_row(
        dataset.name, method, *recalls, f"{len(left):,}", f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}"
    )


def _theirs(server: Server, dataset: Dataset, peer: str, ks: list[int], seconds: float) -> None:
    if peer == "pg_trgm":
        with harness.connect(server) as connection:
            result = peers.run_pg_trgm(connection, dataset, ks[-1], min(seconds, 5))
    else:
        result = peers.run_library(getattr(peers, peer), dataset, ks[-1], seconds)
    mark, pairs = "", f"{len(np.unique(dataset.pair_keys(*result.pairs(dataset, ks[-1])))):,}"
    if len(result.asked) < len(dataset.left.rows):
        mark, pairs = "~", f"({len(result.asked):,} rows asked)"
    recalls = [f"{mark}{100 * result.recall(dataset, k):.2f}" for k in ks]
    print_row(dataset.name, peer, *recalls, pairs, f"{mark}{result.seconds:.2f}", f"{result.megabytes:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*", help=f"default: all in PGENTITY_DATA. Also: {', '.join(LARGE)}")
    parser.add_argument("-k", type=int, default=10)
    parser.add_argument("--methods", nargs="*", default=["auto", "lexical"])
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument("--peer-seconds", type=float, default=60, help="how long a peer may search")
    parser.add_argument("--rankers", type=Path, help="from bench.training: hold each set's family out")
    args = parser.parse_args()
    names, ks = args.sets or list(baselines()), sorted({1, min(5, args.k), args.k})
    harness.print_machine()
    with harness.scratch_server() as server:
        harness.print_header("set", "method", *(f"recall at {k}" for k in ks), "pairs", "seconds", "peak MB")
        for name in names:
            dataset = LARGE[name]() if name in LARGE else load(name)
            with harness.connect(server) as connection:
                call = harness.load_dataset(connection, dataset)
                ranker = args.rankers and str(held_out_ranker(args.rankers, name))
                connection.execute("SELECT pgentity.configure('ranker', %s::text)", [ranker])
            for method in args.methods:
                _ours(server, dataset, call, method, ks)
            for peer in args.peers:
                _theirs(server, dataset, peer, ks, args.peer_seconds)


if __name__ == "__main__":
    main()
