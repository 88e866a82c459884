"""What a release stored opens in this one, and an upgraded extension is the same as a new one."""

import runpy
import shutil
import subprocess
from types import SimpleNamespace

import psycopg
import pytest

import releases
from pgentity.server import Server
from pgentity_engine import __version__
from servers import Database, engine_processes, eventually, standby_of

#: What a release may have left in a state that it did not know of.
TROUBLED = """
CREATE TYPE firm AS ENUM ('Quixotic', 'Other');
CREATE TABLE renamed AS SELECT id, (CASE id WHEN 9 THEN 'Quixotic' ELSE 'Other' END)::firm
                        FROM generate_series(1, 99) id;
SELECT create_block_index('renamed', 'renamed'); ALTER TYPE firm RENAME VALUE 'Quixotic' TO 'Jukebox';
CREATE TABLE split (id int, name text) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF split FOR VALUES FROM (0) TO (100);
INSERT INTO split SELECT id, md5(id::text) FROM generate_series(1, 99) id;
SELECT create_block_index('split', 'split');
CREATE TABLE orphaned AS SELECT 1 AS id, 'Acme' AS name; ALTER TABLE orphaned OWNER TO {role};
SET ROLE {role}; SELECT create_block_index('orphaned', 'orphaned'); RESET ROLE;
ALTER TABLE orphaned OWNER TO postgres; DROP OWNED BY {role};
CREATE PUBLICATION everything FOR ALL TABLES
"""
PUBLIC_VIEWS = ("models", "model_versions", "stored_vectors")


def add_views(db, workload):
    """A user's view on every function, and on each of the extension's views. Returns those that only read."""
    for number, call in enumerate(workload["CALLS"]):
        # Some that write return void, which a view cannot have as a column.
        db.execute(f"CREATE VIEW call_{number} AS {call.sql.replace('*', '', 1) if call.wrote else call.sql}")
    for name in (*PUBLIC_VIEWS, "jobs", "settings"):
        db.execute(f"CREATE VIEW on_{name} AS TABLE pgentity.{name}")
    stored = [
        n for n, call in enumerate(workload["CALLS"]) if not call.wrote and call.names(workload["MODELS"])
    ]
    return [f"call_{number}" for number in stored] + [f"on_{name}" for name in PUBLIC_VIEWS]


def read(db, views):
    return {view: sorted(db.rows(query), key=repr) for view, query in views.items()}


def views_to_compare(views, workload):
    """A query for each. An index gives today's scores, so it is held to the best match of each query."""
    looks_up = {f"call_{n}": call for n, call in enumerate(workload["CALLS"]) if call.names(["index"])}
    keys = {
        view: "id" if call.function == "block_lookup" else "left_id, right_id"
        for view, call in looks_up.items()
    }
    return {
        view: f"SELECT {keys[view]} FROM {view} WHERE rank = 1" if view in keys else f"TABLE {view}"
        for view in views
    }


@pytest.fixture(scope="module", params=releases.RELEASES)
def upgraded(server, request):
    """A database that a release filled, with what it gave before and during the upgrade, and its dump."""
    (folder := server.folder / "upgrade").mkdir()
    release, server = folder / "release", Server(folder / "server")
    try:
        releases.unpack(request.param, release)
        releases.start(release, server)
        (workload,) = release.glob("tests/**/workload.py")
        old, db = runpy.run_path(str(workload)), Database.create(server)
        old["build"](db, db.role(), db.role())
        db.execute(TROUBLED.format(role=db.role()))
        views = views_to_compare(add_views(db, old), old)
        was = SimpleNamespace(version=request.param, db=db, workload=old, views=views, rows=read(db, views))
        was.contents = releases.contents(db)
        was.dump = subprocess.check_output([server.program("pg_dump"), "--format=custom", db.dsn])

        server.up()
        eventually(lambda: not engine_processes(server, "pool"))
        was.on_old_connection = db.error(next(iter(views.values())))
        db.connection = db.connect()
        was.on_new_connection = db.error(next(iter(views.values())))
        db.execute("INSERT INTO low VALUES (0, 'Zyxt Qwop')")
        db.execute("ALTER EXTENSION pgentity UPDATE")
        yield was
    finally:
        server.down()
        shutil.rmtree(folder)


def test_until_it_is_updated_calls_say_what_to_do(upgraded):
    # A backend that has loaded the old files meets a newer engine, and a new one an older extension.
    assert "pgentity install" in upgraded.on_old_connection.diag.message_hint
    error = upgraded.on_new_connection
    assert (error.sqlstate, upgraded.version in str(error), __version__ in str(error)) == (
        "55000",
        True,
        True,
    )
    assert "ALTER EXTENSION pgentity UPDATE" in error.diag.message_hint


def test_it_becomes_the_same_as_a_new_extension(upgraded):
    fresh = Database.create(upgraded.db.server, encoding="UTF8")
    assert releases.contents(upgraded.db) == releases.contents(fresh) != upgraded.contents


def test_every_stored_object_gives_what_it_gave(upgraded):
    db = upgraded.db
    db.notices.clear()
    assert read(db, upgraded.views) == upgraded.rows
    assert db.rows("SELECT id FROM block_lookup('split', 'zyxt qwop', 1)") == [("0",)]
    assert [notice for notice in db.notices if "behind" in notice] == []
    for call in (
        call for call in upgraded.workload["CALLS"] if call.wrote and call.names(upgraded.workload["MODELS"])
    ):
        assert call.run(db.connection), call


def test_an_index_of_a_release_answers_on_a_replica(upgraded):
    db = upgraded.db
    lookup = "SELECT * FROM block_lookup('split', upper(md5('7')), 3)"
    with (
        standby_of(db.server, "standby") as standby,
        psycopg.connect(standby.require_dsn(), dbname=db.connection.info.dbname) as replica,
    ):
        found = replica.execute(lookup).fetchall()
    assert found == db.rows(lookup)
    assert found[0][0] == "7" and found[0][1] > 0.5 > found[1][1]


def test_what_a_release_had_missed_is_mended(upgraded):
    db = upgraded.db
    assert db.rows("SELECT id FROM block_lookup('renamed', 'Jukebox', 1)") == [("9",)]
    assert db.rows("SELECT FROM pg_trigger WHERE tgrelid = 'orphaned'::regclass") == []
    assert db.rows("SELECT FROM pgentity.stored_model WHERE name = 'orphaned'") == []


def test_a_table_that_a_release_kept_is_explained(upgraded):
    db, pairs = upgraded.db, upgraded.workload["table"]("pairs")
    explained = db.value("SELECT count(DISTINCT (left_id, right_id)) FROM explain_pairs(%s)", pairs)
    assert explained == db.value(f"SELECT count(*) FROM {pairs}") > 0


def test_a_view_that_makes_an_index_still_does(upgraded):
    db, calls = upgraded.db, upgraded.workload["CALLS"]
    (number,) = (number for number, call in enumerate(calls) if call.function == "create_block_index")
    with db.connection.transaction(force_rollback=True):
        before = db.value("SELECT count(*) FROM pgentity.models")
        db.execute(f"TABLE call_{number}")
        assert db.value("SELECT count(*) FROM pgentity.models") == before + 1


def test_a_dump_of_a_release_restores(upgraded):
    server = upgraded.db.server
    restored = Database.create(server, extension=False)
    restore = [server.program("pg_restore"), "--exit-on-error", "--dbname", restored.dsn]
    subprocess.run(restore, input=upgraded.dump, check=True)
    assert read(restored, upgraded.views) == upgraded.rows
