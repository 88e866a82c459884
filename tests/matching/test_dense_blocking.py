"""block_tables and dedupe_table with dense methods, through SQL."""

import json

import pytest

from catalogues import load_catalogues
from pgentity_engine.protocol.methods import TRAINED

NAMES = "id int PRIMARY KEY, name text"


def block(db, method, k=1, tables="'a', 'b'", more="", **options):
    return db.rows(
        "SELECT left_id::int, right_id::int, score, rank"
        f" FROM block_tables({tables}, %s, %s, options => %s{more}) ORDER BY 1, 4, 2",
        *(k, method, json.dumps(options)),
    )


def ids(pairs):
    return [pair[:2] for pair in pairs]


def hits(pairs):
    return sum(left == right for left, right in ids(pairs))


@pytest.mark.parametrize("method", TRAINED)
def test_every_method_on_tables_of_0_1_2_and_100_rows(db, method):
    load_catalogues(db, 100)
    for rows in (0, 1, 2, 100):
        db.execute(f"CREATE OR REPLACE VIEW few AS SELECT * FROM a WHERE id < {rows}")
        db.execute(f"CREATE OR REPLACE VIEW others AS SELECT * FROM b WHERE id < {max(rows, 1)}")
        pairs = block(db, method, 3, "'few', 'others'", **({} if method == "sif" else {"max_steps": 2}))
        assert len(set(ids(pairs))) == len(pairs) == rows * min(3, rows)
        assert hits(pairs) >= 0.8 * rows


def test_blank_rows_copies_and_scripts(db):
    left = [
        "Öser",
        "Łukasz",
        "Москва",
        "北京大学",
        "Al",
        "KX-TS208W",
        "(555) 010-2000",
        "Nan",
        None,
        " ",
        "--",
    ]
    right = [
        "OSER",
        "Lukasz",
        "Moskva",
        "北京大學",
        "al",
        "kxts208w",
        "5550102000",
        "Nan",
        None,
        "",
        "--",
        "NAN",
    ]
    db.table("a", NAMES, enumerate(left))
    db.table("b", NAMES, enumerate(right))
    assert ids(block(db, "sif")) == [(number, number) for number in range(8)]
    db.execute("DELETE FROM a WHERE id < 8; DELETE FROM b WHERE id NOT IN (8, 9, 10)")
    assert block(db, "autoencoder") == []


def test_physical_order_does_not_matter_and_a_stored_embedder_is_the_same_model(db):
    load_catalogues(db, 80)
    direct = block(db, "ctt", 5, max_steps=10)
    db.execute("CREATE TABLE c AS SELECT * FROM b ORDER BY md5(name)")
    db.execute("""SELECT train_embedder('e', '{c,a}', 'ctt', options => '{"max_steps": 10}')""")
    db.execute("BEGIN READ ONLY")
    assert block(db, "e", 5, "'a', 'c'") == direct
    db.execute("COMMIT")


def test_stored_vectors_are_used_only_while_current(db):
    load_catalogues(db, 50)
    db.execute("SELECT train_embedder('e', '{a,b}', 'sif')")
    fresh = block(db, "e")
    db.execute("SELECT embed_table('a', 'e'), embed_table('b', 'e')")
    assert ids(block(db, "e")) == ids(fresh) == [(number, number) for number in range(50)]
    # Row 0 takes the text of row 9, row 1 a foreign vector, and row 2 a foreign vector under a valid stamp.
    db.execute("UPDATE a SET (name, notes) = (SELECT name, notes FROM a WHERE id = 9) WHERE id = 0")
    db.execute("UPDATE a SET embedding = (SELECT embedding FROM a WHERE id = 8) WHERE id IN (1, 2)")
    db.execute("""
        UPDATE a SET embedding_stamp = substr(embedding_stamp, 1, 8) || substr(sha256(
          sha256(convert_to(digest || a.name || E'\\x1f' || notes, 'UTF8')) || vector_send(embedding)), 1, 12)
        FROM pgentity.usable_model WHERE id = 2""")
    assert ids(block(db, "e"))[:4] == [(0, 9), (1, 1), (2, 8), (3, 3)]
    assert ids(block(db, "e", more=", columns => '{name}'"))[2] == (2, 2)
    db.execute("""SELECT train_embedder('e', '{a,b}', 'sif', options => '{"dimensions": 200}')""")
    assert ids(block(db, "e"))[2] == (2, 2)


@pytest.fixture
def points(db):
    db.table("a", "id int, v vector, kind text", [(1, "[1,0]", "x"), (2, None, "x"), (3, "[0,0]", "y")])
    db.table(
        "b", "id int, v vector(2), kind text", [(1, "[10,0]", "y"), (2, "[0.6,0.8]", "x"), (3, None, "x")]
    )
    return db


def test_vector_columns_by_cosine_distance_threshold_and_partition(points):
    assert block(points, "vector", 10) == [(1, 1, 1, 1), (1, 2, 0.6, 2)]
    assert ids(block(points, "vector", 10, more=", min_score => 0.6")) == [(1, 1), (1, 2)]
    assert ids(block(points, "vector", 10, more=", min_score => 0.7")) == [(1, 1)]
    assert ids(block(points, "vector", 10, more=", partition_by => '{kind}'")) == [(1, 2)]
    by_distance = block(points, "vector", 10, metric="euclidean")
    assert ids(by_distance) == [(1, 2), (1, 1), (3, 2), (3, 1)]
    assert [pair[2] for pair in by_distance] == pytest.approx(
        [1 / (1 + 0.8**0.5), 0.1, 0.5, 1 / 11], abs=1e-6
    )


@pytest.mark.parametrize("kind", ["halfvec", "sparsevec", "real[]"])
def test_other_types_of_vector(points, kind):
    points.execute(f"ALTER TABLE b ADD w {kind}; UPDATE b SET w = v::{kind}")
    assert ids(block(points, "vector", 10, more=", right_columns => '{w}'")) == [(1, 1), (1, 2)]
    assert "needs one column" in str(points.error("SELECT block_tables('a', 'b', 1, 'vector')"))


def test_bad_input_is_named(points):
    points.execute("INSERT INTO a VALUES (4, '[1,2,3]'); CREATE TABLE c (id int, name text)")
    for arguments, cause in {
        "'a', 'b', 1, 'vector'": "3 and of 2 dimensions",
        "'c', 'b', 1, 'vector'": "needs one column",
        "'a', 'b', 1, 'sif+nonsense'": 'unknown method "nonsense"',
        "'a', 'b', 1, 'sif+'": "unknown method",
        "'a', 'b', 1, NULL": "unknown method",
        """'a', 'b', 1, 'sif', options => '{"metric": "manhattan"}'""": "metric",
        """'a', 'b', 1, 'sif', options => '{"max_steps": 5}'""": "does not apply",
        """'a', 'b', 1, 'vector', options => '{"seed": 5}'""": "unknown option",
    }.items():
        error = points.error(f"SELECT block_tables({arguments})")
        assert (error.sqlstate[:2], cause in str(error)) == ("22", True), arguments


def test_a_large_k_is_not_capped_and_agrees_with_pgvector(db):
    db.execute("""
        SELECT setseed(0.5);
        CREATE TABLE b AS SELECT id, ARRAY[random(), random() - 0.5, random() - 0.5]::vector AS v
        FROM generate_series(1, 12000) id;
        CREATE TABLE a AS SELECT id, v FROM b WHERE id % 4000 = 0""")
    found = db.rows("""
        SELECT count(DISTINCT b.id), max(abs(score - 1 + (a.v <=> b.v))) < 1e-5,
               abs(min(score) - (SELECT 1 - (v <=> a.v) FROM b ORDER BY 1 DESC OFFSET 2999 LIMIT 1)) < 1e-5
        FROM block_tables('a', 'b', 3000, 'vector')
        JOIN a ON a.id = left_id::int JOIN b ON b.id = right_id::int
        GROUP BY a.v""")
    assert found == [(3000, True, True)] * 3


@pytest.mark.parametrize("pairing", ["lsh", "lsh_top_k"])
def test_hashing(db, pairing):
    load_catalogues(db, 100)
    assert hits(block(db, "sif", pairing=pairing, spelling=1)) >= 95


def test_dedupe_keeps_copies_connected(db):
    db.table("a", NAMES, [(number, ["acme ltd", "zenith inc"][number % 2]) for number in range(200)])
    pairs = db.rows("SELECT left_id::int, right_id::int, score FROM dedupe_table('a', 1, 'autoencoder')")
    assert len(pairs) == 200
    assert all(left != right and left % 2 == right % 2 and score == 1 for left, right, score in pairs)


@pytest.mark.parametrize("method", ["lexical+autoencoder", "e + auto", "sif+ctt", "e+vector"])
def test_any_dense_method_can_join_a_union(db, method):
    load_catalogues(db, 60)
    db.execute("SELECT train_embedder('e', '{a,b}', 'sif'), embed_table('a', 'e'), embed_table('b', 'e')")
    pairs = block(db, method, 2, **({"max_steps": 2} if "ctt" in method or "autoenc" in method else {}))
    assert len(set(ids(pairs))) == 120
    assert hits(pairs) == 60


def test_a_union_has_the_pairs_that_only_one_member_finds(db):
    columns = f"{NAMES}, v vector"
    db.table(
        "a", columns, [(1, "sofa", "[1,0]"), (2, "sofa", "[0,1]"), (3, "oak table", None), (4, None, "[0,1]")]
    )
    db.table("b", columns, [(1, "couch", "[1,0]"), (2, "divan", "[0,1]"), (3, "oak tables", None)])
    assert ids(block(db, "lexical")) == [(3, 3)]
    assert ids(block(db, "vector")) == [(1, 1), (2, 2), (4, 2)]
    assert ids(block(db, "lexical+vector")) == [(1, 1), (2, 2), (3, 3), (4, 2)]


@pytest.mark.parametrize("method", ["auto", "sif"])
def test_rule_pairs_join_the_result_once(db, method):
    load_catalogues(db, 20)
    db.table("rules", "left_id bigint, right_id text", [(0, 0), (0, 7), (0, 7), (7, 0)])
    plain, joined = block(db, method), block(db, method, more=", rule_pairs => 'rules'")
    assert sorted(set(joined) - set(plain)) == [(0, 7, None, None), (7, 0, None, None)]
    assert len(joined) == len(plain) + 2
    query = "SELECT left_id, right_id FROM dedupe_table('a', 1, %s, min_score => 0.99, rule_pairs => 'rules')"
    assert db.rows(query, method) == [("0", "7")]
    db.execute("INSERT INTO rules VALUES (1, 999)")
    assert 'right_id "999"' in str(db.error(query, method))
