"""Block indexes: what a look-up returns, and that it is always current."""

import json
import random

import pytest
from psycopg.types.json import Jsonb

from invented import firms, load_firms

BATCH = (
    """SELECT * FROM block_tables(%s, 'b', %s, options => '{"index": "ix"}') ORDER BY left_id::int, rank"""
)


@pytest.fixture
def ix(db):
    load_firms(db, 300)
    db.execute("SELECT create_block_index('ix', 'b')")
    return db


def lookup(db, record, k=10, index="ix"):
    given = Jsonb(record) if isinstance(record, dict) else record
    return db.rows("SELECT * FROM block_lookup(%s, %s, %s)", index, given, k)


def ids(db, record, k=10, index="ix"):
    return [row[0] for row in lookup(db, record, k, index)]


def backlog(db):
    return sorted(
        db.rows("SELECT unnest(coalesce(keys, ARRAY['any row'])) FROM pgentity.change_log"), key=str
    )


def refresh(db):
    return db.value("SELECT refresh_block_index('ix')")


def test_text_and_json_find_the_match(ix):
    for number, name, town in firms(300)[0][:15]:
        for record in (name, f"{town} {name}", {"name": name}, {"NAME": name, "town": town, "id": 7}):
            found = lookup(ix, record, 3)
            assert found[0][0] == str(number)
            assert [rank for _, _, rank in found] == [1, 2, 3]
            assert 1 > found[0][1] > found[1][1] >= found[2][1] > 0
    assert lookup(ix, "") == lookup(ix, "?!") == lookup(ix, {}) == lookup(ix, {"name": None}) == []
    assert ix.rows("SELECT * FROM block_lookup('ix', NULL)") == []
    assert ix.rows("SELECT * FROM block_lookup('ix', 'Nobody At All', min_score => 0.5)") == []


def test_common_words_tell_apart_the_rows_that_share_a_rare_one(db):
    db.execute(
        """CREATE TABLE t AS SELECT id, concat_ws(' ', CASE WHEN id < 200 THEN 'zebra' END,
             left(md5(id::text), 5), CASE WHEN id >= 199 THEN 'north road' ELSE 'hill' END) AS name
           FROM generate_series(0, 29999) id;
           ALTER TABLE t ADD PRIMARY KEY (id); SELECT create_block_index('t', 't')"""
    )
    assert db.value("SELECT id FROM block_lookup('t', 'zebra north road', 1)") == "199"


def test_a_row_scores_the_same_alone_as_in_a_batch(ix):
    ix.execute("UPDATE b SET name = name || ' Zyx' WHERE id < 10; SELECT refresh_block_index('ix')")
    ix.execute(
        "DELETE FROM b WHERE id % 4 = 1; INSERT INTO b SELECT id + 1000, name, town FROM a WHERE id < 9"
    )
    batch = ix.rows(BATCH, "a", 5)
    alone = """SELECT a.id::text, l.* FROM a, block_lookup('ix', to_jsonb(a), 5) l
               WHERE a.id < 60 ORDER BY a.id, rank"""
    assert ix.rows(alone) == batch[: 60 * 5]
    likely = {(left, right) for left, right, score, _ in batch if score >= 0.5 and int(left) > 9}
    true = {(str(key), str(key)) for key in range(10, 300) if key % 4 != 1}
    assert len(likely & true) > 0.95 * len(likely | true)


def test_changes_are_seen_with_no_refresh(ix):
    ix.execute("INSERT INTO b VALUES (1000, 'Quixotic Jukebox', 'Wye'), (1001, 'Xylophone Works', 'Wye')")
    assert ids(ix, "quixotic jukebx", 1) == ["1000"]
    assert lookup(ix, {"name": "Xylophone Works", "town": "Wye"}, 1) == [("1001", 1.0, 1)]
    old = ix.value("SELECT name FROM b WHERE id = 5")
    ix.execute("UPDATE b SET name = 'Wqwq Jyjy' WHERE id = 5; UPDATE b SET id = 2000 WHERE id = 1000")
    assert ids(ix, "wqwq", 1) == ["5"]
    assert "5" not in ids(ix, old)
    assert ids(ix, "quixotic", 1) == ["2000"]
    with ix.connection.transaction(force_rollback=True):
        ix.execute("DELETE FROM b WHERE id = 5")
        assert "5" not in ids(ix, "wqwq")
    with ix.connection.transaction():
        ix.execute("SET TRANSACTION READ ONLY")
        assert ids(ix, "wqwq", 1) == ["5"]
    ix.execute("TRUNCATE b")
    assert ids(ix, old) == []
    ix.execute("INSERT INTO b VALUES (1, 'Quixotic', 'Wye')")
    assert ids(ix, "quixotic") == ["1"]
    assert refresh(ix)["rebuilt"]
    assert (ids(ix, "quixotic"), backlog(ix)) == (["1"], [])


def test_any_history_gives_what_reading_the_whole_table_gives(ix):
    rng, names = random.Random(1), [row[1] for row in firms(300)[0]]
    ix.execute("DELETE FROM a WHERE id >= 40")
    rebuilt = set()
    for step in range(12):
        for _ in range(5):
            row, name = rng.randrange(40), rng.choice(names[:40])
            ix.execute("DELETE FROM b WHERE id = %s", rng.randrange(60))
            ix.execute("UPDATE b SET name = %s WHERE id = %s", name + rng.choice(["", " Qx"]), row)
            ix.execute(
                "INSERT INTO b VALUES (%s, %s, 'York') ON CONFLICT DO NOTHING", rng.randrange(60), name
            )
        found = ix.rows(BATCH, "a", 3)
        with ix.connection.transaction(force_rollback=True):
            ix.execute("INSERT INTO pgentity.index_change SELECT right(pgentity.guard_name('ix'), 32), NULL")
            assert found == ix.rows(BATCH, "a", 3)
        if step % 3:
            rebuilt.add(refresh(ix)["rebuilt"])
            assert found == ix.rows(BATCH, "a", 3)
    assert rebuilt == {True, False}


def test_only_keys_that_changed_are_logged(db):
    db.table("b", "id int PRIMARY KEY, name text, visits int", [(n, f"firm {n}", 0) for n in range(100)])
    db.execute("SELECT create_block_index('ix', 'b', '{name}')")
    db.execute("UPDATE b SET visits = 1; UPDATE b SET name = CASE id WHEN 3 THEN 'x' ELSE name END")
    db.execute("DELETE FROM b WHERE id = 4; DELETE FROM b WHERE false")
    assert backlog(db) == [("3",), ("4",)]
    assert refresh(db) == {"name": "ix", "changed": 2, "rebuilt": False}
    assert refresh(db) == {"name": "ix", "changed": 0, "rebuilt": False}
    assert db.rows("SELECT version, keys_so_far FROM pgentity.stored_delta") == [(1, 2)]


def test_the_backlog_is_bounded_and_loses_nothing(ix):
    for start in range(1000, 61_000, 20_000):
        ix.execute("INSERT INTO b (id) SELECT generate_series(%s::int, %s)", start, start + 19_999)
    assert backlog(ix) == [("any row",)]
    with ix.connect() as writer:
        writer.execute("BEGIN; INSERT INTO b VALUES (500, 'Quixotic', 'Wye')")
        ix.execute("DELETE FROM b WHERE id >= 1000; INSERT INTO b VALUES (501, 'Jukebox', 'Wye')")
        assert ids(ix, "jukebox", 1) == ["501"]
        with ix.connection.transaction(force_rollback=True):
            ix.execute("INSERT INTO b (id) SELECT generate_series(1000, 52000)")
            assert ids(ix, "jukebox", 1) == ["501"]
        assert "refresh_block_index" in ix.notices[-1]
        ix.execute("SET lock_timeout = '5s'")
        assert refresh(ix) == {"name": "ix", "changed": None, "rebuilt": True}
        writer.execute("COMMIT")
    assert (ids(ix, "quixotic", 1), backlog(ix)) == (["500"], [("500",)])


def test_copies_go_in_key_order_however_many_have_gone(db):
    db.table(
        "b", "id int PRIMARY KEY, name text", [(n, "Acme" if n < 500 else f"Acme {n}") for n in range(600)]
    )
    db.execute("SELECT create_block_index('ix', 'b')")
    assert lookup(db, "Acme", 3) == [("0", 1, 1), ("1", 1, 2), ("2", 1, 3)]
    db.execute("DELETE FROM b WHERE id < 30; SELECT refresh_block_index('ix')")
    assert ids(db, "Acme", 3) == ["30", "31", "32"]
    assert len(ids(db, "Acme", 1000)) == 570


@pytest.mark.parametrize(
    ("columns", "values"),
    [
        ("id text", """'a,"b\\ ' || n"""),
        ("id char(9)", "n"),
        ("id uuid", "md5(n::text)::uuid"),
        ("id numeric", "n / 8.0"),
        ("id bytea", "int4send(n)"),
        ("id timestamptz", "'2020-01-01'::timestamptz + n * interval '1 day 1 hour'"),
        ("""id date, "it's %s" bool, site text""", """'2020-01-01'::date + n, n > 3, '{"a, b)'"""),
    ],
)
def test_keys_of_any_type(db, columns, values):
    key = ", ".join(column.rsplit(" ", 1)[0] for column in columns.split(", "))
    rows = f"INSERT INTO b SELECT {values}, {{}} FROM generate_series({{}}) n".replace("{}", "@")
    db.execute(f"CREATE TABLE b ({columns}, name text, PRIMARY KEY ({key}))")
    db.execute(rows.replace("@", "'firm ' || n", 1).replace("@", "1, 60"))
    db.execute("SELECT create_block_index('ix', 'b'); CREATE TABLE a AS SELECT 1 AS id, 'Quixotic' AS name")
    db.execute("SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Tokyo'; SET bytea_output = escape")
    db.execute("UPDATE b SET name = 'Quixotic' WHERE name = 'firm 4'; DELETE FROM b WHERE name = 'firm 5'")
    db.execute("RESET ALL")
    plain = db.rows("SELECT right_id, score, rank FROM block_tables('a', 'b', 1)")
    assert lookup(db, "Quixotic", 1) == plain
    assert not refresh(db)["rebuilt"]
    assert lookup(db, "Quixotic", 1) == plain
    (delta,) = db.rows("SELECT pgentity.read_blob(blob) FROM pgentity.stored_delta")
    assert sorted(json.loads(delta[0]).values(), key=str) == [None, "Quixotic"]
    assert len(ids(db, "firm", 100)) == 58


def test_json_reads_as_the_columns_do(db):
    db.execute("""CREATE TABLE b AS SELECT n AS id, 'firm ' || n AS name, n * 1.50 AS price,
                  ARRAY['x', 'y'] AS tags, '2020-01-01'::timestamptz + n * interval '12 hours' AS seen
                  FROM generate_series(1, 30) n""")
    db.execute("SELECT create_block_index('ix', 'b'); SET TimeZone = 'Asia/Tokyo'")
    assert db.value("SELECT count(*) FROM b, block_lookup('ix', to_jsonb(b), 1) l WHERE score = 1") == 30
    assert ids(db, {"name": "firm 17", "price": "about $25", "seen": "once"}, 1) == ["17"]


def test_a_batch_may_have_other_columns_or_be_the_table_itself(ix):
    ix.execute("CREATE VIEW other AS SELECT id, town AS city, name AS payee FROM a")
    assert sum(left == right for left, right, *_ in ix.rows(BATCH, "other", 1)) > 290
    in_order = BATCH.replace("options", "columns => '{payee, city}', options")
    assert ix.rows(in_order, "other", 2) == ix.rows(BATCH, "a", 2)
    itself = ix.rows(BATCH, "b", 2)
    assert len(itself) == 600 and all(left != right for left, right, *_ in itself)


def test_block_into_gives_the_key_of_the_index_its_type(ix):
    ix.execute("SELECT create_block_index('ix', 'b', '{name}', 'name')")
    ix.execute("""SELECT block_into('kept', 'a', 'b', 1, options => '{"index": "ix"}')""")
    assert ix.value("SELECT count(*) FROM kept JOIN b ON b.name = right_id AND b.id = left_id") > 290


def test_examples_teach_which_columns_count(db):
    load_firms(db, 300)
    db.execute("UPDATE a SET town = (SELECT town FROM b WHERE b.id = (a.id + 7) % 300)")
    plain = db.value("SELECT create_block_index('ix', 'b')")
    taught = db.value("SELECT create_block_index('ix', 'b', examples => 'a')")
    assert taught["weights"]["town"] < 0.4 < plain["weights"]["town"]
    assert (taught["version"], taught["rows"], taught["source"]) == (2, 300, ["public", "b"])


def test_an_index_may_start_empty(db):
    db.execute("CREATE TABLE b (id int, name text, town text); SELECT create_block_index('ix', 'b')")
    assert ids(db, "acme") == []
    db.execute("INSERT INTO b VALUES (1, 'Acme Tools', 'York'), (2, 'Zenith', 'Hull')")
    assert ids(db, "acme") == ["1"]
    refresh(db)
    assert db.value("SELECT summary -> 'learned_from' FROM pgentity.models") == 2
    db.execute("INSERT INTO b VALUES (1, 'Acme Again', 'York')")
    assert "more than once" in str(db.error("SELECT block_lookup('ix', 'acme')"))
    db.execute("UPDATE b SET id = NULL WHERE name = 'Acme Again'")
    assert "is NULL" in str(db.error("SELECT block_lookup('ix', 'acme')"))


def test_bad_arguments(ix):
    ix.execute(
        "CREATE VIEW v AS TABLE b; CREATE MATERIALIZED VIEW m AS TABLE b; CREATE TEMP TABLE t AS TABLE b"
    )
    batch = """block_tables('a', '{}', options => '{{"index": {}}}'{})""".format
    for call, cause in {
        "create_block_index('other', 'v')": "not a lasting table",
        "create_block_index('other', 'm')": "not a lasting table",
        "create_block_index('other', 't')": "not a lasting table",
        "create_block_index('other', NULL)": "source",
        "create_block_index(NULL, 'b')": "name",
        "create_block_index('other', 'b', '{nope}')": "nope",
        "refresh_block_index('nope')": "does not exist",
        "block_lookup('nope', 'x')": "does not exist",
        "block_lookup('ix', 'x', 0)": "k must be",
        "block_lookup('ix', '[1]'::jsonb)": "JSON object",
        """block_lookup('ix', '{"nmae": "x"}'::jsonb)""": "nmae",
        batch("a", '"ix"', ""): "right_table",
        batch("b", "1", ""): "must be a string",
        batch("b", '"ix", "colour": 1', ""): "colour",
        batch("b", '"ix"', ", method => 'lexical'"): "lexical",
        batch("b", '"ix"', ", partition_by => '{town}'"): "partition_by",
        batch("b", '"ix"', ", right_columns => '{town}'"): "right_columns",
        batch("b", '"ix"', ", right_key => 'name'"): "right_key",
    }.items():
        error = ix.error(f"SELECT * FROM {call}")
        assert (error.sqlstate[:2], cause in str(error)) == ("22", True), call
