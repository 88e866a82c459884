"""Dumps, replicas, poolers, and taking the extension away."""

import os
import shutil
import signal
import subprocess
from urllib.parse import quote

import psycopg
import pytest

import workload
from pgentity.doctor import examine
from servers import eventually, standby_of
from workload import CALLS, QUERIES, Call, results, table

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


def run(server, program, *arguments):
    subprocess.run([server.program(program), *arguments], check=True, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize(
    ("dumping", "restoring"),
    [
        (["--format=plain"], None),
        (["--format=custom"], []),
        (["--format=directory", "--jobs=3"], ["--jobs=3"]),
    ],
    ids=["plain", "custom", "parallel"],
)
def test_a_restored_database_gives_the_same_results(full, new_database, server, tmp_path, dumping, restoring):
    dump, restored = tmp_path / "dump", new_database(extension=False)
    run(server, "pg_dump", *dumping, "--file", dump, full.dsn)
    if restoring is None:
        run(server, "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file", dump, restored.dsn)
    else:
        run(server, "pg_restore", *restoring, "--exit-on-error", "--dbname", restored.dsn, dump)
    for view in ("model_versions", "stored_vectors"):
        assert sorted(restored.rows(f"TABLE pgentity.{view}")) == sorted(full.rows(f"TABLE pgentity.{view}"))
    restored.execute(f"SET ROLE {full.analyst}")
    assert results(restored.connection, QUERIES) == full.expected(QUERIES)
    restored.execute(f"SET ROLE {full.owner}")
    admin = [call for call in CALLS if not call.uses_engine]
    assert results(restored.connection, admin) == full.expected(admin)
    restored.execute("RESET ROLE")
    stranger = restored.role()
    restored.execute(f"SET ROLE {stranger}")
    assert restored.rows("TABLE pgentity.models") == []


@pytest.fixture
def replica(full, server):
    with (
        standby_of(server, "replica") as standby,
        psycopg.connect(standby.require_dsn(full.name), autocommit=True) as connection,
    ):
        yield connection


def test_queries_run_on_a_streaming_replica(full, replica):
    replica.execute(f"SET ROLE {full.analyst}")
    assert replica.execute("SELECT pg_is_in_recovery()").fetchone() == (True,)
    assert results(replica, QUERIES) == full.expected(QUERIES)
    full.execute(f"INSERT INTO {table('b')} VALUES (99, 'Zyxt Qwop', 'Ely')")
    lookup = Call("block_lookup({index}, 'zyxt qwop', 1)")
    eventually(lambda: [row[0] for row in lookup.run(replica)] == ["99"])
    assert examine(None, None, replica.info.dsn)
    with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
        replica.execute(Call("train_linker({new_model}, {entities})").sql)


@pytest.fixture
def pooler(full, server):
    """The connection string of a PgBouncer that gives all its clients one server connection in turn."""
    folder, info = server.folder / "pooler", full.connection.info
    server.account.own(folder)
    (folder / "pgbouncer.ini").write_text(f"""[databases]
{full.name} = host={info.host} port={info.port} user=postgres
[pgbouncer]
unix_socket_dir = {folder}
listen_port = 6432
auth_type = any
pool_mode = transaction
default_pool_size = 1
logfile = {folder}/log
pidfile = {folder}/pid
""")
    started = server.account.run(PGBOUNCER, "--daemon", "--quiet", folder / "pgbouncer.ini")
    assert not started.returncode, started.stdout
    pid = int(eventually(lambda: (folder / "pid").exists() and (folder / "pid").read_text()))
    try:
        eventually((folder / ".s.PGSQL.6432").exists)
        yield f"postgresql://postgres@/{full.name}?host={quote(str(folder))}&port=6432"
    finally:
        os.kill(pid, signal.SIGKILL)
        shutil.rmtree(folder)


@pytest.mark.skipif(not PGBOUNCER, reason="PgBouncer is not installed")
def test_clients_of_a_pooler_share_a_backend_and_nothing_else(full, pooler):
    stranger, how = full.role(), {"autocommit": True, "prepare_threshold": None}
    with psycopg.connect(pooler, **how) as one, psycopg.connect(pooler, **how) as other:
        assert len({client.execute("SELECT pg_backend_pid()").fetchone() for client in (one, other)}) == 1
        for call in QUERIES:
            with one.transaction():
                one.execute(f"SET LOCAL ROLE {full.analyst}; SET TRANSACTION READ ONLY")
                assert results(one, [call]) == full.expected([call])
            with pytest.raises(psycopg.errors.InsufficientPrivilege), other.transaction():
                other.execute(f"SET LOCAL ROLE {stranger}; {call.sql}")


def test_dropping_the_extension_leaves_every_table_whole(full):
    def tables():
        return [
            sorted(full.rows(f"TABLE {table(name)}"), key=repr)
            for name in (*workload.TABLES, "entity_vectors")
        ]

    before = tables()
    full.execute("DROP EXTENSION pgentity")
    assert tables() == before
    assert (
        full.rows("SELECT FROM pg_trigger WHERE NOT tgisinternal")
        == full.rows("TABLE pg_event_trigger")
        == []
    )
    assert full.execute(f"UPDATE {table('b')} SET town = 'Ely'").rowcount == 60
    full.execute("CREATE EXTENSION pgentity")
    assert full.rows(Call("block_into({pairs}, {a}, {b}, 1)").sql) == [(60,)]
