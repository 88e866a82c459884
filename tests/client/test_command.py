"""The `pgentity` command, on an embedded server of its own."""

import ctypes
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import psycopg
import pytest

from pgentity import platforms
from pgentity.server import Server
from pgentity_engine.protocol.errors import Error
from servers import engine_processes, eventually, gone


@pytest.fixture(scope="module")
def folder():
    parent = Path(tempfile.mkdtemp(prefix="pgentity-test-"))
    parent.chmod(0o755)
    yield parent / "my server"
    Server(parent / "my server").down()
    shutil.rmtree(parent)


def run(folder, *arguments, **variables):
    environment = os.environ | variables | {"PGENTITY_DIR": str(folder)}
    command = [sys.executable, "-m", "pgentity", *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def up(folder, *arguments, **variables):
    done = run(folder, "up", *arguments, **variables)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


def test_up_is_private_and_safe_to_repeat_and_down_keeps_the_data(folder):
    dsn = up(folder)
    with psycopg.connect(dsn) as connection:
        connection.execute("CREATE TABLE kept (id, name) AS VALUES (1, 'Acme'), (2, 'ACME')")
        assert connection.execute("SHOW listen_addresses").fetchone() == ("",)
        assert Path(connection.info.host).stat().st_mode & 0o077 == 0
    assert up(folder) == dsn
    assert run(folder, "psql", "-Atc", "SELECT count(*) FROM dedupe_table('kept')").stdout == "1\n"
    assert engine_processes(Server(folder), "worker")
    assert run(folder, "down").returncode == run(folder, "down").returncode == 0
    eventually(lambda: not any(engine_processes(Server(folder), module) for module in ("pool", "worker")))
    assert "pgentity up" in run(folder, "psql").stderr
    up(folder)
    assert run(folder, "psql", "-Atc", "SELECT count(*) FROM kept").stdout == "2\n"


def test_psql_takes_any_role_and_database_and_stays_on_the_embedded_server(folder, tmp_path):
    # Each of these alone would make a connection fail.
    foreign = {
        "PGHOST": str(tmp_path),
        "PGHOSTADDR": "not an address",
        "PGPORT": "1",
        "PGUSER": "stranger",
        "PGDATABASE": "elsewhere",
        "PGSERVICE": "elsewhere",
        "PGTARGETSESSIONATTRS": "standby",
        "PGCHANNELBINDING": "require",
    }
    with psycopg.connect(up(folder, **foreign, PGOPTIONS="-c role=stranger"), autocommit=True) as connection:
        connection.execute("CREATE ROLE bi LOGIN")
        connection.execute("CREATE DATABASE sales")
    who = "SELECT session_user, current_database(), current_setting('work_mem')"
    for arguments, expected in [
        ([], "postgres|pgentity"),
        (["-U", "bi"], "bi|pgentity"),
        (["-d", "sales"], "postgres|sales"),
        (["--username=bi", "--dbname=sales"], "bi|sales"),
        (["sales", "bi"], "bi|sales"),
        (["-d", "user=bi dbname=sales"], "bi|sales"),
        (["postgresql://bi@/sales"], "bi|sales"),
        (["-c", r"\connect 'dbname=sales user=bi'"], "bi|sales"),
    ]:
        done = run(folder, "psql", "-XqAt", *arguments, "-c", who, **foreign, PGOPTIONS="-c work_mem=5MB")
        assert done.stdout == f"{expected}|5MB\n", done.stderr
        assert "PGUSER does not apply" in done.stderr


def assert_works(folder):
    """The engine needs PL/Python, and time zones are files under the server's prefix."""
    with psycopg.connect(up(folder)) as connection:
        connection.execute("SET timezone = 'Asia/Tokyo'")
        connection.execute("CREATE TEMPORARY TABLE firms (id, name) AS VALUES (1, 'Acme'), (2, 'ACME')")
        assert connection.execute("SELECT count(*) FROM dedupe_table('firms')").fetchone() == (1,)


@pytest.fixture
def no_reaper():
    """Orphans become this process's children, so they stay zombies, as in a container with no init."""
    set_child_subreaper, prctl = 36, ctypes.CDLL(None).prctl
    assert prctl(set_child_subreaper, 1, 0, 0, 0) == 0
    yield
    prctl(set_child_subreaper, 0, 0, 0, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="prctl is Linux's")
def test_up_follows_a_kill_that_left_a_zombie_and_a_busy_backend(folder, no_reaper):
    run(folder, "down")
    with psycopg.connect(up(folder), autocommit=True) as busy:
        busy.execute("CREATE TABLE committed AS SELECT 7 AS number")
        backend = psutil.Process(busy.info.backend_pid)
        postmaster = backend.parent()
        busy.pgconn.send_query(b"DO 'DECLARE n int; BEGIN FOR i IN 1..2e9 LOOP n := i; END LOOP; END'")
        eventually(lambda: backend.status() == psutil.STATUS_RUNNING)
        postmaster.kill()
        eventually(lambda: gone(postmaster))
        assert "No server is running" in run(folder, "down").stderr
        assert_works(folder)
        assert (postmaster.status(), gone(backend)) == (psutil.STATUS_ZOMBIE, True)
        busy.close()
    postmaster.wait()
    assert run(folder, "psql", "-Atc", "TABLE committed").stdout == "7\n"


def test_a_folder_works_after_a_move_whether_or_not_it_was_running(folder):
    up(folder)
    moved = folder.rename(folder.with_name("moved"))
    try:
        assert_works(moved)
    finally:
        run(moved, "down")
        moved.rename(folder)
    assert_works(folder)


def test_a_copied_folder_is_not_taken_for_the_running_server(folder, tmp_path):
    up(folder)
    (tmp_path / "data").mkdir()
    for name in ("pgentity.lock", "data/postmaster.pid"):
        shutil.copy(folder / name, tmp_path / name)
    assert (Server(folder).running(), Server(tmp_path).running()) == (True, False)


def test_a_port_needs_its_password(folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    dsn = up(folder, "--port", port)
    with psycopg.connect(dsn) as connection:
        assert connection.execute("SHOW listen_addresses").fetchone() == ("127.0.0.1",)
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(dsn, password="wrong")
    run(folder, "down")


def test_doctor_finds_a_stale_install_and_install_mends_it(folder):
    up(folder)
    pg_config = Server(folder).program("pg_config")
    record = next(folder.glob("postgres/share/**/pgentity/installation.json"))
    record.write_text(json.dumps(json.loads(record.read_text()) | {"version": "0.0.0"}))
    ill = run(folder, "doctor")
    assert (ill.returncode, "another pgentity (0.0.0" in ill.stdout) == (1, True)
    assert run(folder, "install", "--pg-config", pg_config).returncode == 0
    well = run(folder, "doctor")
    assert (well.returncode, "a trial found its pair" in well.stdout) == (0, True)


def test_faults_are_told_without_a_traceback(tmp_path):
    (tmp_path / "data").mkdir()
    for arguments, words in [
        (["up"], "files that pgentity did not make"),
        (["install", "--pg-config", tmp_path / "none"], "could not run"),
        (["doctor", "--dir", tmp_path / "none"], "no embedded server"),
        (["up", "--port", "0"], "not a port"),
    ]:
        done = run(tmp_path, *arguments)
        assert done.returncode != 0
        assert words in done.stderr + done.stdout
        assert "Traceback" not in done.stderr


def test_an_unsupported_platform_is_named(monkeypatch):
    monkeypatch.setattr(platforms.platform, "system", lambda: "Windows")
    with pytest.raises(Error, match="does not run on Windows"):
        Server()


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "pgentity", "block", "--help"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "--into" in done.stdout
    assert not {"numpy", "psycopg", "pyarrow", "tqdm"} & set(done.stderr.split())
