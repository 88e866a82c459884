"""After a fault the caller has a clear error, nothing is half-written or left behind, and calls go on."""

import os
import resource
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import psycopg
import pytest

import workload
from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.places import SCRATCH
from pgentity_engine.protocol.wire import Spool
from servers import configured, engine_processes, eventually, gone, kill, retire_workers, socket_of
from workload import CALLS, Call, results, table

QUICK = Call("block_tables({a}, {b}, 1)")
LONG = {call.function: call for call in CALLS if call.uses_engine}.values()
LARGE = "SELECT count(*) FROM dedupe_table('large', 5, 'lexical')"


def leftovers(server):
    """Files that are no part of an idle engine, and spools that some process still holds."""
    usual = {"bytecode", "downloads", "engine.address", "engine.lock", "kernels"}
    files = [file.name for file in (server.data / SCRATCH).iterdir() if file.name not in usual]
    processes = [
        process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(server.data)
    ]
    return files + [process for process in processes if holds_spool(process)]


def holds_spool(process):
    try:
        return any("/spool." in os.readlink(file.path) for file in os.scandir(f"/proc/{process.pid}/fd"))
    except OSError:
        return False


def under_way(db, server, thread, connection, call):
    """Starts a call, and returns once a worker has it. A new worker is slow enough to be caught at it."""
    retire_workers(server)
    running = thread.submit(connection.execute, call.sql)
    eventually(lambda: running.done() or db.rows("SELECT FROM pgentity.jobs WHERE state = 'running'"))
    assert not running.done(), running.exception()
    return running, engine_processes(server, "worker")


@pytest.mark.parametrize("victim", ["worker", "pool", "backend"])
def test_a_kill_in_any_operation_fails_that_call_alone(full, server, victim):
    before, started = workload.state(full), full.value("SELECT pg_postmaster_start_time()")
    for call in LONG:
        with full.connect() as connection, ThreadPoolExecutor(1) as thread:
            backend = connection.info.backend_pid
            running, workers = under_way(full, server, thread, connection, call)
            if victim == "backend":
                full.execute("SELECT pg_terminate_backend(%s)", backend)
                assert running.exception(20).sqlstate == "57P01", call
            else:
                kill(workers + engine_processes(server, "pool") * (victim == "pool"))
                error = running.exception(20)
                assert (error.sqlstate, "stopped unexpectedly" in str(error)) == ("58000", True), call
                assert connection.execute("SELECT 1").fetchone() == (1,)
        eventually(lambda: not full.rows("TABLE pgentity.jobs") and not leftovers(server))
    assert len(QUICK.run(full.connection)) == 60
    assert (workload.state(full), full.value("SELECT pg_postmaster_start_time()")) == (before, started)


def test_a_worker_that_dies_before_it_reads_a_job_costs_the_caller_nothing(full, server):
    retire_workers(server)
    QUICK.run(full.connection)
    (worker,) = engine_processes(server, "worker")
    worker.suspend()
    with full.connect() as connection, ThreadPoolExecutor(1) as thread:
        running = thread.submit(QUICK.run, connection)
        eventually(lambda: full.rows("SELECT FROM pgentity.jobs WHERE state = 'running'"))
        worker.kill()
        assert len(running.result(60)) == 60


def test_workers_do_not_outlive_a_killed_pool(full, server):
    with full.connect() as connection, ThreadPoolExecutor(1) as thread:
        running, workers = under_way(full, server, thread, connection, Call("embed({record}, {embedder})"))
        kill(engine_processes(server, "pool"))
        assert "stopped unexpectedly" in str(running.exception(20))
        eventually(lambda: all(map(gone, workers)))
        assert len(QUICK.run(connection)) == 60


@pytest.mark.parametrize(
    ("target", "call"),
    [
        ("pairs", "block_into({pairs}, {a}, {b}, 1)"),
        ("b", "embed_table({b}, {embedder}, {new_vector})"),
        ("entity_vectors", "embed_entities({linker}, {entity_vectors})"),
        ("pgentity.stored_chunk", "train_embedder({embedder}, ARRAY[{b}]::regclass[], 'sif')"),
    ],
)
def test_a_backend_that_ends_as_it_writes_leaves_nothing(full, server, target, call):
    before = workload.state(full)
    full.execute(f"""
        CREATE FUNCTION quit() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(9); END';
        CREATE TRIGGER quit AFTER INSERT OR UPDATE ON {target if "." in target else table(target)}
        EXECUTE FUNCTION quit()""")
    with full.connect() as connection, pytest.raises(psycopg.errors.AdminShutdown):
        connection.execute(Call(call).sql)
    eventually(lambda: not leftovers(server))
    assert workload.state(full)[1] == before[1]


@pytest.fixture
def large(full):
    full.execute("CREATE VIEW large AS SELECT id, md5(id::text) AS name FROM generate_series(1, 20000) id")
    QUICK.run(full.connection)
    return full


@pytest.mark.parametrize(("setting", "value", "code"), [("memory_mb", 50, "53200"), ("spool_mb", 1, "53100")])
def test_a_job_stops_at_its_limit(large, server, setting, value, code):
    with configured(large, **{setting: value}):
        error = large.error(LARGE)
    assert (error.sqlstate, setting in str(error), setting in error.diag.message_hint) == (code, True, True)
    assert len(QUICK.run(large.connection)) == 60
    eventually(lambda: not leftovers(server))


@pytest.mark.parametrize("scarce", ["memory", "disk"])
def test_a_worker_that_the_system_refuses_says_why(large, server, scarce):
    # A new worker, which holds no spare memory.
    retire_workers(server)
    QUICK.run(large.connection)
    workers = engine_processes(server, "worker")
    try:
        for worker in workers:
            if scarce == "memory":
                worker.rlimit(resource.RLIMIT_AS, (worker.memory_info().vms + (10 << 20),) * 2)
            else:
                worker.rlimit(resource.RLIMIT_FSIZE, (1 << 20,) * 2)
        error = large.error(LARGE)
    finally:
        retire_workers(server)
    if scarce == "memory":
        assert "out of memory" in str(error)
    else:
        assert (error.sqlstate, "spool" in str(error)) == ("53100", True)
    assert len(QUICK.run(large.connection)) == 60


def test_a_spool_leaves_the_server_room_on_its_disk(tmp_path, monkeypatch):
    spool = Spool.create(str(tmp_path))
    disk = SimpleNamespace(f_frsize=1 << 20, f_blocks=100_000, f_bavail=1030)
    monkeypatch.setattr(os, "fstatvfs", lambda file: disk)
    spool.write("rows", bytes(5 << 20))
    with pytest.raises(Error, match="would fill its disk"):
        spool.write("rows", bytes(10 << 20))
    assert len(list(spool.frames("rows"))) == 1


def test_an_immediate_restart_loses_only_what_was_under_way(full, server):
    before, connections = workload.state(full), []
    writers = [call for call in LONG if call.function in ("block_into", "train_linker", "embed_entities")]
    retire_workers(server)
    with ThreadPoolExecutor(len(writers)) as threads:
        running = []
        for number, call in enumerate(writers):
            connections.append(full.connect())
            running.append(threads.submit(connections[-1].execute, call.sql.replace("new_", f"new{number}")))
        eventually(lambda: len(full.rows("TABLE pgentity.jobs")) == len(writers))
        engine = engine_processes(server, "pool") + engine_processes(server, "worker")
        assert server._pg_ctl("stop", "--mode=immediate")
        assert all(isinstance(future.exception(20), psycopg.OperationalError) for future in running)
    eventually(lambda: all(map(gone, engine)))
    assert not socket_of(server).parent.exists() and not leftovers(server)
    server.up()
    full.connection = full.connect()
    assert workload.state(full) == before
    full.execute(f"SET ROLE {full.owner}")
    assert results(full.connection, CALLS) == full.expected(CALLS)
