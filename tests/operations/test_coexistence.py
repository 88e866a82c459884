"""What worked in a database before pgentity came goes on working: writes, locks, publications and dumps."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from invented import load_firms
from servers import eventually
from workload import CALLS, QUERIES, results, table

LOOKUP = "SELECT id FROM block_lookup('ix', %s, 1)"
TRIGGERS = "SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'pgentity%%' AND tgrelid = %s::regclass"
BULK = "INSERT INTO b SELECT n, 'firm ' || n FROM generate_series({}) n"
WAITING = "SELECT FROM pg_locks WHERE NOT granted AND pid = %s"


@pytest.fixture
def ix(db):
    load_firms(db, 100)
    db.execute("SELECT create_block_index('ix', 'b')")
    return db


@pytest.fixture
def split(db):
    db.execute(f"""CREATE TABLE b (id int, name text) PARTITION BY RANGE (id);
                   CREATE TABLE one PARTITION OF b FOR VALUES FROM (0) TO (100);
                   CREATE TABLE two PARTITION OF b FOR VALUES FROM (100) TO (200);
                   {BULK.format("0, 150")}; SELECT create_block_index('ix', 'b')""")
    return db


def test_every_write_works_under_a_publication_of_all_tables(full):
    full.execute(f"CREATE PUBLICATION everything FOR ALL TABLES; SET ROLE {full.owner}")
    writes = [call for call in CALLS if call.wrote and "linker(" not in call.template]
    assert results(full.connection, writes) == full.expected(writes)
    for start in range(1000, 61_000, 20_000):
        full.execute(f"INSERT INTO {table('b')} SELECT generate_series({start}, {start + 19_999})")
    assert full.value("SELECT refresh_block_index(name) FROM pgentity.models WHERE kind = 'block_index'")[
        "rebuilt"
    ]


def test_serializable_writers_do_not_abort_each_other(ix):
    with ix.connect() as one, ix.connect() as other:
        for start, writer in ((1000, one), (5000, other), (9000, one), (13_000, other)):
            writer.execute("BEGIN ISOLATION LEVEL SERIALIZABLE" if start < 9000 else "SELECT")
            writer.execute(BULK.format(f"{start}, {start + 1999}"))
        one.execute("COMMIT")
        other.execute("COMMIT")
    assert ix.rows(LOOKUP, "firm 14999") == [("14999",)]


@pytest.mark.parametrize(
    "joining",
    [
        "CREATE FOREIGN TABLE far PARTITION OF b FOR VALUES FROM (200) TO (300) {}",
        "CREATE FOREIGN TABLE far (id int, name text) {}; ALTER TABLE b ATTACH PARTITION far DEFAULT",
        """DROP TABLE b; CREATE TABLE b (id int, name text); SELECT create_block_index('ix', 'b');
           CREATE FOREIGN TABLE far () INHERITS (b) {}""",
    ],
)
def test_a_foreign_partition_or_child(split, joining):
    info = split.connection.info
    split.execute(f"""
        CREATE EXTENSION postgres_fdw; CREATE TABLE archive (id int, name text);
        CREATE SERVER me FOREIGN DATA WRAPPER postgres_fdw
        OPTIONS (host '{info.host}', port '{info.port}', dbname '{info.dbname}');
        CREATE USER MAPPING FOR postgres SERVER me OPTIONS (user 'postgres')""")
    split.execute(joining.format("SERVER me OPTIONS (table_name 'archive')"))
    for number, word in enumerate(("Quixotic", "Jukebox")):
        split.execute(f"INSERT INTO b VALUES ({160 + number}, '{word} near'), ({250 + number}, 'x')")
        split.execute(f"INSERT INTO archive VALUES ({260 + number}, '{word} far')")
        split.execute("UPDATE b SET name = name || '!'; DELETE FROM b WHERE name = 'x!'")
        assert split.rows(LOOKUP, f"{word} near") == [(str(160 + number),)]
        assert split.rows(LOOKUP, f"{word} far") == [(str(260 + number),)]
        split.execute("SELECT refresh_block_index('ix')")
    split.notices.clear()
    split.execute("INSERT INTO b VALUES (170, 'Xylophone')")
    assert (split.rows(LOOKUP, "xylophone"), split.notices) == ([("170",)], [])


def test_a_refresh_waits_for_no_partition_that_has_left(split):
    split.execute("ALTER TABLE b DETACH PARTITION one")
    with split.connect() as archiver:
        archiver.execute("BEGIN; SELECT FROM one")
        split.execute("SET statement_timeout = '60s'; SELECT refresh_block_index('ix')")
        archiver.execute("INSERT INTO one VALUES (5, 'Quixotic'); COMMIT")
    assert split.rows(LOOKUP, "quixotic") == []
    assert split.value("SELECT refresh_block_index('ix')")["changed"] == 0
    assert split.value(TRIGGERS, "one") == 0


def test_a_refresh_neither_blocks_nor_deadlocks_the_writers_of_a_new_partition(split):
    split.execute("CREATE TABLE three PARTITION OF b FOR VALUES FROM (200) TO (300); SET lock_timeout = '2s'")
    with split.connect() as writer, split.connect() as refresher, ThreadPoolExecutor() as thread:
        writer.execute("BEGIN; INSERT INTO three VALUES (201, 'Quixotic')")
        refreshed = thread.submit(refresher.execute, "SELECT refresh_block_index('ix')")
        eventually(lambda: split.rows(WAITING, refresher.info.backend_pid))
        split.execute("INSERT INTO b VALUES (202, 'Jukebox')")
        writer.execute("INSERT INTO b VALUES (199, 'Xylophone'); COMMIT")
        refreshed.result()
    assert split.value(TRIGGERS, "three") > 0
    assert [split.value(LOOKUP, word) for word in ("quixotic", "jukebox", "xylophone")] == [
        "201",
        "202",
        "199",
    ]


@pytest.mark.parametrize("reader_ends", [True, False])
def test_drop_model_holds_up_nobody(ix, reader_ends):
    ix.execute("SET lock_timeout = '2s'")
    with ix.connect() as reader, ix.connect() as dropper, ThreadPoolExecutor() as thread:
        reader.execute("BEGIN; SELECT FROM b")
        dropped = thread.submit(dropper.execute, "SELECT drop_model('ix')")
        eventually(lambda: ix.rows(WAITING, dropper.info.backend_pid))
        assert ix.execute("UPDATE b SET name = 'x'").rowcount == 100
        if reader_ends:
            reader.execute("COMMIT")
        dropped.result()
    if not reader_ends:
        assert "has left its triggers" in ix.notices[-1]
        ix.execute("UPDATE b SET name = 'y'")
        assert ix.rows("TABLE pgentity.change_log") == []
        ix.execute("SELECT drop_model('ix')")
    assert ix.value(TRIGGERS, "b") == 0
    assert ix.rows("TABLE pgentity.change_log") == ix.rows("TABLE pgentity.stored_piece") == []
    assert "does not exist" in str(ix.error("SELECT drop_model('ix')"))


def test_an_update_fetches_no_indexed_value_that_it_leaves(db):
    if db.connection.info.server_version < 170_000:
        pytest.skip("older servers do not tell where a value is stored")
    db.execute("""CREATE TABLE b (id int, body text, seen bool);
                  ALTER TABLE b ALTER body SET STORAGE EXTERNAL;
                  INSERT INTO b SELECT n, repeat(md5(n::text), 300) FROM generate_series(1, 20) n;
                  SELECT create_block_index('ix', 'b', '{body}')""")
    fetched = "SELECT pg_stat_get_xact_blocks_fetched(reltoastrelid) FROM pg_class WHERE relname = 'b'"
    with db.connection.transaction():
        before = db.value(fetched)
        db.execute("UPDATE b SET seen = true; UPDATE b SET seen = false WHERE id = 1")
        assert db.value(fetched) == before
    db.execute("UPDATE b SET body = body || CASE id WHEN 3 THEN 'x' ELSE '' END")
    assert db.rows("SELECT unnest(keys) FROM pgentity.change_log") == [("3",)]


def test_no_setting_of_a_session_breaks_anything(full):
    """On a new connection, which has yet to parse any function."""
    calls = [call for call in CALLS if "linker(" not in call.template]
    with full.connect() as connection:
        connection.execute("""SET standard_conforming_strings = off; SET escape_string_warning = off;
                              SET IntervalStyle = sql_standard; SET bytea_output = escape""")
        connection.execute(
            f"ALTER TABLE canary ADD note text; ALTER TABLE canary DROP note; SET ROLE {full.owner}"
        )
        with connection.transaction(force_rollback=True):
            connection.execute(
                f"UPDATE {table('b')} SET town = 'Ely'; ALTER TABLE {table('b')} RENAME town TO city"
            )
        assert results(connection, calls) == full.expected(calls)


def dump(db, role, *options):
    return subprocess.check_output([db.server.program("pg_dump"), "-Fc", f"--role={role}", *options, db.dsn])


def restore(db, archive, *options):
    command = [db.server.program("pg_restore"), "--exit-on-error", *options, "--dbname", db.dsn]
    subprocess.run(command, input=archive, check=True)


@pytest.mark.parametrize("dumper", ["owner", "backup"])
def test_a_role_that_could_dump_the_database_still_can(full, new_database, dumper):
    backup = full.role()
    full.execute(f"GRANT pg_read_all_data TO {backup}; ALTER TABLE canary OWNER TO {full.owner}")
    full.execute("SELECT train_embedder('private', ARRAY[%s::regclass], 'sif')", table("a"))
    restored = new_database(extension=False)
    restore(restored, dump(full, full.owner if dumper == "owner" else backup))
    if dumper == "owner":
        assert "was not restored" in str(restored.error("SELECT embed('acme', 'private')"))
        restored.execute("SELECT drop_model('private')")
    else:
        assert restored.rows("SELECT embed('acme', 'private')") == full.rows(
            "SELECT embed('acme', 'private')"
        )
    restored.execute(f"SET ROLE {full.analyst}")
    restored.notices.clear()
    assert results(restored.connection, QUERIES) == full.expected(QUERIES)
    assert [notice for notice in restored.notices if "behind" in notice] == []


def test_an_owner_restores_an_indexed_table(ix):
    owner = ix.role()
    ix.execute(f"ALTER TABLE b OWNER TO {owner}; GRANT CREATE ON SCHEMA public TO {owner}")
    archive, name = dump(ix, owner, "--table=b"), ix.value("DELETE FROM b WHERE id = 5 RETURNING name")
    restore(ix, archive, "--clean", f"--role={owner}")
    assert ix.rows(LOOKUP, name) == [("5",)]
