"""The pool's socket, in a folder with a random name that only the server's OS user can enter."""

import errno
import fcntl
import os
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from time import sleep

from pgentity_engine.protocol import places

# Short enough for a socket's path. On Linux PostgreSQL needs /dev/shm too, so even a read-only container can
# write there, and neither PrivateTmp nor a cleaner of /tmp touches it.
_PARENT = "/dev/shm" if sys.platform == "linux" else "/tmp"


def claim(server_pid: int) -> bool:
    """Makes this process the server's one pool for life. False if another pool answers."""
    lock = os.open(f"{places.SCRATCH}/engine.lock", os.O_RDWR | os.O_CREAT, 0o600)
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        with suppress(FileNotFoundError):
            if _knock(places.address(server_pid)) == 0:
                return False
        sleep(0.01)
    # A pool that was killed has left its socket.
    with suppress(FileNotFoundError):
        if _knock(last := places.recorded_address()) == errno.ECONNREFUSED:
            _remove(last)
    return True


class Listener:
    def __init__(self, server_pid: int) -> None:
        self._server_pid = server_pid
        self._open()

    def _open(self) -> None:
        folder = tempfile.mkdtemp(prefix="pgentity-", dir=_PARENT)
        self._address = places.socket_in(folder, self._server_pid)
        self.socket = socket.create_server(self._address, family=socket.AF_UNIX, backlog=socket.SOMAXCONN)
        (new := Path(f"{places.ADDRESS_FILE}.new")).write_text(self._address)
        new.replace(places.ADDRESS_FILE)

    def mend(self) -> None:
        """Listens at a new address if something has deleted this one."""
        with suppress(FileNotFoundError):
            if os.path.exists(places.recorded_address()):
                return
        self.close()
        self._open()

    def close(self) -> None:
        self.socket.close()
        _remove(self._address)


def _knock(address: str) -> int:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(address)


def _remove(address: str) -> None:
    with suppress(OSError):
        os.unlink(address)
    with suppress(OSError):
        os.rmdir(os.path.dirname(address))
