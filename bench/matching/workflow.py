"""How good cluster_pairs and suggest_k are, and how fast clustering is.

    python -m bench.matching.workflow clusters --rankers RANKERS [SET ...]   pairwise F1, beside Splink
    python -m bench.matching.workflow k --rankers RANKERS [--swap] [SET ...]  suggest_k against the truth
    python -m bench.matching.workflow speed [--pairs N]

RANKERS is a folder from bench.training.
Each set is ranked by weights that saw no set of its family.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psycopg
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from bench import harness
from bench.datasets import Dataset, baselines, load
from bench.harness import print_header, print_row
from bench.matching import splink_peer
from bench.training.scenarios import held_out_ranker
from pgentity.server import Server

# Rows lie in entities of five, in a scattered order. Of a row's ten pairs, four are likely, five are
# unlikely, and one in twenty of the rest is a confident mistake.
_GENERATED = """
CREATE TABLE generated AS
SELECT (row * 7919 % {rows})::int AS left_id,
       (CASE WHEN n <= 4 THEN row - row % 5 + (row + n) % 5 ELSE (random() * {rows})::bigint END
        * 7919 % {rows})::int AS right_id,
       CASE WHEN n <= 4 THEN 1 - random() ^ 3 WHEN n = 5 AND random() < 0.05 THEN random()
            ELSE 0.2 * random() ^ 4 END AS score
FROM generate_series(0::bigint, {rows} - 1) row, generate_series(1, 10) n
"""


def pairwise_f1(dataset: Dataset, labels: np.ndarray) -> float:
    """`labels` has the left rows and then the right. With two tables, only pairs across them count."""
    lefts, (one, other) = len(dataset.left.rows), dataset.matches.T
    sizes = np.bincount(labels[:lefts], minlength=labels.max() + 1)
    if dataset.right:
        other, claimed = other + lefts, sizes @ np.bincount(labels[lefts:], minlength=len(sizes))
    else:
        claimed = (sizes * (sizes - 1) // 2).sum()
    return 2 * (labels[one] == labels[other]).sum() / (claimed + len(one))


def _loaded(
    connection: psycopg.Connection, args: argparse.Namespace, tables: str
) -> Iterator[tuple[Dataset, str]]:
    for name in args.sets or [name for name, about in baselines().items() if about["tables"] in tables]:
        dataset = load(name)
        if args.swap and dataset.right:
            dataset = Dataset(name, dataset.right, dataset.left, dataset.matches[:, ::-1])
        ranker = args.rankers and str(held_out_ranker(args.rankers, name))
        connection.execute("SELECT pgentity.configure('ranker', %s::text)", [ranker])
        yield dataset, harness.load_dataset(connection, dataset)


def _clusters(server: Server, connection: psycopg.Connection, args: argparse.Namespace) -> None:
    print_header("set", "F1", "connected components", "seconds", "Splink", "its best threshold", "seconds")
    for dataset, call in _loaded(connection, args, "12"):
        cost = harness.timed_query(
            server,
            f"""CREATE TABLE pairs AS SELECT * FROM {call});
                CREATE TABLE clusters AS SELECT * FROM cluster_pairs('pairs', {dataset.right is None})""",
        )
        shift = len(dataset.left.rows) if dataset.right else 0
        rows = shift + len((dataset.right or dataset.left).rows)
        query = """SELECT id::int + %s * (side = 'right')::int, dense_rank() OVER (ORDER BY cluster_id)
                   FROM clusters"""
        nodes, numbers = np.array(connection.execute(query, [shift]).fetchall()).T
        labels = np.arange(rows)
        labels[nodes] = rows + numbers
        left, right, score, _ = harness.fetch_pairs(connection)
        graph = coo_matrix((score, (left, right + shift)), (rows, rows)).tocsr() >= 0.5
        connection.execute("DROP TABLE pairs, clusters")
        ours = [
            f"{pairwise_f1(dataset, clusters):.4f}" for clusters in (labels, connected_components(graph)[1])
        ]
        theirs = [""] * 3
        if dataset.name in splink_peer.SETS and not args.no_splink:
            found, documented, seconds = splink_peer.run(dataset)
            f1 = {threshold: pairwise_f1(dataset, clusters) for threshold, clusters in found.items()}
            best = max(f1, key=f1.__getitem__)
            theirs = [f"{f1[documented]:.4f}", f"{f1[best]:.4f} at {best}", f"{seconds:.1f}"]
        print_row(dataset.name, *ours, f"{cost.seconds:.1f}", *theirs)


def _k(server: Server, connection: psycopg.Connection, args: argparse.Namespace) -> None:
    print_header("set", "suggested k", "estimated recall", "true recall", "smallest k for 95%", "met")
    met = []
    for dataset, call in _loaded(connection, args, "2"):
        ((k, estimate, _),) = connection.execute("SELECT * FROM suggest_k('a', 'b')")

        def recalls(most: int, dataset: Dataset = dataset, call: str = call) -> np.ndarray:
            left, right, _, rank = harness.fetch_pairs(connection, f"{call}, {most})")
            return np.bincount(rank, dataset.is_match(left, right), most + 1).cumsum() / len(dataset.matches)

        # The pool's depth follows k, so the suggestion is judged by a run of its own.
        recall, smallest = recalls(k)[k], int(np.argmax(recalls(50) >= 0.95))
        if smallest:
            met.append(recall >= 0.92 and k <= 3 * smallest)
        verdict = [smallest, "yes" if met[-1] else "no"] if smallest else ["none", ""]
        print_row(dataset.name, k, f"{estimate:.3f}", f"{recall:.3f}", *verdict)
    print(f"\nAt least 92%, with at most three times the smallest k: {sum(met)} of {len(met)}")


def _speed(server: Server, connection: psycopg.Connection, args: argparse.Namespace) -> None:
    connection.execute("SELECT setseed(0);" + _GENERATED.format(rows=args.pairs // 10))
    connection.execute("VACUUM ANALYZE generated")
    query = "CREATE TABLE clusters AS SELECT * FROM cluster_pairs('generated', true)"
    cost = harness.timed_query(server, query)
    (sizes,) = connection.execute("SELECT count(DISTINCT cluster_id), max(cluster_size) FROM clusters")
    print_header("pairs", "clusters", "largest", "seconds", "peak MB")
    print_row(
        *(f"{count:,}" for count in (args.pairs, *sizes)), f"{cost.seconds:.1f}", f"{cost.megabytes:.0f}"
    )


def main() -> None:
    parts = {"clusters": _clusters, "k": _k, "speed": _speed}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("sets", nargs="*", help="default: all in PGENTITY_DATA that apply")
    parser.add_argument("--rankers", type=Path)
    parser.add_argument("--swap", action="store_true", help="exchange the left and right tables")
    parser.add_argument("--no-splink", action="store_true")
    parser.add_argument("--pairs", type=int, default=10_000_000)
    args = parser.parse_intermixed_args()
    harness.print_machine()
    with harness.scratch_server() as server, harness.connect(server) as connection:
        parts[args.part](server, connection, args)


if __name__ == "__main__":
    main()
