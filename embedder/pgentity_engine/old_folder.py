"""Clears away the folder that release 0.1.0 kept in the data directory, on which pg_rewind fails."""

import os
import shutil
import socket
from contextlib import suppress

from pgentity_engine import places, wire
from pgentity_engine.errors import Error

OLD_FOLDER = "pgsql_tmp.pgentity"
_LINGER_SECONDS = 1


def remove() -> None:
    """Keeps the downloaded models, as the server may have no network by now."""
    with suppress(OSError):
        os.renames(f"{OLD_FOLDER}/downloads", f"{places.SCRATCH}/downloads")
    shutil.rmtree(OLD_FOLDER, ignore_errors=True)


def turn_away(server_pid: int) -> None:
    """A connection from before the upgrade listens for its error only there, so the socket lasts a moment."""
    with suppress(FileNotFoundError):
        os.unlink(address := places.socket_in(OLD_FOLDER, server_pid))
    listener = socket.create_server(address, family=socket.AF_UNIX)
    if os.fork():
        os._exit(0)
    listener.settimeout(_LINGER_SECONDS)
    with suppress(OSError):
        while True:
            with listener.accept()[0] as caller:
                try:
                    wire.require_version(wire.receive(caller)[0].get("version", "0.1.0"))
                except Error as error:
                    wire.send(caller, {"error": error.fields()})
    remove()
