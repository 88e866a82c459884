"""The embedded server: a private PostgreSQL with the extension created, all in one folder."""

import hashlib
import os
import secrets
from pathlib import Path
from urllib.parse import quote

import psycopg
from psycopg import sql

from pgentity import postmaster
from pgentity.account import Account, has_namespaces
from pgentity.installation import MAJORS, PostgreSQL, install
from pgentity.platforms import data_folder, require_supported, say
from pgentity.provisioning import provision
from pgentity_engine.protocol.errors import Error

_LONGEST_SOCKET_FOLDER = 85  # A socket's whole path must fit in about 104 bytes.


def _default_folder() -> Path:
    if chosen := os.environ.get("PGENTITY_DIR"):
        return Path(chosen)
    if os.geteuid() == 0 and not has_namespaces():
        return Path("/var/lib/pgentity")
    return data_folder()


class Server:
    def __init__(self, folder: Path | None = None) -> None:
        require_supported()
        self.folder = (folder or _default_folder()).expanduser().resolve()
        self.data = self.folder / "data"
        self.log = self.data / "server.log"
        self.account = Account(self.data)
        self._prefix = self.folder / "postgres"
        self._marker = self.folder / "pgentity.lock"
        self._sockets = self.folder / "run"
        # PostgreSQL and libpq both split a list of folders at commas.
        if len(bytes(self._sockets)) > _LONGEST_SOCKET_FOLDER or "," in str(self._sockets):
            self._sockets = Path("/tmp") / f"pgentity-{hashlib.sha256(bytes(self.folder)).hexdigest()[:16]}"

    def program(self, name: str) -> Path:
        return self._prefix / "bin" / name

    def running(self) -> bool:
        return self._postmaster() is not None

    def _postmaster(self) -> postmaster.Postmaster | None:
        return postmaster.running(self.data) if self._marker.exists() else None

    def require_dsn(self, database: str = "pgentity") -> str:
        """The connection string of the private socket."""
        if not (found := self._postmaster()):
            raise Error(f"no server is running in {self.folder}", "Start it with `pgentity up`.")
        return f"postgresql://postgres@/{database}?host={quote(str(self._sockets))}&port={found.port}"

    def up(self, port: int | None = None, major: int | None = None) -> str:
        """Starts the server unless it is running, and returns a connection string."""
        import fcntl

        if not self._marker.exists() and any(
            path.exists() for path in (self.data, self._prefix, self.folder / "run")
        ):
            raise Error(f"{self.folder} holds files that pgentity did not make", "Choose another with --dir.")
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._marker.open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.account.require_reach(self.folder)
            if (found := self._postmaster()) and found.started_in != self.data:
                say("Restarting, as the folder has moved...")
                self.down()
            provision(self._prefix, self._major(major))
            install(PostgreSQL(self.program("pg_config")))
            if not self.data.exists():
                self._initialise()
            if port and (found := self._postmaster()) and not (found.tcp and found.port == port):
                say(f"Restarting, to listen on port {port}...")
                self.down()
            if not self.running():
                self._start(port)
            self._create_extension()
            return self._tcp_dsn(port) if port else self.require_dsn()

    def down(self) -> bool:
        """Returns whether it was running."""
        if not self.running():
            return False
        if not self._pg_ctl("stop", "--mode=fast"):
            raise Error("the server did not stop", f"See {self.log}.")
        return True

    def _pg_ctl(self, *arguments: str | Path) -> bool:
        return not self.account.run(self.program("pg_ctl"), "--pgdata", self.data, *arguments).returncode

    def _major(self, wanted: int | None) -> int:
        if not self.data.exists():
            return wanted or MAJORS[-1]
        held = int((self.data / "PG_VERSION").read_text())
        if wanted not in (None, held):
            raise Error(
                f"{self.folder} holds a PostgreSQL {held} server", "Choose another folder with --dir."
            )
        return held

    def _initialise(self) -> None:
        import shutil

        # Under another name first, so that an interrupted start leaves no half-made cluster.
        scratch = self.folder / "data.new"
        shutil.rmtree(scratch, ignore_errors=True)
        self.account.own(scratch)
        made = self.account.run(
            *(self.program("initdb"), "--pgdata", scratch, "--username=postgres"),
            *("--encoding=UTF8", "--locale=C", "--lc-ctype=C.UTF-8"),
            *("--auth-local=trust", "--auth-host=scram-sha-256"),
        )
        if made.returncode:
            raise Error(f"initdb failed: {made.stdout.strip()}")
        with (scratch / "postgresql.conf").open("a") as settings:
            settings.write("work_mem = 64MB\ninclude 'listen.conf'\n")
        scratch.rename(self.data)

    def _start(self, port: int | None) -> None:
        self.account.own(self._sockets)
        postmaster.clear_remains(self.data, self._sockets)
        sockets = str(self._sockets).replace('"', '""').replace("\\", "\\\\").replace("'", "''")
        listen = self.data / "listen.conf"
        listen.write_text(
            "# Written by `pgentity up` at each start.\n"
            f"listen_addresses = '{'127.0.0.1' if port else ''}'\n"
            f"port = {port or 5432}\n"
            f"unix_socket_directories = '\"{sockets}\"'\n"
        )
        listen.chmod(0o644)
        if not self._pg_ctl("start", "--log", self.log):
            said = self.log.read_text(errors="replace").splitlines()[-6:] if self.log.exists() else []
            raise Error("\n".join(["the server did not start:", *said]), f"The whole log is in {self.log}.")

    def _connect(self, database: str = "pgentity") -> psycopg.Connection:
        # PGOPTIONS is for the user's own sessions, and may name a role or forbid writes.
        return psycopg.connect(self.require_dsn(database), autocommit=True, options="")

    def _create_extension(self) -> None:
        with self._connect("postgres") as connection:
            if not connection.execute("SELECT 1 FROM pg_database WHERE datname = 'pgentity'").fetchone():
                connection.execute("CREATE DATABASE pgentity")
        with self._connect() as connection:
            connection.execute("CREATE EXTENSION IF NOT EXISTS pgentity CASCADE")
            connection.execute("ALTER EXTENSION pgentity UPDATE")

    def _tcp_dsn(self, port: int) -> str:
        kept = self.folder / "password"
        if not kept.exists():
            kept.touch(0o600)
            kept.write_text(secrets.token_urlsafe(24))
        password = kept.read_text().strip()
        with self._connect() as connection:
            hashed = connection.pgconn.encrypt_password(password.encode(), b"postgres").decode()
            connection.execute(sql.SQL("ALTER ROLE postgres PASSWORD {}").format(hashed))
        return f"postgresql://postgres:{quote(password, safe='')}@127.0.0.1:{port}/pgentity"
