"""Block indexes: writers, and whatever may happen to the table."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from invented import load_firms
from servers import eventually

LOOKUP = "SELECT id FROM block_lookup('ix', %s, %s)"
NEW_ROW = "INSERT INTO {} VALUES (1000, 'Quixotic Jukebox', 'Wye')"
LOGGED = "SELECT DISTINCT unnest(coalesce(keys, ARRAY['any row'])) FROM pgentity.change_log"
TRIGGERS = "SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'pgentity%'"


@pytest.fixture
def ix(db):
    """The table and its index belong to a role with no other privileges."""
    load_firms(db, 300)
    db.owner, db.reader = db.role(), db.role()
    db.execute(f"ALTER TABLE b OWNER TO {db.owner}; SET ROLE {db.owner}")
    db.execute(f"SELECT create_block_index('ix', 'b'), grant_model('ix', '{db.reader}'); RESET ROLE")
    return db


def best(db, text):
    return next((int(id_) for (id_,) in db.rows(LOOKUP, text, 1)), None)


def require_stale(db):
    error = db.error(LOOKUP, "quixotic", 1)
    assert (error.sqlstate, "create_block_index" in error.diag.message_hint) == ("55000", True)


def test_a_caller_needs_the_index_and_every_column(ix):
    stranger = ix.role()
    ix.execute(f"GRANT SELECT ON b TO {stranger}; GRANT SELECT (id, name) ON b TO {ix.reader}")
    for role in (stranger, ix.reader):
        ix.execute(f"SET ROLE {role}")
        assert ix.error(LOOKUP, "york", 1).sqlstate == "42501"
        for call in ("refresh_block_index('ix')", "drop_model('ix')", "create_block_index('mine', 'b')"):
            assert ix.error(f"SELECT {call}").sqlstate == "42501"
    ix.execute(f"RESET ROLE; GRANT SELECT (town) ON b TO {ix.reader}; SET ROLE {ix.reader}")
    assert best(ix, "york") is not None


def test_a_trigger_runs_no_code_of_a_user(db):
    db.execute("""
        CREATE TYPE grade AS ENUM ('low', 'high');
        CREATE TABLE b (id grade PRIMARY KEY, name text); SELECT create_block_index('ix', 'b');
        CREATE FUNCTION fail(grade) RETURNS text LANGUAGE sql RETURN 1 / (random() * 0)::int;
        CREATE CAST (grade AS text) WITH FUNCTION fail AS IMPLICIT;
        CREATE SEQUENCE mine START 7; SELECT nextval('mine');
        INSERT INTO b VALUES ('low', 'x'); UPDATE b SET id = 'high'; DELETE FROM b""")
    assert db.value("SELECT sum(cardinality(keys)) FROM pgentity.change_log") == 4
    assert db.value("SELECT lastval()") == 7


def test_writers_wait_for_neither_a_refresh_nor_each_other(ix):
    ix.execute("UPDATE b SET name = name || ' x' WHERE id < 100")
    with ix.connect() as one, ix.connect() as other, ix.connection.transaction():
        assert ix.value("SELECT refresh_block_index('ix')")["rebuilt"]
        for number, writer in enumerate((one, other)):
            writer.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SET lock_timeout = '2s'")
            writer.execute(f"UPDATE b SET name = 'Quixotic {'abc' * number}' WHERE id = {number}")
        one.execute("COMMIT")
        other.execute("COMMIT")
    assert {id_ for (id_,) in ix.rows(LOOKUP, "quixotic", 2)} == {"0", "1"}


def test_a_write_during_the_build_is_not_lost(db):
    load_firms(db, 50)
    with db.connect() as writer, db.connect() as builder, ThreadPoolExecutor() as thread:
        writer.execute(f"BEGIN; SAVEPOINT inner_one; {NEW_ROW.format('b')}; RELEASE inner_one")
        built = thread.submit(builder.execute, "SELECT create_block_index('ix', 'b')")
        eventually(lambda: db.rows("SELECT FROM pg_locks WHERE NOT granted AND relation = 'b'::regclass"))
        writer.execute("COMMIT")
        assert built.result().fetchone()[0]["rows"] == 50
    assert best(db, "quixotic") == 1000
    assert db.rows(LOGGED) == [("1000",)]
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert "READ COMMITTED" in str(db.error("SELECT create_block_index('other', 'a')"))


def test_a_replaced_table_is_read_whole_until_it_is_refreshed(ix):
    ix.execute(f"CREATE TABLE next AS TABLE b; {NEW_ROW.format('next')}; ALTER TABLE b RENAME TO old")
    require_stale(ix)
    ix.execute("ALTER TABLE next RENAME TO b")
    assert best(ix, "quixotic") == 1000
    assert "refresh_block_index('ix')" in ix.notices[-1]
    ix.execute("SELECT refresh_block_index('ix')")
    assert (best(ix, "quixotic"), ix.value(TRIGGERS)) == (1000, 6)
    assert ix.rows(LOGGED) == []


def test_writes_that_pass_by_ordinary_triggers(ix):
    ix.execute(f"SET session_replication_role = replica; {NEW_ROW.format('b')}; RESET ALL")
    assert best(ix, "quixotic") == 1000
    ix.execute("ALTER TABLE b DISABLE TRIGGER ALL; UPDATE b SET name = 'Wqwq' WHERE id = 3")
    assert best(ix, "wqwq") == 3
    ix.execute("ALTER TABLE b ENABLE TRIGGER ALL")
    assert best(ix, "wqwq") == 3
    ix.execute("SELECT refresh_block_index('ix')")
    assert best(ix, "wqwq") == 3


def test_changes_of_columns(ix):
    ix.execute("ALTER TABLE b ADD spare int; ALTER TABLE b RENAME spare TO other; ALTER TABLE b DROP other")
    assert ix.rows(LOGGED) == []
    ix.execute("ALTER TABLE b ALTER name TYPE text USING CASE id WHEN 3 THEN 'Wqwq' ELSE name END")
    assert best(ix, "wqwq") == 3
    ix.execute("SELECT refresh_block_index('ix'); ALTER TABLE b DROP town, ADD town text DEFAULT 'Jyjy'")
    assert best(ix, "jyjy") is not None
    ix.execute("SELECT refresh_block_index('ix')")
    with ix.connect() as writer:
        writer.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        ix.execute("ALTER TABLE b RENAME id TO number")
        writer.execute(f"{NEW_ROW.format('b')}; COMMIT")
    require_stale(ix)
    ix.execute("ALTER TABLE b RENAME number TO id")
    assert best(ix, "quixotic") == 1000
    ix.execute("ALTER TABLE b DROP town; UPDATE b SET name = 'Xkxk' WHERE id = 4")
    require_stale(ix)
    ix.execute("SELECT create_block_index('ix', 'b'); UPDATE b SET name = 'Jqjq' WHERE id = 5")
    assert (best(ix, "xkxk"), best(ix, "jqjq")) == (4, 5)
    assert ix.rows(LOGGED) == [("5",)]


def test_partitions(db):
    db.execute("""
        CREATE TABLE b (id int PRIMARY KEY, name text, town text) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF b FOR VALUES FROM (0) TO (500);
        CREATE TABLE high PARTITION OF b FOR VALUES FROM (500) TO (2000);
        INSERT INTO b SELECT n, 'firm ' || n FROM generate_series(1, 99) n;
        SELECT create_block_index('ix', 'b')""")
    assert "partition" in str(db.error("SELECT create_block_index('other', 'low')"))
    db.execute(f"{NEW_ROW.format('high')}; UPDATE b SET id = 700, name = 'Wqwq' WHERE id = 7")
    assert (best(db, "quixotic"), best(db, "wqwq")) == (1000, 700)
    db.execute("ALTER TABLE b DETACH PARTITION high")
    assert best(db, "quixotic") is None
    db.execute("SELECT refresh_block_index('ix'); ALTER TABLE b ATTACH PARTITION high DEFAULT")
    assert best(db, "quixotic") == 1000
    db.execute("SELECT refresh_block_index('ix')")
    assert best(db, "quixotic") == 1000


def test_generated_columns(db):
    kind = "VIRTUAL" if db.connection.info.server_version >= 180000 else "STORED"
    db.execute(f"""
        CREATE TABLE b (id int, raw text, name text GENERATED ALWAYS AS (reverse(raw)) {kind});
        INSERT INTO b VALUES (1, 'emca'); SELECT create_block_index('ix', 'b', '{{name}}');
        UPDATE b SET raw = 'citoxiuq'""")
    assert best(db, "quixotic") == 1


@pytest.mark.parametrize("drop", ["SELECT drop_model('ix')", "DROP EXTENSION pgentity"])
def test_a_dump_keeps_the_index_and_a_drop_leaves_the_table(ix, new_database, server, drop):
    ix.execute(
        f"{NEW_ROW.format('b')}; SELECT refresh_block_index('ix'); UPDATE b SET name = 'Wqwq' WHERE id = 3"
    )
    restored = new_database(extension=False)
    dump = subprocess.check_output([server.program("pg_dump"), "--format=custom", ix.dsn])
    restore = [server.program("pg_restore"), "--exit-on-error", "--dbname", restored.dsn]
    subprocess.run(restore, input=dump, check=True)
    restored.execute(f"SET ROLE {ix.owner}; UPDATE b SET name = 'Jyjy' WHERE id = 4")
    assert [best(restored, word) for word in ("quixotic", "wqwq", "jyjy")] == [1000, 3, 4]
    restored.execute(f"RESET ROLE; {drop}; DELETE FROM b WHERE id = 1")
    assert (restored.value(TRIGGERS), restored.value("SELECT count(*) FROM b")) == (0, 300)
