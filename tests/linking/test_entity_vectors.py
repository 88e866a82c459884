"""embed_entities, embed_mentions and compare_links, with two versions of a small linker."""

import pytest

import gazetteer
from servers import Database

TRAIN = """SELECT train_linker('world', %s, 'aliases', %s, options => %s)"""
TEXTS = [
    (1, "Flooding closed the road from Paris to Reno, Texas"),
    (2, "We flew from Lyon to Paris."),
    (3, None),
]
VECTORS = "SELECT entity_id, embedding::text FROM {} ORDER BY 1"


@pytest.fixture(scope="module")
def trained(server):
    """Version 2 has another seed, and has lost Lyon and the relations. It is in use."""
    db = Database.create(server)
    gazetteer.load(db)
    db.table("news", "id int, body text", TEXTS)
    db.execute("CREATE VIEW fewer AS SELECT * FROM entities WHERE id <> 'lyon'")
    db.execute(TRAIN, "entities", "relations", '{"examples": 200, "epochs": 2, "layers": 1}')
    db.execute(TRAIN, "fewer", None, '{"examples": 20, "epochs": 1, "layers": 1, "seed": 1}')
    db.execute("""
        CREATE VIEW many AS SELECT n AS id, 'Item ' || n AS title FROM generate_series(1, 2001) n;
        CREATE VIEW texts (id, text) AS VALUES (1, 'We sold Item 7.');
        CREATE VIEW labels (document_id, start_pos, length, entity_id) AS VALUES (1, 9, 6, 7);
        SELECT train_linker('many', 'many', documents => 'texts', mentions => 'labels',
                            options => '{"model": "ned_base", "epochs": 1, "layers": 1}')""")
    yield db
    db.drop()


@pytest.fixture
def db(trained):
    with trained.connection.transaction(force_rollback=True):
        trained.execute("SELECT drop_model('many')")
        yield trained


def failure(db, query):
    with db.connection.transaction(force_rollback=True):
        return db.error(query)


def test_every_entity_gets_a_unit_vector_near_its_kin(db):
    assert db.value("SELECT embed_entities('world@1', 'places', index => true)") == len(gazetteer.ENTITIES)
    assert set(db.rows("SELECT entity_id, title FROM places")) == {
        entity[:2] for entity in gazetteer.ENTITIES
    }
    assert db.value("SELECT max(abs(vector_norm(embedding) - 1)) FROM places") < 1e-5
    nearest = """SELECT b.entity_id FROM places a, places b WHERE a.entity_id = %s AND a <> b
                 ORDER BY a.embedding <=> b.embedding LIMIT 1"""
    assert db.value(nearest, "games_1976") == "games_1984"
    assert db.value("SELECT count(*) FROM pg_indexes WHERE tablename = 'places'") == 2


def test_a_catalogue_of_several_pages_under_the_baseline_model(trained):
    with trained.connection.transaction(force_rollback=True):
        assert trained.value("SELECT embed_entities('many', 'items')") == 2001
        found = """SELECT count(DISTINCT embedding) FROM items JOIN many USING (title)
                   WHERE entity_id::int = id AND vector_norm(embedding) > 0.99"""
        assert trained.value(found) > 1900


def test_mentions_are_those_of_link_table_and_lie_by_their_entities(db):
    columns = "source_id, mention, start_pos, length, entity_id, score"
    for limit in ("NULL", "0", "0.6"):
        call = f"('news', 'body', 'world@1', min_score => {limit})"
        links = db.rows(f"SELECT {columns} FROM link_table{call}")
        assert db.rows(f"SELECT {columns} FROM embed_mentions_in{call}") == links
    db.execute("""
        SELECT embed_entities('world@1', 'places');
        CREATE TABLE seen AS SELECT * FROM embed_mentions_in('news', 'body', min_score => 0)""")
    nearest = """SELECT (SELECT entity_id FROM places p ORDER BY p.embedding <=> s.embedding LIMIT 1)
                 FROM seen s WHERE mention IN ('Texas', 'Lyon') ORDER BY 1"""
    assert db.rows(nearest) == [("lyon",), ("texas",)]
    apart = "SELECT max(a.embedding <=> b.embedding) FROM seen a JOIN seen b USING (mention)"
    assert db.value(apart) > 0.01
    alone = """SELECT count(*), max(m.embedding <=> s.embedding) < 1e-4
               FROM news, embed_mentions(body, min_score => 0) m JOIN seen s USING (start_pos)
               WHERE source_id::int = id"""
    assert db.rows(alone) == [(db.value("SELECT count(*) FROM seen"), True)]


def test_only_the_given_spans_are_embedded_in_a_read_only_transaction(db):
    db.table("spans", "document_id int, start_pos int, length int", [(2, 22, 5)])
    db.execute("SET TRANSACTION READ ONLY")
    query = "SELECT mention FROM embed_mentions_in('news', 'body', mentions => 'spans', min_score => 0)"
    assert db.rows(query) == [("Paris",)]
    assert db.rows("SELECT * FROM embed_mentions(NULL)") == db.rows("SELECT * FROM embed_mentions('-')") == []


def test_mentions_stay_on_the_version_of_the_stored_entities(db):
    version = "SELECT DISTINCT version FROM embed_mentions('Texas', min_score => 0)"
    assert db.value(version) == 2
    db.execute("SELECT embed_entities('world@1', 'one'), embed_entities('world', 'two')")
    assert db.rows(VECTORS.format("one")) == db.rows(VECTORS.format("two"))
    assert db.value(version) == 1
    db.execute("SELECT embed_entities('world', 'two')")
    assert db.rows("SELECT relation::text FROM pgentity.stored_vectors WHERE out_of_date") == [("one",)]
    across = "SELECT block_tables('one', 'two', 1, 'vector')"
    assert failure(db, version).sqlstate == failure(db, across).sqlstate == "55000"
    db.execute("SET LOCAL pgentity.linker = 'world@1'")
    assert db.value(version) == 1


def test_a_refresh_keeps_grants_and_views_and_outlives_the_extension(db):
    role = db.role()
    db.execute(f"""
        CREATE SCHEMA "a;b"; SELECT embed_entities('world@1', '"a;b"."it''s"');
        CREATE VIEW shown AS TABLE "a;b"."it's"; GRANT SELECT ON "a;b"."it's" TO {role}""")
    before = dict(db.rows(VECTORS.format("shown")))
    db.execute("""SET LOCAL search_path = ''; SELECT public.embed_entities('world', '"a;b"."it''s"')""")
    db.execute("RESET search_path")
    after = dict(db.rows(VECTORS.format("shown")))
    assert (before.keys() - after.keys(), before["texas"] != after["texas"]) == ({"lyon"}, True)
    assert db.value("SELECT has_table_privilege(%s, %s, 'SELECT')", role, '"a;b"."it\'s"')
    db.execute("DROP EXTENSION pgentity")
    assert dict(db.rows(VECTORS.format("shown"))) == after


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        ("CREATE TABLE t (entity_id text, title text, embedding vector)", "did not make"),
        ("SELECT dedupe_into('t', 'entities')", "did not make"),
        ("SELECT embed_entities('world', 't'); ALTER TABLE t ADD note text", "note"),
        ("SELECT embed_entities('world', 't'); CREATE TABLE u (e text REFERENCES t)", "foreign key"),
    ],
)
def test_nothing_of_the_users_is_overwritten(db, setup, cause):
    db.execute(setup)
    error = failure(db, "SELECT embed_entities('world', 't')")
    assert (error.sqlstate, cause in str(error)) == ("22023", True)


def test_privileges_and_bad_arguments(db):
    for arguments in ("'world', NULL", "'world', 'a.b.c'", "'missing', 't'", "'world@3', 't'"):
        assert failure(db, f"SELECT embed_entities({arguments})").sqlstate[:2] == "22"
    role = db.role()
    db.execute(f"SELECT embed_entities('world', 't'); GRANT ALL ON t TO {role}; SET LOCAL ROLE {role}")
    for call in ("embed_mentions('Texas', 'world')", "embed_entities('world', 'pg_temp.mine')"):
        assert failure(db, f"SELECT {call}").sqlstate == "42501"
    db.execute(f"RESET ROLE; SELECT grant_model('world', '{role}'); SET LOCAL ROLE {role}")
    for call in (
        "embed_entities(NULL, 't')",
        "embed_entities(NULL, 'new')",
        "embed_mentions_in('news', 'body')",
    ):
        assert failure(db, f"SELECT {call}").sqlstate == "42501"
    assert db.value("SELECT embed_entities('world', 'pg_temp.mine')") == len(gazetteer.ENTITIES) - 1


def test_compare_links_gives_the_mentions_that_differ(db):
    links = (
        "SELECT source_id, start_pos, length, entity_id FROM link_table('news', 'body', %s, min_score => 0)"
    )
    old, new = (set(db.rows(links, version)) for version in ("world@1", "world@2"))
    compare = """SELECT source_id, start_pos, length, old_entity_id, new_entity_id
                 FROM compare_links('news', 'body', %s, 'world', min_score => 0)"""
    rows = db.rows(compare, "world@1")
    assert {row[:4] for row in rows if row[3]} == old - new >= {("2", 14, 4, "lyon")}
    assert {(*row[:3], row[4]) for row in rows if row[4]} == new - old
    assert db.rows(compare, "world@2") == []
