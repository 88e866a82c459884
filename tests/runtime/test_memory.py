"""The workers together stay within their memory, and the right one gives way."""

import socket
import subprocess
import sys
from time import monotonic

import pytest

from invented import load_firms
from pgentity_engine.protocol import cgroups, wire
from pgentity_engine.runtime import memory
from pgentity_engine.runtime.pool import Pool
from pgentity_engine.runtime.state import Caller, Worker
from servers import configured, engine_processes, gone, retire_workers

MB = 1 << 20
V1 = "40 36 0:36 {root} {folder} rw,relatime shared:9 - cgroup cgroup rw,memory"
V2 = "46 36 0:42 {root} {folder} rw,relatime - cgroup2 cgroup2 rw"


@pytest.fixture
def process(tmp_path, monkeypatch):
    """Stands for /proc/self."""
    monkeypatch.setattr(cgroups, "_PROCESS", str(tmp_path))
    return tmp_path


def describe(folder, membership, mount, root, files):
    for name, text in files.items():
        (folder / "groups" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "groups" / name).write_text(f"{text}\n")
    (folder / "cgroup").write_text(f"{membership}\n")
    others = "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n37 36 0:33 / /cpu rw - cgroup cgroup rw,cpu\n"
    (folder / "mountinfo").write_text(others + mount.format(root=root, folder=folder / "groups") + "\n")


@pytest.mark.parametrize(
    ("membership", "mount", "root", "files"),
    [
        ("0::/", V2, "/", {"memory.max": 300 * MB, "memory.high": "max"}),
        ("0::/db.slice/pg", V2, "/", {"db.slice/memory.max": 300 * MB, "db.slice/pg/memory.max": 900 * MB}),
        ("0::/db.slice/pg", V2, "/", {"db.slice/pg/memory.max": "max", "db.slice/pg/memory.high": 300 * MB}),
        ("0::/a\\x2db/c:d", V2, "/a\\134x2db", {"memory.max": 900 * MB, "c:d/memory.max": 300 * MB}),
        ("4:memory:/pod/c\n0::/", V1, "/pod/c", {"memory.stat": f"hierarchical_memory_limit {300 * MB}"}),
        ("4:blkio,memory:/pg", V1, "/", {"pg/memory.stat": f"rss 1\nhierarchical_memory_limit {300 * MB}"}),
    ],
    ids=["container", "slice", "MemoryHigh", "branch", "v1 container", "v1 service"],
)
def test_the_tightest_limit_above_the_process_counts(process, membership, mount, root, files):
    describe(process, membership, mount, root, files)
    assert cgroups.usable_memory() == 300 * MB


def test_with_no_limit_the_machine_counts(process):
    assert cgroups.usable_memory() == cgroups.machine_memory()
    describe(process, "0::/pg", V2, "/", {"pg/memory.max": "max", "other/memory.max": MB})
    assert cgroups.usable_memory() == cgroups.machine_memory()


def test_by_default_half_is_left_to_postgresql(db):
    limit = db.value("SELECT value FROM pgentity.settings WHERE name = 'memory_mb'")
    assert limit == cgroups.usable_memory() // 2 // MB


@pytest.fixture
def pool(monkeypatch):
    """`add` gives it a worker of some size, and returns that with its caller's end of the connection."""
    made, sizes = Pool(None), {}
    made._groups = []
    monkeypatch.setattr(memory, "size_of", sizes.get)

    def add(size, grown=None, seconds=9, used_at=0):
        process = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
        (control, theirs), (connection, backend) = socket.socketpair(), socket.socketpair()
        worker, sizes[process.pid] = Worker(process, control, claimed_at=used_at), size * MB
        if grown is not None:
            request = {"quick": False, "models": []}
            worker.caller = Caller(connection, request, [], started_at=monotonic() - seconds)
            worker.size_before_job = (size - grown) * MB
        worker.theirs, worker.backend = theirs, backend
        made.workers.append(worker)
        return worker

    made.add = add
    yield made
    made.close()


def survivors(pool, memory_mb):
    pool._memory_mb = memory_mb
    pool.patrol()
    return pool.workers


def test_idle_workers_give_way_first_from_the_least_recently_used(pool):
    recent, _, job = pool.add(300, used_at=2), pool.add(300, used_at=1), pool.add(500, grown=450)
    assert len(survivors(pool, 0)) == len(survivors(pool, 1100)) == 3
    assert survivors(pool, 1000) == [recent, job]
    assert survivors(pool, 500) == [job]


def test_the_job_that_has_grown_the_most_fails_and_alone(pool):
    large_model, growing, idle = pool.add(600, grown=10), pool.add(500, grown=450), pool.add(50)
    assert survivors(pool, 1000) == [large_model, idle]
    error = wire.receive(growing.backend)[0]["error"]
    assert (error["sqlstate"], "memory_mb (1,000 MB)" in error["message"]) == ("53200", True)


def test_a_worker_that_is_busy_for_a_moment_gives_way_after_its_answer(pool):
    look_up, job = pool.add(600, grown=0, seconds=-9), pool.add(500, grown=450)
    assert survivors(pool, 1000) == [look_up, job]
    wire.send(look_up.theirs, {"outcome": {"done": True}, "models": [], "retire": False})
    pool._hear(look_up)
    assert (wire.receive(look_up.backend)[0], pool.workers) == ({"done": True}, [job])


@pytest.mark.parametrize("version", [1, 2])
def test_a_job_gives_way_when_postgresql_fills_the_group(pool, tmp_path, version):
    def fill(private_mb):
        """Cached files do not count."""
        amounts = private_mb * MB, 250 * MB, 900 * MB
        layouts = "total_rss {}\ntotal_shmem {}\ntotal_cache {}\n", "anon {}\nshmem {}\nfile {}\n"
        limit = f"hierarchical_memory_limit {1000 * MB}"
        (tmp_path / "memory.stat").write_text(layouts[version - 1].format(*amounts) + limit)

    (tmp_path / "memory.max").write_text(str(1000 * MB))
    pool._groups, job = [cgroups.Group(str(tmp_path), version)], pool.add(200, grown=100)
    fill(600)
    assert survivors(pool, 500) == [job]
    fill(700)
    assert survivors(pool, 500) == []
    error = wire.receive(job.backend)[0]["error"]
    assert (error["sqlstate"], "its memory limit (1,000 MB)" in error["message"]) == ("53200", True)


def test_a_warm_worker_makes_room_for_a_job_on_a_real_server(db, server):
    load_firms(db, 20)
    db.execute("CREATE VIEW large AS SELECT id, md5(id::text) AS name FROM generate_series(1, 20000) id")
    db.execute("SELECT train_embedder('e', '{a}', 'sif')")
    retire_workers(server)
    db.execute("SELECT embed('acme', 'e')")
    (warm,) = engine_processes(server, "worker")
    # Either fits, and both do not.
    with configured(db, memory_mb=memory.size_of(warm.pid) // MB + 40):
        assert db.value("SELECT count(*) FROM dedupe_table('large', 10, 'lexical')")
    assert gone(warm)
