"""Every kind of relation, key, column and session that a call may read."""

import pytest
from psycopg.types.json import Jsonb

from invented import load_firms, load_names

BEST = "SELECT left_id, right_id FROM block_tables({}, 1) ORDER BY 1"
TWO = [(1, "Acme Tools"), (2, "Zenith Radio")]
PAIRED = [("1", "1"), ("2", "2")]


def test_awkward_names(db):
    db.execute('CREATE SCHEMA "My Schema"')
    columns = '"ID" int, "my ""x"" col" text, score text, rank text, "a; DROP TABLE b --{0}%" text'
    db.table('"My Schema"."Order"', columns, [(number, name, "s", "r", "") for number, name in TWO])
    both = """'"My Schema"."Order"', 'b'"""
    db.table("b", columns, [(number, name, "s", "r", "") for number, name in TWO])
    assert db.rows(BEST.format(both)) == PAIRED
    assert (
        db.rows(f"""SELECT left_id, right_id FROM block_tables({both}, 1, columns => ARRAY['my "x" col'])""")
        == PAIRED
    )


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("uuid", ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "00000000-0000-0000-0000-000000000000"]),
        ("bigint", [9223372036854775807, -1]),
        ("text", ['a"b\\c,{}', "NULL"]),
        ("text", ["", " 007 é\n"]),
        ("date", ["2020-03-05", "2020-05-03"]),
        ("timestamptz", ["2020-03-05 10:00:00.5+02", "infinity"]),
        ("bytea", [b"\x00\xff", b"\\"]),
        ("float8", [0.1 + 0.2, 1e300]),
    ],
)
def test_keys_come_back_intact(db, kind, keys):
    for table in "ab":
        db.table(
            table, f"code {kind} PRIMARY KEY, name text", zip(keys, ["Acme Tools", "Zenith"], strict=True)
        )
    db.execute("SET DateStyle = 'SQL, DMY'")
    joined = f"""SELECT a.name, b.name FROM block_tables('a', 'b', 1)
                 JOIN a ON a.code = left_id::{kind} JOIN b ON b.code = right_id::{kind} ORDER BY 1"""
    assert db.rows(joined) == [("Acme Tools",) * 2, ("Zenith",) * 2]


def test_a_composite_key_is_a_row_literal(db):
    for table in "ab":
        rows = [(1, 'x, "y"', "Acme Tools"), (1, "", "Zenith")]
        db.table(table, "site int, code text, name text, PRIMARY KEY (site, code)", rows)
    joined = """SELECT a.name, b.name FROM block_tables('a', 'b', 1)
                JOIN a ON (a.site, a.code)::text = left_id
                JOIN b ON (b.site, b.code)::text = right_id ORDER BY 1"""
    assert db.rows(joined) == [("Acme Tools",) * 2, ("Zenith",) * 2]


@pytest.mark.parametrize(("keys", "words"), [([7, 8, 7], '"7" more than once'), ([7, None, 8], "is NULL")])
def test_a_bad_key_is_shown(db, keys, words):
    db.table("t", "id int, name text", [(key, "x") for key in keys])
    error = db.error("SELECT * FROM dedupe_table('t')")
    assert error.sqlstate.startswith("22")
    assert words in str(error)


def test_a_key_repeated_across_batches_is_refused(db):
    db.execute("CREATE TABLE t AS SELECT least(n, 10000) AS id, 'x' AS name FROM generate_series(1, 10001) n")
    assert '"10000" more than once' in str(db.error("SELECT * FROM dedupe_table('t')"))


def test_a_missing_key_names_the_argument(db):
    db.table("t", "code int, name text", TWO)
    assert "key =>" in db.error("SELECT * FROM dedupe_table('t')").diag.message_hint
    assert db.rows("SELECT left_id FROM dedupe_table('t', key => 'code', min_score => 0.9)") == []


@pytest.mark.parametrize(
    "made",
    [
        "CREATE VIEW b AS TABLE a",
        "CREATE MATERIALIZED VIEW b AS TABLE a",
        "CREATE TEMP TABLE b AS TABLE a",
        """CREATE TABLE b (id int, name text) PARTITION BY LIST (id);
           CREATE TABLE b1 PARTITION OF b FOR VALUES IN (1); CREATE TABLE b2 PARTITION OF b DEFAULT;
           INSERT INTO b TABLE a""",
        r"""CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
            CREATE FOREIGN TABLE b (id int, name text) SERVER files
            OPTIONS (program 'printf "1,Acme Tools\n2,Zenith Radio\n"', format 'csv')""",
        "CREATE TABLE b AS SELECT 0 AS gone, * FROM a; ALTER TABLE b DROP gone",
        """CREATE FUNCTION inside(text) RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
           CREATE FUNCTION outside(text) RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN inside($1); END';
           CREATE VIEW b AS SELECT id, outside(name) FROM a""",
        """CREATE TABLE c AS TABLE a;
           CREATE VIEW b AS SELECT id, name FROM c JOIN block_tables('a', 'c', 1) ON id = left_id::int""",
    ],
)
def test_every_kind_of_relation(db, made):
    db.table("a", "id int, name text", TWO)
    db.execute(made)
    assert db.rows(BEST.format("'a', 'b'")) == PAIRED


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("text[]", ["{Acme,Tools}", "{{Zenith},{Radio}}"]),
        ("jsonb", ['{"Zenith": {"Radio": ["Acme Tools"]}}', '"Zenith Radio"']),
        ("firm", ["Acme Tools", "Zenith Radio"]),
        ("label", ["Acme Tools", "Zenith Radio"]),
        ("pair", ["(Acme,Tools)", "(Zenith,Radio)"]),
        ("char(30)", ["Acme Tools", "Zenith Radio"]),
    ],
)
def test_every_kind_of_column(db, kind, values):
    db.execute("CREATE TYPE firm AS ENUM ('Zenith Radio', 'Acme Tools'); CREATE DOMAIN label AS varchar(20)")
    db.execute("CREATE TYPE pair AS (one text, two text)")
    db.table("a", "id int, name text", TWO)
    db.table("b", f"id int, name {kind}", enumerate(values, 1))
    assert db.rows(BEST.format("'a', 'b'")) == PAIRED


def test_hundreds_of_columns(db):
    columns = ", ".join(f"'v' || (id * {number + 1000}) AS c{number}" for number in range(300))
    db.execute(
        f"CREATE TABLE a AS SELECT id, {columns} FROM generate_series(1, 2) id; CREATE TABLE b AS TABLE a"
    )
    db.execute("UPDATE b SET c0 = 'changed'")
    assert db.rows(BEST.format("'a', 'b'")) == PAIRED


def test_a_huge_value_is_cut(db):
    load_firms(db, 50)
    db.execute(
        """UPDATE b SET name = name || (SELECT string_agg(' ' || md5(n::text), '')
                                       FROM generate_series(1, 160000) n) WHERE id = 3"""
    )
    assert db.value("SELECT count(*) FROM block_tables('a', 'b', 3) WHERE left_id = right_id") >= 49


@pytest.mark.parametrize("kind", ["text", "jsonb", "text[]"])
@pytest.mark.parametrize("after", ["", "terms " * 900])
def test_long_values_that_differ_anywhere_are_no_copies(db, kind, after):
    texts = [f"{'boilerplate ' * 400}{party} {after}" for party in ("to Alice", "by Bob", "to Alice")]
    db.table("t", "id int, body text", enumerate(texts))
    cast = {"text": "body", "jsonb": "to_jsonb(body)", "text[]": "ARRAY[body]"}[kind]
    db.execute(f"ALTER TABLE t ALTER body TYPE {kind} USING {cast}; SELECT create_block_index('ix', 't')")
    for method in ("auto", "lexical"):
        copies = "SELECT left_id, right_id FROM dedupe_table('t', method => %s) WHERE score = 1"
        assert db.rows(copies, method) == [("0", "2")]
    for record in (texts[1], Jsonb({"body": texts[1]})):
        assert db.rows("SELECT id FROM block_lookup('ix', %s) WHERE score = 1", record) == [("1",)]


@pytest.mark.parametrize("lead", ["", "x", "xx"])
def test_sql_ascii_cuts_no_character_in_two(new_database, lead):
    db = new_database(encoding="SQL_ASCII")
    db.table("t", "id int, name text", [(n, lead + "€é " * 900 + lead) for n in (1, 2)])
    assert db.rows("SELECT left_id, right_id, score FROM dedupe_table('t')") == [("1", "2", 1)]


@pytest.mark.parametrize("escape", [r"\u0000", r"\ud83d", r"\uDE00", r"\\\u0000"])
def test_json_with_an_escape_that_is_no_character(db, escape):
    db.table(
        "t", "id int, doc json", [(1, f'["Acme{escape}Tools"]'), (2, '["Acme Tools"]'), (3, r'["\\u0000"]')]
    )
    values = "SELECT left_value FROM explain_pair('t', 't', %s, '2')"
    assert db.value(values, "1").replace("\\", "") == "Acme Tools"
    assert db.value(values, "3") == r"\u0000"


@pytest.mark.parametrize(
    "setting",
    [
        "SET TRANSACTION READ ONLY",
        "SET LOCAL jit = on; SET LOCAL jit_above_cost = 0",
        "SET LOCAL parallel_setup_cost = 0; SET LOCAL min_parallel_table_scan_size = 0",
        "SET LOCAL standard_conforming_strings = off; SET LOCAL array_nulls = off",
    ],
)
def test_sessions_of_every_kind(db, setting):
    for table in "ab":
        db.table(table, "id int, name text", TWO)
    with db.connection.transaction():
        db.execute(setting)
        assert db.rows(BEST.format("'a', 'b'")) == PAIRED


def test_uncommitted_rows_count(db):
    db.table("t", "id int, name text")
    with db.connection.transaction(force_rollback=True):
        db.execute("INSERT INTO t VALUES (1, 'Acme'), (2, 'ACME')")
        assert db.value("SELECT count(*) FROM dedupe_table('t')") == 1


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_other_encodings(new_database, encoding):
    db = new_database(encoding=encoding)
    db.table("a", "id text, name text", [("é", "Öser"), ("b", "Zenith")])
    load_names(db, "b", ["OSER", "Zenit"])
    assert db.rows(BEST.format("'a', 'b'")) == [("b", "1"), ("é", "0")]
    db.execute("SELECT create_block_index('ix', 'a')")
    assert db.rows("SELECT id FROM block_lookup('ix', 'oser', 1)") == [("é",)]
    assert '"ñ"' in str(db.error("SELECT dedupe_table('a', key => 'ñ')"))


def test_a_number_too_long_for_python_is_a_bad_argument(db):
    db.table("t", "id int, name text", TWO)
    assert db.error("""SELECT dedupe_table('t', options => '{"seed": 1e5000}')""").sqlstate == "22023"


def test_tables_are_read_as_the_caller(db):
    role = db.role()
    db.table(
        "t",
        "id int, name text, secret text",
        [(1, "Acme", "zebra"), (2, "Acme Co", ""), (3, "Omni", "zebra"), (4, "Acme", "")],
    )
    db.execute(f"SET ROLE {role}")
    assert db.error("SELECT * FROM dedupe_table('t')").sqlstate == "42501"
    db.execute(f"RESET ROLE; GRANT SELECT (id, name) ON t TO {role}; ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    db.execute(f"CREATE POLICY some_rows ON t USING (id < 4); SET ROLE {role}")
    assert db.rows("SELECT left_id, right_id FROM dedupe_table('t')") == [("1", "2")]
    assert db.error("SELECT * FROM dedupe_table('t', columns => '{secret}')").sqlstate == "42501"
