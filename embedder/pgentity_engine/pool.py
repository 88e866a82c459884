"""What a connection that has loaded release 0.1.0 starts as its pool. It only tells it of the upgrade."""

import os
import socket
import sys
from contextlib import suppress

from pgentity_engine.protocol import places, wire
from pgentity_engine.protocol.errors import Error
from pgentity_engine.runtime.old_folder import OLD_FOLDER, remove

_LINGER_SECONDS = 1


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


if __name__ == "__main__":
    turn_away(int(sys.argv[2]))
