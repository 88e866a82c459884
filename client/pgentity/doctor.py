"""`pgentity doctor`: checks a set-up from the files upwards, and says how to mend the first fault."""

import json
from collections.abc import Iterator
from pathlib import Path

import psycopg

from pgentity.installation import PostgreSQL, expected
from pgentity.platforms import require_supported
from pgentity.server import Server
from pgentity_engine import __version__
from pgentity_engine.protocol.errors import Error

# On a table that every database has, as a replica cannot make one.
_TRIAL = """
SELECT bool_or((left_id, right_id) IN (('gin', 'brin'), ('brin', 'gin')))
FROM {}.dedupe_table('pg_catalog.pg_am', key => 'amname', columns => '{{amname}}')
"""


def examine(folder: Path | None, pg_config: str | None, dsn: str | None) -> bool:
    """Prints each finding, and returns whether all is well."""
    try:
        for subject, finding in _findings(folder, pg_config, dsn):
            print(f"ok    {subject}: {finding}", flush=True)
    except Error as error:
        print(f"FAULT {error}" + (f"\n      {error.hint}" if error.hint else ""))
        return False
    except psycopg.Error as error:
        print(f"FAULT {str(error).strip()}")
        return False
    return True


def _findings(folder: Path | None, pg_config: str | None, dsn: str | None) -> Iterator[tuple[str, str]]:
    require_supported()
    if pg_config:
        yield from _files(PostgreSQL(pg_config), "pgentity install")
    elif not dsn:
        server = Server(folder)
        if not server.data.exists():
            raise Error(
                f"there is no embedded server in {server.folder}",
                "Make one with `pgentity up`, or examine your own with --pg-config and --dsn.",
            )
        yield from _files(PostgreSQL(server.program("pg_config")), "pgentity up")
        dsn = server.require_dsn()
    if dsn:
        with psycopg.connect(dsn, connect_timeout=10) as connection:
            yield from _database(connection)


def _files(postgres: PostgreSQL, remedy: str) -> Iterator[tuple[str, str]]:
    postgres.require_usable()
    yield "PostgreSQL", f"{postgres.major}, with PL/Python and pgvector"
    if not (installed := postgres.installed()):
        raise Error(f"pgentity is not installed in {postgres.extensions}", f"Run `{remedy}`.")
    if installed != expected():
        raise Error(
            f"the installed files are from another pgentity ({installed['version']}, {installed['python']})",
            f"Run `{remedy}` again.",
        )
    yield "extension files", str(postgres.extensions)


def _database(connection: psycopg.Connection) -> Iterator[tuple[str, str]]:
    found = connection.execute(
        "SELECT extversion, extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'pgentity'"
    ).fetchone()
    if not found:
        raise Error(
            f'the extension is not created in database "{connection.info.dbname}"',
            "As a superuser: CREATE EXTENSION pgentity CASCADE;",
        )
    version, schema = found
    if version != __version__:
        raise Error(
            f"the database has pgentity {version}, and this is {__version__}",
            "ALTER EXTENSION pgentity UPDATE;",
        )
    yield "extension", f'{version} in database "{connection.info.dbname}"'
    if connection.execute(_TRIAL.format(schema).encode()).fetchone() != (True,):
        raise Error("a trial of dedupe_table missed its pair", "Install pgentity again.")
    yield "blocking", "a trial found its pair"
    if connection.info.parameter_status("is_superuser") == "on":
        for (described,) in connection.execute(
            "SELECT columns[1] FROM pgentity.read('describe_engine', '{}')"
        ):
            yield from json.loads(described).items()
