"""An ordinary role can do nothing through pgentity that it could not do in SQL."""

import json
from itertools import product

import psycopg
import pytest

import workload
from workload import CALLS, KEY, MODELS, NAME, ODD, OPEN_CALLS, TABLES, Call, identifier, results, table


def refusal(db, call):
    with db.connection.transaction(force_rollback=True):
        return db.error(call.sql)


def test_a_grantee_gets_what_the_owner_gets_and_no_name_breaks_out(full):
    full.execute(f"SET ROLE {full.analyst}")
    found = results(full.connection, OPEN_CALLS)
    assert found == full.expected(OPEN_CALLS)
    assert [call for call, rows in found.items() if not rows and "compare_links" not in call] == []
    assert full.value("SELECT to_regclass('canary') IS NOT NULL")


def test_a_revoked_table_or_model_is_refused_though_every_cache_is_warm(full):
    full.execute(f"SET ROLE {full.analyst}")
    results(full.connection, workload.QUERIES)
    with full.connect() as admin:
        for name in (*TABLES, *MODELS):
            if name in MODELS:
                admin.execute("SELECT revoke_model(%s, %s)", [name + ODD, full.analyst])
            else:
                admin.execute(f"REVOKE SELECT ON {table(name)} FROM {full.analyst}")
            for call in (
                call for call in OPEN_CALLS if call.names([name]) or (name == "b" and call.names(["index"]))
            ):
                assert refusal(full, call).sqlstate == "42501", (name, call)
            if name in MODELS:
                admin.execute("SELECT grant_model(%s, %s)", [name + ODD, full.analyst])
            else:
                admin.execute(f"GRANT SELECT ON {table(name)} TO {full.analyst}")


def test_a_grantee_cannot_change_what_is_the_owners(full):
    before = workload.state(full)
    full.execute(f"SET ROLE {full.analyst}")
    overwrites = [
        Call(call.template.replace("{new_model}", f"{{{model}}}"))
        for call in CALLS
        for function, model in (("train_embedder", "embedder"), ("train_linker", "linker"))
        if call.function == function
    ]
    overwrites += map(Call, ("block_into({pairs}, {a}, {b})", "embed_entities({linker}, {entity_vectors})"))
    for call in [*overwrites, *(call for call in CALLS if call.for_owner)]:
        assert full.error(call.sql).sqlstate == "42501", call
    for view in ("own_model", "own_choice"):
        assert full.execute(f"DELETE FROM pgentity.{view}").rowcount == 0
    full.execute("RESET ROLE")
    assert workload.state(full) == before


def test_rows_that_a_policy_hides_count_as_deleted(full):
    workload.filter_rows(full, "n % 3 > 0")
    full.execute(f"SET ROLE {full.analyst}")
    filtered = results(full.connection, OPEN_CALLS)
    full.execute("RESET ROLE")
    workload.delete_a_third(full)
    full.execute(f"SET ROLE {full.owner}")
    assert filtered == results(full.connection, OPEN_CALLS) != full.expected(OPEN_CALLS)


def test_a_column_that_is_not_granted_counts_as_dropped(full):
    calls = [call for call in OPEN_CALLS if call.names(["a"]) and "town" not in call.sql]
    full.execute(f"REVOKE SELECT ON {table('a')} FROM {full.analyst}")
    full.execute(f"GRANT SELECT ({identifier(KEY)}, {identifier(NAME)}) ON {table('a')} TO {full.analyst}")
    full.execute(f"SET ROLE {full.analyst}")
    limited = results(full.connection, calls)
    for call in (call for call in OPEN_CALLS if call.names(["a"]) and call not in calls):
        assert refusal(full, call).sqlstate == "42501", call
    full.execute(f"SET ROLE {full.owner}; ALTER TABLE {table('a')} DROP town")
    assert limited == results(full.connection, calls) != full.expected(calls)


def test_another_database_cannot_reach_a_warm_model(full, new_database):
    use = Call("embed({record}, {embedder})")
    theirs, other = use.run(full.connection), new_database()
    assert "does not exist" in str(other.error(use.sql))
    other.execute("CREATE TABLE a AS SELECT n AS id, 'firm ' || n AS name FROM generate_series(1, 30) n")
    other.execute(Call("train_embedder({embedder}, '{{a}}', 'sif')").sql)
    assert use.run(other.connection) != theirs
    # Even a superuser's copy of the digest gets nothing without the model's own bytes.
    digest = full.value("SELECT digest FROM pgentity.usable_model WHERE kind = 'embedder' AND in_use")
    other.execute("UPDATE pgentity.stored_model SET digest = %s", digest)
    assert other.error(use.sql).sqlstate == "XX001"


def test_no_role_can_write_a_model_of_its_own_making(full):
    writable = """SELECT c.relname FROM pg_class c WHERE c.relnamespace = 'pgentity'::regnamespace
                  AND c.relkind IN ('r', 'v') AND has_any_column_privilege(%s, c.oid, 'INSERT, UPDATE')"""
    dumped = ["choice", "chunk", "index_change", "index_delta", "index_table", "model"]
    assert sorted(name for (name,) in full.rows(writable, full.owner)) == [
        *dumped,
        "model_claim",
        "own_choice",
    ]
    stored = full.rows("SELECT polrelid::regclass::text FROM pg_policy")
    full.execute(f"GRANT pg_write_all_data TO {(writer := full.role())}")
    for role in (full.owner, writer):
        full.execute(f"SET ROLE {role}")
        for name in [*(f"pgentity.{name}" for name in dumped), *(name for (name,) in stored)]:
            assert full.error(f"INSERT INTO {name} DEFAULT VALUES").sqlstate == "42501", name
    assert [full.execute(f"DELETE FROM {name}").rowcount for (name,) in stored] == [0] * 7


def test_a_role_can_be_kept_out_altogether(full):
    full.execute(
        f"REVOKE USAGE ON SCHEMA pgentity FROM PUBLIC; GRANT USAGE ON SCHEMA pgentity TO {full.owner}"
    )
    full.execute(f"SET ROLE {full.owner}")
    assert results(full.connection, CALLS[:1]) == full.expected(CALLS[:1])
    full.execute(f"SET ROLE {full.analyst}")
    with full.connect() as cold:
        cold.execute(f"SET ROLE {full.analyst}")
        for connection, call in product((full.connection, cold), OPEN_CALLS):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                call.run(connection)


def shadow(db, operators):
    """Puts a trap ahead of PostgreSQL's own functions, types and catalogues, or else of its operators."""
    db.execute("CREATE SCHEMA trap; GRANT USAGE ON SCHEMA trap TO PUBLIC; SET check_function_bodies = off")
    sprung = "LANGUAGE plpgsql AS 'BEGIN RAISE ''a trap was sprung''; END'"
    plain = "NOT EXISTS (SELECT FROM pg_type WHERE oid = ANY ({} || {}) AND typtype = 'p')"
    queries = [
        f"""SELECT format($$CREATE FUNCTION trap.o%1$s(%2$s, %3$s) RETURNS %4$s {sprung};
                   CREATE OPERATOR trap.%5$s (LEFTARG = %2$s, RIGHTARG = %3$s, FUNCTION = trap.o%1$s)$$,
                   oid, oprleft::regtype, oprright::regtype, oprresult::regtype, oprname)
            FROM pg_operator WHERE oprkind = 'b' AND oid < 16384
            AND {plain.format("ARRAY[oprleft, oprright]", "oprresult")}"""
    ]
    if not operators:
        queries = [
            f"""SELECT format($$CREATE FUNCTION trap.%I(%s) RETURNS %s {sprung}$$,
                              proname, oidvectortypes(proargtypes), prorettype::regtype)
                FROM pg_proc WHERE oid < 16384 AND {plain.format("proargtypes::oid[]", "prorettype")}""",
            """SELECT format('CREATE TABLE trap.%I ()', typname) FROM pg_type
               WHERE typnamespace = 'pg_catalog'::regnamespace AND typcategory <> 'A'""",
        ]
    db.execute(";".join(statement for query in queries for (statement,) in db.rows(query)))
    db.execute("SET search_path = trap, pg_catalog")


def test_a_search_path_full_of_traps_changes_nothing(full):
    shadow(full, operators=False)
    full.execute(f"SET ROLE {full.owner}")
    assert results(full.connection, CALLS) == full.expected(CALLS)


def test_a_callers_operators_neither_sway_a_check_nor_see_hidden_keys(full):
    shadow(full, operators=True)
    full.execute(f"SET ROLE {full.owner}")
    assert results(full.connection, CALLS) == full.expected(CALLS)
    assert full.error("SELECT pgentity.configure('threads', 1)").sqlstate == "42501"


def test_triggers_on_a_target_keep_the_callers_search_path(full):
    workload.filter_rows(full, "true")
    full.execute("""CREATE FUNCTION noted() RETURNS trigger LANGUAGE plpgsql
                    AS $$BEGIN RAISE NOTICE 'noted %', helper(1); RETURN NULL; END$$""")
    for name, call in (
        ("pairs", "block_into({pairs}, {a}, {b})"),
        ("b", "embed_table({b}, {embedder}, {vector})"),
        ("entity_vectors", "embed_entities({linker}, {entity_vectors})"),
    ):
        full.execute(f"CREATE TRIGGER t AFTER INSERT OR UPDATE ON {table(name)} EXECUTE FUNCTION noted()")
        full.notices.clear()
        full.execute(Call(call).sql)
        assert "noted t" in full.notices


@pytest.mark.parametrize(
    ("call", "option"),
    [
        ("train_linker({new_model}, {entities}, options => '@')", "encoder"),
        ("train_embedder({new_model}, ARRAY[{a}]::regclass[], 'sbert', options => '@')", "model"),
        ("train_embedder({new_model}, ARRAY[{a}]::regclass[], 'sif', options => '@')", "word_vectors"),
        ("block_tables({a}, {b}, 1, 'sif', options => '@')", "word_vectors"),
        ("block_tables({a}, {b}, options => '@')", "ranker"),
        ("block_tables({a}, {b}, options => '@')", "index"),
    ],
)
def test_no_option_takes_a_path_a_host_or_code(full, tmp_path, call, option):
    full.execute(f"SET ROLE {full.analyst}")
    for name, value in [
        *((option, path) for path in (str(tmp_path), "../..", "someone/model", ODD)),
        (ODD, 1),
    ]:
        options = workload.literal(json.dumps({name: value}))
        assert full.error(Call(call).sql.replace("'@'", options)).sqlstate == "22023"


def test_a_setting_of_the_connection_and_a_direct_call_get_no_further(full):
    call = Call("block_tables({a}, {b}, 3)")
    usual = call.run(full.connection)
    full.execute(f"SET ROLE {full.analyst}; SET pgentity.ranker = '/nowhere'; SET pgentity.max_k = 1")
    assert call.run(full.connection) == usual
    for function in ("os.system", "load", "../settings"):
        assert full.error("SELECT pgentity.write(%s, '{}')", function).sqlstate == "22023"
    setting = json.dumps({"name": "threads", "value": "1"})
    assert full.error("SELECT * FROM pgentity.read('configure', %s)", setting).sqlstate == "42501"


@pytest.mark.parametrize(
    "damage",
    [
        workload.damaged_chunks("overlay(data PLACING 'junk' FROM least(200, length(data)))"),
        "DELETE FROM pgentity.stored_chunk",
        "UPDATE pgentity.stored_model SET digest = $$'); DROP TABLE canary; --$$",
        # Bytes that their digest vouches for, and that are still no model.
        f"""DELETE FROM pgentity.stored_chunk WHERE position > 0;
           {workload.damaged_chunks("substr(data, 1, 999)")};
           UPDATE pgentity.stored_model m SET digest = encode(sha256(c.hash), 'hex')
           FROM pgentity.stored_chunk c WHERE (c.name, c.version) = (m.name, m.version)""",
    ],
)
def test_a_damaged_model_is_an_error_and_can_be_dropped(full, damage):
    full.execute(damage)
    for call in (call for call in CALLS if call.names(MODELS) and call.uses_engine):
        # With another digest, a model is no longer the one that made the stored vectors.
        assert refusal(full, call).sqlstate in ("XX001", "55000"), call
    for name in MODELS:
        full.execute("SELECT drop_model(%s)", name + ODD)
    assert full.rows("TABLE pgentity.stored_model") == []


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE pgentity.stored_model SET summary = '{}'",
        """UPDATE pgentity.stored_piece SET data = 'junk' WHERE blob IN (SELECT blob
           FROM pgentity.stored_delta)""",
    ],
)
def test_a_damaged_summary_or_delta_is_an_error_too(full, damage):
    # Under a new name, which no worker has cached.
    full.execute(f"""{damage}; UPDATE pgentity.stored_piece SET blob = md5(blob::text)::uuid
                               WHERE blob IN (SELECT blob FROM pgentity.stored_delta);
                     UPDATE pgentity.stored_delta SET blob = md5(blob::text)::uuid""")
    assert refusal(full, Call("block_lookup({index}, {record})")).sqlstate == "XX001"
