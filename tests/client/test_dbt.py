"""The dbt package, through its integration project. Its tests share one build, and change its rows."""

import json
import os
import random
import shutil
import subprocess
import uuid
from datetime import date
from pathlib import Path

import psycopg
import pytest

from dbt_runner import running_dbt
from invented import firms, misspell
from servers import Database, eventually, running_server

PACKAGE = Path(__file__).parents[2] / "dbt"
EMBEDDER = "firms' $$ \\"
SITES = ["north", 'a, "b" \\ (c)', "", " NULL "]


def load_sources(db):
    left, right = firms(60)
    db.table("invoices", "id int PRIMARY KEY, name text, town text", left)
    db.execute("ALTER TABLE invoices ADD loaded_at timestamptz")
    suppliers = [(uuid.UUID(int=number), *rest) for number, *rest in right]
    db.table("suppliers", "id uuid PRIMARY KEY, name text, town text", suppliers)
    # A fifth of the answers are of rows that do not exist.
    db.table("answers", "left_id int, right_id uuid", [(n, uuid.UUID(int=n)) for n in range(75)])
    db.table(
        "branches",
        'site varchar(20) COLLATE "POSIX", opened date, name text, town text, PRIMARY KEY (opened, site)',
        [(SITES[n % 4], date.fromordinal(730_000 + n // 4), *row[1:]) for n, row in enumerate(left + right)],
    )
    db.table(
        '"It\'s ""odd"" %s \\ $$"',
        '"no, ""1""" numeric(4, 1), "na\'me\\\'); select 1 / 0 -- */ %s {{ 1 / 0 }}" text',
        [(1.5, "Acme Tools"), (2.5, "Acme Tools")],
    )
    db.table("places", "id bigint, title text", [(1, "Leeds"), (2, "Exeter"), (3, "Perth")])
    notes = [(1, "We flew to Perth."), (2, "She moved from Leeds to Exeter."), (3, "It rained in Leeds.")]
    db.table("notes", "id int PRIMARY KEY, body text", notes)
    db.execute("SELECT create_block_index('suppliers', 'suppliers')")


class Project:
    def __init__(self, db, folder, invoke):
        self.db, self.folder, self.invoke = db, folder, invoke

    def attempt(self, *arguments):
        return self.invoke(self.folder, *arguments)

    def dbt(self, *arguments):
        done = self.attempt(*arguments)
        assert done["success"], json.dumps(done, indent=1)
        return done

    def run(self, *arguments):
        """What each model reports."""
        return {name: node["message"] for name, node in self.dbt("run", "-s", *arguments)["nodes"].items()}

    def edit(self, file, old, new):
        path = self.folder / "models" / file
        path.write_text(path.read_text().replace(old, new))

    def rows(self, model):
        return sorted(self.db.rows(f"TABLE marts.{model}"), key=repr)

    def types(self, table):
        query = """SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
                   WHERE attrelid = %s::regclass AND attnum > 0"""
        return dict(self.db.rows(query, table))

    def version(self, model):
        return self.db.value("SELECT version FROM pgentity.models WHERE name = %s", model)


@pytest.fixture(scope="module")
def server():
    """One that can publish."""
    with running_server(int(os.environ.get("PGENTITY_TEST_POSTGRES", 18))) as started:
        with psycopg.connect(started.require_dsn(), autocommit=True) as connection:
            connection.execute("ALTER SYSTEM SET wal_level = logical")
        started.down()
        started.up()
        yield started


@pytest.fixture(scope="module")
def project(server, tmp_path_factory):
    db = Database.create(server)
    load_sources(db)
    role = db.dbt_role = db.role()
    db.execute(f"ALTER ROLE {role} LOGIN; GRANT CREATE ON DATABASE {db.name} TO {role}")
    db.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
    db.execute("SELECT grant_model('suppliers', %s)", role)
    copy = tmp_path_factory.mktemp("repository") / "dbt"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("dbt_packages", "target", "*-lock.yml"))
    with running_dbt(db.connection, role) as invoke:
        project = Project(db, copy / "integration_tests", invoke)
        project.dbt("deps")
        project.compiled = project.dbt("compile", "-s", "clusters", "pairs", "embedded_pairs")
        project.models_after_compile = db.rows("SELECT name FROM pgentity.models")
        project.built = project.dbt("build", "--exclude", "tag:mistake")
        project.first_versions = [project.version(name) for name in (EMBEDDER, "places")]
        yield project
    db.drop()


@pytest.fixture
def db(project):
    return project.db


def test_compile_works_before_anything_is_built_and_trains_nothing(project):
    assert project.compiled["nodes"]["clusters"]["status"] == "success"
    assert project.models_after_compile == [("suppliers",)]


def test_lineage_runs_through_macros_hooks_and_tests(project):
    parents = json.loads((project.folder / "target/manifest.json").read_text())["parent_map"]
    named = {
        node.split(".")[2]: {parent.split(".")[-1] for parent in above} for node, above in parents.items()
    }
    assert named["pairs"] == {"payees", "suppliers"}
    assert named["links"] == {"notes", "places"}
    assert named["kept_entities"] == {"kept_pairs"}
    assert named["reachable_recall"] == {"pairs", "answers"}


def test_models_have_the_rows_and_key_types_of_block_into(project, db):
    db.execute("SELECT block_into('two', 'marts.payees', 'suppliers', 3)")
    db.execute("SELECT dedupe_into('one', 'branches', 2, partition_by => '{town}')")
    alike = dict.fromkeys(("pairs", "pairs_materialized_view", "pairs_by_bare_name"), "two")
    for model, table in (alike | {"duplicates": "one"}).items():
        assert project.types(f"marts.{model}") == project.types(table)
        assert project.rows(model) == sorted(db.rows(f"TABLE {table}"), key=repr) != []
    assert {site for (site,) in db.rows("SELECT left_key_site FROM marts.duplicates")} == set(SITES)
    assert db.value("SELECT DISTINCT collation for (left_key_site) FROM marts.duplicates") == '"POSIX"'
    assert db.value("SELECT count(*) FROM marts.matches WHERE right(supplier::text, 2) = to_hex(payee)") > 40


def test_clusters_and_links_join_their_sources_with_no_cast(project, db):
    joined = """SELECT count(*), count(DISTINCT cluster_id) FROM marts.clusters
                JOIN branches ON (opened, site) = (key_opened, key_site)"""
    assert db.rows(joined) == [(120, 60)]
    assert {"left_id": "integer", "right_id": "uuid"}.items() <= project.types("marts.kept_entities").items()
    titles = """SELECT p.title FROM marts.links l JOIN notes n ON n.id = l.source_id
                JOIN places p ON p.id = l.entity_id WHERE n.id = 1"""
    assert db.rows(titles) == [("Perth",)]


def test_names_and_arguments_stay_text(project):
    assert [(float(a), float(b), score) for a, b, score, _ in project.rows("awkward_pairs")] == [
        (1.5, 2.5, 1)
    ]


def test_the_recall_test_passes_and_fails_with_the_recall(project, db):
    statuses = [project.built["nodes"][test]["status"] for test in ("reachable_recall", "unreachable_recall")]
    assert statuses == ["pass", "warn"]
    assert db.value("SELECT recall FROM marts_dbt_test__audit.unreachable_recall") == 0.8


def test_a_view_warns_and_outlives_a_rebuild_of_its_input(project, db):
    (warning,) = (warning for warning in project.built["warnings"] if "pgentity:" in warning)
    assert "pairs_view" in warning and "every query of it will rerun the whole job" in warning
    project.run("payees", "pairs")
    db.execute("REFRESH MATERIALIZED VIEW marts.pairs_materialized_view")
    assert (
        project.rows("pairs_view") == project.rows("pairs_materialized_view") == project.rows("pairs") != []
    )


def test_mistakes_get_errors_that_name_the_cause(project):
    expected = {
        "ephemeral_input": "source is 'fleeting', which is ephemeral",
        "subquery_input": "pgentity reads whole tables",
        "plain_incremental": "Use materialized='pgentity_incremental'",
        "wrapped_incremental": "one pgentity macro and no other SQL",
        "auto_by_row": "each row may change the scores of the others",
        "no_key": 'has no primary key and no column named "id"',
        "unquoted_hook": "write a training hook in quotes",
        "view_of_itself": "previous=this needs materialized='table'",
    }
    nodes = project.attempt("run", "-s", "tag:mistake")["nodes"]
    for name, words in expected.items():
        assert (nodes[name]["status"], words in nodes[name]["message"]) == ("error", True), nodes[name]


def shake(db, rng, table, new_key):
    """Deletes a row, changes one, and adds one."""
    gone, changed, copied = rng.sample(db.rows(f"SELECT ctid, name, town FROM {table} ORDER BY 2, 3"), 3)
    db.execute(f"DELETE FROM {table} WHERE ctid = %s", gone[0])
    db.execute(f"UPDATE {table} SET name = %s WHERE ctid = %s", misspell(rng, copied[1]), changed[0])
    keys = ", ".join(["%s"] * len(new_key))
    db.execute(f"INSERT INTO {table} VALUES ({keys}, %s, %s)", *new_key, misspell(rng, gone[1]), gone[2])


@pytest.mark.parametrize("side", ["left", "right"])
def test_incremental_models_equal_a_full_refresh(project, db, side):
    rng, models = random.Random(side), ("kept_pairs", "kept_entities", "looked_up", "embedded_pairs")
    before = [project.rows(model) for model in models]
    if side == "left":
        shake(db, rng, "invoices", [rng.randrange(1000, 10**9)])
        shake(db, rng, "branches", [SITES[1], date.fromordinal(rng.randrange(700_000, 720_000))])
    else:
        shake(db, rng, "suppliers", [uuid.UUID(int=rng.getrandbits(128))])
    project.run(*models)
    kept = [project.rows(model) for model in models]
    assert all(old != new for old, new in zip(before, kept, strict=True))
    project.run(*models, "--full-refresh")
    assert kept[:3] == [project.rows(model) for model in models[:3]]
    assert kept[3] == [(*row[:2], pytest.approx(row[2], abs=1e-5), row[3]) for row in project.rows(models[3])]


def test_nothing_runs_or_trains_while_what_is_read_stays_the_same(project, db):
    selected = "path:models/incremental", "path:models/trained", "awkward_pairs"
    project.run(*selected)
    versions = [project.version(name) for name in (EMBEDDER, "places")]
    db.execute("UPDATE invoices SET loaded_at = now(); CLUSTER suppliers USING suppliers_pkey")
    said = project.run(*selected)
    assert {name for name, message in said.items() if message != "UNCHANGED"} == {"embedded_duplicates"}
    assert [project.version(name) for name in (EMBEDDER, "places")] == versions


def test_changed_rows_does_only_those_rows(project, db):
    db.execute("DELETE FROM notes WHERE id = 2; UPDATE notes SET body = 'It rained in Exeter.' WHERE id = 3")
    db.execute("INSERT INTO notes VALUES (4, 'He lives in Leeds.')")
    assert project.run("links") == {"links": "INSERT 0 2"}
    kept = project.rows("links")
    assert [(row[0], row[1]) for row in kept] == [(1, "Perth"), (3, "Exeter"), (4, "Leeds")]
    project.run("links", "--full-refresh")
    assert kept == [(*row[:6], pytest.approx(row[6], abs=0.01), row[7]) for row in project.rows("links")]


def test_a_key_that_comes_to_be_repeated_is_refused_and_the_table_stands(project, db):
    before = project.rows("links")
    db.execute("ALTER TABLE notes DROP CONSTRAINT notes_pkey; INSERT INTO notes VALUES (1, 'Leeds')")
    failed = project.attempt("run", "-s", "links")["nodes"]["links"]
    db.execute("DELETE FROM notes WHERE body = 'Leeds'; ALTER TABLE notes ADD PRIMARY KEY (id)")
    assert 'the value "1" more than once' in failed["message"]
    assert project.rows("links") == before


def test_an_update_keeps_the_table_its_views_and_its_entity_ids(project, db):
    db.execute("CREATE VIEW dashboard AS TABLE marts.kept_pairs")
    db.execute("UPDATE marts.kept_entities SET cluster_id = 'mine ' || cluster_id WHERE cluster_size > 1")
    db.execute("TRUNCATE marts.looked_up")
    project.edit("incremental/kept_pairs.sql", "k=3", "k=2")
    project.run("path:models/incremental")
    assert db.value("SELECT max(rank) FROM dashboard") == 2
    assert db.value(
        "SELECT bool_and(cluster_id LIKE 'mine _%') FROM marts.kept_entities WHERE cluster_size > 1"
    )
    assert db.value("SELECT has_table_privilege('pg_monitor', 'marts.kept_pairs', 'SELECT')")
    assert db.value("SELECT count(*) FROM pg_indexes WHERE tablename = 'kept_pairs'") == 1
    assert project.rows("looked_up")
    assert db.error("UPDATE marts.kept_entities SET cluster_id = NULL").sqlstate == "23502"


@pytest.fixture
def subscriber(db, server, new_database):
    """A database that follows the schema marts, while every table is published."""
    follower = new_database()
    dump = [server.program("pg_dump"), "--schema-only", "--schema=marts", db.dsn]
    restore = [server.program("psql"), "-Xq", "--set=ON_ERROR_STOP=1", follower.dsn]
    subprocess.run(restore, input=subprocess.check_output(dump), check=True)
    db.execute("CREATE PUBLICATION everything FOR ALL TABLES")
    db.execute("CREATE PUBLICATION marts FOR TABLES IN SCHEMA marts")
    # Within one cluster, a subscription that made its own slot would wait for itself.
    db.execute("SELECT pg_create_logical_replication_slot('marts', 'pgoutput')")
    follower.execute(
        f"CREATE SUBSCRIPTION marts CONNECTION '{db.dsn}' PUBLICATION marts WITH (create_slot = false)"
    )
    yield follower
    follower.execute("DROP SUBSCRIPTION marts")
    db.execute("DROP PUBLICATION everything, marts")


def test_a_subscriber_follows_updates_and_full_refreshes(project, db, subscriber):
    rng, models = random.Random(7), ("kept_pairs", "kept_entities", "looked_up")
    # As tables that pgentity 0.1.0 made are.
    for (table,) in db.rows("SELECT tablename FROM pg_tables WHERE tablename ~ '^(kept_pairs|looked_up)'"):
        db.execute(f"ALTER TABLE marts.{table} REPLICA IDENTITY DEFAULT")
    eventually(lambda: subscriber.value("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"), 60)
    for number, flags in enumerate([[], ["--full-refresh"], []]):
        before = [project.rows(model) for model in models]
        shake(db, rng, "invoices", [500 + number])
        shake(db, rng, "branches", [SITES[1], date(1900, 1, 1 + number)])
        project.run(*models, *flags)
        for model, old in zip(models, before, strict=True):
            new = project.rows(model)
            assert old != new != []
            eventually(lambda: sorted(subscriber.rows(f"TABLE marts.{model}"), key=repr) == new)  # noqa: B023
        if flags:
            assert set(project.run(*models).values()) == {"UNCHANGED"}


def test_literals_mean_the_same_without_standard_conforming_strings(project, db):
    selected = "awkward_pairs", "embedded_pairs", "looked_up"
    project.run(*selected)
    before = [project.rows(model) for model in selected], project.version(EMBEDDER)
    db.execute(f"ALTER ROLE {db.dbt_role} SET standard_conforming_strings = off")
    try:
        assert set(project.run(*selected).values()) == {"UNCHANGED"}
        db.execute("TRUNCATE marts.awkward_pairs, marts.looked_up")
        project.run(*selected)
    finally:
        db.execute(f"ALTER ROLE {db.dbt_role} RESET ALL")
    assert ([project.rows(model) for model in selected], project.version(EMBEDDER)) == before


def test_a_key_of_a_new_type_rebuilds_the_table(project, db):
    db.execute("ALTER TABLE notes ALTER id TYPE bigint")
    project.run("links")
    assert project.types("marts.links")["source_id"] == "bigint"
    assert len(project.rows("links")) == 3


def test_a_hook_trains_once_for_each_change(project, db):
    assert project.first_versions == [1, 1]
    project.run("tag:embedder")
    start = project.version(EMBEDDER)
    db.execute("UPDATE suppliers SET name = name || ' plc' WHERE id = (SELECT id FROM suppliers LIMIT 1)")
    project.run("tag:embedder")
    assert project.version(EMBEDDER) == start + 1
    db.execute("SELECT train_embedder(%s, '{invoices}', 'sif')", EMBEDDER)
    assert project.run("embedded_pairs")["embedded_pairs"].startswith("INSERT")
    assert project.version(EMBEDDER) == start + 3
    project.edit("trained/schema.yml", "32", "16")
    project.run("embedded_duplicates")
    assert project.version(EMBEDDER) == start + 4
    db.execute("SELECT roll_back_model(%s)", EMBEDDER)
    project.run("embedded_duplicates")
    assert project.version(EMBEDDER) == start + 3


def test_empty_builds_typed_tables_and_neither_trains_nor_empties(project, db):
    db.execute("UPDATE suppliers SET name = upper(name)")
    before = project.version(EMBEDDER), project.rows("kept_pairs"), project.types("marts.duplicates")
    project.dbt("build", "--empty", "--exclude", "tag:mistake")
    assert (
        project.version(EMBEDDER),
        project.rows("kept_pairs"),
        project.types("marts.duplicates"),
    ) == before
    assert project.rows("pairs") == project.rows("clusters") == []
    project.run("kept_pairs", "--empty", "--full-refresh")
    assert project.rows("kept_pairs") == []
    project.run("path:models/blocking", "kept_pairs")
    assert project.rows("kept_pairs") and project.rows("pairs")


def test_a_hook_leaves_alone_the_model_of_another_target(project, db):
    # As if that target had run, which would have dbt parse the project twice more.
    move = """UPDATE pg_description SET description = replace(description, %s, %s)
              WHERE objoid = pgentity.model_guard('places')"""
    db.execute(move, '"marts"', '"prod"')
    failed = project.attempt("run", "-s", "links")["nodes"]["links"]
    db.execute(move, '"prod"', '"marts"')
    assert 'is trained by the dbt target whose schema is "prod"' in failed["message"]


def test_each_target_keeps_a_block_index_of_its_own(project, db):
    lookup = "SELECT count(*) FROM block_lookup(%s, 'Zyxt Qwop', 1, 0.5)"
    project.run("vendors+")
    db.execute("INSERT INTO suppliers VALUES (gen_random_uuid(), 'Zyxt Qwop', 'Ely')")
    production = db.rows("SELECT * FROM pgentity.models WHERE name = 'vendors_marts'")

    assert not project.dbt("run", "-s", "vendors+", "--target", "dev")["warnings"]
    assert [db.value(lookup, index) for index in ("vendors_marts", "vendors_dev")] == [0, 1]
    borrowing = "--target", "dev", "--vars", "index_of: marts"
    failed = project.attempt("run", "-s", "vendors", *borrowing)["nodes"]["vendors"]
    assert 'is trained by the dbt target whose schema is "marts"' in failed["message"]
    done = project.attempt("run", "-s", "vendor_matches", *borrowing)
    assert 'is on "marts.vendors"' in done["nodes"]["vendor_matches"]["message"]
    assert 'belongs to the dbt target whose schema is "marts"' in "".join(done["warnings"])
    assert db.rows("SELECT * FROM pgentity.models WHERE name = 'vendors_marts'") == production

    project.run("vendors")
    assert db.value(lookup, "vendors_marts") == 1
    # Only a new index learns again.
    learned = "SELECT summary -> 'learned_from' < summary -> 'rows' FROM pgentity.models WHERE name = %s"
    assert db.value(learned, "vendors_marts")


def test_an_index_takes_options(project, db):
    project.run("vendors")
    arguments = "{name: kinds, source: marts.vendors, options: {kinds: {town: ignore}}}"
    project.dbt("run-operation", "pgentity.create_block_index", "--args", arguments)
    options = db.value("SELECT summary -> 'options' FROM pgentity.models WHERE name = 'kinds'")
    assert options == {"kinds": {"town": "ignore"}}


def test_it_installs_from_a_git_url_and_trains_as_an_operation(project):
    repository = project.folder.parents[1]
    git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for command in ("init -b main", "add dbt", "commit --no-gpg-sign -m package"):
        subprocess.run([*git, *command.split()], check=True, capture_output=True)
    package = {"git": repository.as_uri(), "subdirectory": "dbt", "revision": "main"}
    (project.folder / "packages.yml").write_text(json.dumps({"packages": [package]}))
    project.dbt("deps")
    assert not (project.folder / "dbt_packages/pgentity").is_symlink()
    arguments = "{name: by_hand, sources: public.invoices, method: sif}"
    project.dbt("run-operation", "pgentity.train_embedder", "--args", arguments)
    assert project.version("by_hand") == 1
