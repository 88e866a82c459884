"""Calls belong to their transactions, as any statement does."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import workload
from servers import eventually
from workload import CALLS, OPEN_CALLS, TABLES, Call

TRAIN = Call("train_embedder({new_model}, ARRAY[{a}]::regclass[], 'sif')")
WAITING = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"


def test_every_write_rolls_back_with_its_savepoint(full):
    before = workload.state(full)
    with full.connection.transaction():
        for call in (it for it in CALLS if it.wrote):
            call.run(full.connection)
    assert workload.state(full) == before


def test_all_the_tables_of_a_call_are_read_from_one_snapshot(full):
    """A policy holds the call at its first row, while another connection deletes from every table."""
    workload.filter_rows(full, "pg_advisory_xact_lock_shared(1) IS NOT NULL")
    for name in TABLES:
        full.execute(f"CREATE TABLE saved_{name} AS TABLE {workload.table(name)}")
    with full.connect() as connection, ThreadPoolExecutor(1) as thread:
        connection.execute(f"SET ROLE {full.analyst}")
        for call in (it for it in OPEN_CALLS if len(it.names(TABLES)) > 1):
            undisturbed = call.run(connection)
            full.execute("SELECT pg_advisory_lock(1)")
            running = thread.submit(call.run, connection)
            eventually(lambda: full.rows(WAITING))
            workload.delete_a_third(full)
            full.execute("SELECT pg_advisory_unlock(1)")
            assert running.result(120) == undisturbed
            # Under row security, an index learns its scores again.
            assert call.names(["index"]) or {call.template: undisturbed} == full.expected([call])
            for name in TABLES:
                target = workload.table(name)
                full.execute(f"DELETE FROM {target}; INSERT INTO {target} TABLE saved_{name}")


@pytest.mark.parametrize(
    ("first_ends", "isolation", "versions"),
    [
        ("COMMIT", "READ COMMITTED", [1, 2]),
        ("ROLLBACK", "READ COMMITTED", [1]),
        ("COMMIT", "REPEATABLE READ", [1]),
    ],
)
def test_two_trainings_of_one_name_take_turns(full, first_ends, isolation, versions):
    with full.connect() as first, full.connect() as second, ThreadPoolExecutor(1) as thread:
        first.execute(f"BEGIN; {TRAIN.sql}")
        second.execute(f"SET default_transaction_isolation = '{isolation}'")
        running = thread.submit(second.execute, TRAIN.sql)
        eventually(lambda: full.rows(WAITING))
        first.execute(first_ends)
        failure = running.exception(60)
    # An older snapshot cannot follow the other's work, and is told to try again.
    assert isinstance(failure, psycopg.errors.SerializationFailure if "REP" in isolation else type(None)), (
        failure
    )
    stored = "SELECT version, whole FROM pgentity.usable_model WHERE name ^@ 'new_model' ORDER BY 1"
    assert full.rows(stored) == [(version, True) for version in versions]


def test_a_new_name_goes_to_the_role_that_trains_it_first(full):
    with full.connect() as first, full.connect() as second, ThreadPoolExecutor(1) as thread:
        first.execute(f"SET ROLE {full.owner}; BEGIN; {TRAIN.sql}")
        running = thread.submit(second.execute, f"SET ROLE {full.analyst}; {TRAIN.sql}")
        eventually(lambda: full.rows(WAITING))
        first.execute("COMMIT")
        assert running.exception(60).sqlstate == "42501"
