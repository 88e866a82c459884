"""Real PostgreSQL servers, started once for a run. PGENTITY_TEST_POSTGRES picks the major version."""

import os

import pytest
from hypothesis import HealthCheck, settings

import workload
from servers import Database, running_server

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
# Many more examples, and new ones each time: pytest --hypothesis-profile fuzz tests/runtime/test_parsers.py
settings.register_profile("fuzz", settings.get_profile("seeded"), derandomize=False, max_examples=1000)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server():
    with running_server(int(os.environ.get("PGENTITY_TEST_POSTGRES", 18))) as started:
        yield started


@pytest.fixture
def new_database(server):
    """Makes databases with the extension created, and drops them and their roles after the test."""
    made = []

    def make(**options):
        made.append(Database.create(server, **options))
        return made[-1]

    yield make
    for database in reversed(made):
        database.drop()


@pytest.fixture
def db(new_database):
    return new_database()


@pytest.fixture(scope="session")
def stocked(server):
    """The database of `workload`, to be copied, with what each call gives in it."""
    db = Database.create(server)
    db.owner, db.analyst = db.role(), db.role()
    workload.build(db, db.owner, db.analyst)
    db.execute(f"SET ROLE {db.owner}")
    db.expected = workload.results(db.connection, workload.CALLS)
    db.connection.close()
    return db


@pytest.fixture
def full(stocked, new_database):
    """A copy of it."""
    db = new_database(template=stocked.name)
    db.owner, db.analyst = stocked.owner, stocked.analyst
    db.expected = lambda calls: {call.template: stocked.expected[call.template] for call in calls}
    return db
