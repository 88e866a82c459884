"""Versions of a model, and the rule that vectors of two versions never meet by default."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catalogues import load_catalogues
from pgentity_plpython.models import split
from pgentity_plpython.models.store import KEPT_VERSIONS
from servers import eventually
from workload import Call

TRAIN = "SELECT (train_embedder('e', '{a,b}', 'sif', options => %s) -> 'version')::int"
STORED = "SELECT relation::text, version, out_of_date FROM pgentity.stored_vectors ORDER BY 1"


def train(db, seed, connection=None, dimensions=32):
    """A different sample gives different weights."""
    options = json.dumps({"spelling": 1, "dimensions": dimensions, "sample_rows": 100, "seed": seed})
    return (connection or db.connection).execute(TRAIN, [options]).fetchone()[0]


def kept(db):
    return [version for (version,) in db.rows("SELECT version FROM pgentity.model_versions ORDER BY 1")]


def embeds_with(db):
    """The versions whose vector `embed` gives for the bare name."""
    query = """SELECT version FROM pgentity.model_versions, (SELECT string_agg(name, ' ') AS text FROM a) it
               WHERE embed(text, 'e')::text = embed(text, 'e@' || version)::text ORDER BY 1"""
    return [version for (version,) in db.rows(query)]


def is_embedded_with(db, table, reference):
    query = f"SELECT max(embedding <=> embed(ARRAY[name, notes], %s)) FROM (TABLE {table} LIMIT 3) t"
    return db.value(query, reference) < 1e-6


def in_background(db, pool, work, *arguments):
    """Returns once the work is waiting for a lock."""
    future = pool.submit(work, *arguments)
    eventually(lambda: future.done() or db.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
    return future


@pytest.fixture
def db(db):
    load_catalogues(db, 60)
    train(db, 1)
    return db


@pytest.fixture
def retrained(db):
    """Both tables are on version 1, and version 2 is in use."""
    db.execute("SELECT embed_table('a', 'e'), embed_table('b', 'e')")
    train(db, 2)
    return db


@given(st.text(min_size=1), st.integers(0))
def test_a_reference_splits_into_its_name_and_version(name, version):
    assert split(f"{name}@{version}") == (name, str(version))
    assert split(f"{name}@x") == (f"{name}@x", None)


def test_pin_and_roll_back(db):
    in_use = "SELECT version, pinned FROM pgentity.models"
    assert (train(db, 2), embeds_with(db)) == (2, [2])
    assert (db.value("SELECT roll_back_model('e')"), embeds_with(db)) == (1, [1])
    assert "no version before 1" in str(db.error("SELECT roll_back_model('e')"))
    assert (train(db, 3), db.rows(in_use)) == (3, [(3, False)])
    assert db.value("SELECT pin_model('e@2')") == 2
    assert (train(db, 4), db.rows(in_use), embeds_with(db)) == (4, [(2, True)], [2])
    assert "pinned to version 2" in db.notices[-1]
    assert (db.value("SELECT unpin_model('e')"), db.rows(in_use)) == (4, [(4, False)])
    db.execute("SELECT roll_back_model('e@2'), drop_model('e@4')")
    assert (train(db, 5), kept(db)) == (5, [2, 3, 5])


def test_changes_to_a_pinned_linker_add_up(full):
    def run(call):
        return full.value(Call(call).sql)

    def add(entity, linker="{linker}"):
        """Returns the entities that the new version has."""
        full.execute(f"CREATE TABLE {entity} AS SELECT '{entity}' AS id, '{entity}' AS title")
        made = run(f"extend_linker({linker}, '{entity}')")
        full.execute("SELECT embed_entities(%s, 'listed')", f"{made['name']}@{made['version']}")
        found = {
            entity for (entity,) in full.rows("SELECT entity_id FROM listed WHERE entity_id ^@ 'added_'")
        }
        full.execute("DROP TABLE listed")
        return found

    assert add("added_a") == {"added_a"}
    # What was made before the pin stays out.
    assert run("pin_model({first_linker})") == 1
    assert add("added_b") == {"added_b"}
    assert add("added_c") == {"added_b", "added_c"}
    assert add("added_d", "{first_linker}") == {"added_d"}
    assert add("added_e") == {"added_d", "added_e"}
    assert full.value("SELECT version FROM pgentity.models WHERE kind = 'linker'") == 1


@settings(max_examples=6)
@given(
    st.lists(st.sampled_from(["train", "train", "embed", "pin", "unpin", "back"]), min_size=8, max_size=14)
)
def test_no_history_parts_embed_from_the_stored_column_or_keeps_too_much(db, steps):
    calls = {"embed": "embed_table('a', 'e')", "pin": "pin_model('e')", "unpin": "unpin_model('e')"}
    with db.connection.transaction(force_rollback=True):
        db.execute("SELECT embed_table('a', 'e')")
        for seed, step in enumerate(steps, 2):
            if step == "train":
                train(db, seed)
            elif step in calls:
                db.execute(f"SELECT {calls[step]}")
            elif db.value("SELECT version FROM pgentity.models") > kept(db)[0]:
                db.execute("SELECT roll_back_model('e')")
            assert is_embedded_with(db, "a", "e")
            assert len(kept(db)) <= KEPT_VERSIONS + 2


def test_embed_stays_until_the_columns_are_embedded_again(retrained):
    db = retrained
    assert (embeds_with(db), db.rows(STORED)) == ([1], [("a", 1, True), ("b", 1, True)])
    assert db.value("SELECT embed_table('a', 'e')") == 60
    assert db.notices[-1] == "not yet embedded with e@2: public.b.embedding is on version 1"
    error = db.error("SELECT embed('x', 'e')")
    assert (
        error.sqlstate,
        "b.embedding is on version 1, public.a.embedding is on version 2" in str(error),
    ) == (
        "55000",
        True,
    )
    assert is_embedded_with(db, "a", "e@2") and is_embedded_with(db, "b", "e@1")
    db.execute("""
        SELECT CASE kind WHEN 'embedder' THEN embed_table(relation, model, column_name)
                         ELSE embed_entities(model, relation::text) END
        FROM pgentity.stored_vectors WHERE model = 'e' AND out_of_date AND readable""")
    assert (embeds_with(db), db.rows(STORED)) == ([2], [("a", 2, False), ("b", 2, False)])
    db.execute("SELECT roll_back_model('e')")
    assert embeds_with(db) == [2]


def test_equal_weights_are_not_out_of_date(db):
    db.execute("SELECT embed_table('a', 'e')")
    assert (train(db, 1), db.rows(STORED)) == (2, [("a", 2, False)])
    assert db.value("SELECT embed_table('a', 'e')") == 0


def test_blocking_never_mixes_versions(retrained):
    db, pairs = (
        retrained,
        "SELECT left_id, right_id, round(score::numeric, 4) FROM block_tables(%s, %s, 2, %s)",
    )
    old, new = db.rows(pairs, "a", "b", "e@1"), db.rows(pairs, "a", "b", "e@2")
    assert db.rows(pairs, "a", "b", "vector") == old != new
    db.execute("""
        SELECT embed_table('a', 'e'); CREATE TABLE copied AS TABLE b;
        CREATE VIEW half AS SELECT * FROM a WHERE id < 9 UNION ALL SELECT * FROM b WHERE id >= 9""")
    assert db.rows(pairs, "a", "b", "e") == new
    for tables in (("a", "b"), ("a", "copied"), ("half", "half")):
        assert db.error(pairs, *tables, "lexical+vector").sqlstate == "55000"
    db.execute("ALTER TABLE b DROP embedding_stamp CASCADE")
    assert "different models or versions" in str(db.error(pairs, "a", "b", "vector"))


def test_compare_neighbours_gives_the_difference(retrained):
    pairs = "SELECT left_id, right_id FROM block_tables('a', 'b', 3, %s)"
    old, new = (set(retrained.rows(pairs, version)) for version in ("e@1", "e@2"))
    rows = retrained.rows("SELECT * FROM compare_neighbours('a', 'b', 'e@1', 'e', 3)")
    assert {row[:2] for row in rows if row[3]} == old - new != set()
    assert {row[:2] for row in rows if row[5]} == new - old
    assert retrained.rows("SELECT * FROM compare_neighbours('a', 'b', 'e@2', 'e', 3)") == []


def test_stale_vectors_lists_rows_and_reasons(db):
    db.execute(
        "SELECT embed_table('a', 'e'); UPDATE a SET name = 'x' WHERE id = 1; INSERT INTO a VALUES (99)"
    )
    with db.connection.transaction():
        db.execute("SET TRANSACTION READ ONLY")
        assert sorted(db.rows("SELECT * FROM stale_vectors('a')")) == [("1", "changed"), ("99", "missing")]
    train(db, 2)
    assert db.value("SELECT count(*) FROM stale_vectors('a') WHERE reason = 'other version'") == 60
    db.execute("SELECT embed_table('a', 'e')")
    assert db.rows("SELECT * FROM stale_vectors('a')") == []


def test_columns_are_followed_through_renames_rebuilds_and_drops(retrained):
    db = retrained
    db.execute("""
        ALTER TABLE b RENAME TO backup; COMMENT ON COLUMN a.embedding IS 'In my own words';
        CREATE TABLE b AS SELECT id, name, notes FROM backup; SELECT embed_table('b', 'e')""")
    assert db.rows(STORED) == [("a", 1, True), ("b", 1, True), ("backup", 1, True)]
    assert is_embedded_with(db, "b", "e@1")
    db.execute("DROP TABLE backup; ALTER TABLE b DROP embedding")
    assert embeds_with(db) == [1]
    db.execute("ALTER TABLE a DROP embedding")
    assert (embeds_with(db), db.rows(STORED)) == ([2], [])


def test_vectors_of_a_dropped_model_are_not_mistaken_for_its_namesakes(retrained):
    db = retrained
    db.execute("SELECT drop_model('e')")
    assert db.rows(STORED) == [("a", None, True), ("b", None, True)]
    assert train(db, 3) == 1
    assert "a dropped version" in str(db.error("SELECT embed('x', 'e')"))
    db.execute("SELECT embed_table('a', 'e'), embed_table('b', 'e')")
    assert is_embedded_with(db, "a", "e")


def test_what_nothing_uses_is_pruned(retrained):
    db = retrained
    db.execute("SELECT pin_model('e')")
    assert ([train(db, seed) for seed in range(3, 7)][-1], kept(db)) == (6, [1, 2, 4, 5, 6])
    db.execute("SELECT unpin_model('e'), embed_table('a', 'e'), embed_table('b', 'e')")
    assert (train(db, 7), kept(db)) == (7, [5, 6, 7])
    assert db.value("SELECT count(DISTINCT version) FROM pgentity.stored_chunk") == 3


def test_a_grantees_columns_are_their_own_affair(db):
    owner, grantee, reader = db.role(), db.role(), db.role()
    db.execute(f"""
        SELECT drop_model('e'); ALTER TABLE a OWNER TO {owner}; ALTER TABLE b OWNER TO {owner};
        CREATE TABLE theirs AS TABLE b; ALTER TABLE theirs OWNER TO {grantee}; SET ROLE {owner}""")
    train(db, 1)
    db.execute(f"""
        SELECT grant_model('e', 'public'), embed_table('a', 'e'); GRANT SELECT (name) ON a TO PUBLIC;
        SET ROLE {grantee}; SELECT embed_table('theirs', 'e'); SET ROLE {owner}""")
    train(db, 2)
    db.execute("SELECT embed_table('a', 'e')")
    assert ([train(db, seed) for seed in range(3, 7)][-1], kept(db), embeds_with(db)) == (
        6,
        [1, 2, 4, 5, 6],
        [2],
    )
    db.execute(f"SET ROLE {reader}")
    assert embeds_with(db) == [2]
    db.execute(f"SET ROLE {grantee}")
    assert embeds_with(db) == [1]
    for call in ("pin_model('e@1')", "unpin_model('e')", "roll_back_model('e')", "drop_model('e@4')"):
        assert db.error(f"SELECT {call}").sqlstate == "42501"
    assert db.execute("DELETE FROM pgentity.own_choice").rowcount == 0
    db.execute(f"SET ROLE {owner}; SELECT revoke_model('e', 'public'); SET ROLE {grantee}")
    assert db.rows("TABLE pgentity.model_versions") == db.rows(STORED) == []
    assert db.error("SELECT embed('x', 'e@1')").sqlstate == "42501"


def test_another_connections_temporary_table_has_no_say(db):
    with db.connect() as other:
        other.execute("CREATE TEMP TABLE c AS TABLE a; SELECT embed_table('c', 'e')")
        assert (train(db, 2), embeds_with(db)) == (2, [2])


def test_a_column_is_never_left_half_moved(retrained):
    db, role = retrained, retrained.role()
    db.execute(f"""
        SELECT grant_model('e', '{role}'); GRANT SELECT, UPDATE ON a TO {role}; SET ROLE {role};
        UPDATE a SET name = 'changed' WHERE id = 1""")
    assert (db.value("SELECT embed_table('a', 'e')"), is_embedded_with(db, "a", "e@1")) == (1, True)
    assert db.error("SELECT embed_table('a', 'e@2')").sqlstate == "42501"
    db.execute(f"""
        RESET ROLE; ALTER TABLE a OWNER TO {role}; CREATE POLICY few ON a USING (id < 5);
        ALTER TABLE a ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; SET ROLE {role}""")
    assert db.value("SELECT embed_table('a', 'e')") == 0
    assert db.error("SELECT embed_table('a', 'e@2')").sqlstate == "42501"
    db.execute("""
        RESET ROLE; CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER frozen BEFORE UPDATE ON b FOR EACH ROW WHEN (OLD.id = 3) EXECUTE FUNCTION skip()""")
    assert "would keep vectors of another version" in str(db.error("SELECT embed_table('b', 'e')"))
    db.execute("SET default_transaction_isolation = 'repeatable read'")
    assert db.error("SELECT embed_table('a', 'e')").sqlstate == "25000"
    assert db.rows(STORED) == [("a", 1, True), ("b", 1, True)]


def test_a_row_that_is_updated_during_a_move_loses_its_old_vector(retrained):
    db = retrained
    with db.connect() as other, ThreadPoolExecutor() as pool:
        with db.connection.transaction():
            db.execute("UPDATE a SET name = 'changed' WHERE id = 1")
            moving = in_background(db, pool, other.execute, "SELECT embed_table('a', 'e')")
        assert moving.result().fetchone() == (59,)
    assert db.rows("SELECT id FROM a WHERE embedding IS NULL") == [(1,)]


def test_concurrent_trainings_take_turns_and_spare_a_version_that_is_being_stored(db):
    with db.connect() as other, ThreadPoolExecutor() as pool:
        with db.connection.transaction():
            assert train(db, 2) == 2
            second = in_background(db, pool, train, db, 3, other)
        assert second.result() == 3
        with other.transaction():
            other.execute("CREATE TABLE c AS TABLE a; SELECT embed_table('c', 'e@1')")
            assert (train(db, 4), kept(db)) == (4, [1, 2, 3, 4])
        other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
        train(db, 5)
        with pytest.raises(Exception, match="could not serialize"):
            train(db, 6, other)
    assert kept(db) == [1, 3, 4, 5]


def test_a_dump_keeps_versions_pins_and_columns(retrained, new_database, server):
    retrained.execute("SELECT pin_model('e')")
    train(retrained, 3)
    restored = new_database(extension=False)
    dump = subprocess.check_output([server.program("pg_dump"), retrained.dsn])
    subprocess.run([server.program("psql"), "-qv", "ON_ERROR_STOP=1", restored.dsn], input=dump, check=True)
    for query in ("TABLE pgentity.model_versions ORDER BY version", STORED, "SELECT embed('x y', 'e')"):
        assert restored.rows(query) == retrained.rows(query)
    assert (train(restored, 4), restored.value("SELECT version FROM pgentity.models")) == (4, 2)
    assert restored.value("SELECT embed_table('a', 'e@1')") == 0
    restored.execute("DROP EXTENSION pgentity")
    assert restored.value("SELECT count(embedding) FROM a") == 60


def test_a_block_index_keeps_no_history(db):
    db.execute("SELECT drop_model('e'), create_block_index('i', 'a'), create_block_index('i', 'b')")
    assert kept(db) == [2]
    assert "no earlier versions" in str(db.error("SELECT pin_model('i')"))


def test_bad_references_are_named(db):
    db.execute("""COMMENT ON COLUMN a.name IS 'Kept by pgentity''s embed_table. {"model": "\\u0000'""")
    assert embeds_with(db) == [1]
    for call, cause in {
        "embed('x', 'e@9')": "has no version 9",
        "embed('x', 'e@99999999999999999999')": "has no version",
        "block_tables('a', 'b', 1, 'lexical+e@9')": "has no version 9",
        "pin_model('missing@1')": "does not exist",
        "roll_back_model(NULL)": "does not exist",
        "train_embedder('e@2', '{a}', 'sif')": "names a version",
        "grant_model('e@1', 'public')": "every version",
        "stale_vectors('a')": "keeps no column",
    }.items():
        error = db.error(f"SELECT {call}")
        assert (error.sqlstate[:2], cause in str(error)) == ("22", True), call
    assert db.error("SELECT drop_model('e@1')").sqlstate == "55006"
