"""A throw-away server, and databases on it."""

import shutil
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from pgentity.server import Server
from pgentity_engine.protocol.places import ADDRESS_FILE


@contextmanager
def running_server(major):
    folder = Path(tempfile.mkdtemp(prefix="pgentity-test-"))
    folder.chmod(0o755)
    server = Server(folder)
    try:
        server.up(major=major)
        with psycopg.connect(server.require_dsn("postgres"), autocommit=True) as connection:
            connection.execute("ALTER SYSTEM SET fsync = off")
            connection.execute("SELECT pg_reload_conf()")
        yield server
    finally:
        server.down()
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def standby_of(primary, name):
    """A running replica, made by pg_basebackup, in the primary's folder."""
    folder = primary.folder / name
    for made in (folder, folder / "data"):
        primary.account.own(made)
    (folder / "postgres").symlink_to(primary.folder / "postgres")
    (folder / "pgentity.lock").touch()
    standby = Server(folder)
    try:
        copied = primary.account.run(
            *(primary.program("pg_basebackup"), "--pgdata", standby.data, "--dbname", primary.require_dsn()),
            *("--write-recovery-conf", "--checkpoint=fast", "--no-sync"),
        )
        assert not copied.returncode, copied.stdout
        assert not list(standby.data.glob("pgentity/*"))
        standby._start(None)
        yield standby
    finally:
        standby.down()
        shutil.rmtree(folder)


def engine_processes(server, module):
    """The server's own `pool` or `worker` processes, known by their working directory."""
    return [
        process
        for process in psutil.process_iter(["cmdline", "cwd"])
        if process.info["cwd"] == str(server.data)
        and f"pgentity_engine.runtime.{module}" in (process.info["cmdline"] or ())
    ]


def socket_of(server):
    """Where its pool listens, or last did."""
    return Path((server.data / ADDRESS_FILE).read_text())


def kill(processes):
    """And waits until they are gone."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    eventually(lambda: all(map(gone, processes)))


def retire_workers(server):
    """And waits until the pool has noticed."""
    kill(old := engine_processes(server, "worker"))
    eventually(lambda: not any(process.is_running() for process in old))


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def configured(db, **settings):
    """Settings belong to the whole server, so they must be put back."""
    with db.connect() as connection:
        try:
            for name, value in settings.items():
                connection.execute("SELECT pgentity.configure(%s, %s)", [name, str(value)])
            yield
        finally:
            for name in settings:
                connection.execute("SELECT pgentity.configure(%s, NULL)", [name])


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


class Database:
    """One superuser connection in autocommit. `notices` collects what the server says."""

    def __init__(self, server, name):
        self.server, self.name = server, name
        self.dsn = server.require_dsn(name)
        self.notices, self._roles = [], []
        self.connection = self.connect()

    @classmethod
    def create(cls, server, encoding=None, extension=True, template="pgentity"):
        name = f"test_{uuid.uuid4().hex[:12]}"
        plain = encoding or not extension
        how = (
            f"TEMPLATE template0 ENCODING '{encoding or 'UTF8'}' LOCALE 'C'"
            if plain
            else f"TEMPLATE {template}"
        )
        with psycopg.connect(server.require_dsn("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {how}")
        database = cls(server, name)
        if encoding and extension:
            database.execute("CREATE EXTENSION pgentity CASCADE")
        return database

    def connect(self):
        connection = psycopg.connect(self.dsn, autocommit=True, client_encoding="UTF8")
        connection.add_notice_handler(lambda notice: self.notices.append(notice.message_primary))
        return connection

    def execute(self, query, *parameters):
        return self.connection.execute(query, parameters or None)

    def rows(self, query, *parameters):
        return self.execute(query, *parameters).fetchall()

    def value(self, query, *parameters):
        ((value,),) = self.rows(query, *parameters)
        return value

    def table(self, name, columns, rows=()):
        self.execute(f"CREATE TABLE {name} ({columns})")
        with self.connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def role(self):
        """A new role with no privileges, for SET ROLE."""
        self._roles.append(f"role_{uuid.uuid4().hex[:12]}")
        self.execute(f"CREATE ROLE {self._roles[-1]}")
        return self._roles[-1]

    def error(self, query, *parameters):
        """The error that a query must raise."""
        try:
            self.execute(query, *parameters)
        except psycopg.Error as error:
            assert "Traceback" not in str(error)
            return error
        raise AssertionError(f"no error from {query}")

    def drop(self):
        self.connection.close()
        with psycopg.connect(self.server.require_dsn("postgres"), autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {self.name} WITH (FORCE)")
            for role in self._roles:
                connection.execute(f"DROP ROLE IF EXISTS {role}")
