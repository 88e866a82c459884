"""The model store: private to an owner, transactional, and dumped."""

import subprocess

import pytest

from invented import load_firms
from workload import damaged_chunks

TRAIN = "SELECT train_embedder(%s, '{a}', 'sif')"
USE = "SELECT embed('acme', %s)::text"


@pytest.fixture
def owner(db):
    load_firms(db, 40)
    role = db.role()
    db.execute(f"GRANT SELECT ON a TO PUBLIC; SET ROLE {role}")
    db.execute(TRAIN, "mine")
    return role


def new_role(db):
    db.execute("RESET ROLE")
    return db.role()


def test_a_model_is_private_until_granted(db, owner):
    vector, other = db.value(USE, "mine"), new_role(db)
    db.execute(f"SET ROLE {other}")
    assert db.rows("TABLE pgentity.models") == db.rows("TABLE pgentity.usable_chunk") == []
    for query in (USE, TRAIN, "SELECT drop_model(%s)", f"SELECT grant_model(%s, '{other}')"):
        assert db.error(query, "mine").sqlstate == "42501"
    assert db.rows("TABLE pgentity.stored_chunk") == db.rows("TABLE pgentity.stored_piece") == []
    db.execute(f"SET ROLE {owner}; SELECT grant_model('mine', '{other}'); SET ROLE {other}")
    assert db.value(USE, "mine") == vector
    assert db.rows("SELECT name, owner FROM pgentity.models") == [("mine", owner)]
    assert db.error("SELECT drop_model('mine')").sqlstate == "42501"
    db.execute(f"SET ROLE {owner}; SELECT revoke_model('mine', '{other}'); SET ROLE {other}")
    assert db.error(USE, "mine").sqlstate == "42501"


def test_training_is_versioned_and_rolls_back(db, owner):
    with db.connection.transaction(force_rollback=True):
        db.execute(TRAIN, "mine")
        db.execute(TRAIN, 'it\'s; "odd"')
        assert db.rows("SELECT version FROM pgentity.models ORDER BY name") == [(1,), (2,)]
    assert db.rows("SELECT name, version FROM pgentity.models") == [("mine", 1)]
    db.execute("SELECT drop_model('mine'); RESET ROLE")
    assert db.rows("TABLE pgentity.stored_chunk") == db.rows("TABLE pgentity.stored_piece") == []
    assert "does not exist" in str(db.error(USE, "mine"))


def test_a_damaged_model_is_an_error(db, owner):
    db.value(USE, "mine")
    db.execute("RESET ROLE")
    db.execute(damaged_chunks("'x' || data"))
    assert db.error(USE, "mine").sqlstate == "XX001"


def test_a_dump_keeps_models_and_who_may_use_them(db, owner, new_database, server):
    vector, stranger = db.value(USE, "mine"), new_role(db)
    restored = new_database(extension=False)
    dump = subprocess.check_output([server.program("pg_dump"), "--format=custom", db.dsn])
    subprocess.run(
        [server.program("pg_restore"), "--exit-on-error", "--dbname", restored.dsn], input=dump, check=True
    )
    restored.execute(f"SET ROLE {owner}")
    assert restored.value(USE, "mine") == vector
    restored.execute(f"SET ROLE {stranger}")
    assert restored.error(USE, "mine").sqlstate == "42501"
    restored.execute("RESET ROLE; DROP EXTENSION pgentity")
    assert restored.value("SELECT to_regnamespace('pgentity')") is None
