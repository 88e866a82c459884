"""What CREATE EXTENSION makes, and the cluster's settings."""

import pytest

from invented import load_firms
from workload import CALLS

MEMBERS = """
SELECT p.proname, p.provolatile, p.proparallel, p.prosecdef, p.proconfig, n.nspname,
       obj_description(p.oid, 'pg_proc')
FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = ('pg_proc'::regclass, p.oid, 'e')
JOIN pg_extension e ON e.oid = d.refobjid AND e.extname = 'pgentity'
"""
WRITERS = {"configure", *(call.function for call in CALLS if call.wrote)}


def test_functions_are_described_and_labelled(db):
    functions = db.rows(MEMBERS)
    # So a new function cannot escape the tests that go through all the calls.
    assert {row[0] for row in functions if row[5] == "public"} == {call.function for call in CALLS}
    for name, volatility, parallel, definer, settings, schema, comment in functions:
        if definer:
            assert (schema, settings[:1]) == ("pgentity", ["search_path=pg_catalog, pg_temp"]), name
        if schema == "public" or name == "configure":
            assert comment, name
            assert (volatility, parallel) == ("v" if name in WRITERS else "s", "u"), name


def test_it_works_from_any_schema_and_drops_cleanly(new_database):
    db = new_database(extension=False)
    db.execute('CREATE SCHEMA "Tools"; CREATE EXTENSION pgentity SCHEMA "Tools" CASCADE')
    load_firms(db, 5)
    db.execute("SET search_path = ''")
    assert db.value("""SELECT count(*) FROM "Tools".block_tables('public.a', 'public.b', 1)""") == 5
    db.execute("DROP EXTENSION pgentity")
    assert db.value("SELECT to_regnamespace('pgentity') IS NULL AND count(*) = 5 FROM public.a")


def test_settings_belong_to_the_cluster(new_database):
    one, other = new_database(), new_database()
    query = "SELECT value FROM pgentity.settings WHERE name = 'workers'"
    one.execute("SELECT pgentity.configure('workers', 4)")
    assert other.value(query) == 4
    other.execute("SELECT pgentity.configure('workers', NULL)")
    assert one.value(query) == 3


def test_settings_are_for_superusers(db):
    db.execute(f"SET ROLE {db.role()}")
    assert db.error("SELECT pgentity.configure('threads', 1)").sqlstate == "42501"
    assert db.error("SELECT * FROM pgentity.read('list_settings', '{}')").sqlstate == "42501"


@pytest.mark.parametrize(
    ("name", "value"),
    [("colour", "red"), ("threads", "0"), ("threads", "x"), ("device", "tpu"), ("ranker", "x")],
)
def test_a_bad_setting_is_refused(db, name, value):
    error = db.error("SELECT pgentity.configure(%s, %s)", name, value)
    assert (error.sqlstate, name in str(error)) == ("22023", True)
