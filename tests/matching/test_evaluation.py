"""evaluate_blocking, suggest_k and explain_pair."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from invented import firms, load_firms, load_names

ID = st.integers(0, 5)


@pytest.mark.parametrize("kind", ["text", "smallint"])
def test_evaluation_equals_counting_by_hand(db, kind):
    db.table("pairs", f"left_id {kind}, right_id {kind}, rank int")
    db.table("gold", "left_id int, right_id bigint")
    db.execute("CREATE TABLE t AS SELECT generate_series(0, 5) AS id")

    @settings(max_examples=40)
    @given(
        st.lists(st.tuples(ID, ID, st.none() | st.integers(1, 4)), max_size=20),
        st.lists(st.tuples(ID, ID), max_size=8),
        st.booleans(),
    )
    def check(pairs, gold, same):
        gold = [*gold, (1, 2)]
        db.execute("TRUNCATE pairs, gold")
        db.connection.cursor().executemany("INSERT INTO pairs VALUES (%s, %s, %s)", pairs)
        db.connection.cursor().executemany("INSERT INTO gold VALUES (%s, %s)", gold)

        def distinct(rows):
            return {frozenset(row[:2]) if same else row[:2] for row in rows if not same or row[0] != row[1]}

        rows = db.rows("SELECT * FROM evaluate_blocking('pairs', 'gold', %s, 't', 't')", same)
        assert rows[-1][1] == len(distinct(pairs))
        for k, count, recall, precision, ratio, matches in rows:
            kept = distinct(pair for pair in pairs if (pair[2] or 0) <= (k or 9))
            assert (count, matches) == (len(kept), len(kept & distinct(gold)))
            assert recall == matches / len(distinct(gold))
            assert (precision, ratio) == (matches / count if count else None, count / (15 if same else 36))

    check()


def test_evaluation_finds_the_tables_and_reads_labels_and_scores(db):
    load_firms(db, 20)
    db.execute("SELECT block_into('pairs', 'a', 'b', 2)")
    db.execute("CREATE VIEW gold AS SELECT a.id left_id, b.id right_id, a.id = b.id is_match FROM a, b")
    db.execute("CREATE VIEW unranked AS SELECT left_id, right_id, score FROM pairs")
    db.execute("SET default_transaction_read_only = on")
    query = "SELECT * FROM evaluate_blocking(%s, 'gold', false) LIMIT 1"
    assert db.rows(query, "pairs") == [(1, 20, 1, 1, 0.05, 20)]
    assert db.rows(query, "unranked") == [(1, 20, 1, 1, None, 20)]


def test_a_pair_counts_once_though_an_heir_of_its_table_repeats_it(db):
    db.table("pairs", "left_id int, right_id int, PRIMARY KEY (left_id, right_id)", [(1, 2)])
    db.execute("CREATE TABLE heir () INHERITS (pairs); INSERT INTO heir VALUES (1, 2)")
    assert db.value("SELECT pair_count FROM evaluate_blocking('pairs', 'pairs', false)") == 1


def test_evaluation_refuses_what_it_cannot_judge(db):
    load_firms(db, 5)
    db.execute("SELECT block_into('pairs', 'a', 'b', 1)")
    db.table("empty", "left_id int, right_id int")
    db.table("holed", "left_id int, right_id int", [(1, None)])
    for arguments, said in [
        ("'pairs', 'pairs', NULL", "same_table"),
        ("'pairs', 'pairs', true", "between"),
        ("'pairs', 'empty', false", "no matches"),
        ("'pairs', 'holed', false", "NULL"),
        ("'a', 'pairs', false", "left_id"),
    ]:
        error = db.error(f"SELECT evaluate_blocking({arguments})")
        assert (error.sqlstate[:2], said in str(error)) == ("22", True), arguments
    db.execute(f"SET ROLE {db.role()}")
    assert db.error("SELECT evaluate_blocking('pairs', 'pairs', false)").sqlstate == "42501"


@pytest.mark.parametrize("method", ["auto", "lexical"])
def test_suggested_k_follows_the_number_of_matches_a_row(db, method):
    load_firms(db, 150)
    query = "SELECT * FROM suggest_k('a', 'b', method => %s)"
    ((k, estimate, count),) = db.rows(query, method)
    assert (k, count) == (1, 150) and estimate >= 0.95
    db.execute("INSERT INTO b SELECT id + 1000 * n, name, town FROM b, generate_series(1, 3) n")
    ((k, estimate, count),) = db.rows(query, method)
    assert (k, count) == (4, 600) and estimate >= 0.95
    ((k, estimate, _),) = db.rows("SELECT * FROM suggest_k('a', 'b', method => %s, max_k => 2)", method)
    assert k == 2 and estimate < 0.6 and "no k up to 2" in db.notices[-1]


def test_suggest_k_with_nothing_to_find_or_a_bad_argument(db):
    load_names(db, "a", ["Acme"])
    load_names(db, "b", [])
    for method in ("auto", "lexical"):
        assert db.rows("SELECT * FROM suggest_k('a', 'b', method => %s)", method) == [(1, None, 0)]
    for bad in ("95", "NULL", "'NaN'", "max_k => 0", "method => 'vector'", "options => '{\"x\": 1}'"):
        assert db.error(f"SELECT suggest_k('a', 'b', {bad})").sqlstate == "22023", bad


def test_explanation_pairs_the_columns_and_weighs_the_evidence(db):
    left, right = firms(200)
    db.table("a", "id int, name text, town text, serial text", [(*row, f"{row[0] * 7919}") for row in left])
    db.table("b", "id int, city text, payee text", [(number, town, name) for number, name, town in right])
    query = "SELECT * FROM explain_pair('a', 'b', '0', %s)"
    true = {row[:2]: row[2:] for row in db.rows(query, "0")}
    assert set(true) == {("name", "payee"), ("town", "city"), ("serial", None)}
    assert true["town", "city"][:3] == (left[0][2], left[0][2], 1)
    assert true["name", "payee"][4] > 5 * true["serial", None][4]
    stranger = next(
        row[0] for row in left if row[2] != left[0][2] and not {*row[1].split()} & {*left[0][1].split()}
    )
    false = {row[:2]: row[2:] for row in db.rows(query, str(stranger))}
    for field in (("name", "payee"), ("town", "city")):
        assert true[field][3] > 0 > false[field][3] and true[field][2] > false[field][2]


def test_explanation_of_blank_missing_and_hidden_rows(db):
    db.table("t", "id int, name text, secret text", [(1, "Acme", "x"), (2, "Acme Ltd", "y"), (3, None, None)])
    assert (
        db.rows("SELECT right_value, similarity FROM explain_pair('t', 't', '1', '3')") == [(None, None)] * 2
    )
    assert db.error("SELECT explain_pair('t', 't', '1', NULL)").sqlstate == "22004"
    role = db.role()
    db.execute(
        f"""GRANT SELECT (id, name) ON t TO {role}; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
            CREATE POLICY visible ON t USING (id < 3); SET ROLE {role}"""
    )
    assert db.rows("SELECT left_value, right_value FROM explain_pair('t', 't', '1', '2')") == [
        ("Acme", "Acme Ltd")
    ]
    error = db.error("SELECT explain_pair('t', 't', '1', '3')")
    assert (error.sqlstate, 'right_id "3"' in str(error)) == ("22023", True)
