"""The SQLAlchemy helpers, beside the SQL that they stand for."""

import inspect
import os
import re
import subprocess
import sys
import uuid
from datetime import date
from pathlib import Path
from typing import get_type_hints

import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, aliased, mapped_column

import pgentity.sqlalchemy as pg
from invented import firms
from servers import Database

PAGE = Path(__file__).parents[2] / "docs/python.md"
ODD = 'It\'s "odd" %s :x \\'


class Base(DeclarativeBase):
    pass


class Invoice(Base):
    __tablename__ = ODD
    number: Mapped[int] = mapped_column("No", primary_key=True)
    payee: Mapped[str] = mapped_column(ODD)
    town: Mapped[str]


class Supplier(Base):
    __tablename__ = "suppliers"
    id: Mapped[uuid.UUID] = mapped_column(primary_key=True)
    name: Mapped[str]
    town: Mapped[str]


class Wholesaler(Supplier):
    pass


class Branch(Base):
    __tablename__ = "branches"
    site: Mapped[str] = mapped_column(sa.String(40, collation="POSIX"), primary_key=True)
    opened: Mapped[date] = mapped_column(primary_key=True)
    name: Mapped[str]


class Place(Base):
    __tablename__ = "places"
    id: Mapped[int] = mapped_column(primary_key=True)
    title: Mapped[str]


@pytest.fixture(scope="module")
def engine(server):
    db = Database.create(server)
    engine = sa.create_engine(sa.make_url(db.dsn).set(drivername="postgresql+psycopg"))
    Base.metadata.create_all(engine)
    left, right = firms(40)
    with Session(engine) as session, session.begin():
        session.add_all(Invoice(number=n, payee=name, town=town) for n, name, town in left)
        session.add_all(Supplier(id=uuid.UUID(int=n), name=name, town=town) for n, name, town in right)
    yield engine
    engine.dispose()
    db.drop()


@pytest.fixture
def session(engine):
    """Whatever a test does is undone."""
    with Session(engine) as session:
        yield session


def plain(session, query):
    return session.connection().exec_driver_sql(query).all()


def test_pairs_join_models_and_equal_those_of_sql(session):
    pairs = pg.block_tables(
        Invoice, Supplier, 2, columns=Invoice.payee, right_columns=["name"], partition_by="town"
    )
    query = select(Invoice, Supplier, pairs.c.score, pairs.c.rank).join_from(
        pairs, Invoice, Invoice.number == pairs.c.left_id
    )
    found = session.execute(query.join(Supplier, Supplier.id == pairs.c.right_id)).all()
    expected = plain(
        session,
        r"""SELECT * FROM block_tables('"It''s ""odd"" %%s :x \"', 'suppliers', 2, 'auto',
            ARRAY['It''s "odd" %%s :x \'], '{name}', partition_by => '{town}')""",
    )
    assert sorted((str(a.number), str(b.id), *rest) for a, b, *rest in found) == sorted(expected)
    assert {(a.number, b.id.int) for a, b, _, rank in found if rank == 1} == {(n, n) for n in range(40)}


def test_a_cached_statement_takes_each_calls_own_tables_and_values(session):
    for source, k in [(Invoice, 1), (Supplier, 1), (Invoice, 3), ("suppliers", 2), (Supplier.__table__, 3)]:
        found = session.execute(select(pg.block_tables(source, Supplier, k))).all()
        kind = {Invoice: int, "suppliers": str}.get(source, uuid.UUID)
        assert ({type(pair.left_id) for pair in found}, max(pair.rank for pair in found)) == ({kind}, k)


def test_each_side_has_its_own_key(session):
    # The left model's key must not become the default of a right table that is only a name.
    assert len(session.execute(select(pg.block_tables(Invoice, "suppliers", 1))).all()) == 40
    assert isinstance(session.scalar(select(pg.block_tables(Invoice, "suppliers", right_key="id"))), int)
    by_name = pg.block_tables(Supplier, Supplier, 1, key=Supplier.name, columns="town")
    assert set(session.scalars(select(by_name.c.right_id))) <= set(session.scalars(select(Supplier.name)))
    session.execute(sa.text("CREATE VIEW coded AS SELECT id AS code, 1 AS id, name FROM suppliers"))
    view = sa.Table("coded", sa.MetaData(), sa.Column("code", sa.Uuid, primary_key=True))
    assert isinstance(session.scalar(select(pg.dedupe_table(view).c.left_id)), uuid.UUID)


@settings(max_examples=15)
@given(st.lists(st.text(' ,()"\\{}NULa\né', max_size=6), min_size=2, max_size=4, unique=True))
def test_composite_keys_come_back_whole_and_unflushed_rows_count(engine, sites):
    with Session(engine) as session:
        branches = [Branch(site=site, opened=date(2020, 1, 31), name="Acme") for site in sites]
        session.add_all(branches)
        pairs, other = pg.dedupe_table(Branch), aliased(Branch)
        query = select(Branch, other).select_from(pairs)
        for side, model in (("left", Branch), ("right", other)):
            same = [model.site == pairs.c[f"{side}_key_site"], model.opened == pairs.c[f"{side}_key_opened"]]
            query = query.join(model, sa.and_(*same))
        found = session.execute(query).all()
        assert {branch for pair in found for branch in pair} == set(branches)
        assert len(found) == len(sites) * (len(sites) - 1) // 2


def test_pending_rows_are_flushed_wherever_the_call_stands(session):
    pairs, count = pg.dedupe_table(Place, min_score=0.9), select(sa.func.count())
    for query in [
        select(pairs.c.rank),
        count.select_from(pairs),
        count.where(select(pairs).exists()),
        count.select_from(select(pairs).cte()),
        select(pg.dedupe_into("twins", "places")),
    ]:
        session.add_all(Place(id=number, title="Leeds") for number in (1, 2))
        assert session.scalar(query) == 1
        session.rollback()
    session.add_all(Place(id=number, title="Leeds") for number in (1, 2))
    with session.no_autoflush:
        assert session.scalar(count.select_from(pairs)) == 0


def test_a_schema_map_picks_the_table(session):
    for schema, start in (('"A\'s"', 10), ("b", 20)):
        rows = f"VALUES ({start}, 'Acme'), ({start + 1}, 'Acme')"
        plain_sql = f"CREATE SCHEMA {schema}; CREATE TABLE {schema}.places (id, title) AS {rows}"
        session.connection().exec_driver_sql(plain_sql)
    query = select(pg.dedupe_table(Place).c.left_id)
    found = [
        session.scalar(query, execution_options={"schema_translate_map": {None: schema}})
        for schema in ("A's", "b")
    ]
    assert (found, session.scalar(query)) == ([10, 20], None)


def test_look_ups_take_a_text_a_mapping_or_a_column(session):
    assert session.scalar(select(pg.create_block_index("firms", Supplier)))["rows"] == 40
    invoice = session.get(Invoice, 7)
    for record in (invoice.payee, {"name": invoice.payee, "town": invoice.town}):
        assert session.scalar(select(pg.block_lookup("firms", record, 1, source=Supplier).c.id)).int == 7
    found = pg.block_lookup("firms", Invoice.payee, 1, source=Supplier)
    each = select(Invoice.number, found.c.id).join_from(Invoice, found, sa.true()).where(Invoice.number < 3)
    assert sorted((a, b.int) for a, b in session.execute(each)) == [(0, 0), (1, 1), (2, 2)]
    batch = pg.block_tables(Invoice, Supplier, 1, key="no", options={"index": "firms"})
    assert session.scalar(select(batch.c.right_id).where(batch.c.left_id == 7)).int == 7


def test_the_workflow_runs_from_k_to_clusters(session):
    assert session.scalar(select(pg.suggest_k(Invoice, Supplier, 0.5, max_k=5).c.k)) == 1
    assert session.scalar(select(pg.block_into("best", Invoice, Supplier, 1))) == 40
    session.scalar(select(pg.block_into("wide", Invoice, Supplier, 2)))
    recalls = session.execute(select(pg.evaluate_blocking("wide", "best", same_table=False))).all()
    assert [(row.k, row.recall, row.match_count) for row in recalls] == [(1, 1, 40), (2, 1, 40)]
    evidence = pg.explain_pair(Invoice, Supplier, 7, uuid.UUID(int=7))
    assert session.scalar(select(evidence.c.similarity).where(evidence.c.left_column == "town")) == 1
    session.add_all(Place(id=n, title=title) for n, title in enumerate(["Leeds", "Leeds", "Perth"]))
    session.flush()
    assert session.scalar(select(pg.dedupe_into("twins", Place, min_score=0.9))) == 1
    clusters = pg.cluster_pairs("twins", same_table=True, source=Place)
    assert session.execute(select(clusters.c.id, clusters.c.cluster_id)).all() == [(0, "0"), (1, "0")]


def test_columns_are_described_and_pairs_explained(session):
    described = session.execute(select(pg.describe_columns(Invoice, Supplier))).all()
    assert ("right", "town", "town") in [(row.side, row.column_name, row.counterpart) for row in described]
    assert all(isinstance(row.placeholders, list) for row in described)
    assert set(session.scalars(select(pg.describe_columns(Supplier).c.side))) == {"left"}
    session.scalar(select(pg.block_into("best", Invoice, Supplier, 1)))
    typed, noted = pg.explain_pairs("best", Invoice, Supplier), pg.explain_pairs("best")
    rows = session.execute(select(typed).where(typed.c.left_id == 7)).all()
    assert {row.right_id for row in rows} == {uuid.UUID(int=7)}
    evidence = session.scalars(select(noted.c.evidence).where(noted.c.left_id == "7")).all()
    assert evidence == [row.evidence for row in rows]


def test_embed_gives_the_vector_that_embed_table_writes(session):
    session.scalar(
        select(pg.train_embedder("e", [Supplier, Invoice], method="sif", options={"dimensions": 16}))
    )
    assert session.scalar(select(pg.embed_table(Supplier, "e", "v"))) == 40
    vector = pg.embed([Supplier.name, Supplier.town], "e")
    found, distance = session.execute(select(vector, vector.cosine_distance(sa.column("v"))).limit(1)).one()
    assert (len(found), distance) == (16, pytest.approx(0, abs=1e-6))
    changes = session.execute(select(pg.compare_neighbours(Invoice, Supplier, "e", "lexical", 3))).all()
    assert {(type(pair.left_id), type(pair.right_id)) for pair in changes} == {(int, uuid.UUID)}
    session.execute(sa.update(Supplier).where(Supplier.id == uuid.UUID(int=7)).values(name="Acme"))
    assert session.scalar(select(pg.stale_vectors(Supplier, "v").c.id)).int == 7


def test_links_join_their_texts_and_their_entities(session):
    session.add_all([Place(id=1, title="Leeds"), Place(id=2, title="Perth")])
    session.get(Invoice, 0).payee = text = "We flew to Perth."
    session.flush()
    session.scalar(
        select(pg.train_linker("towns", Place, options={"examples": 40, "epochs": 1, "layers": 1}))
    )
    links = pg.link_table(Invoice, Invoice.payee, min_score=0, entities=Place)
    query = select(links.c.mention, Place.id).join(Place, Place.id == links.c.entity_id)
    assert session.execute(query.where(links.c.source_id == 0)).all() == [("Perth", 2)]
    assert (
        session.scalar(select(pg.link_entities(text, "towns", min_score=0, entities=Place).c.entity_id)) == 2
    )
    alone = session.execute(select(pg.embed_mentions(text, min_score=0, entities=Place))).one()
    batch = pg.embed_mentions_in(Invoice, Invoice.payee, min_score=0)
    near = select(batch.c.embedding.cosine_distance(alone.embedding)).where(batch.c.source_id == 0)
    assert (alone.entity_id, session.scalar(near)) == (2, pytest.approx(0, abs=0.01))
    assert not session.execute(select(pg.compare_links(Invoice, Invoice.payee, "towns", "towns@1"))).all()
    session.connection().exec_driver_sql(
        f"""CREATE VIEW d (id, text) AS VALUES (1, '{text}');
            CREATE VIEW m (document_id, start_pos, length, entity_id) AS VALUES (1, 12, 5, 2)"""
    )
    slices = pg.evaluate_linker("towns", "d", "m", min_score=0)
    assert session.scalar(select(slices.c.recall).where(slices.c.slice == "all")) == 1
    session.connection().exec_driver_sql(
        "CREATE VIEW wrong AS SELECT document_id, start_pos, length, 1 AS entity_id FROM m"
    )
    error = session.execute(
        select(pg.linker_errors("towns", "d", "wrong", min_score=0, entities=Place))
    ).one()
    assert (error.entity_id, error.linked_id, error.in_slices) == (1, 2, ["unseen"])
    options = {"examples": 40, "epochs": 1, "layers": 1}
    session.scalar(
        select(pg.train_linker("towns", Place, documents="d", labelling_functions=["m"], options=options))
    )
    assert session.scalars(select(pg.weak_labels(entities=Place).c.entity_id)).all() == [2]


def test_helpers_have_the_arguments_and_columns_of_the_extension(session):
    described = """SELECT proargnames[1:pronargs], proargnames[pronargs + 1:] FROM pg_proc
                   WHERE proname = :name AND pronamespace = 'public'::regnamespace"""
    helpers = [
        member
        for name, member in vars(pg).items()
        if inspect.isfunction(member) and member.__module__ == pg.__name__
    ]
    assert len(helpers) > 15
    for helper in (helper for helper in helpers if not helper.__name__.startswith("_")):
        arguments, columns = session.execute(sa.text(described), {"name": helper.__name__}).first()
        signature = inspect.signature(helper)
        named = set(signature.parameters)
        for shared in re.findall(r"Unpack\[shapes\.(\w+)\]", str(signature)):
            named |= getattr(pg.shapes, shared).__optional_keys__
        assert set(arguments) <= named, helper
        for shape in re.findall(r"shapes\.(\w+)", signature.return_annotation):
            assert [*get_type_hints(getattr(pg.shapes, shape))] == columns, helper


@pytest.mark.parametrize(
    ("source", "arguments", "words"),
    [
        (select(Supplier).subquery(), {}, "not Subquery"),
        (aliased(Supplier), {}, "not AliasedClass"),
        (Wholesaler, {}, "inherits its rows"),
        (Supplier, {"columns": [sa.func.lower(Supplier.name)]}, "is not a column"),
    ],
)
def test_what_is_no_table_or_column_is_refused(source, arguments, words):
    with pytest.raises(TypeError, match=words):
        pg.dedupe_table(source, **arguments)


def test_the_docs_page_runs(db):
    code = "\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL))
    environment = os.environ | {"DATABASE_URL": db.dsn}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "ACME TOOLS is Acme Tools Ltd" in done.stdout and "[('A-1', 1), ('A-2', 2)]" in done.stdout
    assert "\nNorthern Freight\n" in done.stdout
    assert re.search(r"acme tols +35.5 +Acme Tools Ltd", done.stdout)
    assert db.value("SELECT to_regclass('payments')") is None
