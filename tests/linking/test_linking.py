"""Linking through SQL, with linkers that have seen a catalogue and no labelled text."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import gazetteer
from pgentity_engine.core.device import precision
from servers import Database, engine_processes

FLOODING = "Flooding closed the road from Paris to Reno, Texas"


@pytest.fixture(scope="module")
def trained(server):
    db = Database.create(server)
    gazetteer.load(db)
    db.execute("INSERT INTO aliases VALUES ('Atlantis', 'sunk', 1)")
    db.execute("INSERT INTO relations VALUES ('lyon', 'in', 'gaul'), ('rome', 'in', 'france')")
    db.summary = db.value("SELECT train_linker('world', 'entities', 'aliases', 'relations')")
    db.training_notices = list(db.notices)
    yield db
    db.drop()


@pytest.fixture
def db(trained):
    """Whatever a test does is undone."""
    with trained.connection.transaction(force_rollback=True):
        yield trained


def links(db, text):
    return db.rows("SELECT mention, entity_id FROM link_entities(%s)", text)


def failure(db, query, *parameters):
    with db.connection.transaction(force_rollback=True):
        return db.error(query, *parameters)


def test_workers_run_in_the_precision_that_is_under_test(db):
    described = db.value("SELECT columns[1]::jsonb FROM pgentity.read('describe_engine', '{}')")
    device = db.summary["device"]
    assert described["PyTorch device"].startswith(f"{device}, {precision(torch.device(device))}")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (FLOODING, [("Paris", "paris_tx"), ("Reno", "reno_tx"), ("Texas", "texas")]),
        ("We flew to Paris.", [("Paris", "paris_fr")]),
        # Two hops: the towns share a state that the text never names.
        ("We drove from Amarillo to Paris.", [("Amarillo", "amarillo"), ("Paris", "paris_tx")]),
        ("We drove from Elko to Reno.", [("Elko", "elko"), ("Reno", "reno_nv")]),
        ("We use machine learning to rank results.", [("machine learning", "learning")]),
        ("He grew up in Saint Etienne.", [("Saint Etienne", "saint_etienne")]),
        ("Lyon's old town is crowded in July.", [("Lyon", "lyon")]),
        ("They moved to Amarilo last year.", [("Amarilo", "amarillo")]),
        ("She took a train to the Big Apple.", [("the Big Apple", "new_york")]),
        ("The party in New York went on all night.", [("New York", "new_york")]),
        ("She commutes from Reading to London.", [("Reading", "reading")]),
        ("Jaguar will build electric cars in Coventry.", [("Jaguar", "jaguar")]),
        ("I debugged the Python script.", [("Python", "python")]),
        ("The python swallowed a rat whole.", [("python", "snake")]),
        ("She ran at the Summer Olympics in 1984.", [("Summer Olympics", "games_1984")]),
        ("She ran at the Summer Olympics in 1976.", [("Summer Olympics", "games_1976")]),
        ("Marie Curie won two prizes. Curie died in 1934.", [("Marie Curie", "curie"), ("Curie", "curie")]),
        ("A spokesman for the WFP asked for money.", [("WFP", "wfp")]),
        ("She works for O'Brien & Sons.", [("O'Brien & Sons", 'o\'brien "x", \\{}')]),
        ("我明天要去北京开会。", [("北京", "beijing")]),
    ],
)
def test_links(db, text, expected):
    assert links(db, text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "I was reading a novel on the train.",
        "A jaguar stalked a deer through the rainforest.",
        "Michael York starred in the film.",
    ],
)
def test_abstains_unless_told_not_to(db, text):
    assert links(db, text) == []
    ((score,),) = db.rows("SELECT score FROM link_entities(%s, min_score => 0)", text)
    assert 0 <= score < 0.5


@pytest.mark.parametrize("text", [None, "", " \n", "What a party!", "Barack Obama visited Berlin."])
def test_no_rows_without_a_name(db, text):
    assert db.rows("SELECT * FROM link_entities(%s, min_score => 0)", text) == []


def test_evidence_comes_from_the_whole_document(db):
    filler = "Nothing else happened for the rest of the week. " * 30
    assert (
        links(db, f"The storm began in Amarillo. {filler} Police in Paris closed a road.")[-1][1]
        == "paris_tx"
    )


def test_top_ranks_the_candidates(db):
    rows = db.rows("SELECT entity_id, title, rank, score FROM link_entities('We flew to Paris.', top => 30)")
    assert [row[:3] for row in rows[:2]] == [("paris_fr", "Paris", 1), ("paris_tx", "Paris", 2)]
    scores = [row[3] for row in rows]
    assert scores == sorted(scores, reverse=True) and 0.5 < sum(scores) <= 1.000001
    above = "SELECT entity_id FROM link_entities('We flew to Paris.', min_score => %s, top => 30)"
    assert db.rows(above, (scores[0] + scores[1]) / 2) == [("paris_fr",)]


@settings(max_examples=40)
@given(
    st.lists(
        st.sampled_from(
            ["😀", "👩‍👩‍👧", "e\u0301", "İ", "ß", "ﬁ", "\u200b", "\r\n", '"', "\\", "好", "x" * 700]
        )
        | st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=5)
    )
)
def test_substr_gives_the_mention_back(trained, noise):
    text = f"{''.join(noise)} we visited Lyon and 北京."
    rows = trained.rows(
        "SELECT mention, substr(%s, start_pos, length) FROM link_entities(%s, min_score => 0)", text, text
    )
    assert all(mention == cut for mention, cut in rows)
    assert [mention for mention, _ in rows[-2:]] == ["Lyon", "北京"]


def test_a_text_of_100000_words_is_linked_to_its_end(db):
    chapter = (
        "Nothing much happened on that long and quiet day. " * 19 + "We flew to Lyon with a few old friends. "
    )
    text = chapter * 560 + FLOODING
    assert len(text.split()) > 100_000
    rows = db.rows("SELECT start_pos, entity_id FROM link_entities(%s)", text)
    assert len(rows) == 563
    assert rows[-1] == (len(text) - 4, "texas")


def test_the_same_links_alone_in_a_batch_and_cold(db):
    texts = [FLOODING, None, "", "We flew to Paris.", "I debugged the Python script. " * 9, "Lyon"]
    db.table('"My Notes"', 'id int, "the text" text', enumerate(texts * 20))
    columns = "start_pos, length, entity_id, rank, score"
    alone = db.rows(
        f"""SELECT n.id::text, {columns} FROM "My Notes" n, link_entities("the text", top => 2)
            ORDER BY n.id, start_pos, rank"""
    )
    together = f"""SELECT source_id, {columns} FROM link_table('"My Notes"', 'the text', top => 2)"""
    batch = db.rows(together)
    for worker in engine_processes(db.server, "worker"):
        worker.kill()
        worker.wait()
    assert db.rows(together) == batch
    assert len(batch) > 200
    assert [row[:-1] for row in alone] == [row[:-1] for row in batch]
    assert [row[-1] for row in alone] == pytest.approx([row[-1] for row in batch], abs=0.01)


def test_link_table_with_mentions_links_those_spans_and_never_reads_their_labels(db):
    db.table("notes", "code text, part int, body text", [("a", 1, FLOODING), ("b", 2, "We flew to Lyon.")])
    db.execute(
        """CREATE VIEW spans AS SELECT '(a,1)' AS document_id, 31 AS start_pos, 5 AS length,
           1 / (part - 1) AS entity_id FROM notes"""
    )
    rows = db.rows(
        """SELECT source_id, mention, entity_id
           FROM link_table('notes', 'body', key => 'code, part', mentions => 'spans')"""
    )
    assert rows == [("(a,1)", "Paris", "paris_tx")]


def test_evaluate_linker_counts_with_spans_and_without(db):
    db.table("documents", "id int, text text", [(1, FLOODING), (2, "We flew to Lyon from Zzyzx.")])
    db.table(
        "mentions",
        "document_id int, start_pos int, length int, entity_id text",
        [(1, 31, 5, "paris_tx"), (1, 40, 4, "reno_nv"), (2, 12, 4, "lyon"), (2, 22, 5, "zzyzx")],
    )
    query = "SELECT * FROM evaluate_linker('world', 'documents', 'mentions', %s)"
    rows = db.rows(query, True)
    assert [row[0] for row in rows] == ["all", "head", "torso", "tail", "unseen"]
    assert rows[0][1:] == rows[4][1:] == pytest.approx((4, 3, 2, 2 / 3, 2 / 4, 4 / 7))
    assert rows[1][1:] == (0, 0, 0, None, None, None)
    assert db.rows(query, False)[0][1:4] == (4, 4, 2)


def test_rows_that_point_at_a_missing_entity_are_counted_and_shown(db):
    assert db.summary["problems"] == {"aliases of a missing entity": 1, "relations with a missing entity": 2}
    assert "aliases of a missing entity: 1, such as (Atlantis, sunk, 1)" in db.training_notices
    assert "relations with a missing entity: 2, such as (lyon, in, gaul)" in db.training_notices
    assert db.rows("SELECT name, kind, summary -> 'entities' FROM pgentity.models") == [
        ("world", "linker", len(gazetteer.ENTITIES))
    ]


def test_titles_alone_are_enough_and_a_second_linker_must_be_chosen(db):
    db.table("titles", "id int, title text", [(1, "Machine Learning"), (2, "Reading"), (3, "Saint-Étienne")])
    db.execute("SELECT train_linker('titles', 'titles')")
    error = failure(db, "SELECT link_entities('Lyon')")
    assert error.sqlstate == "22023" and "titles, world" in str(error)
    db.execute("SET LOCAL pgentity.linker = 'titles'")
    text = "I was reading about machine learning on the way to Saint-Etienne."
    assert links(db, text) == [("machine learning", "1"), ("Saint-Etienne", "3")]
    assert db.rows("SELECT entity_id FROM link_entities('We flew to Lyon.', 'world')") == [("lyon",)]


def test_training_on_labelled_text_fills_the_slices(db):
    documents, mentions = gazetteer.labelled(60, seed=1)
    db.table("documents", "id int, text text", [*documents, (99, None)])
    db.table("mentions", "document_id bigint, start_pos int, length int, entity_id text", mentions)
    summary = db.value(
        """SELECT train_linker('taught', 'entities', documents => 'documents', mentions => 'mentions',
                               options => '{"examples": 0, "epochs": 20, "refine": false}')"""
    )
    assert summary["labelled_mentions"] == 60
    assert "documents without mentions, which training does not use: 1" in db.notices
    assert db.rows(
        "SELECT slice, f1 FROM evaluate_linker('taught', 'documents', 'mentions') WHERE mention_count > 0"
    ) == [("all", 1), ("torso", 1)]


def test_a_linker_and_a_table_are_private_until_granted(db):
    role = db.role()
    db.table("notes", "id int, body text", [(1, FLOODING)])
    db.execute(f"SET LOCAL ROLE {role}")
    assert failure(db, "SELECT link_entities('Lyon', 'world')").sqlstate == "42501"
    assert "no linker" in str(failure(db, "SELECT link_entities('Lyon')"))
    assert failure(db, "SELECT train_linker('mine', 'entities')").sqlstate == "42501"
    db.execute(f"RESET ROLE; SELECT grant_model('world', '{role}'); SET LOCAL ROLE {role}")
    assert links(db, "We flew to Lyon.") == [("Lyon", "lyon")]
    assert failure(db, "SELECT link_table('notes', 'body')").sqlstate == "42501"


def test_linking_works_in_a_read_only_transaction(db):
    db.execute("SET TRANSACTION READ ONLY")
    assert links(db, "We flew to Lyon.") == [("Lyon", "lyon")]


_SPANS = """CREATE VIEW d AS SELECT 1 AS id, 'Lyon' AS text;
            CREATE VIEW m (document_id, start_pos, length, entity_id) AS"""


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT link_entities('x', 'nope')", 'linker "nope" does not exist'),
        ("SELECT link_entities('x', top => 31)", "top must be from 1 to 30"),
        ("SELECT link_entities('x', top => NULL)", "top must be from 1 to 30"),
        ("SELECT link_entities('x', min_score => 50)", "min_score must be from 0 to 1"),
        ("SELECT link_entities('x', min_score => 'NaN')", "min_score must be a finite number"),
        ("SELECT link_entities(repeat('x', 5000001))", "max_text_length is 5,000,000"),
        ("SELECT link_table('entities', 'body')", 'has no column "body"'),
        ("SELECT link_table('aliases', 'alias')", "no primary key"),
        ("SELECT evaluate_linker('world', NULL, NULL)", "must not be NULL"),
        ("SELECT train_linker('', 'entities')", "name must have"),
        ("SELECT train_linker('x', NULL)", "entities must not be NULL"),
        ("SELECT train_linker('x', 'aliases')", 'has no column "id"'),
        ("SELECT train_linker('x', 'entities', mentions => 'aliases')", "mentions needs documents"),
        ("""SELECT train_linker('x', 'entities', options => '{"epoch": 1}')""", 'unknown option "epoch"'),
        ("""SELECT train_linker('x', 'entities', options => '{"epochs": 0}')""", "must be from 1 to 100"),
        ("""SELECT train_linker('x', 'entities', options => '{"encoder": "other"}')""", "is not allowed"),
        (
            """SELECT train_linker('x', 'entities', options => '{"model": "ned_base"}')""",
            "needs labelled text",
        ),
        ("DELETE FROM entities; SELECT train_linker('x', 'entities')", "entities has no rows"),
        (
            "UPDATE entities SET title = ' ' WHERE id = 'art'; SELECT train_linker('x', 'entities')",
            '"art" has no title',
        ),
        ("UPDATE entities SET popularity = -1; SELECT train_linker('x', 'entities')", "popularity must be"),
        (
            "CREATE VIEW e AS SELECT 7 AS id, title FROM entities; SELECT train_linker('x', 'e')",
            'more than one row with id "7"',
        ),
        (
            f"{_SPANS} VALUES (1, 2, 4, 'lyon'); SELECT train_linker('x', 'entities', NULL, NULL, 'd', 'm')",
            "mention (1, 2, 4, lyon) lies outside its document",
        ),
        (
            f"{_SPANS} VALUES (1, 0, 4, 'lyon'); SELECT link_table('d', 'text', mentions => 'm')",
            "mention (1, 0, 4) lies outside its document",
        ),
    ],
)
def test_bad_input_is_refused_with_its_cause(db, query, message):
    error = failure(db, query)
    assert error.sqlstate.startswith("22") and message in str(error)
