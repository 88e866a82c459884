"""Weak labels, slices, errors and changes to a linker, through SQL. One training serves them all."""

import pytest

import gazetteer
from browsers import MARKUP, chromium
from pgentity.cli import main
from pgentity.report import write_linker_report
from pgentity_engine.protocol.errors import Error
from servers import Database

TEXTS = {
    1: "We drove from Amarillo to Paris, and then on to Reno, Texas.",
    2: "Marie Curie was born in Warsaw. She studied physics. Her notebooks are kept in lead boxes.",
    3: "The train to Lugdunum was late.",
    4: "They met in York last year.",
    5: "She commutes from Reading to London.",
    6: "The mayor of Reno, Texas has resigned.",
    7: "She was born in Reno, Texas, and still lives there.",
}
FUNCTIONS = """
CREATE VIEW found AS
SELECT d.id AS document_id, strpos(d.text, name) AS start_pos, length(name), name
FROM documents d, unnest('{Lugdunum,York,Reading}'::text[]) name WHERE strpos(d.text, name) > 0;
CREATE VIEW latin AS
SELECT *, CASE name WHEN 'Lugdunum' THEN 'lyon' WHEN 'York' THEN 'york' END AS entity_id FROM found;
CREATE VIEW rival AS SELECT *, 'new_york' AS entity_id FROM found WHERE name = 'York';
CREATE VIEW towns AS SELECT 'in Texas' AS slice, subject AS entity_id FROM relations WHERE object = 'texas'
"""


@pytest.fixture(scope="module")
def trained(server):
    db = Database.create(server)
    gazetteer.load(db)
    db.execute("UPDATE entities SET description = 'It is a city on the Furan.' WHERE id = 'saint_etienne'")
    rows = [(number, text, "curie" if number == 2 else None) for number, text in TEXTS.items()]
    db.table("documents", "id int, text text, page_of text", rows)
    db.execute(FUNCTIONS)
    db.summary = db.value(
        """SELECT train_linker('world', 'entities', 'aliases', 'relations', 'documents',
                               options => '{"examples": 300, "epochs": 6}',
                               labelling_functions => '{latin, rival}', slices => 'towns')"""
    )
    yield db
    db.drop()


@pytest.fixture
def db(trained):
    with trained.connection.transaction(force_rollback=True):
        yield trained


def links(db, text):
    return [entity for (entity,) in db.rows("SELECT entity_id FROM link_entities(%s)", text)]


def label(db, *cases, name="tests"):
    """Each case is a text, then names in it and their entities. Makes a table, and one with `_labels`."""
    db.table(name, "id int, text text", [(number, case[0]) for number, case in enumerate(cases)])
    rows = [
        (number, text.index(mention) + 1, len(mention), entity)
        for number, (text, *labels) in enumerate(cases)
        for mention, entity in zip(labels[::2], labels[1::2], strict=True)
    ]
    db.table(f"{name}_labels", gazetteer.LABEL_COLUMNS, rows)


def test_weak_labels_are_rows_with_their_source(db):
    rows = db.rows("SELECT document_id, mention, entity_id, source FROM weak_labels()")
    assert {
        ("2", "Marie Curie", "curie", "page"),
        ("2", "She", "curie", "pronoun"),
        ("2", "Her", "curie", "pronoun"),
        ("3", "Lugdunum", "lyon", "public.latin"),
        ("5", "Reading", None, "public.latin"),
        ("saint_etienne", "It", "saint_etienne", "description"),
    } <= set(rows)
    assert {("Texas", "texas", "unambiguous"), ("Reno", "reno_tx", "confident")} <= {row[1:] for row in rows}
    # The two functions disagree there.
    assert [row for row in rows if row[0] == "4"] == []
    assert db.summary["weak_labels"] == dict(db.rows("SELECT source, count(*) FROM weak_labels() GROUP BY 1"))
    assert db.value(
        """SELECT bool_and(substr(d.text, start_pos, length) = mention)
           FROM weak_labels() JOIN documents d ON d.id::text = document_id"""
    )


def test_a_weak_label_teaches_a_name_but_never_a_pronoun(db):
    query = "SELECT mention, entity_id FROM link_entities(%s, min_score => 0)"
    assert db.rows(query, "She flew to Lugdunum. Her bag did not.") == [("Lugdunum", "lyon")]


def test_slices_get_rows_of_their_own(db):
    label(db, (TEXTS[1], "Paris", "paris_tx", "Reno", "reno_nv"), ("We flew to Lyon.", "Lyon", "lyon"))
    query = (
        "SELECT slice, mention_count, correct_count FROM evaluate_linker('world', 'tests', 'tests_labels'%s)"
    )
    # Weak labels make no entity a seen one.
    assert db.rows(query % "")[4:] == [("unseen", 3, 2), ("in Texas", 1, 1)]
    db.table(
        "mine",
        "slice text, entity_id text, document_id int, start_pos int",
        [("a", None, 0, None), ("b", None, 0, 49), ("b", "lyon", None, None), ("c", "lyon", 0, None)],
    )
    assert db.rows(query % ", slices => 'mine'")[5:] == [("a", 2, 1), ("b", 2, 1), ("c", 0, 0)]


MISTAKES = [
    ("We flew to Lyon.", "Lyon", "lyon"),
    (f"{MARKUP} We flew to Elko.", "Elko", "beijing"),
    ("We flew to Zzyzx.", "Zzyzx", "zzyzx"),
    ("The party in New York went on all night.", "New York", "york"),
    ("She ran at the 1984 Summer Olympics.", "1984 Summer Olympics", "games_1976"),
    ("From Reno, Nevada we went on and on to the far Panhandle.", "Reno", "reno_tx", "Panhandle", "amarillo"),
    ("We flew to Amarillo.", "Amarillo", None),
]


def test_errors_are_rows_in_buckets_and_agree_with_the_evaluation(db):
    label(db, *MISTAKES)
    query = """SELECT mention, bucket, entity_id, linked_id, in_slices
               FROM linker_errors('world', 'tests', 'tests_labels')"""
    assert db.rows(query) == [
        ("Elko", "missing_candidate", "beijing", "elko", ["unseen"]),
        ("Zzyzx", "missing_candidate", None, None, ["unseen"]),
        ("New York", "granularity", "york", "new_york", ["unseen"]),
        ("1984 Summer Olympics", "numerical", "games_1976", "games_1984", ["unseen"]),
        ("Reno", "multi_hop", "reno_tx", "reno_nv", ["unseen", "in Texas"]),
        ("Panhandle", "missing_candidate", "amarillo", None, ["unseen", "in Texas"]),
        ("Amarillo", "spurious", None, "amarillo", ["unseen", "in Texas"]),
    ]
    for arguments, expected in ("false", {"spurious", "not_found"}), ("true, 1", {"abstained"}):
        call = f"('world', 'tests', 'tests_labels', {arguments})"
        errors = db.rows(f"SELECT bucket, linked_id FROM linker_errors{call}")
        mentions, made, right = db.rows(f"SELECT * FROM evaluate_linker{call}")[0][1:4]
        assert sum(bucket != "spurious" for bucket, _ in errors) == mentions - right
        assert sum(linked is not None for _, linked in errors) == made - right
        assert expected <= {bucket for bucket, _ in errors}


def test_the_report_marks_mentions_and_keeps_the_users_text_as_text(trained, tmp_path):
    db, output = trained, tmp_path / "report.html"
    label(db, *MISTAKES, name="shown")
    db.execute("CREATE VIEW odd AS SELECT '<i>' AS slice, 1 AS document_id")
    tables = {"documents": "shown", "mentions": "shown_labels", "slices": "odd"}
    flags = "shown --linker world --gold shown_labels --slices odd"
    main(["report", *flags.split(), "--dsn", db.dsn, "--output", str(output)])
    with pytest.raises(Error, match="needs labelled mentions"):
        write_linker_report(db.dsn, output, "world", tables | {"mentions": None})
    with chromium() as browser:
        page = browser.new_page()
        page.goto(output.as_uri())
        assert page.locator("img, i").count() == 0
        assert page.locator("#slices tbody th").all_inner_texts() == ["all", "unseen", "<i>"]
        assert page.locator("#slices tbody td").all_inner_texts()[:3] == ["7", "16.7%", "14.3%"]
        assert page.locator("#buckets tbody td").all_inner_texts()[:4] == ["1", "1", "1", "3"]
        assert page.locator("#multi_hop mark").all_inner_texts() == ["Reno"]
        assert MISTAKES[1][0] in page.locator("#missing_candidate blockquote").all_inner_texts()
        for width in (360, 1400):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_corrections_hold_and_do_not_spread(db):
    rodeo, flight = "The rodeo in Paris drew many cowboys.", "He flew to Beijing on Monday."
    others = ["Protesters marched through Paris, France.", "We drove from Elko to Reno.", "We flew to Lyon."]
    before = [links(db, text) for text in (rodeo, flight, *others)]
    assert before[:2] == [["paris_fr"], ["beijing"]]
    label(
        db,
        (rodeo, "Paris", "paris_tx"),
        (flight, "Beijing", None),
        ("Off to the Big Smoke.", "Big Smoke", "york"),
    )
    summary = db.value("SELECT tune_linker('world', 'tests', 'tests_labels')")
    assert (summary["version"], summary["slices"]) == (2, ["in Texas"])
    assert summary["corrections"] == {"given": 3, "right_before": 0, "right_after": 3}
    assert [links(db, text) for text in (rodeo, flight, *others)] == [["paris_tx"], [], *before[2:]]
    assert links(db, "He lives in the Big Smoke.") == ["york"]


def test_new_entities_and_aliases_are_linked_without_training(db):
    texts = ["We drove from Lyon, Texas to Tonopah.", "She grew up in Gotham.", TEXTS[1]]
    query = "SELECT entity_id, score FROM unnest(%s::text[]) text, link_entities(text, top => 3)"
    before = db.rows(query, texts[2:])
    db.execute(
        """INSERT INTO entities VALUES ('a_lyon', 'Lyon', 'town in Lamar County', '{city}', 30000),
                                       ('tonopah', 'Tonopah', 'town in Nye County', '{new type}', 2000);
           UPDATE entities SET title = 'Renamed' WHERE id = 'art';
           INSERT INTO aliases VALUES ('Gotham', 'new_york', 1);
           INSERT INTO relations VALUES ('a_lyon', 'in', 'texas'), ('tonopah', 'twinned with', 'lyon')"""
    )
    extend = "SELECT extend_linker('world', 'entities', 'aliases', 'relations')"
    summary = db.value(extend)
    assert (summary["version"], summary["entities"]) == (2, len(gazetteer.ENTITIES) + 2)
    assert summary["added"] == {"entities": 2, "aliases": 3, "relations": 1}
    assert list(summary["problems"].values()) == [1, 1]
    assert [links(db, text) for text in texts[:2]] == [["a_lyon", "texas", "tonopah"], ["new_york"]]
    assert dict(db.rows(query, texts[2:])) == pytest.approx(dict(before), abs=0.02)
    assert db.value(extend)["added"] == {"entities": 0, "aliases": 0, "relations": 0}


def test_compression_makes_a_smaller_version_that_still_links(db):
    size = "SELECT min(bytes) FROM pgentity.models"
    before = db.value(size), links(db, TEXTS[1])
    assert db.summary["entity_embeddings"] > 4
    assert db.value("SELECT compress_linker('world')")["entity_embeddings"] == 1
    assert db.value(size) < before[0] and links(db, TEXTS[1]) == before[1]


def test_only_the_owner_changes_a_linker_and_only_from_tables_that_they_may_read(db):
    role = db.role()
    db.execute(f"SELECT grant_model('world', '{role}'); SET LOCAL ROLE {role}")
    for call in (
        "compress_linker('world')",
        "extend_linker('world', 'entities')",
        "tune_linker('world', 'documents', 'latin')",
        "linker_errors('world', 'documents', 'latin')",
    ):
        with db.connection.transaction(force_rollback=True):
            assert db.error(f"SELECT {call}").sqlstate == "42501"


_TRAIN = "SELECT train_linker('x', 'entities', documents => 'documents', "
_SLICES = "SELECT evaluate_linker('world', 'documents', 'latin', slices => 'v')"
_TUNE = "SELECT tune_linker('world', 'documents', 'v')"
_LABELS = "CREATE VIEW v (document_id, start_pos, length, entity_id) AS VALUES"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT compress_linker('world', 5)", "keep must be from 0 to 1"),
        ("SELECT compress_linker('nope')", 'linker "nope" does not exist'),
        ("SELECT extend_linker('world')", "nothing to add"),
        ("UPDATE entities SET title = NULL; SELECT extend_linker('world', 'entities')", "has no title"),
        ("SELECT tune_linker('world', 'documents', NULL)", "corrections must not be NULL"),
        (f"{_LABELS} (4, 13, 4, 'nowhere'); {_TUNE}", "no row that can be used"),
        (f"{_LABELS} (4, 13, 4, 'york'), (4, 13, 4, NULL); {_TUNE}", "two entities"),
        (
            f"{_LABELS} (4, 99, 4, 'york'); {_TRAIN} labelling_functions => '{{v}}')",
            'from "public.v" lies outside',
        ),
        (f"{_TRAIN} labelling_functions => '{{aliases}}')", 'has no column "document_id"'),
        (f"{_TRAIN} labelling_functions => '{{NULL}}')", "must not be NULL"),
        (
            f"""{_TRAIN} labelling_functions => '{{latin}}', options => '{{"refine": false}}')""",
            '"refine" turns off',
        ),
        ("SELECT train_linker('x', 'entities', labelling_functions => '{latin}')", "needs documents"),
        (f"CREATE VIEW v AS SELECT 'tail' AS slice, 1 AS document_id; {_SLICES}", "built-in slice"),
        (f"CREATE VIEW v AS SELECT NULL AS slice, 1 AS document_id; {_SLICES}", "slice is NULL"),
        (f"CREATE VIEW v AS SELECT 'a' AS slice; {_SLICES}", 'no column "entity_id" or "document_id"'),
        (
            f"CREATE VIEW v AS SELECT generate_series(1, 65) AS slice, 1 AS document_id; {_SLICES}",
            "limit is 64",
        ),
    ],
)
def test_bad_input_is_refused_with_its_cause(db, query, message):
    error = db.error(query)
    assert error.sqlstate.startswith("22") and message in str(error)
