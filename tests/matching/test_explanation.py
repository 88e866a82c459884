"""describe_columns and explain_pairs, and the option `kinds` of a block index."""

import json
import math
from collections import defaultdict

import pytest

from invented import firms, load_firms

NO_TOWN = """options => '{"kinds": {"town": "ignore"}}'"""


@pytest.fixture
def tables(db):
    """The tables a and b, the two as one table t, and some labels."""
    load_firms(db, 60)
    db.execute("CREATE TABLE t AS TABLE a UNION ALL SELECT id + 100, name, town FROM b")
    db.table("verdicts", "left_id int, right_id int, is_match bool", [(1, 1, True), (2, 2, False)])
    return db


def terms(db, arguments="'pairs'"):
    found = defaultdict(dict)
    for left, right, term, *rest in db.rows(f"SELECT * FROM explain_pairs({arguments})"):
        assert term not in found[left, right]
        found[left, right][term] = rest
    return found


def assert_adds_up(db, arguments="'pairs'"):
    found = terms(db, arguments)
    scores = {row[:2]: row[2] for row in db.rows("SELECT left_id::text, right_id::text, score FROM pairs")}
    assert found.keys() == scores.keys() and scores
    for pair, score in scores.items():
        bits = sum(evidence for *_, evidence in found[pair].values())
        assert 1 / (1 + 2**-bits) == pytest.approx(score, abs=1e-5), pair
        # Nearer to 0 or 1, a score has too few digits to give its odds.
        if 1e-4 < score < 1 - 1e-4:
            assert bits == pytest.approx(math.log2(score / (1 - score)), abs=0.01), pair


@pytest.mark.parametrize(
    "call",
    [
        "block_into('pairs', 'a', 'b')",
        "block_into('pairs', 'a', 'b', 2, min_score => 0.1, options => '{\"exact\": true}')",
        "block_into('pairs', 'a', 'b', 30, columns => '{name}', partition_by => '{town}')",
        "block_into('pairs', 'a', 'b', labels => 'verdicts')",
        f"block_into('pairs', 'a', 'b', {NO_TOWN})",
        "block_into('pairs', 't', 't', 3)",
        "dedupe_into('pairs', 't')",
    ],
)
def test_a_kept_table_needs_no_arguments_and_its_evidence_adds_up(tables, call):
    tables.execute(f"SELECT {call}; SET default_transaction_read_only = on")
    assert_adds_up(tables)


@pytest.mark.parametrize(
    ("call", "arguments"),
    [
        ("block_tables('a', 'b')", "'a', 'b'"),
        ("block_tables('a', 'b', labels => 'verdicts')", "'a', 'b', labels => 'verdicts'"),
        ("dedupe_table('t')", "'t'"),
        ("dedupe_table('t', columns => '{name}')", "'t', 't', '{name}'"),
    ],
)
def test_any_few_pairs_add_up_given_the_arguments(tables, call, arguments):
    tables.execute(f"CREATE TABLE pairs AS SELECT * FROM {call} WHERE left_id LIKE '%1' AND rank <= 2")
    assert_adds_up(tables, f"'pairs', {arguments}")


def test_order_and_repeats_among_the_pairs_change_nothing(tables):
    tables.table("pairs", "left_id int, right_id text", [(3, 3), (1, 50), (2, 2)])
    tables.table("again", "left_id text, right_id int", [(2, 2), (3, 3), (2, 2), (1, 50)])
    query = "SELECT * FROM explain_pairs(%s, 'a', 'b')"
    assert tables.rows(query, "pairs") == tables.rows(query, "again") != []
    tables.execute("TRUNCATE pairs")
    assert tables.rows(query, "pairs") == []


def test_a_copy_or_a_label_settles_a_pair(tables):
    tables.execute(
        """INSERT INTO a VALUES (99, 'Zyxt Qwop', 'Ely'); INSERT INTO b VALUES (99, 'Zyxt Qwop', 'Ely');
           CREATE VIEW pairs AS SELECT left_id, right_id FROM verdicts UNION SELECT 99, 99"""
    )
    found = terms(tables, "'pairs', 'a', 'b', labels => 'verdicts'")
    assert found["99", "99"]["(exact copy)"][2] == math.inf
    assert (found["1", "1"]["(label)"][2], found["2", "2"]["(label)"][2]) == (math.inf, -math.inf)


def test_explain_pair_agrees(db):
    left, right = firms(100)
    db.table("a", "id int, name text, town text", left)
    db.table("b", "id int, payee text, town text", right)
    db.execute("SELECT block_into('pairs', 'a', 'b'); DELETE FROM pairs WHERE left_id > 1 OR rank > 2")
    found = terms(db)
    assert len(found) == 4
    for pair, its in found.items():
        rows = db.rows("SELECT * FROM explain_pair('a', 'b', %s, %s)", *pair)
        assert {row[:2] for row in rows} == {("name", "payee"), ("town", "town")}
        for one, other, *values, _, evidence, _, _ in rows:
            term = one if one == other else f"{one}={other}"
            assert its[term] == [*values, pytest.approx(evidence, abs=0.001)]


def test_columns_are_described_for_one_table_or_two(tables):
    query = "SELECT side, column_name, counterpart FROM describe_columns({}) WHERE weight >= 0 ORDER BY 1, 2"
    both = [(side, name, name) for side in ("left", "right") for name in ("name", "town")]
    assert tables.rows(query.format("'a', 'b'")) == both
    assert [row[:2] for row in tables.rows(query.format("'t'"))] == [row[:2] for row in both[:2]]
    assert tables.rows(query.format("'t', 't'")) == tables.rows(query.format("'t'"))
    assert [row[1] for row in tables.rows(query.format("'t', partition_by => '{town}'"))] == ["name"]


def test_kinds_and_placeholders_are_shown_and_can_be_overruled(tables):
    tables.execute(
        """ALTER TABLE t ADD email text;
           UPDATE t SET email = CASE WHEN id % 3 = 0 THEN 'N/A' ELSE md5(name) || '@example.org' END"""
    )
    query = "SELECT kind, placeholders FROM describe_columns({}) WHERE column_name = %s"
    ((kind, placeholders),) = tables.rows(query.format("'t'"), "email")
    assert (kind, [value.lower() for value in placeholders]) == ("email", ["n/a"])
    assert tables.rows(query.format(f"'t', {NO_TOWN}"), "town")[0][0] == "ignore"


def test_hidden_rows_and_columns_are_not_shown(tables):
    role = tables.role()
    tables.execute(
        f"""SELECT dedupe_into('pairs', 't');
            GRANT SELECT ON pairs TO {role}; GRANT SELECT (id, name) ON t TO {role};
            CREATE VIEW few AS SELECT * FROM pairs WHERE 7 NOT IN (left_id, right_id);
            GRANT SELECT ON few TO {role}; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
            CREATE POLICY visible ON t USING (id <> 7); SET ROLE {role}"""
    )
    assert tables.rows("SELECT column_name FROM describe_columns('t')") == [("name",)]
    found = terms(tables, "'few', 't'")
    assert {term for its in found.values() for term in its if not term.startswith("(")} == {"name"}
    error = tables.error("SELECT explain_pairs('pairs')")
    assert (error.sqlstate, '"7", which is the key of no row' in str(error)) == ("22023", True)
    for call in ("describe_columns('a')", "describe_columns('t', columns => '{town}')"):
        assert tables.error(f"SELECT {call}").sqlstate == "42501"
    for arguments in ("'verdicts', 't'", "'few', 't', 'b'", "'few', 't', labels => 'verdicts'"):
        assert tables.error(f"SELECT explain_pairs({arguments})").sqlstate == "42501"


def test_bad_input_is_named(tables):
    tables.execute(
        """SELECT block_into('pairs', 'a', 'b'), block_into('cosines', 'a', 'b', method => 'lexical'),
                  block_into('judged', 'a', 'b', labels => 'verdicts');
           ALTER TABLE verdicts RENAME TO moved;
           CREATE VIEW stray AS SELECT 1 left_id, 'x' right_id;
           CREATE VIEW hole AS SELECT NULL::int left_id, 1 right_id"""
    )
    for call, said in [
        ("explain_pairs(NULL)", "pairs must not be NULL"),
        ("explain_pairs('a', 'a')", '"left_id"'),
        ("explain_pairs('stray')", "not known"),
        ("explain_pairs('stray', 'a', 'b')", 'right_id "x"'),
        ("explain_pairs('stray', NULL, 'b')", "left_table"),
        ("explain_pairs('hole', 'a', 'b')", "NULL left_id"),
        ("explain_pairs('pairs', 'a')", "two tables"),
        ("explain_pairs('pairs', options => '[]')", "JSON object"),
        ("explain_pairs('pairs', options => '{\"speed\": 1}')", '"speed"'),
        ("explain_pairs('cosines')", '"lexical"'),
        ("explain_pairs('judged')", "public.verdicts"),
        ("describe_columns(NULL)", "left_table"),
        ("describe_columns('a', options => '{\"index\": \"ix\"}')", '"index"'),
        ("create_block_index('ix', 'b', options => '{\"exact\": true}')", '"exact"'),
        ("create_block_index('ix', 'b', options => '1')", "JSON object"),
    ]:
        error = tables.error(f"SELECT {call}")
        assert (error.sqlstate[:2], said in str(error)) == ("22", True), error
    assert terms(tables, "'judged', labels => 'moved'")


def test_the_pairs_of_an_index_are_explained_from_its_columns(tables):
    tables.execute(
        """SELECT create_block_index('ix', 'b', '{name}');
           SELECT block_into('pairs', 'a', 'b', 1, columns => '{name}', options => '{"index": "ix"}');
           SELECT drop_model('ix')"""
    )
    assert len(terms(tables)) == 60 and 'block index "ix"' in tables.notices[-1]


def test_an_index_keeps_its_kinds_when_it_is_rebuilt(tables):
    tables.execute(f"SELECT create_block_index('ix', 'b', {NO_TOWN})")

    def scores():
        records = (json.dumps({"name": firms(60)[0][5][1], "town": town}) for town in (own, "Zyxt"))
        return [tables.rows("SELECT * FROM block_lookup('ix', %s::jsonb, 1)", record) for record in records]

    own = tables.value("SELECT town FROM b WHERE id = 5")
    assert scores()[0] == scores()[1] != []
    tables.execute("INSERT INTO b SELECT n, md5(n::text), 'Ely' FROM generate_series(100, 300) n")
    assert tables.value("SELECT refresh_block_index('ix')")["rebuilt"]
    assert tables.value("SELECT summary -> 'options' FROM pgentity.models") == {"kinds": {"town": "ignore"}}
    assert scores()[0] == scores()[1] != []
