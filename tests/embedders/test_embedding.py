"""train_embedder, embed and embed_table, through SQL."""

import json

import pytest

from catalogues import load_catalogues
from servers import engine_processes, eventually


def train(db, name="e", method="sif", columns=None, **options):
    query = "SELECT train_embedder(%s, ARRAY['a', 'b']::regclass[], %s, %s, %s)"
    return db.value(query, name, method, columns, json.dumps({"spelling": 1, **options}))


@pytest.fixture
def db(db):
    load_catalogues(db, 60)
    train(db)
    return db


def test_the_defaults_train_an_autoencoder_and_report_on_it(db):
    db.execute("DROP TABLE a, b")
    load_catalogues(db, 300)
    summary = db.value("SELECT train_embedder('fresh', ARRAY['a'::regclass, 'b'])")
    assert (summary["method"], summary["rows"], summary["dimensions"]) == ("autoencoder", 600, 256)
    assert summary["training"][0]["loss"] < summary["training"][0]["first_loss"]
    assert any(notice.startswith("self-reproduction") for notice in db.notices)
    assert db.value("SELECT kind FROM pgentity.models WHERE name = 'fresh'") == "embedder"


def test_vectors_work_with_pgvector(db):
    assert db.value("SELECT embed_table('b', 'e', index => true)") == 60
    assert db.value("SELECT max(embedding <=> embed(ARRAY[name, notes], 'e')) FROM b") < 1e-6
    text = db.value("SELECT name FROM a WHERE id = 7")
    nearest = f"SELECT id FROM b ORDER BY embedding <=> embed('{text}', 'e') LIMIT 1"
    db.execute("SET enable_seqscan = off")
    assert db.value(nearest) == 7
    assert "b_embedding_idx" in str(db.rows(f"EXPLAIN {nearest}"))
    assert db.value("SELECT embed_table('b', 'e', index => true)") == 0
    assert db.value("SELECT count(*) FROM pg_indexes WHERE indexdef LIKE '%hnsw%'") == 1


def test_no_words_give_no_vector(db):
    assert db.rows("SELECT embed(NULL, 'e'), embed('', 'e'), embed(' - ', 'e')") == [(None, None, None)]
    db.execute("INSERT INTO a VALUES (100, NULL, ' ')")
    assert [db.value("SELECT embed_table('a', 'e')") for _ in range(2)] == [61, 0]
    assert db.rows("SELECT id FROM a WHERE embedding IS NULL") == [(100,)]


def test_a_second_run_writes_only_what_changed(db):
    db.execute("SELECT embed_table('a', 'e')")
    db.execute("UPDATE a SET name = 'changed' WHERE id = 1; UPDATE a SET name = name WHERE id = 2")
    db.execute("UPDATE a SET embedding = embed('other', 'e') WHERE id = 3; INSERT INTO a VALUES (99, 'new')")
    before = set(db.rows("SELECT id, xmin::text FROM a"))
    assert db.value("SELECT embed_table('a', 'e')") == 3
    assert {key for key, _ in set(db.rows("SELECT id, xmin::text FROM a")) - before} == {1, 3, 99}
    assert db.value("SELECT max(embedding <=> embed(ARRAY[name, notes], 'e')) FROM a") < 1e-6


def test_retraining_makes_every_vector_stale(db):
    db.execute("SELECT embed_table('a', 'e', index => true)")
    assert train(db, dimensions=48)["version"] == 2
    assert db.value("SELECT embed_table('a', 'e')") == 60
    assert db.rows("SELECT DISTINCT vector_dims(embedding) FROM a") == [(48,)]


def test_named_columns_are_remembered(db):
    train(db, "names", columns=["name"])
    db.execute("SELECT embed_table('a', 'e', 'by_notes', ARRAY['notes']), embed_table('a', 'names')")
    assert db.value("SELECT embed_table('a', 'e', 'by_notes')") == 0
    query = "SELECT max((by_notes <=> embed(notes, 'e')) + (embedding <=> embed(name, 'names'))) FROM a"
    assert db.value(query) < 1e-6


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE a ADD embedding vector(256)",
        "ALTER TABLE a ADD embedding_stamp bytea",
        "CREATE TABLE child (embedding vector(256)) INHERITS (a)",
        "SELECT embed_table('a', 'e'); ALTER TABLE a DROP embedding, ADD embedding vector(256)",
    ],
)
def test_a_column_of_the_users_is_never_written(db, change):
    db.execute(change)
    error = db.error("SELECT embed_table('a', 'e')")
    assert (error.sqlstate, "did not make" in str(error)) == ("22023", True)


def test_odd_names_partitions_and_no_key(db):
    db.execute("""
        CREATE SCHEMA "My {0} Schema";
        CREATE TABLE "My {0} Schema"."Order" (n int, "my ""x"" col" text) PARTITION BY HASH (n);
        CREATE TABLE p0 PARTITION OF "My {0} Schema"."Order" FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE p1 PARTITION OF "My {0} Schema"."Order" FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO "My {0} Schema"."Order" SELECT id, name FROM a;
        SET search_path = '' """)
    call = "SELECT public.embed_table(%s::regclass, 'e', %s, ARRAY['my \"x\" col'])"
    assert [db.value(call, '"My {0} Schema"."Order"', "it's {v}") for _ in range(2)] == [60, 0]
    db.execute("RESET search_path")
    query = '''SELECT max("it's {v}" <=> embed("my ""x"" col", 'e')) FROM "My {0} Schema"."Order"'''
    assert db.value(query) < 1e-6


def test_privileges(db):
    role = db.role()
    db.execute(
        f"SELECT embed_table('a', 'e'); GRANT SELECT ON a, b TO {role}; UPDATE a SET name = 'x' WHERE id = 1"
    )
    db.execute(f"SET ROLE {role}")
    for query in ("embed('x', 'e')", "block_tables('a', 'b', method => 'e')", "train_embedder('e', '{a}')"):
        assert db.error(f"SELECT {query}").sqlstate == "42501"
    db.execute(f"RESET ROLE; SELECT grant_model('e', '{role}'); SET ROLE {role}")
    assert db.value("SELECT vector_dims(embed('x', 'e'))") == 256
    assert {db.error(f"SELECT embed_table('{table}', 'e')").sqlstate for table in "ab"} == {"42501"}
    db.execute(f"RESET ROLE; GRANT UPDATE ON a TO {role}; SET ROLE {role}")
    assert db.value("SELECT embed_table('a', 'e')") == 1


def test_bad_arguments_are_named(db):
    db.execute("CREATE VIEW v AS TABLE a; CREATE TABLE blank (id int, name text)")
    for call, cause in {
        "train_embedder('x', '{a}', 'nonsense')": "unknown embedding method",
        "train_embedder('hybrid', '{a}')": "cannot be called",
        "train_embedder('x+y', '{a}')": "cannot be called",
        "train_embedder(NULL, '{a}')": "name",
        "train_embedder('x', '{}')": "sources",
        "train_embedder('x', '{NULL}')": "NULL",
        "train_embedder('x', '{blank}')": "no text",
        "train_embedder('x', '{a}', columns => '{missing}')": "no column",
        """train_embedder('x', '{a}', options => '{"dimensions": 5000}')""": "dimensions",
        """train_embedder('x', '{a}', options => '{"classifier": "concatenation"}')""": "does not apply",
        """train_embedder('x', '{a}', options => '{"word_vectors": "nope.bin"}')""": "not registered",
        "embed('x', 'missing')": "does not exist",
        "embed_table('v', 'e')": "not a table",
        "embed_table('a', 'e', repeat('x', 60))": "too long",
        "embed_table('a', 'e', NULL)": "into_column",
        "pgentity.configure('word_vectors', 'relative.bin')": "full path",
    }.items():
        error = db.error(f"SELECT {call}")
        assert (error.sqlstate[:2], cause in str(error)) == ("22", True), call


def test_a_superuser_registers_word_vectors(db):
    (path := db.server.data / "furniture.vec").write_text("2 2\nsofa 1 0\ncouch 1 0\n")
    db.execute("SELECT pgentity.configure('word_vectors', %s::text[])", [str(path)])
    try:
        train(db, word_vectors="furniture.vec", spelling=0)
        assert db.value("SELECT embed('sofa', 'e') <=> embed('couch', 'e')") < 1e-6
    finally:
        db.execute("SELECT pgentity.configure('word_vectors', NULL::text)")


def test_a_cancel_stops_training_and_stores_nothing(db):
    workers = engine_processes(db.server, "worker")
    db.execute("SET statement_timeout = '1s'")
    slow = """SELECT train_embedder('slow', '{a,b}', 'seq2seq', options => '{"dimensions": 1024}')"""
    assert db.error(slow).sqlstate == "57014"
    db.execute("RESET statement_timeout")
    eventually(lambda: not all(worker.is_running() for worker in workers))
    assert db.rows("SELECT name FROM pgentity.models") == [("e",)]


def test_doctor_is_told_where_vectors_are_searched(db):
    described = db.value("SELECT columns[1]::jsonb FROM pgentity.read('describe_engine', '{}')")
    assert described["vector search"].startswith(("FAISS on", "PyTorch on"))


@pytest.mark.parametrize("parts", ["", "PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF t DEFAULT"])
def test_a_users_trigger_does_not_take_a_vector_for_a_change(db, parts):
    writer = db.role()
    db.execute(f"""
        CREATE TABLE t (id int, name text, doc json, updated_at date) {parts};
        INSERT INTO t SELECT n, 'firm ' || n, '{{"a":  1}}', '2020-01-01' FROM generate_series(1, 30) n;
        SELECT train_embedder('e', '{{t}}', 'sif', '{{name}}'), grant_model('e', 'public');
        CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN new.updated_at = new.updated_at + 1; RETURN new; END';
        CREATE TRIGGER zz_touch BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION touch();
        GRANT SELECT, UPDATE ON t TO {writer}; CREATE TABLE plain AS TABLE t""")
    touched = "SELECT id, updated_at - '2020-01-01' FROM t WHERE updated_at > '2020-01-01' ORDER BY id"
    assert db.rows("SELECT embed_table('t', 'e'), embed_table('plain', 'e')") == [(30, 30)]
    assert sorted(db.rows("SELECT t::text FROM t")) == sorted(db.rows("SELECT plain::text FROM plain"))
    db.execute(f"SET ROLE {writer}; UPDATE t SET name = 'firm 77' WHERE id = 1")
    with db.connection.transaction():
        assert db.value("SELECT embed_table('t', 'e')") == 1
        db.execute("UPDATE t SET name = name WHERE id = 2")
    assert (db.rows(touched), db.rows("SELECT stale_vectors('t')")) == ([(1, 1), (2, 1)], [])
    # The setting that embed_table makes hides no other change.
    db.execute("""SELECT set_config('pgentity.embedding', json_build_object(
                    'tables', ARRAY(SELECT tableoid::text
                    FROM t), 'vector', 'name', 'stamp', 'doc')::text, true);
                  UPDATE t SET name = 'firm 88' WHERE id = 3""")
    assert db.rows(touched)[-1] == (3, 1)


def test_a_column_of_vectors_can_be_renamed(db):
    db.execute("""CREATE TABLE t AS SELECT id, 'firm ' || id AS name FROM generate_series(1, 30) id;
                  SELECT train_embedder('e', '{t}', 'sif'), embed_table('t', 'e');
                  ALTER TABLE t RENAME embedding TO vec; UPDATE t SET name = 'firm 77' WHERE id = 1""")
    assert db.rows("SELECT * FROM stale_vectors('t', 'vec')") == [("1", "changed")]
    assert db.value("SELECT embed_table('t', 'e', 'vec')") == 1
    assert db.value("SELECT embed_table('t', 'e')") == 30
    assert db.rows("SELECT stale_vectors('t', 'vec') UNION SELECT stale_vectors('t')") == []
    assert db.rows("SELECT column_name FROM pgentity.stored_vectors ORDER BY 1") == [("embedding",), ("vec",)]
