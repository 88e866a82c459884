"""Block indexes and models show nobody what a table would not."""

import pytest

from invented import load_firms

SECRET = "Zebulon"
EVERY_RELATION = """
SELECT oid::regclass::text FROM pg_class
WHERE relkind IN ('r', 'v') AND relnamespace = 'pgentity'::regnamespace AND relname <> 'settings'
   OR oid IN (SELECT reltoastrelid FROM pg_class WHERE relnamespace = 'pgentity'::regnamespace)
"""
STATISTICS = """(SELECT stavalues1::text, stavalues2::text
                FROM pg_statistic JOIN pg_class c ON c.oid = starelid
                 WHERE relnamespace = 'pgentity'::regnamespace)"""


@pytest.fixture
def ix(db):
    """The table and its index belong to a role with no other privileges."""
    load_firms(db, 300)
    db.owner, db.reader = db.role(), db.role()
    db.execute(f"GRANT SELECT ON a, b TO {db.reader}; ALTER TABLE b OWNER TO {db.owner}; SET ROLE {db.owner}")
    db.execute(f"SELECT create_block_index('ix', 'b'), grant_model('ix', '{db.reader}'); RESET ROLE")
    return db


def places_of_the_secret(db):
    found = "SELECT FROM (SELECT * FROM {} stored) t WHERE t::text ~ %s LIMIT 1"
    pattern = f"{SECRET}|{SECRET.encode().hex()}"
    return [it for (it,) in [*db.rows(EVERY_RELATION), (STATISTICS,)] if db.rows(found.format(it), pattern)]


def test_rows_that_a_policy_hides_are_nowhere_to_be_read(db):
    owner, grantee, analyst = db.role(), db.role(), db.role()
    add = "INSERT INTO t SELECT %s || n, %s || md5(n::text) FROM generate_series(%s::int, %s) n"
    db.execute(f"""CREATE TABLE t (id text PRIMARY KEY, name text); ALTER TABLE t OWNER TO {owner};
                   ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id !~ '{SECRET}');
                   GRANT SELECT ON t TO {grantee}; GRANT pg_read_all_data TO {analyst}; SET ROLE {owner}""")
    db.execute(add, SECRET, SECRET, 1, 5000)
    db.execute(f"SELECT create_block_index('ix', 't'), grant_model('ix', '{grantee}')")
    db.execute("SELECT train_embedder('e', '{t}', 'sif')")
    db.execute(add, SECRET, SECRET, 5001, 5400)
    assert not db.value("SELECT refresh_block_index('ix')")["rebuilt"]
    db.execute(add, SECRET, SECRET, 6001, 9000)
    db.execute("RESET ROLE; ANALYZE")
    assert set(places_of_the_secret(db)) >= {"pgentity.stored_piece", "pgentity.change_log"}
    db.execute(f"SET ROLE {analyst}")
    assert places_of_the_secret(db) == []
    assert db.rows("TABLE pgentity.models") == db.rows("TABLE pgentity.stored_piece") == []
    assert db.error("SELECT embed('x', 'e')").sqlstate == "42501"
    for role in (grantee, owner):
        db.execute(f"RESET ROLE; ALTER TABLE t FORCE ROW LEVEL SECURITY; SET ROLE {role}")
        assert db.rows("SELECT FROM pgentity.stored_chunk WHERE name = 'ix'") == []
        assert db.rows("TABLE pgentity.change_log") == db.rows("TABLE pgentity.stored_delta") == []


def test_the_internals_are_closed(ix):
    ix.execute(f"SET ROLE {ix.owner}")
    assert ix.rows("TABLE pgentity.usable_chunk") == []
    assert ix.rows("SELECT pgentity.sealed_read(), pgentity.sealed_write()") == [("", "")]
    for call in ("bound_backlog('', 0, 0)", "log_keys('', 0, NULL)", "drop_triggers('', '{}', '0')"):
        assert ix.error(f"SELECT pgentity.{call}").sqlstate == "42501"


def test_a_trigger_of_a_users_own_making_gains_them_nothing(ix):
    tag, before = (
        ix.value("SELECT right(pgentity.guard_name('ix'), 32)"),
        ix.rows("TABLE pgentity.change_log"),
    )
    found = ix.rows("SELECT * FROM block_lookup('ix', 'york')")
    ix.execute(f"""SET ROLE {ix.reader}; CREATE TEMP TABLE mine (id text);
        CREATE FUNCTION pg_temp.run() RETURNS text LANGUAGE plpgsql AS $$BEGIN RAISE 'as %', current_user;
        END$$;
        CREATE TRIGGER pgentity_{tag}_one AFTER INSERT ON mine REFERENCING NEW TABLE AS after
        EXECUTE FUNCTION pgentity.log_change('{{id}}', '{{id}}');
        CREATE TEMP VIEW after AS SELECT pg_temp.run() AS id;
        CREATE TRIGGER pgentity_{tag}_two AFTER INSERT ON mine
        EXECUTE FUNCTION pgentity.log_change('{{id}}', '{{id}}');
        INSERT INTO mine VALUES ('no number')""")
    assert (ix.rows("SELECT * FROM block_lookup('ix', 'york')"), ix.notices) == (found, [])
    ix.execute("RESET ROLE")
    assert ix.rows("TABLE pgentity.change_log") != before
    assert ix.value("SELECT refresh_block_index('ix')")["changed"] == 0


@pytest.mark.parametrize("one_in", [2, 100])
def test_hidden_rows_count_as_deleted(ix, one_in):
    ix.execute("INSERT INTO b VALUES (987651, 'Quixotic', 'York')")
    ix.execute(f"""ALTER TABLE b ENABLE ROW LEVEL SECURITY;
                   CREATE POLICY part ON b USING (id % {one_in} = 0); SET ROLE {ix.reader}""")
    batch = """SELECT * FROM block_tables('a', 'b', 3, options => '{"index": "ix"}') ORDER BY 1, 4"""
    seen = ix.rows(batch)
    assert len(seen) > 300 and all(int(right) % one_in == 0 for _, right, *_ in seen)
    ix.execute(f"RESET ROLE; DELETE FROM b WHERE id % {one_in} > 0")
    assert ix.rows(batch) == seen
    # Nor does anything remain of them in the scores.
    ix.execute("ALTER TABLE b DISABLE ROW LEVEL SECURITY; SELECT create_block_index('ix', 'b')")
    assert [row[:2] for row in ix.rows(batch) if row[3] == 1] == [row[:2] for row in seen if row[3] == 1]
    assert sorted(row[2] for row in ix.rows(batch) if row[3] == 1) == pytest.approx(
        sorted(row[2] for row in seen if row[3] == 1), abs=0.01
    )
    ix.execute(f"ALTER TABLE b ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; SET ROLE {ix.owner}")
    assert "row security" in str(ix.error("SELECT refresh_block_index('ix')"))


@pytest.mark.parametrize("examples", ["NULL", "'t'"])
@pytest.mark.parametrize("visible", [1, 3000])
def test_a_score_does_not_tell_whether_a_hidden_row_has_a_word(db, visible, examples):
    reader = db.role()
    db.execute(f"""
        CREATE TABLE t AS SELECT id, 'person ' || left(md5(id::text), 10) AS name
        FROM generate_series(1, 4000) id;
        UPDATE t SET name = 'Visible Person' WHERE id = 1; ALTER TABLE t ADD PRIMARY KEY (id);
        ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id <= {visible});
        GRANT SELECT ON t TO {reader}""")
    probes = """SELECT l.* FROM generate_series(3981, 4000) n,
                block_lookup('ix', 'Visible Person ' || left(md5(n::text), 10), 1) l ORDER BY n"""
    db.execute(f"SELECT create_block_index('ix', 't', examples => {examples}), grant_model('ix', '{reader}')")
    db.execute(f"SET ROLE {reader}")
    with_the_words = db.rows(probes)
    # The rebuild keeps what examples taught about columns, and counts the words again only without them.
    db.execute("RESET ROLE; UPDATE t SET name = reverse(name) WHERE id > 3500")
    db.execute(
        "SELECT create_block_index('ix', 't')" if examples == "NULL" else "SELECT refresh_block_index('ix')"
    )
    db.execute(f"SET ROLE {reader}")
    assert [row[0] for row in with_the_words] == ["1"] * 20
    assert [row[1] for row in db.rows(probes)] == pytest.approx([row[1] for row in with_the_words], abs=1e-3)


def test_no_plan_shows_a_hidden_key(db):
    reader, plans = db.role(), []
    db.execute(f"""
        CREATE TABLE t AS SELECT id, md5(id::text) AS name FROM generate_series(1, 3000) id;
        INSERT INTO t VALUES (987651, 'Quixotic'); GRANT SELECT ON t TO {reader};
        ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id < 9000);
        SELECT create_block_index('ix', 't'), grant_model('ix', '{reader}'); SET ROLE {reader}""")
    db.connection.add_notice_handler(lambda notice: plans.append(notice.message_detail or ""))
    db.execute("SET client_min_messages = log; SET debug_print_plan = on; SET debug_pretty_print = off")
    assert db.rows("SELECT id FROM block_lookup('ix', 'quixotic ' || md5('7'), 1)") == [("7",)]
    db.execute("RESET ALL")
    assert any(plans) and " ".join(map(str, b"987651")) not in " ".join(" ".join(plans).split())


def test_drop_owned_takes_an_index_and_its_triggers(ix):
    ix.execute(
        f"UPDATE b SET name = 'x' WHERE id = 1; ALTER TABLE b OWNER TO {ix.reader}; DROP OWNED BY {ix.owner}"
    )
    assert ix.rows("SELECT FROM pg_trigger WHERE tgrelid = 'b'::regclass") == []
    for (table,) in ix.rows("SELECT polrelid::regclass::text FROM pg_policy"):
        assert ix.rows(f"TABLE {table}") == [], table
