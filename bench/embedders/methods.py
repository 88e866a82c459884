"""The embedders through SQL, beside the figures of the DeepBlocker paper.

python -m bench.embedders.methods paper     Its Table 6 and Table 5, and the curves for the docs
python -m bench.embedders.methods methods   All eight methods on one set, trained and untrained
"""

import argparse
import json
from pathlib import Path
from time import perf_counter

import numpy as np
import psycopg

from bench.datasets import Dataset, load
from bench.harness import (
    connect,
    fetch_pairs,
    load_dataset,
    print_header,
    print_machine,
    print_row,
    scratch_server,
)
from bench.matching.token_blocking import token_blocking
from pgentity_engine.protocol.methods import TRAINED

#: From the paper: the method, k and recall of Table 6, then the minutes of Table 5 for each of TIMED.
PAPER = {
    "amazon_google": ("autoencoder", 50, 97.1, (1.4, 7.3, 8.9)),
    "walmart_amazon": ("autoencoder", 20, 92.2, (2.4, 10.6, 13.7)),
    "dblp_scholar": ("autoencoder", 150, 98.1, (4.4, 31, 42)),
    "dblp_acm": ("autoencoder", 5, 99.6, (1.6, 8.3, 10.1)),
    "dblp_acm_dirty": ("autoencoder", 5, 99.6, (1.8, 8.8, 12.1)),
    "amazon_google_text": ("hybrid", 20, 70.5, (4.1, 16.2, 20.8)),
    "abt_buy": ("hybrid", 20, 87.2, (3.5, 12, 18)),
}
TIMED = ("autoencoder", "ctt", "hybrid")
KS = (1, 2, 3, 5, 10, 20, 50, 100, 150)


def train(connection: psycopg.Connection, method: str, options: dict[str, object]) -> float:
    started = perf_counter()
    connection.execute(
        "SELECT train_embedder('e', '{a,b}', %s, options => %s)", (method, json.dumps(options))
    )
    return perf_counter() - started


def recalls(
    connection: psycopg.Connection, dataset: Dataset, ks: tuple[int, ...], method: str = "e"
) -> list[float]:
    connection.execute("DROP TABLE IF EXISTS pairs")
    connection.execute(
        f"CREATE UNLOGGED TABLE pairs AS SELECT * FROM block_tables('a', 'b', {max(ks)}, '{method}')"
    )
    left, right, _, rank = fetch_pairs(connection)
    return [100 * dataset.recall(left[rank <= k], right[rank <= k]) for k in ks]


def paper(connection: psycopg.Connection, names: list[str], plot: Path | None) -> None:
    curves, times = {}, {}
    print_header(
        "set", "method", "k", "pairs", "paper", "here", "with lexical", "token blocking: pairs", "recall"
    )
    for name in names or PAPER:
        dataset, (best, k, published, minutes) = load(name), PAPER[name]
        load_dataset(connection, dataset)
        found, times[name] = {}, []
        for method, theirs in zip(TIMED, minutes, strict=True):
            seconds = train(connection, method, {})
            times[name].append(f"{seconds:.1f} s ({theirs * 60 / seconds:.0f}x)")
            found[method] = recalls(connection, dataset, KS)
            if method == best:
                (pooled,) = recalls(connection, dataset, (k,), "lexical+e")
        tokens = token_blocking(dataset)
        curves[name] = len(dataset.left.rows), found, tokens
        ours = found[best][KS.index(k)]
        figures = published, f"{ours:.1f}", f"{pooled:.1f}", f"{tokens[0][0]:,}", f"{tokens[0][1]:.1f}"
        print_row(name, f"`{best}`", k, f"{k * len(dataset.left.rows):,}", *figures)
    print_header("set", *(f"`{method}`" for method in TIMED))
    for name, cells in times.items():
        print_row(name, *cells)
    if plot:
        draw(curves, plot)


def draw(curves: dict[str, tuple[int, dict[str, list[float]], list[tuple[int, float]]]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 6), layout="constrained")
    panels = figure.subplots(2, 4).ravel()
    for panel, (name, (rows, found, tokens)) in zip(panels, curves.items(), strict=False):
        for method, values in found.items():
            panel.plot(np.array(KS) * rows, values, marker=".", label=method)
        panel.plot(*zip(*tokens, strict=True), "--", color="grey", marker=".", label="token blocking")
        _, k, published, _ = PAPER[name]
        panel.plot(k * rows, published, "k*", markersize=10, label="the paper's Table 6")
        panel.set(title=name, xscale="log", xlabel="candidate pairs", ylabel="recall (%)", ylim=(55, 101))
        panel.set_xlim(left=rows * 0.8)
        panel.grid(alpha=0.3)
    for panel in panels[len(curves) :]:
        panel.axis("off")
    panels[-1].legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    figure.savefig(path, dpi=100)


def methods(
    connection: psycopg.Connection, names: list[str], chosen: list[str], options: dict[str, object]
) -> None:
    ks = (1, 5, 20)
    for name in names or ["abt_buy"]:
        dataset = load(name)
        load_dataset(connection, dataset)
        print_header(name, "training", "blocking", *(f"k={k}" for k in ks), "untrained, same k")
        for method in chosen or TRAINED:
            before = "-"
            if method != "sif":
                train(connection, method, options | {"max_steps": 0})
                before = " / ".join(f"{recall:.1f}" for recall in recalls(connection, dataset, ks))
            seconds, started = train(connection, method, options), perf_counter()
            after = [f"{recall:.1f}" for recall in recalls(connection, dataset, ks)]
            print_row(f"`{method}`", f"{seconds:.1f} s", f"{perf_counter() - started:.1f} s", *after, before)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=["paper", "methods"])
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--method", action="append", default=[])
    parser.add_argument("--options", type=json.loads, default={})
    given = parser.parse_intermixed_args()
    print_machine()
    with scratch_server() as server, connect(server) as connection:
        if given.table == "paper":
            paper(connection, given.sets, given.plot)
        else:
            methods(connection, given.sets, given.method, given.options)


if __name__ == "__main__":
    main()
