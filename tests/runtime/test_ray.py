"""Jobs on a real Ray cluster of two nodes.

Each call through SQL joins the cluster afresh, which takes seconds. So most tests call the engine from
this process, which stays joined.
"""

import json
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import ray

import gazetteer
from catalogues import one_thread
from invented import firms, load_firms
from pgentity_engine.core.call import Call
from pgentity_engine.core.job import Job
from pgentity_engine.linking import operations as linking
from pgentity_engine.matching import shards
from pgentity_engine.matching import task as tasks
from pgentity_engine.matching.direct import direct_call
from pgentity_engine.protocol.errors import Error, InputError
from pgentity_engine.protocol.settings import host_and_port
from pgentity_engine.protocol.wire import SEPARATOR, Spool
from pgentity_engine.ray import cluster, executor_for, watchdog
from pgentity_engine.runtime.operations import perform
from ray_nodes import two_nodes
from servers import configured, eventually, gone, kill

FORCED = """SELECT * FROM block_tables('a', 'b', 3, options => '{"distribute": true}')"""
USUAL = "SELECT * FROM block_tables('a', 'b', 3)"


@pytest.fixture(scope="module")
def nodes(server):
    with two_nodes(server) as started:
        ray.init(started.settings["ray_address"], log_to_driver=False, logging_level="error")
        yield started


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(tasks, "_BATCH_RECORDS", 200)


def tables(count):
    """Row n of one matches row n of the other."""
    return [[f"{name}{SEPARATOR}{town}" for _, name, town in sorted(rows)] for rows in firms(count)]


def call_of(arguments, **columns):
    """Each column is a list of batches."""
    spools = Spool.create(tempfile.gettempdir()), Spool.create(tempfile.gettempdir())
    for name, batches in columns.items():
        for batch in batches:
            spools[0].write_strings(name, batch)
    return Call(arguments, *spools, one_thread(), lambda digest: None, {})


def result(operation, call, nodes=None):
    """The columns, as text. With nodes, the job must have run on them."""
    call.notices = []
    call.job.notice = call.notices.append
    if nodes:
        call.job.settings |= nodes.settings | {"ray_min_rows": 1}
    perform(operation, call)
    assert any(it.startswith("running on Ray") for it in call.notices) == bool(nodes)
    batches = [[column[1:-1].split(",") for column in batch] for batch in call.output.batches("rows")]
    return [[it for batch in column for it in batch] for column in zip(*batches, strict=True)]


def here_and_there(nodes, make, operation="block"):
    here, there = result(operation, make()), result(operation, make(), nodes)
    assert here[0]
    assert there == here
    return there


def pairs_of(columns, least=0.0):
    return {
        (int(a[1:-1]), int(b[1:-1])) for a, b, score, _ in zip(*columns, strict=True) if float(score) >= least
    }


def test_a_cluster_that_is_not_there(db, closed_port):
    load_firms(db, 30)
    expected = db.rows(USUAL)
    assert '"ray_address" is not set' in str(db.error(FORCED))
    with configured(db, ray_address=closed_port):
        error = db.error(FORCED)
        assert (error.sqlstate, f"Ray cluster at {closed_port}" in str(error)) == ("08001", True)
        assert (db.rows(USUAL), db.notices) == (expected, [])
        with configured(db, ray_min_rows=30):
            assert (db.rows(FORCED.replace("true", "false")), db.notices) == (expected, [])
            assert db.rows(USUAL) == expected
            assert db.notices[0].startswith("running on this machine: could not reach")


def test_only_a_host_and_port_name_a_cluster(db):
    for address in ("local", "auto", "ray://127.0.0.1:10001", "127.0.0.1", "127.0.0.1:70000"):
        assert "HOST:PORT" in str(db.error("SELECT pgentity.configure('ray_address', %s::text)", address))
    load_firms(db, 5)
    assert "true or false" in str(db.error(FORCED.replace("true", '"127.0.0.1:1"')))


def test_local_jobs_do_not_import_ray():
    script = """from pgentity_engine.matching.direct import direct_call
from pgentity_engine.ray.matching import block
import sys; block(direct_call([], None))"""
    subprocess.run([sys.executable, "-c", f"{script}; sys.exit('ray' in sys.modules)"], check=True)


def test_an_attempt_to_join_is_given_up(monkeypatch):
    """A port that stays silent holds Ray for minutes."""
    released = threading.Event()
    monkeypatch.setattr(ray, "init", lambda *arguments, **options: released.wait())
    monkeypatch.setattr(cluster, "_JOIN_SECONDS", 0.05)
    with pytest.raises(Error, match=r"could not join it in 0\.05 seconds"):
        cluster._join("127.0.0.1:1")
    released.set()


def test_sql_gives_the_same_rows(nodes, db):
    # Enough for the trial that plans a large job, which is spread too.
    load_firms(db, 8100)
    with configured(db, **nodes.settings, ray_min_rows=8100):
        there = db.rows(USUAL)
    assert "running on Ray: 2 nodes, 2 CPUs" in db.notices
    db.notices.clear()
    assert db.rows(USUAL) == there
    assert len(there) == 3 * 8100
    assert not any("Ray" in it for it in db.notices)


def test_a_cancel_stops_the_tasks(nodes, db):
    load_firms(db, 1500)
    with configured(db, **nodes.settings), ThreadPoolExecutor(1) as thread:
        running = thread.submit(db.rows, FORCED.replace("3", "1500"))
        busy = eventually(lambda: nodes.at_work() or running.done())
        assert not running.done()
        # Held still, they cannot end by finishing.
        for process in busy:
            process.send_signal(signal.SIGSTOP)
        db.connection.cancel()
        assert isinstance(running.exception(), psycopg.errors.QueryCanceled)
    eventually(lambda: all(map(gone, busy)))
    assert not nodes.at_work()


@pytest.mark.parametrize("method", ["auto", "lexical"])
@pytest.mark.parametrize("single", [False, True])
def test_batches_give_the_same_rows(nodes, small_batches, method, single):
    left, right = tables(500)
    given = (left + right + left[:20] + [SEPARATOR], None) if single else (left + right[:20], right)
    here_and_there(nodes, lambda: direct_call(*given, methods=[method], k=4))


def test_partitions_and_rules_give_the_same_rows(nodes, small_batches):
    def make():
        call = direct_call(*tables(500), k=2, min_score=0.1)
        for side in ("left", "right"):
            call.input.write_strings(f"{side}.partition", (str(number % 3) for number in range(500)))
            call.input.write_strings(f"rule_pairs.{side}_id", ["5", "6" if side == "left" else "7"])
        return call

    assert [column[-1] for column in here_and_there(nodes, make)] == ['"6"', '"7"', "NULL", "NULL"]


@pytest.mark.parametrize("method", ["auto", "lexical"])
@pytest.mark.parametrize("single", [False, True])
def test_shards_find_the_matches(nodes, small_batches, method, single):
    left, right = tables(300)
    given, matches = ((left + right, None), 300) if single else ((left, right), 0)
    found = here_and_there(nodes, lambda: direct_call(*given, methods=[method], k=2, options={"shards": 3}))
    assert all(one != other for one, other in pairs_of(found) if single)
    wanted = {(number, number + matches) for number in range(300)}
    likely = {tuple(sorted(pair)) for pair in pairs_of(found, 0.5 if method == "auto" else 0)}
    assert len(likely & wanted) > 0.97 * 300
    assert method != "auto" or len(likely) < 1.1 * 300


def test_an_index_that_would_not_fit_is_sharded(nodes, monkeypatch):
    left, right = tables(300)
    call = direct_call(left, right)
    # Two and a half times what a node has room for.
    monkeypatch.setattr(shards, "_LEXICAL_BYTES", 2.5 * (200 << 20) / 3 / sum(len(it) + 1 for it in right))
    assert result("block", call, nodes) == result("block", direct_call(left, right, options={"shards": 3}))
    assert "searching the right table in 3 shards" in call.notices


def test_an_error_in_a_task_is_raised_as_it_is(nodes):
    def refuse(call):
        with executor_for(call, True, lambda: 0) as executor:
            return list(executor.map(host_and_port, ["127.0.0.1:1", "nonsense"]))

    call = call_of({})
    call.job.settings |= nodes.settings
    with pytest.raises(InputError, match='not "nonsense"') as raised:
        refuse(call)
    assert "ray start" in raised.value.hint


def test_every_node_must_have_this_version(nodes, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "99.0")
    with pytest.raises(Error, match=r"node 127.0.0.1 has pgentity .*, and the job needs 99.0"):
        result("block", direct_call(["a"], None, options={"distribute": True}), nodes)


def test_slots_fit_the_nodes():
    nodes = [{"CPU": 32, "GPU": 4, "object_store_memory": 9}, {"CPU": 4, "object_store_memory": 5}]
    assert cluster.Slots.of(nodes, neural=False, gpus_allowed=True) == (2, 36, 1, 0, 5)
    assert cluster.Slots.of(nodes, neural=True, gpus_allowed=True) == (1, 4, 8, 1, 9)
    assert cluster.Slots.of(nodes, neural=True, gpus_allowed=False) == (2, 9, 4, 0, 5)


def test_the_loss_of_a_node_changes_nothing(nodes, small_batches):
    """It leaves one node, so the tests below import PyTorch into one process only."""
    left, right = tables(3000)
    expected, lost = result("block", direct_call(left, right, options={"shards": 2})), []

    def lose_a_node(activity, done, total):
        if done and not lost and "shard 1" in activity and nodes.at_work(nodes.second):
            lost.append(activity)
            nodes.kill(nodes.second)

    # Ray may happen to give the second node nothing of the first shard, and then there is no task to lose.
    for _ in range(10):
        if not lost:
            call = direct_call(left, right, options={"shards": 2})
            call.job.on_progress = lose_a_node
            assert result("block", call, nodes) == expected
    assert lost == ["searching shard 1 of 2"]


def trained(operation, call):
    """The digest of a new model, and what hands it to a call."""
    perform(operation, call)
    digest = call.output.strings("model.about")[0]

    def given(other):
        other.fetch = lambda _: [other.input.write(digest, it) for it in call.output.frames("model")]
        return other

    return digest, given


def test_embedders_give_the_same_vectors_and_pairs(nodes):
    left, right = tables(600)
    about = {"method": "sif", "options": {"spelling": 1}, "rows": 600, "columns": None}
    digest, given = trained("train_embedder", call_of(about, **{"rows.record": [left]}))
    batches = [left[:50], left[50:99], [SEPARATOR]]
    here_and_there(
        nodes,
        lambda: given(call_of({"digest": digest, "rows": 100, "options": {}}, records=batches)),
        "embed",
    )
    stored = {"embedders": {"e": {"digest": digest, "field": "stored0"}}}
    for arguments in (
        {"methods": ["e"], **stored},
        {"methods": ["lexical", "sif"], "options": {"spelling": 1}},
        {"methods": ["sif"], "options": {"spelling": 1, "shards": 2}},
    ):
        here_and_there(nodes, lambda it=arguments: given(direct_call(left, right, job=one_thread(), **it)))


def test_embed_table_sends_many_batches_at_a_time(db, closed_port):
    load_firms(db, 1100)
    options = json.dumps({"spelling": 1, "dimensions": 2000})
    db.execute("SELECT train_embedder('e', '{a}', 'sif', options => %s)", options)
    with configured(db, ray_address=closed_port, ray_min_rows=1100):
        assert db.value("SELECT embed_table('a', 'e')") == 1100
    # It was large only if both its batches came at once.
    assert sum(it.startswith("running on this machine") for it in db.notices) == 1
    assert db.value("SELECT max(embedding <=> embed(ARRAY[name, town], 'e')) FROM a WHERE id % 99 = 0") < 1e-6


def test_parts_of_a_table_give_the_same_links(nodes, monkeypatch):
    described = {"id": 0, "title": 1, "description": 2}
    entities = {f"entities.{name}": [[it[at] for it in gazetteer.ENTITIES]] for name, at in described.items()}
    about = {
        "tables": {"entities": [*described]},
        "functions": {},
        "options": {"layers": 1, "examples": 100, "epochs": 1},
    }
    digest, given = trained("train_linker", call_of(about, **entities))
    documents, mentions = gazetteer.labelled(30, seed=1)
    columns = {
        f"source.{name}": [[str(row[at]) for row in documents[start : start + 10]] for start in (0, 10, 20)]
        for at, name in enumerate(("key", "text"))
    }
    names = ["document_id", "start_pos", "length"]
    for at, name in enumerate(names):
        columns[f"mentions.{name}"] = [[str(row[at]) for row in [(99, 1, 1), *mentions[::-2]]]]
    monkeypatch.setattr(linking, "_PART_CHARACTERS", 400)
    for roles in ({}, {"mentions": names}):
        arguments = {"linker": digest, "min_score": 0, "top": 2, "tables": roles, "options": {}}
        calls = [given(call_of(arguments, **columns)) for _ in range(2)]
        here, there = result("link", calls[0]), result("link", calls[1], nodes)
        assert there == here
    assert len(set(here[0])) == 15
    assert calls[0].notices[0].startswith("mentions of a missing document: 1")
    assert calls[0].notices[0] in calls[1].notices


def test_a_node_that_is_out_of_memory_fails_the_job(nodes, db):
    load_firms(db, 1500)
    db.execute("SET statement_timeout = '120s'")
    starved = nodes.add_starved()
    try:
        with configured(db, **nodes.settings):
            error = db.error(FORCED.replace("3", "1500"))
    finally:
        nodes.kill(starved)
    assert (error.sqlstate, "Ray cluster ran out of memory" in str(error)) == ("53200", True)


def test_a_job_is_aborted_only_once_the_cluster_stays_silent(monkeypatch):
    monkeypatch.setattr(watchdog, "_LOOK_SECONDS", 0.05)
    errors, answers, released = [], [False, False, True] * 3, threading.Event()
    job = Job(abort=lambda error: (errors.append((error.sqlstate, len(answers))), released.set()))
    with watchdog.watched(job, lambda: answers.pop() if answers else released.wait()):
        assert released.wait(60)
    assert errors == [("08006", 0)]


def test_the_loss_of_the_whole_cluster_fails_the_job(nodes, db):
    """It must come last."""
    ray.shutdown()
    load_firms(db, 1500)
    with configured(db, **nodes.settings), ThreadPoolExecutor(1) as thread:
        running = thread.submit(db.rows, FORCED.replace("3", "1500"))
        eventually(lambda: "running on Ray" in str(db.notices) or running.done())
        kill(nodes.processes())
        error = running.exception(50)
    assert (error.sqlstate, "lost the Ray cluster" in str(error)) == ("08006", True)
    assert len(db.rows(USUAL)) == 3 * 1500
