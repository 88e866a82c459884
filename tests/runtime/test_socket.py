"""Backends find their own server's pool, which no other user can reach or stand in for."""

import os
import select
import shutil
import socket
import stat
from pathlib import Path

import pytest

from invented import load_firms
from pgentity_engine.protocol import places
from servers import engine_processes, kill, socket_of

QUICK = "SELECT count(*) FROM block_tables('a', 'b', 1)"


@pytest.fixture
def started(db):
    load_firms(db, 20)
    assert db.value(QUICK) == 20
    return db


def test_the_socket_is_in_a_private_folder_outside_the_data_directory(started, server):
    address, owner = socket_of(server), server.data.stat().st_uid
    assert address.is_socket() and not address.is_relative_to(server.data)
    assert (address.parent.stat().st_mode, address.parent.stat().st_uid) == (stat.S_IFDIR | 0o700, owner)


@pytest.mark.parametrize("lost", ["socket", "folder", "record"])
def test_the_pool_outlasts_a_cleaner_of_files(started, server, lost):
    address, pools = socket_of(server), engine_processes(server, "pool")
    if lost == "folder":
        shutil.rmtree(address.parent)
    else:
        (address if lost == "socket" else server.data / places.ADDRESS_FILE).unlink()
    assert started.value(QUICK) == 20
    assert engine_processes(server, "pool") == pools and not address.parent.exists()


def test_the_next_pool_removes_the_socket_of_a_killed_one(started, server):
    address = socket_of(server)
    kill(engine_processes(server, "pool"))
    assert started.value(QUICK) == 20
    assert not address.parent.exists()


@pytest.mark.parametrize("fault", ["open to others", "another user's", "a link"])
def test_a_folder_that_has_taken_the_name_is_never_spoken_to(started, server, fault):
    if fault == "another user's" and os.geteuid():
        pytest.skip("only root can give a folder away")
    address = socket_of(server)
    kill(engine_processes(server, "pool"))
    address.unlink()
    with socket.create_server(str(address), family=socket.AF_UNIX) as stand_in:
        address.chmod(0o777)
        folder = address.parent
        if fault == "a link":
            folder = folder.rename(f"{folder}.moved")
            address.parent.symlink_to(folder)
        elif fault == "open to others":
            folder.chmod(0o777)
        else:
            os.chown(folder, 12345, 12345)
        try:
            assert started.value(QUICK) == 20
            assert select.select([stand_in], [], [], 0)[0] == []
        finally:
            shutil.rmtree(folder)
            address.parent.unlink(missing_ok=True)


def test_a_copy_of_the_data_directory_does_not_lead_to_the_pool(started, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(places.SCRATCH).mkdir(parents=True)
    shutil.copy(server.data / places.ADDRESS_FILE, places.ADDRESS_FILE)
    assert not os.path.exists(places.address(os.getpid()))
    # What a power cut can leave.
    for damaged in (b"", b"/\0\0/\0"):
        Path(places.ADDRESS_FILE).write_bytes(damaged)
        with pytest.raises(FileNotFoundError):
            places.address(os.getpid())
