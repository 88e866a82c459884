"""block_into and dedupe_into."""

import threading

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from invented import load_firms, load_names
from servers import eventually

TYPES = """SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
           WHERE attrelid = 'pairs'::regclass AND attnum > 0 ORDER BY attnum"""


def test_it_keeps_the_pairs_with_typed_and_indexed_keys(db):
    load_firms(db, 40)
    db.execute("ALTER TABLE b ALTER id TYPE uuid USING md5(id::text)::uuid")
    written = db.value("SELECT block_into('pairs', 'a', 'b', 3)")
    kept = db.rows("SELECT left_id::text, right_id::text, score, rank FROM pairs")
    assert sorted(kept) == sorted(db.rows("SELECT * FROM block_tables('a', 'b', 3)"))
    assert written == len(kept) == db.value("SELECT count(*) FROM pairs JOIN b ON b.id = right_id")
    assert db.rows(TYPES)[:2] == [("left_id", "integer"), ("right_id", "uuid")]
    indexed = db.rows("SELECT indkey[0] FROM pg_index WHERE indrelid = 'pairs'::regclass ORDER BY 1")
    assert indexed == [(1,), (2,)]


def test_dedupe_into_keeps_each_pair_once_under_an_odd_name(db):
    load_names(db, "t", ["Acme Tools", "Acme Tools Ltd", "Zebra Foods"])
    db.execute('CREATE SCHEMA "My; schema"')
    target = '"My; schema"."it\'s {0} ""x"""'
    assert [db.value("SELECT dedupe_into(%s, 't', 1)", target) for _ in range(2)] == [1, 1]
    assert db.rows(f"SELECT left_id + right_id FROM {target}") == [(1,)]


def test_a_composite_key_comes_apart_into_typed_columns(db):
    db.table("t", "site text, day date, name text, PRIMARY KEY (site, day)")

    @settings(max_examples=12)
    @given(st.sets(st.text(' ,"\\(){}aé\n', max_size=6), min_size=2, max_size=6))
    def check(sites):
        db.execute("TRUNCATE t")
        db.execute("INSERT INTO t SELECT unnest(%s::text[]), '2020-02-03', 'Acme'", list(sites))
        written = db.value("SELECT dedupe_into('pairs', 't')")
        assert written == len(sites) * (len(sites) - 1) // 2
        assert written == db.value(
            """SELECT count(*) FROM pairs
               JOIN t l ON (l.site, l.day) = (left_key_site, left_key_day) AND (l.site, l.day)::text = left_id
               JOIN t r ON (r.site, r.day) = (right_key_site, right_key_day)"""
        )

    check()


def test_a_refresh_keeps_grants_and_views_and_is_atomic(db):
    load_firms(db, 20)
    role = db.role()
    db.execute("SELECT block_into('pairs', 'a', 'b', 1)")
    db.execute(f"CREATE VIEW seen AS SELECT count(*) FROM pairs; GRANT SELECT ON pairs TO {role}")
    db.execute("DELETE FROM a WHERE id >= 15")
    with db.connect() as reader, db.connect() as old:
        reader.execute("SET lock_timeout = '2s'")
        old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM a")
        with db.connection.transaction():
            assert db.value("SELECT block_into('pairs', 'a', 'b', 1)") == 15
            assert reader.execute("TABLE seen").fetchone() == (20,)
        assert (reader.execute("TABLE seen").fetchone(), old.execute("TABLE seen").fetchone()) == (
            (15,),
            (20,),
        )
    assert db.error("SELECT block_into('pairs', 'a', 'b', 0)").sqlstate == "22023"
    db.execute(f"SET ROLE {role}")
    assert db.value("SELECT count(*) FROM pairs") == 15


def test_two_refreshes_take_turns(db):
    load_firms(db, 20)
    refresh = "SELECT block_into('pairs', 'a', 'b', %s)"
    db.execute(refresh, 1)
    with db.connect() as other:
        second = threading.Thread(target=other.execute, args=(refresh, [1]))
        with db.connection.transaction():
            db.execute(refresh, 3)
            second.start()
            eventually(lambda: db.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        second.join()
    assert db.rows("SELECT count(*), max(rank) FROM pairs") == [(20, 1)]


def test_a_refresh_follows_a_change_of_key_type(db):
    load_firms(db, 5)
    db.execute("SELECT block_into('pairs', 'a', 'b', 1)")
    db.execute("ALTER TABLE a ALTER id TYPE varchar(9) COLLATE \"C\" USING 'x' || id")
    assert db.value("SELECT block_into('pairs', 'a', 'b', 1)") == 5
    assert db.rows(TYPES)[0] == ("left_id", "character varying(9)")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("COMMENT ON TABLE pairs IS NULL", "did not make"),
        ("ALTER TABLE pairs RENAME TO old; CREATE TABLE pairs (LIKE old INCLUDING ALL)", "did not make"),
        ("ALTER TABLE pairs RENAME TO old; CREATE VIEW pairs AS TABLE old", "did not make"),
        ("ALTER TABLE pairs ADD verdict text DEFAULT 'mine'", "verdict"),
        (
            "CREATE TABLE n (l int, r int, FOREIGN KEY (l, r) REFERENCES pairs ON DELETE CASCADE)",
            "foreign key",
        ),
    ],
)
def test_it_destroys_nothing_of_the_users(db, change, said):
    load_firms(db, 5)
    db.execute(f"SELECT block_into('pairs', 'a', 'b', 1); {change}")
    before = db.rows("TABLE pairs")
    error = db.error("SELECT block_into('pairs', 'a', 'b', 2)")
    assert (error.sqlstate, said in str(error), db.rows("TABLE pairs")) == ("22023", True, before)


def test_bad_targets_and_missing_privileges(db):
    load_firms(db, 5)
    for target in (None, "", "a b", "x.y.z", "n" * 64, "a", "p; DROP TABLE a"):
        assert db.error("SELECT block_into(%s, 'a', 'b')", target).sqlstate[:2] == "22", target
    assert db.error("SELECT block_into('pairs', 'a', 'b', method => 'no')").sqlstate == "22023"
    with pytest.raises(psycopg.errors.UndefinedTable):
        db.execute("TABLE pairs")
    role = db.role()
    db.execute(f"SELECT block_into('pairs', 'a', 'b'); GRANT ALL ON a, b, pairs TO {role}; SET ROLE {role}")
    for target in ("pairs", "public.other"):
        assert db.error("SELECT block_into(%s, 'a', 'b')", target).sqlstate == "42501"
    assert [db.value("SELECT block_into('pg_temp.mine', 'a', 'b', 1)") for _ in range(2)] == [5, 5]


def test_the_workflow_needs_no_search_path_and_no_unicode(new_database):
    db = new_database(encoding="LATIN1")
    rows = [("é1", "Café Noël", 1), ("é2", "Cafe Noel", 1), ("é3", "Café Noël", 2)]
    db.table('"té"', "id text, name text, shop int", rows)
    db.execute("SET search_path = ''")
    table, within = """'public."té"'""", "partition_by => ARRAY['shop']"
    assert db.value(f"SELECT public.dedupe_into('public.p', {table}, {within})") == 1
    assert db.value("SELECT size_ratio FROM public.evaluate_blocking('public.p', 'public.p', true)") == 1 / 3
    assert db.rows("SELECT cluster_id FROM public.cluster_pairs('public.p', true, 0)") == [("é1",)] * 2
    assert db.value(f"SELECT pair_count FROM public.suggest_k({table}, {table}, {within})") == 2
    assert (
        db.value(f"SELECT left_value FROM public.explain_pair({table}, {table}, 'é1', 'é2', {within})")
        == "Café Noël"
    )
