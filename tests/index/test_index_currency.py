"""Whatever happens to its table, a look-up finds the rows that are there now."""

import random
import subprocess

import pytest

LOOKUP = "SELECT id FROM block_lookup('ix', %s, 1)"
FILLER = "SELECT n, md5(n::text) FROM generate_series({}) n"
ROWS_READ = """SELECT sum(pg_stat_get_xact_tuples_returned(%s::regclass) +
               pg_stat_get_xact_tuples_fetched(%s::regclass))"""


def best(db, text):
    return next((id_ for (id_,) in db.rows(LOOKUP, text)), None)


def is_quick(db, text, table="b"):
    """Whether a look-up reads only a small part of a table, and says nothing."""
    db.notices.clear()
    with db.connection.transaction():
        db.execute("DISCARD PLANS")
        before = db.value(ROWS_READ, table, f"{table}_pkey")
        db.execute(
            """SET LOCAL enable_seqscan = off; SET LOCAL enable_mergejoin = off;
               SET LOCAL enable_hashjoin = off"""
        )
        best(db, text)
        return db.value(ROWS_READ, table, f"{table}_pkey") - before < 1500 and not db.notices


@pytest.fixture
def ix(db):
    db.execute(f"""CREATE TABLE b (id int PRIMARY KEY, name varchar(99));
                   INSERT INTO b {FILLER.format("1, 4000")};
                   SELECT create_block_index('ix', 'b')""")
    return db


GENERATED = "raw text, other text DEFAULT 'Quixotic', name text GENERATED ALWAYS AS (raw) {}"


@pytest.mark.parametrize(
    ("since", "columns", "change"),
    [
        (15, "name text", "ALTER TABLE b ALTER name TYPE text USING 'Quixotic'"),
        (15, "name firm", "ALTER TYPE firm RENAME VALUE 'Acme' TO 'Quixotic'"),
        (15, "name firms", "ALTER TYPE firm RENAME VALUE 'Acme' TO 'Quixotic'"),
        (15, "name pair", "ALTER TYPE firm RENAME VALUE 'Acme' TO 'Quixotic'"),
        (15, "name text", "ALTER TABLE b DROP name, ADD name text DEFAULT 'Quixotic'"),
        (
            15,
            "name text, other text DEFAULT 'Quixotic'",
            "ALTER TABLE b RENAME name TO old; ALTER TABLE b RENAME other TO name",
        ),
        (
            15,
            "name text",
            """DO $$ DECLARE t record; BEGIN ALTER TABLE b DISABLE TRIGGER USER;
               UPDATE b SET name = 'Quixotic';
               FOR t IN SELECT tgname FROM pg_trigger WHERE tgrelid = 'b'::regclass LOOP
                 EXECUTE format('ALTER TABLE b ENABLE %s TRIGGER %I',
                                CASE WHEN t.tgname LIKE '%replica'
                                THEN 'REPLICA' ELSE 'ALWAYS' END, t.tgname);
               END LOOP; END $$""",
        ),
        (17, GENERATED.format("STORED"), "ALTER TABLE b ALTER name SET EXPRESSION AS (other)"),
        (18, GENERATED.format("VIRTUAL"), "ALTER TABLE b ALTER name SET EXPRESSION AS (other)"),
    ],
)
def test_a_change_that_fires_no_trigger(db, since, columns, change):
    if db.connection.info.server_version < since * 10_000:
        pytest.skip(f"needs PostgreSQL {since}")
    value = {"name firms": "{Acme}", "name pair": "(Acme,x)"}.get(columns, "Acme")
    # In one transaction, in which every row of the catalogue has the same xmin.
    db.execute(f"""
        CREATE TYPE firm AS ENUM ('Acme'); CREATE DOMAIN firms AS firm[];
        CREATE TYPE pair AS (one firm, two text);
        CREATE TABLE b (id int PRIMARY KEY, {columns}); INSERT INTO b VALUES (1, '{value}');
        SELECT create_block_index('ix', 'b', '{{name}}'); {change}""")
    assert best(db, "quixotic") == "1"
    assert db.value("SELECT refresh_block_index('ix')")["rebuilt"]
    db.notices.clear()
    assert (best(db, "quixotic"), db.notices) == ("1", [])


@pytest.mark.parametrize(
    "change",
    [
        "VACUUM FULL b",
        "ALTER TABLE b ADD other float DEFAULT random()",
        "ALTER TABLE b ALTER name TYPE text, ALTER name SET NOT NULL; GRANT SELECT (name) ON b TO PUBLIC",
        """CREATE TRIGGER t BEFORE UPDATE ON b FOR EACH ROW
           EXECUTE FUNCTION suppress_redundant_updates_trigger()""",
    ],
)
def test_a_change_that_leaves_the_values_costs_nothing(ix, change):
    ix.execute(change)
    assert is_quick(ix, "abc")
    assert ix.value("SELECT refresh_block_index('ix')") == {"name": "ix", "changed": 0, "rebuilt": False}


def test_a_new_label_costs_nothing_until_it_is_renamed(db):
    db.execute("CREATE TYPE firm AS ENUM ('Acme'); CREATE TABLE b (id int, name firm)")
    db.execute("INSERT INTO b SELECT generate_series(1, 30), 'Acme'; SELECT create_block_index('ix', 'b')")
    db.execute("ALTER TYPE firm ADD VALUE 'Zenith'")
    db.execute("INSERT INTO b VALUES (0, 'Zenith')")
    assert db.value("SELECT refresh_block_index('ix')") == {"name": "ix", "changed": 1, "rebuilt": False}
    db.execute("ALTER TYPE firm RENAME VALUE 'Zenith' TO 'Quixotic'")
    assert best(db, "quixotic") == "0"


def test_a_key_that_becomes_timestamptz(db):
    db.execute("""CREATE TABLE b (id timestamp PRIMARY KEY, name text);
                  INSERT INTO b VALUES ('2020-01-01', 'Acme');
                  SELECT create_block_index('ix', 'b'); SET TimeZone = UTC;
                  ALTER TABLE b ALTER id TYPE timestamptz;
                  SET TimeZone = 'America/New_York'""")
    assert best(db, "acme") == "2020-01-01 00:00:00+00"
    db.execute("SELECT refresh_block_index('ix')")
    assert best(db, "acme") == "2020-01-01 00:00:00+00"


@pytest.mark.parametrize(
    "key",
    [
        "daterange('2020-03-04', '2020-05-06')",
        "tstzmultirange(tstzrange('2020-03-04 05:06+00', NULL))",
        "ARRAY['2020-03-04'::date]",
        "'-1 day -2 hours'::interval",
        "1 / 3::float8",
    ],
)
def test_a_key_that_was_indexed_under_other_settings(db, key):
    db.execute(f"""CREATE TABLE b AS SELECT {key} AS id, 'Acme' AS name; SET DateStyle = 'SQL, DMY';
                   SET IntervalStyle = sql_standard; SET extra_float_digits = -3;
                   SET TimeZone = 'Asia/Kolkata';
                   SELECT create_block_index('ix', 'b'); RESET ALL""")
    assert best(db, "acme") == db.value("SELECT id::text FROM b")


@pytest.mark.parametrize("whole_first", [False, True])
def test_a_table_that_is_restored_by_itself(ix, new_database, server, whole_first):
    def restore(db, dump, *options):
        command = [server.program("pg_restore"), "--exit-on-error", *options, "--dbname", db.dsn]
        subprocess.run(command, input=dump, check=True)

    dump = [server.program("pg_dump"), "--format=custom", ix.dsn]
    ix.execute("INSERT INTO b VALUES (0, 'Quixotic')")
    table = subprocess.check_output([*dump, "--table=b"])
    ix.execute("DELETE FROM b WHERE id = 0; SELECT refresh_block_index('ix')")
    if db := whole_first and new_database(extension=False):
        restore(db, subprocess.check_output(dump))
        assert is_quick(db, "abc")
    restore(db := db or ix, table, "--clean")
    assert best(db, "quixotic") == "0"
    db.execute("SELECT refresh_block_index('ix')")
    assert best(db, "quixotic") == "0" and is_quick(db, "abc")


@pytest.mark.parametrize("encoding", ["UTF8", "LATIN1"])
def test_a_new_partition_is_all_that_a_look_up_reads(new_database, encoding):
    db = new_database(encoding=encoding)
    db.execute(f"""
        CREATE TABLE b (id int, "société" text, région text DEFAULT 'é', PRIMARY KEY (id, région))
        PARTITION BY LIST (région); CREATE TABLE old PARTITION OF b FOR VALUES IN ('é');
        INSERT INTO b {FILLER.format("1, 4000")}; SELECT create_block_index('ix', 'b');
        CREATE TABLE new PARTITION OF b FOR VALUES IN ('ü')""")
    assert is_quick(db, "abc", "old")
    db.execute("INSERT INTO new VALUES (0, 'Quixotic', 'ü'); INSERT INTO b VALUES (0, 'Jukebox')")
    assert best(db, "quixotic") == "(0,ü)" and is_quick(db, "quixotic", "old")
    assert db.value("SELECT refresh_block_index('ix')") == {"name": "ix", "changed": 2, "rebuilt": False}
    db.execute("INSERT INTO new VALUES (1, 'Xylophone', 'ü')")
    assert db.value("SELECT refresh_block_index('ix')")["changed"] == 1
    assert [best(db, word) for word in ("quixotic", "xylophone", "jukebox")] == ["(0,ü)", "(1,ü)", "(0,é)"]


@pytest.mark.parametrize("bad", ["(9000, 'Quixotic'), (9000, 'Quixotic Two')", "(NULL, 'Quixotic')"])
def test_a_bad_key_stops_only_the_look_ups_that_match_its_row(db, bad):
    db.execute(
        f"CREATE TABLE b (id, name) AS {FILLER.format('1, 500')}; SELECT create_block_index('ix', 'b')"
    )
    db.execute(f"INSERT INTO b VALUES {bad}")
    for step in ("SELECT", "SELECT refresh_block_index('ix')", "UPDATE b SET name = name || ' '") * 2:
        db.execute(step)
        found = db.rows("SELECT id, rank FROM block_lookup('ix', md5('4') || ' quix', 500)")
        assert found[0][0] == "4" and {"9000", "", None}.isdisjoint(id_ for id_, _ in found)
        assert [rank for _, rank in found] == [*range(1, len(found) + 1)]
        assert ("is NULL" if "NULL" in bad else '"9000" more than once') in str(db.error(LOOKUP, "quixotic"))
    assert db.error("SELECT create_block_index('other', 'b')").sqlstate[:2] == "22"
    db.execute("DELETE FROM b WHERE name ~ 'Two'; UPDATE b SET id = 9001 WHERE name ~ 'Quixotic'")
    assert best(db, "quixotic") == "9001"


@pytest.mark.parametrize(
    "twins",
    [
        "INSERT INTO b VALUES (-1, 'Twin Tamarin'), (-2, 'Other'), (-3, 'Twin Tamarin')",
        "UPDATE b SET name = 'Twin Tamarin' WHERE id IN (7, 3000)",
    ],
)
def test_a_guard_sees_the_rows_of_its_own_statement(ix, twins):
    ix.execute("""
        CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
          RETURN CASE WHEN NOT EXISTS (SELECT FROM block_lookup('ix', to_jsonb(new), 1, 0.9)) THEN new END;
          END $$;
        CREATE TRIGGER zz BEFORE INSERT OR UPDATE ON b FOR EACH ROW EXECUTE FUNCTION guard()""")
    ix.execute(twins)
    assert ix.value("SELECT count(*) FROM b WHERE name = 'Twin Tamarin'") == 1


@pytest.mark.parametrize(
    "bulk",
    [
        "UPDATE b SET name = name || ' x' WHERE id <= 900",
        "UPDATE b SET name = reverse(name)",
        f"TRUNCATE b; INSERT INTO b {FILLER.format('5001, 9000')}",
        f"INSERT INTO b {FILLER.format('5001, 56000')}",
    ],
)
def test_a_bulk_write_costs_only_the_first_look_up(ix, bulk):
    ix.execute(bulk)
    id_, name = ix.rows("SELECT id::text, name FROM b ORDER BY b.id LIMIT 1")[0]
    assert best(ix, name) == id_
    ix.execute("INSERT INTO b VALUES (0, 'Quixotic')")
    assert is_quick(ix, name)
    assert (best(ix, name), best(ix, "quixotic")) == (id_, "0")


def test_every_snapshot_finds_its_own_rows_through_any_bulk_writes(ix):
    """A worker's layers are shared by transactions that see different rows."""
    rng = random.Random(0)

    def check(connection):
        some = "SELECT id::text, name FROM b ORDER BY md5(name || %s) LIMIT 6"
        for id_, name in connection.execute(some, [str(rng.random())]).fetchall():
            assert connection.execute(LOOKUP, [name]).fetchall() == [(id_,)]

    with ix.connect() as old:
        for step in range(14):
            low, size = rng.randrange(3000), rng.choice([5, 400, 400, 2500])
            write = f"UPDATE b SET name = md5(name) WHERE id BETWEEN {low} AND {low + size}"
            if step % 4 == 0:
                old.execute("ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            with ix.connection.transaction(force_rollback=rng.random() < 0.3):
                ix.execute(write)
                check(ix.connection)
            for connection in rng.sample([old, ix.connection, ix.connection], 3):
                check(connection)
            if rng.random() < 0.15:
                ix.execute("SELECT refresh_block_index('ix')")


def test_another_schema_cannot_take_over_a_name(ix):
    ix.execute("CREATE SCHEMA dev; CREATE TABLE dev.b AS TABLE b LIMIT 5")
    error = ix.error("SELECT create_block_index('ix', 'dev.b')")
    assert (error.sqlstate, "public.b" in str(error)) == ("42710", True)
    ix.execute("DROP TABLE public.b")
    assert ix.value("SELECT create_block_index('ix', 'dev.b')")["rows"] == 5
