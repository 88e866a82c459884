"""Where a server's engine keeps its files, and how a backend finds its socket."""

import errno
import os
import stat
import time

#: For spools and caches, relative to the data directory, where backends and the engine run. No other name is
#: skipped by all of pg_basebackup (a prefix), pg_rewind (a prefix, below the top) and WAL-G (the whole name).
SCRATCH = "pgentity/pgsql_tmp"
#: Holds the socket's path. That is outside the data directory, as pg_rewind cannot remove a socket.
ADDRESS_FILE = f"{SCRATCH}/engine.address"


def socket_in(folder: str, server_pid: int) -> str:
    """Named after the server, so that a copy of a running server's data directory does not lead to it."""
    return f"{folder}/engine.{server_pid}.sock"


def address(server_pid: int) -> str:
    """The socket of the server's pool. Raises FileNotFoundError if there is none to trust."""
    return socket_in(os.path.dirname(recorded_address()), server_pid)


def recorded_address() -> str:
    """Where the last pool listened. Once its folder has gone, any user can make another of that name."""
    with open(ADDRESS_FILE, "rb") as file:
        recorded = file.read().decode()
    if not _is_private(os.path.dirname(recorded)):
        raise FileNotFoundError(errno.ENOENT, "the folder is not private", recorded)
    return recorded


def _is_private(folder: str) -> bool:
    try:
        # Only the owner may set a time. st_uid cannot tell: in a user namespace all strangers are `nobody`,
        # and so is the embedded server.
        os.utime(folder, (time.time(),) * 2, follow_symlinks=False)
    except (PermissionError, ValueError):  # A power cut can leave a file of NULs.
        return False
    return os.lstat(folder).st_mode == stat.S_IFDIR | stat.S_IRWXU
