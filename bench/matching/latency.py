"""Small calls, the first call, cancelling, and inputs that are known to slow such tools down."""

import os
import statistics
import threading
from contextlib import suppress
from time import perf_counter, sleep

import psutil
import psycopg

from bench import harness
from bench.datasets import Table, load
from bench.harness import print_row
from bench.matching.large import generated
from pgentity.server import Server

_BLOCK = "SELECT count(*) FROM block_tables('a', 'b', 10)"


def _new_connection(server: Server, query: str) -> float:
    started = perf_counter()
    with harness.connect(server) as connection:
        connection.execute(query)
        return perf_counter() - started


def _small_calls(server: Server) -> None:
    for dataset in [generated(1000), *([load("abt_buy")] if "PGENTITY_DATA" in os.environ else [])]:
        with harness.connect(server) as connection:
            harness.load_dataset(connection, dataset)
        server.down()
        server.up()
        print_row(
            f"{dataset.name}, first call after a server start", f"{_new_connection(server, _BLOCK):.2f}"
        )
        warm = statistics.median(_new_connection(server, _BLOCK) for _ in range(9))
        print_row(f"{dataset.name}, new connection, median of 9", f"{warm:.3f}")


def _cancel(server: Server) -> None:
    with harness.connect(server) as connection:
        harness.load_dataset(connection, generated(100_000))
        harness.warm_up(connection)
        workers, asked = harness.engine_pool(server).children(), []
        threading.Timer(2, lambda: (asked.append(perf_counter()), connection.cancel_safe())).start()
        with suppress(psycopg.errors.QueryCanceled):
            connection.execute(
                """SELECT count(*) FROM block_tables('a', 'b', options => '{"exact": true}')"""
            )
        print_row("cancel, until the query ends", f"{perf_counter() - asked[0]:.3f}")
        while all(map(psutil.Process.is_running, workers)):
            sleep(0.005)
        print_row("cancel, until the worker is gone", f"{perf_counter() - asked[0]:.3f}")


def _hard_inputs(server: Server) -> None:
    names = [row[0] + " " + row[1] for row in generated(300_000).left.rows]
    cases = {
        "60,000 distinct rows": names[:60_000],
        "six names, 10,000 times each": names[:6] * 10_000,
        "60,000 distinct rows, one of them 5 MB": [" ".join(names)[:5_000_000], *names[1:60_000]],
        "300,000 rows": names,
        "the same, with LTD in 92%": [name + " LTD" * (at % 25 > 1) for at, name in enumerate(names)],
    }
    for title, values in cases.items():
        with harness.connect(server) as connection:
            harness.load_table(connection, "a", Table(["name"], [[value] for value in values]))
        cost = harness.timed_query(server, "SELECT count(*) FROM dedupe_table('a')")
        print_row(f"dedupe_table, {title}", f"{cost.seconds:.2f}")


def main() -> None:
    harness.print_machine()
    with harness.scratch_server() as server:
        harness.print_header("case", "seconds")
        _small_calls(server)
        _cancel(server)
        _hard_inputs(server)


if __name__ == "__main__":
    main()
