"""The Session of a PostgreSQL backend: SPI on one side, the pool of workers on the other."""

from __future__ import annotations

import errno
import json
import os
import socket
import time

import plpy

import pgentity_plpython
from pgentity_engine import __version__
from pgentity_engine.protocol import places, wire
from pgentity_engine.protocol.errors import Error, PrivilegeError
from pgentity_plpython.backend import settings
from pgentity_plpython.backend.reply import SpooledReply
from pgentity_plpython.backend.spi import Statements

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from pgentity_engine.protocol.messages import JobStatus, Origin, Submission, ToCaller
    from pgentity_engine.protocol.requests import Operation, Request, Summary
    from pgentity_plpython.session import Fetchable, Reply

_INSTALLATION = os.path.dirname(pgentity_plpython.__path__[0])
_POLL_SECONDS = 0.05
# A pool may be on its way out as a request arrives.
_TRIES = 3
# A peer that closes with a request unread resets the connection. One that has read it gives an end of file.
_UNREAD = (errno.ENOENT, errno.ECONNREFUSED, errno.ECONNRESET, errno.EPIPE)
_DOCTOR = "See the server log, and run pgentity doctor."
_ABOUT = """
SELECT extversion AS version, current_database() AS database, quote_ident(current_user)::regrole::oid AS role,
       has_schema_privilege('pgentity', 'USAGE') AS allowed
FROM pg_extension WHERE extname = 'pgentity'
"""


class Backend(Statements):
    def __init__(self, function: str, search_path: str, writes: bool) -> None:
        super().__init__(search_path, writes)
        self.settings = settings.load()
        (about,) = self.query(_ABOUT)
        if not about["allowed"]:
            raise PrivilegeError("permission denied for schema pgentity")
        if (version := about["version"]) != __version__:
            raise Error(
                f"the extension in this database is pgentity {version}, but its files are of {__version__}",
                "On a new connection, run ALTER EXTENSION pgentity UPDATE.",
                "55000",
            )
        if not os.path.isdir(places.SCRATCH):
            os.makedirs(places.SCRATCH, exist_ok=True)
        database, role = about["database"], about["role"]
        self._origin: Origin = {"function": function, "pid": os.getpid(), "database": database, "role": role}

    def notice(self, message: str) -> None:
        self._poll()
        plpy.notice(message)

    def spool(self) -> wire.Spool:
        return wire.Spool.create(places.SCRATCH, self.settings["spool_mb"])

    def run(
        self,
        operation: Operation[Request, Summary],
        request: Request,
        inputs: wire.Spool,
        *,
        quick: bool = False,
        models: Sequence[Fetchable] = (),
    ) -> Reply[Summary]:
        self.release_snapshot()
        inputs.write("request", wire.to_json(request).encode())
        outputs, allowed = self.spool(), {model.digest: model for model in models}
        submission: Submission = {
            "operation": operation,
            "quick": quick,
            "models": [*allowed],
            "settings": self.settings,
            "origin": self._origin,
            "version": __version__,
        }
        for _ in range(_TRIES):
            if self._submit(submission, inputs, outputs, allowed):
                return SpooledReply(outputs)
            self._start_pool()
        raise Error("could not reach the pgentity engine", _DOCTOR)

    def _submit(
        self, submission: Submission, inputs: wire.Spool, outputs: wire.Spool, models: dict[str, Fetchable]
    ) -> bool:
        """Sees a job through. Returns False if no pool has read the request."""
        engine, message = socket.socket(socket.AF_UNIX), None
        try:
            engine.connect(places.address(os.getppid()))
            wire.send(engine, submission, [inputs.file, outputs.file])
            while "done" not in (message := self._wait(engine)):
                if "error" in message:
                    raise Error(**message["error"])
                if "notice" in message:
                    self.notice(message["notice"])
                else:
                    for chunk in models[message["fetch"]].chunks(self):
                        inputs.write(message["fetch"], chunk)
                    wire.send(engine, {"fetched": True})
            return True
        except (ConnectionError, FileNotFoundError) as error:
            if message is None and error.errno in _UNREAD:
                return False
            hint = "The next call starts it again."
            raise Error("the pgentity engine stopped unexpectedly", hint) from None
        finally:
            # The pool then stops the job, if it is not over.
            engine.close()

    def jobs(self) -> list[JobStatus]:
        """Everyone's, running or queued. With no pool there are none."""
        try:
            with socket.socket(socket.AF_UNIX) as pool:
                pool.connect(places.address(os.getppid()))
                wire.send(pool, {"operation": "jobs"})
                return self._wait(pool)["jobs"]
        except (ConnectionError, FileNotFoundError):
            return []

    def _poll(self) -> None:
        """Raises if the query has been cancelled. Python code cannot see that in any other way."""
        self.query("SELECT")

    def _wait(self, engine: socket.socket) -> ToCaller:
        engine.settimeout(_POLL_SECONDS)
        while True:
            try:
                engine.recv(1, socket.MSG_PEEK)
            except TimeoutError:
                self._poll()
            else:
                engine.settimeout(None)
                return wire.receive(engine)[0]

    def _start_pool(self) -> None:
        import subprocess

        with open(os.path.join(_INSTALLATION, "installation.json")) as file:
            python = json.load(file)["python"]
        command = [python, "-E", "-P", "-m", "pgentity_engine.runtime.pool", str(os.getppid()), _INSTALLATION]
        try:
            # In a session of its own, it is spared the signals that cancel this backend.
            starter = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, start_new_session=True
            )
        except OSError as error:
            raise Error(f"could not start the pgentity engine: {error}", _DOCTOR) from None
        while starter.poll() is None:
            time.sleep(0.005)
            self._poll()
        if starter.returncode:
            raise Error(f"could not start the pgentity engine with {python}", _DOCTOR)
