"""The engine's processes: shared, stoppable, and back after a fault."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from time import monotonic

import psycopg
import pytest

from invented import load_firms
from pgentity_engine.core import job
from pgentity_engine.protocol import interval
from pgentity_engine.runtime.scheduling import has_low_priority, place, turns
from pgentity_engine.runtime.state import Caller, Worker
from servers import configured, engine_processes, eventually, gone, retire_workers
from workload import QUERIES, Call, results

QUICK = "SELECT count(*) FROM block_tables('a', 'b', 1)"
# Exact search among rows that all resemble each other would take minutes.
SLOW = """SELECT count(*) FROM dedupe_table('slow', options => '{"exact": true}')"""


@pytest.fixture
def loaded(db):
    load_firms(db, 20)
    db.execute(
        "CREATE VIEW slow AS SELECT id, 'the same words ' || id AS name FROM generate_series(1, 2e5) id"
    )
    assert db.value(QUICK) == 20
    return db


def busy_worker(server):
    """Waits for a worker to take the slow job, which shows in its open spools."""

    def holds_spool(process):
        try:
            return any(
                "spool." in (entry.readlink().name) for entry in Path(f"/proc/{process.pid}/fd").iterdir()
            )
        except OSError:
            return False

    return eventually(lambda: next(filter(holds_spool, engine_processes(server, "worker")), None))


def test_connections_share_one_pool_and_no_backend_loads_the_engine(loaded, server):
    def call(_):
        with loaded.connect() as connection:
            return connection.execute(QUICK).fetchone()

    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(call, range(16))) == {(20,)}
    assert len(engine_processes(server, "pool")) == 1
    assert 1 <= len(engine_processes(server, "worker")) <= 3
    assert "numpy" not in imported(loaded)


def imported(db):
    db.execute("DO LANGUAGE plpython3u $$import sys; plpy.notice(' '.join(sys.modules))$$")
    return set(db.notices[-1].split())


def test_a_query_makes_a_new_connection_import_nothing_slow(full):
    with full.connect() as other:
        Call("dedupe_table({a})").run(other)  # Starting the pool does.
    before = imported(full)
    results(
        full.connection, [call for call in QUERIES if call.function.startswith(("block", "link", "embed"))]
    )
    assert not (imported(full) - before) & {"dataclasses", "inspect", "subprocess", "typing"}


@pytest.mark.parametrize("stop", ["pg_cancel_backend", "pg_terminate_backend"])
def test_stopping_a_query_stops_its_worker_and_quick_jobs_pass_it(loaded, server, stop):
    with loaded.connect() as connection, ThreadPoolExecutor(1) as thread:
        backend = connection.info.backend_pid
        running = thread.submit(connection.execute, SLOW)
        worker = busy_worker(server)
        assert loaded.value(QUICK) == 20
        loaded.execute(f"SELECT {stop}({backend})")
        assert running.exception(10).sqlstate in ("57014", "57P01")
    eventually(lambda: gone(worker), 10)
    assert loaded.value(QUICK) == 20


@pytest.mark.parametrize("limit", ["30ms", "1s"])
def test_statement_timeout_holds_again_and_again(loaded, limit):
    loaded.execute(f"SET statement_timeout = '{limit}'")
    for _ in range(2):
        error = loaded.error(SLOW)
        assert (error.sqlstate, "statement timeout" in str(error)) == ("57014", True)


def test_a_linker_opens_under_a_timeout_that_is_too_short_to_open_it(full, server):
    link = Call("link_entities({text}, {linker}, 0)")
    retire_workers(server)

    def within(limit):
        with suppress(psycopg.errors.QueryCanceled), full.connection.transaction():
            full.execute(f"SET LOCAL statement_timeout = '{limit}'")
            return link.run(full.connection)
        return None

    assert not within("100ms")
    assert eventually(lambda: within("1s"), 120) == full.expected([link])[link.template]
    assert len(engine_processes(server, "worker")) == 1


def test_a_quick_job_goes_on_warming_its_worker_without_its_caller(full, server):
    """As a large index does at its first look-up, long after it has been fetched."""
    retire_workers(server)
    look_up = Call("block_lookup({index}, 'a')")
    expected = look_up.run(full.connection)
    (worker,) = engine_processes(server, "worker")
    worker.suspend()
    try:
        full.execute("SET statement_timeout = '500ms'")
        assert full.error(look_up.sql).sqlstate == "57014"
        full.execute("RESET statement_timeout; SELECT pg_sleep(1)")
        assert full.rows("SELECT pid, function, state FROM pgentity.jobs") == [
            (None, "block_lookup", "running")
        ]
    finally:
        worker.resume()
    eventually(lambda: not full.rows("TABLE pgentity.jobs"))
    assert (look_up.run(full.connection), engine_processes(server, "worker")) == (expected, [worker])


def test_a_change_of_device_replaces_the_workers_that_were_warm(loaded, server):
    retire_workers(server)
    loaded.execute(QUICK)
    (before,) = engine_processes(server, "worker")
    with configured(loaded, device="cpu"):
        loaded.execute(QUICK)
        (after,) = engine_processes(server, "worker")
        loaded.execute(QUICK)
        assert gone(before) and engine_processes(server, "worker") == [after]


def test_each_role_sees_its_own_jobs_running_and_queued(loaded):
    one, other = loaded.role(), loaded.role()
    loaded.execute("GRANT SELECT ON slow TO PUBLIC")
    listed = "SELECT pid, role, database, function, state, started_at >= queued_at FROM pgentity.jobs"
    eventually(lambda: not loaded.rows(listed))
    with configured(loaded, workers=2), loaded.connect() as first, loaded.connect() as second:
        pids = [first.info.backend_pid, second.info.backend_pid]
        with ThreadPoolExecutor(2) as threads:
            try:
                for count, (connection, role) in enumerate([(first, one), (second, other)], 1):
                    threads.submit(connection.execute, f"SET ROLE {role}; {SLOW}")
                    eventually(lambda count=count: len(loaded.rows(listed)) == count)
                running = (pids[0], one, loaded.name, "dedupe_table", "running", True)
                queued = (pids[1], other, loaded.name, "dedupe_table", "queued", None)
                assert loaded.rows(listed) == [running, queued]
                progress = "SELECT FROM pgentity.jobs WHERE activity <> '' AND done < total AND memory_mb > 0"
                eventually(lambda: loaded.rows(progress), 60)
                for role, own in ((one, running), (other, queued)):
                    loaded.execute(f"SET ROLE {role}")
                    assert loaded.rows(listed) == [own]
                    assert loaded.value("SELECT count(*) FROM pgentity.read('list_jobs', '{}')") == 1
            finally:
                second.cancel_safe()
                first.cancel_safe()
    loaded.execute("RESET ROLE")
    eventually(lambda: not loaded.rows(listed))


def test_a_long_job_reports_progress(loaded):
    with loaded.connect() as connection:
        connection.add_notice_handler(lambda _: threading.Thread(target=connection.cancel_safe).start())
        connection.execute("SET statement_timeout = '90s'")
        with pytest.raises(psycopg.errors.QueryCanceled, match="user request"):
            connection.execute(SLOW)
    assert re.fullmatch(r"[\w .]+: [\d,]+ .*", loaded.notices[0])


def test_progress_is_spoken_only_now_and_then(monkeypatch):
    said, now = [], [0.0]
    monkeypatch.setattr(interval, "monotonic", lambda: now[0])
    running = job.Job(notice=said.append)
    for second in range(1, 12):
        now[0] = second
        running.progress("searching", second, 20)
    assert said == ["searching: 5 of 20 (25%)", "searching: 10 of 20 (50%)"]


def caller(model, quick=True, waited=9, size=3):
    request = {"settings": {"workers": size}, "quick": quick, "models": [model] if model else []}
    request["operation"] = "score_rows" if model == "index" else "link"
    return Caller(None, request, [], came_at=monotonic() - waited)


def worker(*models, busy=None):
    """It has just used the first of its models."""
    return Worker(None, None, busy, [*models], models[0] if models else None, monotonic())


def test_a_queue_for_one_model_leaves_the_worker_of_another_alone():
    index, linker, spare = worker("index", busy=caller("index")), worker("linker", "index"), worker()
    assert place(caller("index"), [index, linker, spare]) is None
    assert place(caller("linker"), [index, linker, spare]) is linker
    assert place(caller("index", waited=0), [index, spare]) is None
    assert place(caller("index"), [index, spare]) is spare
    # Behind a long job, any worker is better than waiting.
    index.caller = caller("index", quick=False)
    assert place(caller("index"), [index, linker]) is linker


def test_a_model_gets_a_worker_to_itself_while_there_is_room():
    one, other, third = worker("index"), worker("linker"), worker("embedder")
    assert place(caller("linker", waited=0), [one]) == place(caller(None, quick=False), [one]) == "new"
    assert place(caller("new one"), [third, other, one]) is one
    # A model is not loaded twice at once.
    other.caller, other.models = caller("linker"), []
    assert place(caller("linker"), [other, worker()]) is None


def test_a_caller_goes_at_once_to_the_worker_that_began_to_open_its_model():
    begun = worker("linker")
    begun.models = []
    assert place(caller("linker", waited=0), [worker(), begun]) is begun


def test_lanes_take_turns():
    first, second, look_up = caller("linker", waited=3), caller("linker", waited=2), caller("index", waited=1)
    queue = [first, second, look_up]
    assert turns(queue, [worker("index", "linker")]) == [first, look_up]
    assert turns(queue, [worker("index"), worker("linker", busy=caller("linker"))]) == [look_up, first]


def test_linking_gives_way_only_while_look_ups_wait():
    link, look_up = caller("linker"), caller("index")
    assert has_low_priority(link, [link, look_up]) and has_low_priority(caller("index", quick=False), [])
    assert not has_low_priority(link, [link, caller("linker")]) and not has_low_priority(
        look_up, [link, look_up]
    )
