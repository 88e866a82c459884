"""The commands on a database with neither PL/Python nor pgvector, beside one that has the extension."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from commands import as_text, pgentity_command, write_csv  # noqa: F401
from invented import firms, load_firms
from pgentity.local.database import Database as Connection
from servers import Database, eventually

SHAPE = """
SELECT ARRAY(SELECT concat_ws(' ', attname, atttypid::regtype, attcollation) FROM pg_attribute
             WHERE attrelid = 'pairs'::regclass AND attnum > 0 ORDER BY attnum),
       ARRAY(SELECT indexdef FROM pg_indexes WHERE tablename = 'pairs' ORDER BY 1),
       obj_description('pairs'::regclass)
"""
WAITING = (
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
)


@pytest.fixture(scope="module")
def databases(server):
    made = [Database.create(server, extension=created) for created in (False, True)]
    for database in made:
        load_firms(database, 200)
    yield made
    for database in made:
        database.drop()


@pytest.fixture
def managed(databases):
    yield databases[0]
    for database in databases:
        database.execute("DROP TABLE IF EXISTS pairs, t")


@pytest.fixture
def db(databases, managed):
    return databases[1]


@pytest.mark.parametrize(
    ("command", "call"),
    [
        ("block a b", "block_into('pairs', 'a', 'b')"),
        ("dedupe b -k 3 --min-score 0.001", "dedupe_into('pairs', 'b', 3, min_score => 0.001)"),
        (
            "block a b --method lexical --key town,id --columns name --partition-by town",
            "block_into('pairs', 'a', 'b', 10, 'lexical', '{name}', NULL, 'town,id', NULL, '{town}')",
        ),
    ],
)
def test_the_client_writes_the_table_that_the_extension_does(pgentity, managed, db, command, call):
    assert managed.rows("SELECT extname FROM pg_extension") == [("plpgsql",)]
    written = db.value(f"SELECT {call}")
    for _ in ("made", "refreshed"):
        pgentity(*command.split(), "--dsn", managed.dsn, "--into", "pairs")
        assert pgentity.said == f"Wrote {written:,} pairs to pairs.\n"
        for query in ("TABLE pairs ORDER BY 1, 2", SHAPE):
            assert managed.rows(query) == db.rows(query) != []


def test_files_and_tables_give_the_same_pairs_in_any_mix(pgentity, managed, db):
    for name, rows in zip("ab", firms(200), strict=True):
        write_csv(f"{name}.csv", "id,name,town", rows)
    for key, more in (("id", []), ("id,town", ["--partition-by", "town"])):
        query = "SELECT * FROM block_tables('a', 'b', key => %s, partition_by => %s)"
        expected = sorted(as_text(db.rows(query, key, more[1:])))
        for inputs in (["a.csv", "b.csv"], ["a.csv", "b"], ["a", "b"]):
            assert (
                sorted(pgentity.rows("block", *inputs, "--key", key, *more, "--dsn", managed.dsn)) == expected
            )


def test_parquet_values_read_as_those_of_a_table_do(pgentity, db):
    moment = datetime(2024, 3, 1, 12, 30, 0, 250000, UTC)
    rows = [
        (1, "Acme", 1.5, Decimal("10.50"), date(2024, 3, 1), moment, True, ["a b", None, "c"], [0.5], b"x"),
        (2, None, 1e-7, Decimal("100.00"), None, datetime(2024, 3, 1, tzinfo=UTC), False, [], [0.1], None),
    ]
    columns = (
        "id int, a text, b float8, c numeric, d date, e timestamptz, f bool, g text[], h float8[], i bytea"
    )
    db.table("t", columns, rows)
    pq.write_table(
        pa.table(dict(zip(["id", *"abcdefghi"], zip(*rows, strict=True), strict=True))), "t.parquet"
    )
    # Only a record that is the same to the letter scores 1.
    found = pgentity.rows("block", "t.parquet", "t", "-k", 1, "--dsn", db.dsn)
    assert found == [[key, key, "1.000000000", "1"] for key in "12"]


def test_all_inputs_come_from_one_snapshot(pgentity, managed, monkeypatch):
    managed.execute("CREATE TABLE t AS TABLE b")
    before, read = pgentity.rows("block", "a", "t", "--dsn", managed.dsn), Connection.batches

    def read_and_delete(*arguments):
        yield from read(*arguments)
        managed.execute("DELETE FROM t")

    monkeypatch.setattr(Connection, "batches", read_and_delete)
    pgentity("block", "a", "t", "--dsn", managed.dsn, "--into", "pairs")
    assert managed.value("SELECT count(*) FROM t") == 0
    assert sorted(as_text(managed.rows("TABLE pairs"))) == sorted(before) != []


def test_a_refresh_waits_for_another_and_replaces_its_rows(pgentity, managed):
    command = "block", "a", "b", "-k", 1, "--dsn", managed.dsn, "--into", "pairs"
    pgentity(*command)
    with ThreadPoolExecutor() as pool, managed.connect() as other:
        with other.transaction():
            other.execute("DELETE FROM pairs; INSERT INTO pairs VALUES (-1, -1, 0, 1)")
            refresh = pool.submit(pgentity, *command)
            eventually(lambda: managed.value(WAITING))
        refresh.result()
    assert managed.rows("SELECT count(*), min(left_id) FROM pairs") == [(200, 0)]


def test_a_fault_is_named_and_writes_nothing(pgentity, managed):
    managed.execute("CREATE TABLE t AS SELECT name FROM a")
    role = managed.role()
    managed.execute(f"GRANT SELECT ON a TO {role}")
    limited = f"{managed.dsn}&options=-crole%3D{role}"
    for arguments, words in [
        (["a", "b", "--into", "t"], "t exists, and block_into did not make it"),
        (["a", "none"], "has no table or view none"),
        (["t"], "identifies a row: --key order_no."),
        (["a", "--options", '{"no": 1}'], 'unknown option "no"'),
        (["a", "--method", "vector"], "pgvector"),
        (["a", "--number-rows"], "is for files"),
        (["a", "b", "--dsn", limited], "permission denied for table b"),
        (["a", "--dsn", limited], "permission denied for schema public"),
    ]:
        assert words in pgentity.error("block", "--dsn", managed.dsn, "--into", "pairs", *arguments)
    assert managed.rows("SELECT to_regclass('pairs'), (SELECT count(*) FROM t)") == [(None, 200)]
    # Reading takes no right to write, and works on a replica.
    assert pgentity.rows("dedupe", "a", "--dsn", f"{limited}%20-cdefault_transaction_read_only%3Don")


def test_a_password_is_never_shown(pgentity, managed, tmp_path):
    nowhere = f"host={tmp_path}/none"
    for arguments in [
        ["--dsn", f"{nowhere} password=hunter2"],
        ["--dsn", f"{nowhere} password=my hunter2"],
        ["--dsn", f"postgresql://ann:hunter2%zz@/db?{nowhere}"],
        ["--dsn", f"postgresql://ann:my@hunter2@/db?{nowhere}"],
        ["--dsn", f"postgresql://ann:12/hunter2@/db?{nowhere}"],
        ["--dsn", f"postgresql+psycopg://ann:hunter2@/db?{nowhere}"],
        ["b", "--dns", f"postgresql://ann:hunter2@/db?{nowhere}"],
        [f"postgresql://ann:hunter2@/db?{nowhere}", "--dsn", managed.dsn],
    ]:
        said = pgentity.error("block", "a", *arguments)
        assert "error" in said
        assert "hunter2" not in said


def test_ctrl_c_stops_a_long_job_and_leaves_nothing(managed, tmp_path):
    managed.execute(
        "CREATE TABLE t AS SELECT id, md5(id::text) || md5(id || '.') FROM generate_series(1, 50000) id"
    )
    arguments = ["dedupe", "t", "--dsn", managed.dsn, "--into", "pairs", "--options", '{"exact": true}']
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-m", "pgentity", *arguments],
        env=environment,
        stderr=subprocess.PIPE,
        # A shell's background job starts with the signal ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            session = (
                "SELECT query FROM pg_stat_activity WHERE application_name = 'pgentity' AND datname = %s"
            )
            eventually(lambda: managed.rows(session, managed.name) == [("CLOSE pgentity_rows",)])
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1.5)
            process.send_signal(signal.SIGINT)
            assert (process.wait(5), b"Traceback" in process.stderr.read()) == (130, False)
        finally:
            process.kill()
    eventually(lambda: not managed.rows(session, managed.name))
    assert (managed.value("SELECT to_regclass('pairs')"), os.listdir(tmp_path)) == (None, [])


def test_a_new_process_compiles_nothing_and_agrees(managed, db):
    command = [sys.executable, "-m", "pgentity", "block", "a", "b", "--dsn", managed.dsn]
    done = subprocess.run(
        command, env=os.environ | {"NUMBA_DEBUG_CACHE": "1"}, capture_output=True, text=True
    )
    assert ("data loaded" in done.stdout, "data saved" in done.stdout) == (True, False)
    pairs = [line.split(",") for line in done.stdout.splitlines() if line[0].isdigit()]
    assert pairs == as_text(db.rows("SELECT * FROM block_tables('a', 'b')"))
