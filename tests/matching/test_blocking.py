"""The contract of block_tables and dedupe_table."""

from collections import Counter

import pytest

from invented import firms, load_firms, load_names

both_methods = pytest.mark.parametrize("method", ["auto", "lexical"])


@both_methods
def test_each_row_gets_k_candidates_best_first(db, method):
    load_firms(db, 300)
    rows = db.rows("SELECT * FROM block_tables('a', 'b', 5, %s) ORDER BY left_id, rank", method)
    assert [row[3] for row in rows] == [1, 2, 3, 4, 5] * 300
    for start in range(0, len(rows), 5):
        order = [(-score, int(right)) for _, right, score, _ in rows[start : start + 5]]
        assert order == sorted(set(order))
    assert all(0 < score < 1 or (score == 1 and left == right) for left, right, score, _ in rows)
    assert sum(left == right for left, right, _, rank in rows if rank == 1) >= 298


@both_methods
def test_min_score_only_cuts(db, method):
    load_firms(db, 200)
    everything = db.rows("SELECT * FROM block_tables('a', 'b', 5, %s)", method)
    least = sorted(row[2] for row in everything)[700]
    cut = db.rows("SELECT * FROM block_tables('a', 'b', 5, %s, min_score => %s)", method, least)
    assert sorted(cut) == sorted(row for row in everything if row[2] >= least)


@both_methods
def test_ties_break_by_key(db, method):
    load_names(db, "a", ["acme tools"])
    db.table(
        "b",
        "id int, name text",
        [(10, "ACME TOOLS"), (9, "Acme Tools"), (100, "Acme Tools"), (2, "acme, tools")],
    )
    db.execute("INSERT INTO b VALUES (500, 'acme tools')")
    found = db.rows("SELECT right_id FROM block_tables('a', 'b', 4, %s) ORDER BY rank", method)
    assert [int(right) for (right,) in found] == [500, 2, 9, 10]


@both_methods
def test_dedupe_gives_each_pair_of_a_self_join_once_with_its_better_rank(db, method):
    left, right = firms(150)
    db.table("t", "id int, name text, town text", left + [(number + 1000, *rest) for number, *rest in right])
    best = {}
    for one, other, _, rank in db.rows("SELECT * FROM block_tables('t', 't', 4, %s)", method):
        assert one != other
        pair = frozenset([one, other])
        best[pair] = min(rank, best.get(pair, rank))
    found = db.rows("SELECT * FROM dedupe_table('t', 4, %s)", method)
    assert len(found) == len(best)
    assert {frozenset(row[:2]): row[3] for row in found} == best
    assert all(frozenset([str(number), str(number + 1000)]) in best for number in range(150))


def test_a_row_never_pairs_with_itself_across_columns(db):
    rows = [(1, "x", "Ann Lee", "Ann Lee"), (2, "y", "Bob Ray", "Ann Lee"), (3, "z", "Cy Orr", "Di Fox")]
    db.table("t", "id int, code text, name text, boss text", rows)
    query = """SELECT left_id, right_id FROM block_tables('t', 't', 1, columns => '{boss}',
               right_columns => '{name}', right_key => 'code')"""
    assert db.rows(query) == [("2", "x")]


@both_methods
def test_partitions_are_kept_and_null_agrees_with_null(db, method):
    db.table("a", "id int, name text, zone numeric", [(1, "acme", "1.50"), (2, "acme", None), (3, "acme", 9)])
    db.table(
        "b", "id int, name text, area numeric", [(1, "acme co", "1.5"), (2, "acme co", None), (3, "acme", 2)]
    )
    query = """SELECT left_id, right_id
               FROM block_tables('a', 'b', 5, %s, partition_by => '{zone}', right_partition_by => '{area}')"""
    assert sorted(db.rows(query, method)) == [("1", "1"), ("2", "2")]


def test_a_small_partition_is_not_crowded_out(db):
    load_firms(db, 400)
    db.execute("UPDATE a SET town = 'Tiny' WHERE id = 7; UPDATE b SET town = 'Tiny' WHERE id = 7")
    rows = db.rows(
        """SELECT a.id, b.id, a.town = b.town FROM block_tables('a', 'b', 3, partition_by => '{town}') p
           JOIN a ON a.id = left_id::int JOIN b ON b.id = right_id::int"""
    )
    assert all(same for *_, same in rows)
    assert [right for left, right, _ in rows if left == 7] == [7]


def test_schemas_may_differ_and_columns_choose(db):
    db.table("a", "id int, first text, last text, pet text", [(1, "Maria", "Okafor", "Rex the Spaniel")])
    db.table("b", "id int, who text", [(1, "Okafor, Maria"), (2, "Rex the Spaniel")])
    query = "SELECT right_id FROM block_tables('a', 'b', 1, columns => %s, right_columns => '{who}')"
    assert db.value(query, ["first", "last"]) == "1"
    assert db.value(query, ["pet"]) == "2"


@both_methods
def test_blank_rows_pair_with_nothing_and_people_called_null_do(db, method):
    for table in "ab":
        load_names(db, table, [None, "", " ", "\t\n", "--", "Nan", "Null"])
    found = db.rows("SELECT left_id, right_id FROM block_tables('a', 'b', 1, %s)", method)
    assert sorted(found) == [("5", "5"), ("6", "6")]
    assert (
        db.rows("SELECT * FROM dedupe_table('a', 5, %s) WHERE left_id < '5' OR right_id < '5'", method) == []
    )


@both_methods
@pytest.mark.parametrize(
    ("lefts", "rights"), [(0, 5), (5, 0), (0, 0), (1, 1), (1, 100), (2, 2), (100, 1), (100, 3)]
)
def test_empty_and_tiny_tables(db, method, lefts, rights):
    load_firms(db, 100)
    db.execute(f"DELETE FROM a WHERE id >= {lefts}; DELETE FROM b WHERE id >= {rights}")
    pairs = db.rows("SELECT left_id::int, right_id::int FROM block_tables('a', 'b', 10, %s)", method)
    assert len(set(pairs)) == len(pairs)
    assert all(left < lefts and right < rights for left, right in pairs)
    assert {(number, number) for number in range(min(lefts, rights))} <= set(pairs)
    assert db.value("SELECT count(*) FROM dedupe_table('a', 10, %s)", method) <= lefts * (lefts - 1) / 2


@both_methods
@pytest.mark.parametrize("others", [["111", "222"], ["?", "!"]])
def test_tables_that_share_nothing(db, method, others):
    load_names(db, "a", ["aaa", "eee"])
    load_names(db, "b", others)
    assert db.rows("SELECT * FROM block_tables('a', 'b', 10, %s)", method) == []
    assert db.rows("SELECT * FROM block_tables('b', 'a', 10, %s)", method) == []


@both_methods
def test_a_large_k_is_never_capped(db, method):
    load_names(db, "a", ["acme 1", "acme 77"])
    load_names(db, "b", [f"acme {number}" for number in range(5000)])
    query = """SELECT count(*), count(DISTINCT right_id), max(rank)
               FROM block_tables('a', 'b', 3000, %s) GROUP BY left_id"""
    assert db.rows(query, method) == [(3000, 3000, 3000)] * 2


@both_methods
def test_copies_come_first_and_stay_connected(db, method):
    names = ["Ann Lee", "Ann Leigh", "Bob Ray", "Rob Ray", "Cy Orr", "Di Orr"]
    load_names(db, "t", names * 500)
    pairs = db.rows("SELECT left_id::int, right_id::int FROM dedupe_table('t', 3, %s)", method)
    assert all(left % 6 == right % 6 for left, right in pairs)
    assert max(Counter(left for left, _ in pairs).values()) <= 3
    assert {frozenset([row, row + 6]) for row in range(2994)} <= set(map(frozenset, pairs))
    load_names(db, "u", names)
    found = db.rows(
        "SELECT right_id::int, score FROM block_tables('u', 't', 3, %s) WHERE left_id = '1'", method
    )
    assert found == [(1, 1), (7, 1), (13, 1)]


@both_methods
def test_a_row_of_only_a_common_word_gets_candidates(db, method):
    left, _ = firms(9000)
    load_names(db, "t", ["LTD"] + [name + " LTD" * (number % 12 > 0) for number, name, _ in left])
    found = db.rows(
        "SELECT name FROM block_tables('t', 't', 10, %s) JOIN t ON id = right_id::int WHERE left_id = '0'",
        method,
    )
    assert len(found) == 10
    assert all(name.endswith("LTD") for (name,) in found)


@both_methods
def test_physical_order_settings_and_threads_change_nothing(db, method):
    load_firms(db, 300)
    for table in "ab":
        db.execute(
            f"""ALTER TABLE {table} ADD day date, ADD seen timestamptz, ADD span interval, ADD share float8;
                UPDATE {table} SET day = date '2020-01-01' + id, span = id * interval '5h',
                    seen = '2020-01-01 UTC'::timestamptz + id * interval '7h', share = id / 7.0;
                CREATE TABLE {table}2 AS SELECT * FROM {table} ORDER BY md5(name)"""
        )
    query = "SELECT * FROM block_tables(%s::regclass, %s::regclass, 5, %s) ORDER BY 1, 4"
    before = db.rows(query, "a", "b", method)
    db.execute("SET DateStyle = German; SET TimeZone = 'Asia/Tokyo'; SET IntervalStyle = iso_8601")
    db.execute("SELECT pgentity.configure('threads', 5)")
    try:
        assert db.rows(query, "a2", "b2", method) == before
    finally:
        db.execute("SELECT pgentity.configure('threads', NULL)")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("0", "k must be"),
        ("NULL", "k must be"),
        ("100001", "100,000"),
        ("method => 'magic'", 'unknown method "magic"'),
        ("method => NULL", "unknown method"),
        ("columns => '{nope}'", 'no column "nope"'),
        ("columns => '{}'", "no columns to compare"),
        ("columns => '{name,NULL}'", "no NULL"),
        ("key => 'nope'", 'no column "nope"'),
        ("partition_by => '{town}', right_partition_by => '{town,name}'", "same number"),
        ("min_score => 'NaN'", "finite"),
        ("options => '[]'", "JSON object"),
        ("""options => '{"fast": true}'""", 'unknown option "fast"'),
        ("""options => '{"exact": 1}'""", "true or false"),
    ],
)
def test_a_bad_argument_is_named(db, arguments, words):
    load_firms(db, 3)
    error = db.error(f"SELECT * FROM block_tables('a', 'b', {arguments})")
    assert error.sqlstate.startswith("22")
    assert words in str(error)
