"""A node on which the engine has run can be rewound, and holds nothing that a backup tool refuses."""

import shutil
import socket
from contextlib import chdir

import psutil
import pytest

from pgentity_engine.protocol.places import SCRATCH
from pgentity_engine.runtime.old_folder import OLD_FOLDER
from servers import Database, engine_processes, eventually, kill, socket_of, standby_of
from workload import Call

BLOCK = Call("block_tables({a}, {b}, 3, columns => {columns}, key => {key}, rule_pairs => {gold})")
LINK = Call("link_entities({text}, {linker}, 0)")


def succeed(node, *command):
    done = node.account.run(*command)
    assert not done.returncode, done.stdout


@pytest.fixture
def pair(full, server):
    """A primary and its standby, apart from the server that other tests use."""
    with standby_of(server, "one") as primary:
        with (primary.data / "postgresql.conf").open("a") as settings:
            settings.write("wal_log_hints = on\nwal_keep_size = 1GB\n")
        primary.down()
        (primary.data / "standby.signal").unlink()
        primary._start(None)
        with standby_of(primary, "two") as standby:
            yield primary, standby


def give_downloads(node, server, folder):
    """The linker's encoder, with its links, just as the server downloaded it."""
    succeed(node, "mkdir", "-p", node.data / folder)
    succeed(node, "cp", "-a", server.data / SCRATCH / "downloads", node.data / folder)


def odd_files(node):
    """WAL-G refuses a socket and spoils a link, unless it is in a folder named pgsql_tmp."""
    return [
        path
        for path in node.data.rglob("*")
        if path.is_socket() or (path.is_symlink() and "pgsql_tmp" not in path.parts)
    ]


@pytest.mark.parametrize(("ending", "upgraded"), [("clean stop", False), ("kill", False), ("kill", True)])
def test_a_primary_is_rewound_after_a_failover(full, server, pair, ending, upgraded):
    old, new = pair
    for node in pair:
        give_downloads(node, server, OLD_FOLDER if upgraded else SCRATCH)
        if upgraded:
            with chdir(node.data / OLD_FOLDER), socket.socket(socket.AF_UNIX) as stale:
                stale.bind("engine.1.sock")
    was, now = (Database(node, full.name) for node in pair)
    for node, db in ((old, was), (new, now)):
        assert BLOCK.run(db.connection) == full.expected([BLOCK])[BLOCK.template]
        assert any(file.is_symlink() for file in (node.data / SCRATCH).glob("downloads/**/*.safetensors"))
        assert not odd_files(node) and not (node.data / OLD_FOLDER).exists()

    assert now.value("SELECT pg_promote()")
    was.execute("CREATE TABLE lost ()")
    now.execute("CREATE TABLE kept (); CHECKPOINT")
    if ending == "kill":
        postmaster = psutil.Process(was.connection.info.backend_pid).parent()
        engine = engine_processes(old, "pool") + engine_processes(old, "worker")
        postmaster.suspend()
        kill([*engine, *postmaster.children(), postmaster])
        eventually(lambda: not postmaster.is_running())
        shutil.rmtree(socket_of(old).parent)
    else:
        old.down()
    succeed(
        *(old, old.program("pg_rewind"), "--target-pgdata", old.data, "--source-server", new.require_dsn()),
        *("--write-recovery-conf", "--no-sync"),
    )

    old._start(None)
    rewound = Database(old, full.name)
    eventually(lambda: rewound.value("SELECT to_regclass('kept') IS NOT NULL"))
    assert rewound.rows("SELECT pg_is_in_recovery(), to_regclass('lost')") == [(True, None)]
    # Once is enough for the slow one, which must fetch its encoder again.
    call = LINK if upgraded else BLOCK
    assert call.run(rewound.connection) == full.expected([call])[call.template]
