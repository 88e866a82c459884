"""A server under load and under faults.

    python -m bench.endurance [--minutes N] [--pause SECONDS] [--dir FOLDER] [--steps STEP ...]

load    32 connections: one runs a job of 1M rows again and again, 8 link sentences, and 23 look up rows.
kills   Kills a worker or the pool at random moments, while other connections train and use models.
cancel  Cancels each long operation at a random moment.
"""

import argparse
import random
import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from time import perf_counter, sleep

import numpy as np
import psutil
import psycopg

from bench import harness
from bench.harness import print_header, print_row
from bench.linking import data as linking_data
from bench.matching import lookup
from bench.matching.large import generated
from pgentity.server import Server

_LOOKUP = "SELECT * FROM block_lookup('ix', %s::text)"
_LINK = "SELECT * FROM link_entities(%s, 'places')"
_JOB = "SELECT count(*) FROM dedupe_table('b')"
_LONG = [
    "block_tables('b', 'b')",
    "block_tables('a', 'b', method => 'autoencoder')",
    """block_tables('b', 'b', options => '{"index": "ix"}')""",
    "dedupe_into('kept', 'b')",
    "suggest_k('b', 'b')",
    "explain_pair('b', 'b', '1', '2')",
    "cluster_pairs('many', true)",
    "evaluate_blocking('many', 'many', true)",
    "create_block_index('another', 'b')",
    "train_embedder('another', '{b}', 'hybrid')",
    "embed_table('b', 'small')",
    "train_linker('another', 'entities', 'aliases', 'relations')",
    "link_table('b', 'name_0', 'places')",
    "embed_entities('places', 'vectors')",
]


def prepare(server: Server, _: argparse.Namespace) -> None:
    with harness.connect(server) as connection:
        lookup.load(connection, generated(1_000_000))
        linking_data.load_catalogue(connection, "places")
        connection.execute("""
            SELECT create_block_index('ix', 'b'), train_embedder('small', '{a}', 'sif'),
                   train_linker('places', 'entities', 'aliases', 'relations');
            CREATE VIEW many AS SELECT id AS left_id, (id * 31 + n) % 1000000 AS right_id, 0.9 AS score
                                FROM b, generate_series(1, 5) n""")


def _engine(server: Server) -> list[psutil.Process]:
    with suppress(ValueError, psutil.Error):
        pool = harness.engine_pool(server)
        return [pool, *pool.children()]
    return []


def _megabytes(processes: list[psutil.Process]) -> float:
    """Less shared memory and libraries, which would count again for each process."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += (used := process.memory_info()).rss - used.shared
    return total / 2**20


def load(server: Server, args: argparse.Namespace) -> None:
    with harness.connect(server) as connection:
        texts = lookup.asked(connection)[0]
        sentences = [document["text"][:200] for document in linking_data.read("places", "test")]
        # As on a server that has been up for a while.
        for query, inputs in ((_LINK, sentences), (_LOOKUP, texts)):
            connection.execute(query, inputs[:1])
    kinds = [("1M-row job", _JOB, [None])] + [("linking", _LINK, sentences)] * 8
    kinds += [("look-up", _LOOKUP, texts)] * 23
    times, errors, stop = defaultdict(list), Counter(), threading.Event()

    def work(connection: psycopg.Connection, kind: str, query: str, inputs: list) -> None:
        draw = random.Random(connection.info.backend_pid)
        while not stop.wait(draw.expovariate(1) * args.pause):
            given, started = draw.choice(inputs), perf_counter()
            try:
                connection.execute(query, given and [given])
                times[kind].append(perf_counter() - started)
            except psycopg.Error as error:
                if not stop.is_set():
                    errors[kind] += 1
                    print(error)

    with ExitStack() as stack, ThreadPoolExecutor(len(kinds)) as threads:
        connections = [stack.enter_context(harness.connect(server)) for _ in kinds]
        backends = [psutil.Process(connection.info.backend_pid) for connection in connections]
        for connection, kind in zip(connections, kinds, strict=True):
            threads.submit(work, connection, *kind)
        print_header("minute", "31 backends, MB", "engine less the job, MB", "job, peak MB")
        with harness.connect(server) as watcher:
            for minute in range(1, args.minutes + 1):
                samples = []
                for _ in range(12):
                    sleep(5)
                    running = "SELECT sum(memory_mb) FROM pgentity.jobs WHERE function = 'dedupe_table'"
                    job = watcher.execute(running).fetchone()[0] or 0
                    whole = _megabytes(_engine(server))
                    samples.append((_megabytes(backends[1:]), whole - job, job))
                usual = np.median(samples, axis=0)
                print_row(minute, f"{usual[0]:.0f}", f"{usual[1]:.0f}", max(sample[2] for sample in samples))
        stop.set()
        connections[0].cancel_safe()
    print_header("kind", "calls", "errors", "median ms", "99th percentile", "slowest")
    for kind in dict.fromkeys(caller[0] for caller in kinds):
        spans = np.percentile(times[kind] or [np.nan], [50, 99, 100])
        print_row(kind, f"{len(times[kind]):,}", errors[kind], *(f"{1000 * span:,.0f}" for span in spans))


def kills(server: Server, _: argparse.Namespace) -> None:
    """The last version that a call reported must be there afterwards, and give the first one's results."""
    draw, stop, outcomes, reported = random.Random(0), threading.Event(), Counter(), {}
    jobs = {
        "killed index": ("create_block_index('killed index', 'a')", "block_lookup('killed index', 'dozat')"),
        "killed embedder": (
            "train_embedder('killed embedder', '{a}', 'sif')",
            "embed('dozat', 'killed embedder')",
        ),
    }

    def work(name: str) -> None:
        with harness.connect(server) as connection:
            while not stop.is_set():
                try:
                    reported[name] = connection.execute(f"SELECT {jobs[name][0]}").fetchone()[0]["version"]
                    outcomes["stored"] += 1
                    found = connection.execute(f"SELECT {jobs[name][1]}::text").fetchall()
                    outcomes["right" if found == expected[name] else "WRONG"] += 1
                except psycopg.Error as error:
                    outcomes[f"{error.sqlstate}: {error.diag.message_primary}"] += 1

    with harness.connect(server) as connection, ThreadPoolExecutor(len(jobs)) as threads:
        expected = {}
        for name, (train, use) in jobs.items():
            reported[name] = connection.execute(f"SELECT {train}").fetchone()[0]["version"]
            expected[name] = connection.execute(f"SELECT {use}::text").fetchall()
        running = [threads.submit(work, name) for name in jobs]
        while sum(outcomes[f"kills of a {victim}"] for victim in ("pool", "worker")) < 100:
            sleep(draw.expovariate(1) * 1.2)
            if engine := _engine(server):
                victim = draw.choice(engine + engine[1:] * 2)
                with suppress(psutil.Error):
                    victim.kill()
                    outcomes[f"kills of a {'pool' if victim is engine[0] else 'worker'}"] += 1
        stop.set()
        for job in running:
            job.result()
        # A restart, or a reset after a crash, would have ended this connection.
        stored = dict(connection.execute("SELECT name, version FROM pgentity.usable_model WHERE in_use"))
        outcomes["models lost"] = sum(stored.get(name) != version for name, version in reported.items())
        (outcomes["models damaged"],) = connection.execute(
            "SELECT count(*) FROM pgentity.usable_model WHERE whole IS NOT TRUE"
        ).fetchone()
        outcomes["models changed"] = sum(
            connection.execute(f"SELECT {use}::text").fetchall() != expected[name]
            for name, (_, use) in jobs.items()
        )
    print_header("outcome", "count")
    for row in sorted(outcomes.items()):
        print_row(*row)


def cancel(server: Server, _: argparse.Namespace) -> None:
    draw = random.Random(0)
    print_header("call", "cancelled after, s", "query ends, ms", "job is gone, ms")
    with (
        harness.connect(server) as connection,
        harness.connect(server) as watcher,
        ThreadPoolExecutor(1) as thread,
    ):
        for call in _LONG:
            running = thread.submit(connection.execute, f"SELECT count(*) FROM {call}")
            sleep(delay := draw.uniform(2.5, 5))
            asked = perf_counter()
            connection.cancel_safe()
            error, ended = running.exception(), perf_counter()
            while watcher.execute("TABLE pgentity.jobs").fetchall():
                sleep(0.005)
            spans = (f"{1000 * (moment - asked):.0f}" for moment in (ended, perf_counter()))
            cancelled = isinstance(error, psycopg.errors.QueryCanceled)
            print_row(call, f"{delay:.1f}", *(spans if cancelled else (error or "it had ended", "")))


def main() -> None:
    steps: dict[str, Callable[[Server, argparse.Namespace], None]] = {
        step.__name__: step for step in (prepare, load, kills, cancel)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--pause", type=float, default=0.5, help="a connection's mean wait between calls")
    parser.add_argument("--dir", type=Path, help="an embedded server to fill, for later runs to go on with")
    parser.add_argument("--steps", nargs="*", default=[*steps], choices=[*steps])
    args = parser.parse_args()
    harness.print_machine()
    with ExitStack() as stack:
        server = Server(args.dir) if args.dir else stack.enter_context(harness.scratch_server())
        server.up()
        for step in args.steps:
            steps[step](server, args)


if __name__ == "__main__":
    main()
