"""What the default method finds, and what its scores mean."""

import random
from datetime import datetime, timedelta

import pytest

from invented import TOWNS, firms, load_firms, load_names, misspell, word

ALIKE = [
    ("Öser", "OSER"),
    ("Łukasz", "Lukasz"),
    ("Москва", "Moskva"),
    ("北京大学", "北京大學"),
    ("Li", "LI"),
    ("KX-TS208W", "kxts208w"),
    ("(555) 010-2000", "5550102000"),
    ("O'Neill", "ONeill"),
    ("00742", "742"),
    ("كمبرلاند", "Cumberland"),
    ("서울", "Seoul"),
]


@pytest.mark.parametrize("method", ["auto", "lexical"])
def test_other_ways_to_write_one_thing(db, method):
    others = [name for _, name, _ in firms(100)[0]]
    load_names(db, "a", [one for one, _ in ALIKE])
    load_names(db, "b", [other for _, other in ALIKE] + others)
    found = dict(db.rows("SELECT left_id::int, right_id::int FROM block_tables('a', 'b', 1, %s)", method))
    assert [pair for number, pair in enumerate(ALIKE) if found.get(number) != number] == []


@pytest.mark.parametrize(
    "style", ["YYYY-MM-DD", "DD/MM/YYYY", "MM/DD/YYYY", "FMDD FMMonth YYYY", "Mon FMDDth, YYYY", "YYYYMMDD"]
)
def test_a_date_meets_the_same_day_as_text(db, style):
    db.execute("CREATE TABLE a AS SELECT id, date '2019-11-20' + id AS day FROM generate_series(1, 400) id")
    db.execute(f"CREATE TABLE b AS SELECT id, to_char(day, '{style}') AS day FROM a")
    assert db.value("SELECT count(*) FROM block_tables('a', 'b', 1) WHERE left_id = right_id") == 400


@pytest.mark.parametrize("method", ["auto", "lexical"])
def test_columns_of_noise_cost_next_to_nothing(db, method):
    rng = random.Random(1)
    names = [word(rng) + " " + word(rng)[:4] for _ in range(1500)]
    start = datetime(2024, 1, 1)
    columns = "id int, name text, created_at timestamp, serial int, hash text, embedding vector(3)"
    for table, spell in (("a", str), ("b", lambda name: misspell(rng, misspell(rng, name)))):
        rows = [
            (number, spell(names[number]), start + timedelta(seconds=serial * 977 + rng.random()), serial,
             rng.randbytes(16).hex(), str([rng.random()] * 3))
            for serial, number in enumerate(rng.sample(range(1500), 1500))
        ]  # fmt: skip
        db.table(table, columns, rows)
    query = "SELECT count(*) / 15::float8 FROM block_tables('a', 'b', 3, %s, %s) WHERE left_id = right_id"
    clean = db.value(query, method, ["name"])
    assert clean > 95
    assert db.value(query, method, None) > clean - 0.5


def test_a_name_finds_its_initials(db):
    load_names(db, "a", ["MIT", "University of New Brunswick"])
    load_names(db, "b", ["Massachusetts Institute of Technology", "UNB", "Monash", "Brown"])
    assert db.value("SELECT count(*) FROM block_tables('a', 'b', 2) WHERE left_id = right_id") == 2


def test_a_code_is_not_taken_for_noise(db):
    rng = random.Random(2)
    phones = rng.sample(range(10**9, 10**10), 600)
    for table, write in (("a", str), ("b", lambda phone: f"({str(phone)[:3]}) {str(phone)[3:]}")):
        rows = [
            (number, rng.choice(TOWNS), word(rng)[:4], write(phone)) for number, phone in enumerate(phones)
        ]
        db.table(table, "id int, town text, clerk text, phone text", rows)
    assert db.value("SELECT count(*) FROM block_tables('a', 'b', 1) WHERE left_id = right_id") == 600


def test_a_long_value_does_not_drown_a_short_one(db):
    rng = random.Random(3)
    blurbs = [" ".join(word(rng) for _ in range(150)) for _ in range(20)]
    for table, rows in zip("ab", firms(300), strict=True):
        db.table(
            table, "id int, name text, blurb text", [(n, name, rng.choice(blurbs)) for n, name, _ in rows]
        )
    assert db.value("SELECT count(*) FROM block_tables('a', 'b', 3) WHERE left_id = right_id") >= 295


def test_scores_tell_rows_that_have_a_match_from_rows_that_have_none(db):
    load_firms(db, 1000)
    db.execute("DELETE FROM b WHERE id % 2 = 0")
    rows = db.rows("SELECT left_id = right_id, score FROM block_tables('a', 'b', 5)")
    assert sum(match for match, score in rows if score >= 0.5) >= 485
    assert sum(not match for match, score in rows if score >= 0.5) <= 25
    assert sum(score for _, score in rows) == pytest.approx(500, rel=0.15)


def test_look_alikes_score_low_where_few_rows_have_a_match(db):
    load_firms(db, 3000)
    db.execute("DELETE FROM a WHERE id >= 1540; DELETE FROM b WHERE id < 1500")
    rows = db.rows("SELECT left_id = right_id, score FROM block_tables('a', 'b', 5)")
    assert sum(match for match, score in rows if score >= 0.5) >= 38
    assert sum(not match for match, score in rows if score >= 0.5) <= 4
    # All 7,500 look-alikes together must count for less than the 40 matches do.
    assert sum(score for match, score in rows if not match) < sum(score for match, score in rows if match)


def test_many_rows_may_match_one(db):
    rng = random.Random(4)
    suppliers, _ = firms(100)
    db.table("b", "id int, name text, town text", suppliers)
    load_names(db, "a", [misspell(rng, suppliers[number % 100][1]) for number in range(1500)])
    rows = db.rows(
        "SELECT left_id::int % 100 = right_id::int FROM block_tables('a', 'b', 3, min_score => 0.5)"
    )
    assert rows.count((True,)) >= 1470
    assert rows.count((False,)) <= 15


def test_a_large_left_table_is_streamed_with_the_same_result(db):
    left, right = firms(52_000)
    db.table("a", "id int, name text, town text", left)
    db.table("b", "id int, name text, town text", [row for row in right if row[0] % 20 == 0])
    query = """SELECT count(*) FILTER (WHERE left_id = right_id), count(*)
               FROM block_tables('a', 'b', 2, min_score => 0.5)"""
    found, returned = db.rows(query)[0]
    assert found >= 2570
    assert returned <= 2750


def _editions(db):
    """Only labels can say that the number is beside the point, and that the edition is not."""
    rng = random.Random(5)
    left, right = [], []
    for number in range(400):
        title, edition, other = f"{word(rng)} {word(rng)}", word(rng) + " " + word(rng), word(rng)
        left.append((number, f"{title} {rng.randint(1, 4)}", edition))
        right.append((number + 1000, left[-1][1], other))
        right.append((number, f"{title} {rng.randint(5, 9)}", edition))
    db.table("a", "id int, title text, edition text", left)
    db.table("b", "id int, title text, edition text", right)


def test_labels_correct_the_scores(db):
    _editions(db)
    db.execute(
        """CREATE TABLE known AS SELECT n AS left_id, n + 1000 * wrong AS right_id, wrong = 0 AS is_match
           FROM generate_series(0, 149) n, generate_series(0, 1) wrong"""
    )
    query = """SELECT count(*) FROM block_tables('a', 'b', 1, labels => %s)
               WHERE left_id = right_id AND left_id::int >= 150"""
    assert db.value(query, None) < 125
    assert db.value(query, "known") > 235


def test_labelled_pairs_are_believed(db):
    load_firms(db, 100)
    db.table(
        "known",
        "left_id int, right_id text, is_match bool",
        [(1, "1", False), (2, "50", True), (3, "3", None)],
    )
    found = {row[:2]: row[2] for row in db.rows("SELECT * FROM block_tables('a', 'b', 3, labels => 'known')")}
    assert ("1", "1") not in found
    assert found["2", "50"] > 0.999
    assert found["3", "3"] > 0.5


@pytest.mark.parametrize(
    ("columns", "row", "method", "words"),
    [
        ("left_id int, right_id int, is_match bool", (1, 999, True), "auto", 'right_id "999"'),
        ("left_id int, right_id int, is_match text", (1, 1, "yes"), "auto", "boolean"),
        ("left_id int, right_id int", (1, 1), "auto", 'no column "is_match"'),
        ("left_id int, right_id int, is_match bool", (1, 1, True), "lexical", "does not use"),
    ],
)
def test_bad_labels_are_named(db, columns, row, method, words):
    load_firms(db, 5)
    db.table("known", columns, [row])
    error = db.error("SELECT * FROM block_tables('a', 'b', 3, %s, labels => 'known')", method)
    assert error.sqlstate.startswith("22")
    assert words in str(error)


def test_neighbours_do_not_teach_the_wrong_columns_where_duplicates_are_few(db):
    rng = random.Random(6)
    streets = [f"{word(rng)} road" for _ in range(900)]
    people = [(word(rng) + " " + word(rng), rng.choice(streets), word(rng), word(rng)) for _ in range(2000)]
    twice = [(misspell(rng, name), *rest) for name, *rest in people[:30]]
    rows = [(number, *row) for number, row in enumerate(people + twice)]
    db.table("t", "id int, name text, street text, trade text, firm text", rows)
    found = db.rows("SELECT abs(left_id::int - right_id::int), score FROM dedupe_table('t') ORDER BY 2 DESC")
    assert [gap for gap, _ in found[:30]] == [2000] * 30
    assert found[29][1] > 0.5 > 0.1 > found[30][1]


def test_copies_with_nothing_to_tell_them_from_many_other_rows_are_no_sure_match(db):
    db.execute("""
        CREATE TABLE t AS SELECT id, md5(id::text) AS name, 'town' || id % 20 AS town
        FROM generate_series(1, 600) id;
        INSERT INTO t SELECT id, NULL, 'town7' FROM generate_series(1001, 1005) id;
        INSERT INTO t VALUES (2001, 'Quixotic', NULL), (2002, 'Quixotic', NULL), (2003, 'Quixotic',
        'town7')""")
    scores = """SELECT DISTINCT score FROM dedupe_table('t') WHERE left_id = ANY (%(ids)s)
                AND right_id = ANY (%(ids)s)"""
    ((nameless,),) = db.connection.execute(scores, {"ids": [*map(str, range(1001, 1006))]})
    assert nameless < 0.5
    assert db.connection.execute(scores, {"ids": ["2001", "2002"]}).fetchall() == [(1,)]
