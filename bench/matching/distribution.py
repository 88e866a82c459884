"""What Ray costs on one machine, how much of a job stays on the server, and what shards do to quality.

    python -m bench.matching.distribution time [SET]
    python -m bench.matching.distribution shards [SET ...]

`time` runs the whole CREATE TABLE AS, locally and then on two nodes that share this machine's cores.
"""

import argparse
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import perf_counter

import numpy as np
import psutil
from tests.support.ray_nodes import Nodes, two_nodes

from bench import harness
from bench.datasets import Dataset, load
from bench.harness import print_header, print_row
from bench.matching.capacity import cpu_seconds
from bench.matching.direct import all_pairs, task_of
from bench.matching.large import LARGE
from pgentity.server import Server

_SETS = ["amazon_google", "dblp_scholar", "musicbrainz_20k"]


@contextmanager
def _on_nodes(nodes: Nodes | None) -> Iterator[dict[int, float]]:
    """The CPU seconds that each of Ray's processes spends. Sampled, as no parent waits for a worker."""
    before = {process.pid: sum(process.cpu_times()[:2]) for process in nodes.processes()} if nodes else {}
    spent, done = dict[int, float](), threading.Event()

    def watch() -> None:
        while nodes and not done.wait(0.5):
            with suppress(psutil.Error):
                for process in nodes.processes():
                    spent[process.pid] = sum(process.cpu_times()[:2]) - before.get(process.pid, 0)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield spent
    finally:
        done.set()
        watcher.join()


def _run(server: Server, call: str, nodes: Nodes | None) -> tuple[float, tuple[np.ndarray, ...]]:
    with harness.connect(server) as connection:
        for setting in nodes.settings.items() if nodes else ():
            connection.execute("SELECT pgentity.configure(%s, %s::text)", setting)
        harness.warm_up(connection)
        backend, pool = psutil.Process(connection.info.backend_pid), harness.engine_pool(server)

        def on_server() -> np.ndarray:
            return np.array([cpu_seconds([backend]), cpu_seconds([pool, *pool.children()])])

        options = '{"distribute": true}' if nodes else "{}"
        before, started = on_server(), perf_counter()
        with _on_nodes(nodes) as spent:
            connection.execute(f"CREATE TABLE pairs AS SELECT * FROM {call}, 10, options => '{options}')")
            seconds = perf_counter() - started
        used = np.append(on_server() - before, sum(spent.values()))
        share = f"{used[:2].sum() / used.sum():.1%}"
        print_row("Ray" if nodes else "local", *(f"{figure:.1f}" for figure in (seconds, *used)), share)
        pairs = harness.fetch_pairs(connection)
        connection.execute("DROP TABLE pairs")
    return seconds, pairs


def _time(dataset: Dataset) -> None:
    harness.print_machine()
    with harness.scratch_server() as server:
        with harness.connect(server) as connection:
            call = harness.load_dataset(connection, dataset)
        print_header("run", "seconds", "CPU seconds: backend", "engine", "Ray", "on the server")
        here, ours = _run(server, call, None)
        with two_nodes(server, store_mb=4000, cpus=max((os.cpu_count() or 1) // 2, 1)) as nodes:
            there, theirs = _run(server, call, nodes)
    print(f"Ray over local: {there / here:.2f}×. Same rows: {all(map(np.array_equal, ours, theirs))}")


def _shards(dataset: Dataset, counts: list[int]) -> None:
    cells = []
    for count in counts:
        pairs = all_pairs(task_of(dataset.left, dataset.right, options={"shards": count}))
        hits, likely = dataset.is_match(pairs.left, pairs.right), pairs.score >= 0.5
        f1 = 2 * hits[likely].sum() / (likely.sum() + len(dataset.matches))
        cells.append(f"{100 * hits.sum() / len(dataset.matches):.2f}, {f1:.3f}")
    print_row(dataset.name, *cells)


def _dataset(name: str) -> Dataset:
    return LARGE[name]() if name in LARGE else load(name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["time", "shards"])
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--shards", type=int, nargs="*", default=[1, 4, 16])
    args = parser.parse_args()
    if args.what == "time":
        for name in args.sets or ["generated_1m"]:
            _time(_dataset(name))
        return
    print_header("recall at 10, F1", *(f"shards: {count}" for count in args.shards))
    for name in args.sets or _SETS:
        _shards(_dataset(name), args.shards)


if __name__ == "__main__":
    main()
