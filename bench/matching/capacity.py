"""Memory, CPU time and recall of block_tables on tables that are too large to make in Python.

    python -m bench.matching.capacity [--left 10000000] [--right 1000000]

The rows are easy, so recall shows only that the work was done. Memory is the backend's plus the engine's.
"""

import argparse
from collections.abc import Iterable

import psutil
import psycopg

from bench import harness

# A word is three syllables out of 400, picked by a hash. Each left row is a right row with two letters lost.
_TABLES = """
CREATE FUNCTION word(seed bigint) RETURNS text IMMUTABLE RETURN
    substr({syllables}, (hashint8(seed) & 2147483647) % 400 * 3 + 1, 3)
    || substr({syllables}, (hashint8(seed) & 2147483647) / 400 % 400 * 3 + 1, 3)
    || substr({syllables}, (hashint8(seed) & 2147483647) / 160000 % 400 * 3 + 1, 2);
CREATE UNLOGGED TABLE b AS
    SELECT id, word(id * 4) || ' ' || word(id * 4 + 1) AS name,
           id % 997 || ' ' || word(id / 7 * 4 + 2) || ' street' AS address, word(id % 5000 * 4 + 3) AS city
    FROM generate_series(0, {right} - 1) id;
CREATE UNLOGGED TABLE a AS
    SELECT copy * {right} + id AS id, overlay(name PLACING '' FROM 1 + copy % 17 FOR 1) AS name,
           overlay(address PLACING '' FROM 5 + (id + copy / 17) % 8 FOR 1) AS address, city
    FROM generate_series(0, ({left} - 1) / {right}) copy, LATERAL (SELECT * FROM b OFFSET 0) b
    WHERE copy * {right} + id < {left};
ALTER TABLE a ADD PRIMARY KEY (id);
ALTER TABLE b ADD PRIMARY KEY (id);
ANALYZE a, b
"""
_QUERY = """
SELECT count(*), count(*) FILTER (WHERE left_id::int %% %s = right_id::int) FROM block_tables('a', 'b', 10)
"""


def make_tables(connection: psycopg.Connection, left: int, right: int) -> None:
    syllables = "".join(a + b + c for a in "bcdfghjklmnprstv" for b in "aeiou" for c in "lmnrs")
    connection.execute(_TABLES.format(syllables=f"'{syllables}'", left=left, right=right))


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    """A process that has ended counts with its parent."""
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--left", type=int, default=10_000_000)
    parser.add_argument("--right", type=int, default=1_000_000)
    args = parser.parse_args()
    harness.print_machine()
    with harness.scratch_server() as server, harness.connect(server) as connection:
        make_tables(connection, args.left, args.right)
        harness.warm_up(connection)
        pool = harness.engine_pool(server)
        backend = psutil.Process(connection.info.backend_pid)
        processes = [backend, pool, *pool.children()]
        before = cpu_seconds(processes)
        with harness.measured(lambda: [process for process in processes if process.is_running()]) as cost:
            ((pairs, found),) = connection.execute(_QUERY, [args.right]).fetchall()
        harness.print_header("rows", "pairs", "recall at 10", "seconds", "CPU seconds", "peak MB")
        harness.print_row(
            f"{args.left:,} by {args.right:,}",
            f"{pairs:,}",
            f"{100 * found / args.left:.2f}",
            f"{cost.seconds:.0f}",
            f"{cpu_seconds([backend, pool, *pool.children()]) - before:.0f}",
            f"{cost.megabytes:.0f}",
        )


if __name__ == "__main__":
    main()
