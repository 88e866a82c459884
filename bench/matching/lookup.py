"""A block index on generated rows: look-ups beside pg_trgm, a batch, refreshes, and the cost to writers.

    python -m bench.matching.lookup [--rows N] [--dsn DSN [--steps STEP ...]]

Times are a client's, round trip included. Both indexes get the same texts: a damaged row's values, joined.
"""

import argparse
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from time import perf_counter

import numpy as np
import psycopg
from psycopg.types.json import Jsonb

from bench import harness
from bench.datasets import Dataset, Table
from bench.harness import print_header, print_row
from bench.matching.large import generated

_ASKED = 1000
_LOOKUP = "SELECT id::int FROM block_lookup('ix', %s, 10)"
_TRGM = "SELECT id FROM texts ORDER BY body <-> %s LIMIT 10"
_BATCH = (
    """SELECT left_id::int, right_id::int FROM block_tables('a', 'b', 10, options => '{"index": "ix"}')"""
)


def _seconds(connection: psycopg.Connection, statement: str) -> float:
    started = perf_counter()
    connection.execute(statement)
    return perf_counter() - started


def load(connection: psycopg.Connection, dataset: Dataset) -> None:
    """Table b is indexed. Table a holds new rows, and `truth` their matches."""
    assert dataset.right
    pairs = np.random.default_rng(0).permutation(dataset.matches)[:_ASKED]
    harness.load_table(
        connection, "a", Table(dataset.left.columns, [dataset.left.rows[row] for row in pairs[:, 0]])
    )
    harness.load_table(connection, "b", dataset.right)
    harness.load_table(connection, "truth", Table(["match"], [[str(row)] for row in pairs[:, 1]]))


def build(connection: psycopg.Connection) -> None:
    print_header("step", "seconds", "MB")
    seconds = _seconds(connection, "SELECT create_block_index('ix', 'b')")
    (size,) = connection.execute("SELECT bytes FROM pgentity.models").fetchone()
    print_row("create_block_index", f"{seconds:.1f}", size >> 20)
    seconds = _seconds(connection, "SELECT block_lookup('ix', 'x')")
    print_row("the first look-up", f"{seconds:.1f}", "")


def build_peer(connection: psycopg.Connection) -> None:
    columns = [column.name for column in connection.execute("TABLE b LIMIT 0").description[1:]]
    connection.execute(f"""CREATE EXTENSION IF NOT EXISTS pg_trgm; DROP TABLE IF EXISTS texts;
        CREATE TABLE texts AS SELECT id, concat_ws(' ', "{'", "'.join(columns)}") AS body FROM b""")
    seconds = _seconds(connection, "CREATE INDEX gist ON texts USING gist (body gist_trgm_ops(siglen = 256))")
    connection.execute("VACUUM ANALYZE texts")
    print_header("step", "seconds", "MB")
    (size,) = connection.execute("SELECT pg_relation_size('gist')").fetchone()
    print_row("pg_trgm's GiST index", f"{seconds:.1f}", size >> 20)


def asked(connection: psycopg.Connection) -> tuple[list[str], list[Jsonb], list[int]]:
    rows = connection.execute(
        "SELECT to_json(a), match::int FROM a JOIN truth USING (id) ORDER BY id"
    ).fetchall()
    records = [{name: value for name, value in row.items() if name != "id" and value} for row, _ in rows]
    return (
        [" ".join(record.values()) for record in records],
        [*map(Jsonb, records)],
        [match for _, match in rows],
    )


def _ask(
    connection: psycopg.Connection, title: str, query: str, records: Sequence, matches: list[int]
) -> None:
    for record in records[:3]:
        connection.execute(query, [record])
    times, ranks = [], []
    for record, match in zip(records, matches, strict=False):
        started = perf_counter()
        found = [id_ for (id_,) in connection.execute(query, [record])]
        times.append(1000 * (perf_counter() - started))
        ranks.append(found.index(match) if match in found else 10)
    recalls = [f"{100 * np.mean(np.array(ranks) < k):.1f}" for k in (1, 10)]
    print_row(title, len(records), *(f"{time:.1f}" for time in np.percentile(times, [50, 95])), *recalls)


def _lookup_header() -> None:
    print_header("look-up", "asked", "median ms", "95th percentile", "recall at 1", "recall at 10")


def look_up(connection: psycopg.Connection) -> None:
    texts, objects, matches = asked(connection)
    _lookup_header()
    _ask(connection, "block_lookup, text", _LOOKUP, texts, matches)
    _ask(connection, "block_lookup, jsonb", _LOOKUP, objects, matches)
    seconds = np.median([_seconds(connection, _BATCH) for _ in range(5)])
    found = len(set(connection.execute(_BATCH)) & set(enumerate(matches))) / len(matches)
    print(f"\n{len(matches):,} rows by block_tables: {seconds:.2f} s, recall at 10 {100 * found:.1f}")


def compare(connection: psycopg.Connection, sample: int) -> None:
    texts, _, matches = asked(connection)
    _lookup_header()
    _ask(connection, "block_lookup, text", _LOOKUP, texts[:sample], matches)
    _ask(connection, "pg_trgm", _TRGM, texts[:sample], matches)


def write(connection: psycopg.Connection) -> None:
    """On copies of some rows. Commits do not wait for the disk, which would hide the cost."""
    first = connection.execute("TABLE b LIMIT 0").description[1].name
    rest = "SELECT (jsonb_populate_record(b, jsonb_build_object('id', -1 - id))).* FROM b"
    statements = {
        "insert one row": (f"INSERT INTO {{}} {rest} WHERE id = %s", 1000),
        "update one row": (f"UPDATE {{}} SET \"{first}\" = 'x' WHERE id = %s", 1000),
        "delete one row": ("DELETE FROM {} WHERE id = %s", 1000),
        "insert 10,000 rows": (
            f"INSERT INTO {{}} {rest} WHERE id BETWEEN 10000 * (%s + 1) AND 10000 * (%s + 2) - 1",
            1,
        ),
        "update 10,000 rows": (f"UPDATE {{}} SET \"{first}\" = 'x' WHERE id >= 10000 * (%s + 1)", 1),
    }
    connection.execute("SET synchronous_commit = off")
    for table in ("plain", "indexed"):
        connection.execute(f"CREATE TABLE {table} AS SELECT * FROM b WHERE id < 20000")
        connection.execute(f"ALTER TABLE {table} ADD PRIMARY KEY (id); ANALYZE {table}")
    connection.execute("SELECT create_block_index('written', 'indexed')")
    print_header("statement", "ms with no index", "ms with one")
    for title, (statement, count) in statements.items():
        medians = [
            np.median(
                [_seconds(connection, statement.format(table).replace("%s", str(n))) for n in range(count)]
            )
            for table in ("plain", "indexed")
        ]
        print_row(title, *(f"{1000 * median:.2f}" for median in medians))
    connection.execute("SELECT drop_model('written'); DROP TABLE plain, indexed")


def refresh(connection: psycopg.Connection) -> None:
    texts, _, _ = asked(connection)
    first = connection.execute("TABLE b LIMIT 0").description[1].name

    def median_ms() -> str:
        times = []
        for text in texts[:21]:
            started = perf_counter()
            connection.execute(_LOOKUP, [text])
            times.append(perf_counter() - started)
        return f"{1000 * np.median(times):.1f}"

    print_header("rows changed", "look-up before, ms", "refresh, ms", "look-up after, ms")
    for count in (10, 1000, 10_000):
        with connection.transaction(force_rollback=True):
            connection.execute(f"""UPDATE b SET "{first}" = "{first}" || ' x' WHERE id < {count}""")
            before = median_ms()
            seconds = _seconds(connection, "SELECT refresh_block_index('ix')")
            print_row(f"{count:,}", before, f"{1000 * seconds:.0f}", median_ms())


def main() -> None:
    steps: dict[str, Callable[[psycopg.Connection], None]] = {
        "load": lambda connection: load(connection, generated(args.rows)),
        "build": build,
        "look_up": look_up,
        "build_peer": build_peer,
        "compare": lambda connection: compare(connection, args.sample),
        "write": write,
        "refresh": refresh,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--sample", type=int, default=100, help="how many look-ups pg_trgm is asked")
    parser.add_argument("--dsn", help="a database to fill, in which later runs can go on with other steps")
    parser.add_argument("--steps", nargs="*", default=[*steps], choices=[*steps])
    args = parser.parse_args()
    harness.print_machine()
    with ExitStack() as stack:
        dsn = args.dsn or stack.enter_context(harness.scratch_server()).require_dsn()
        with psycopg.connect(dsn, autocommit=True) as connection:
            for step in args.steps:
                steps[step](connection)


if __name__ == "__main__":
    main()
