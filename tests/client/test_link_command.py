"""`pgentity train-linker` and `pgentity link`, on files and on a database without the extension."""

import json
from pathlib import Path

import pytest

import gazetteer
from commands import as_text, pgentity_command, write_csv  # noqa: F401
from pgentity import own_file
from pgentity.cli import main
from pgentity.local.linker_calls import _members
from servers import Database

OPTIONS = json.dumps({"examples": 60, "epochs": 1, "layers": 1})
ENTITIES = [*gazetteer.ENTITIES, ("sum", "=Sum Total", "company", ["company", "bank"], 5)]
NEWS = [(1, ' From Lyon, "quickly",\r\nto Reno, Texas'), (2, None), (10, "😀 O'Brien & Sons left 北京.")]


def load(db):
    gazetteer.load(db)
    db.execute("INSERT INTO entities VALUES (%s, %s, %s, %s, %s)", *ENTITIES[-1])
    db.table("news", "id int PRIMARY KEY, body text", NEWS)


@pytest.fixture(scope="module")
def managed(server):
    db = Database.create(server, extension=False)
    load(db)
    yield db
    db.drop()


@pytest.fixture(scope="module")
def linker(managed, tmp_path_factory):
    """Trained from a file and two tables."""
    folder = tmp_path_factory.mktemp("linker")
    rows = [(*row[:3], "; ".join(row[3] or ()), row[4]) for row in ENTITIES]
    write_csv(folder / "entities.csv", "ID,Title,Description,Types,Popularity", rows)
    inputs = ["--entities", f"{folder}/entities.csv", "--aliases", "aliases", "--relations", "relations"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(own_file, "cache_folder", lambda: folder)
        main(
            [
                "train-linker",
                f"{folder}/world.safetensors",
                *inputs,
                "--options",
                OPTIONS,
                "--dsn",
                managed.dsn,
            ]
        )
    return folder / "world.safetensors"


def test_the_client_gives_the_links_of_the_extension(pgentity, linker, managed, db):
    load(db)
    db.execute("SELECT train_linker('world', 'entities', 'aliases', 'relations', options => %s)", OPTIONS)
    expected = db.rows("SELECT * FROM link_table('news', 'body', min_score => 0, top => 2)")
    assert {"Lyon", "Reno", "北京"} <= {row[1] for row in expected}
    common = "--linker", linker, "--text-column", "body", "--min-score", 0, "--top", 2
    for _ in ("made", "refreshed"):
        pgentity("link", "news", *common, "--dsn", managed.dsn, "--into", "links")
        assert sorted(managed.rows("TABLE links")) == sorted((int(key), *rest) for key, *rest in expected)
    write_csv("news.csv", "id,body", NEWS)
    assert pgentity.rows("link", "news.csv", *common) == as_text(expected)
    assert linker.stat().st_mode & 0o077 == 0


def test_lines_and_given_spans_are_linked_and_text_is_no_formula(pgentity, linker):
    common = "--linker", linker, "--min-score", 0
    Path("lines.txt").write_text("To Lyon, by train\n\nWe paid =Sum Total\n")
    assert pgentity.rows("link", "lines.txt", *common)[0][:3] == ["1", "Lyon", "4"]
    write_csv("spans.csv", "document_id,start_pos,length", [(3, 9, 10)])
    for guard, more in (("'", []), ("", ["--verbatim"])):
        (row,) = pgentity.rows("link", "lines.txt", *common, "--mentions", "spans.csv", *more)
        assert row[:6] == ["3", f"{guard}=Sum Total", "9", "10", "sum", f"{guard}=Sum Total"]
    assert [row[4] for row in pgentity.rows("link", "--text", "To Lyon", *common)] == ["lyon"]


def test_a_fault_is_named(pgentity, linker, managed):
    write_csv("f.csv", "id,body", NEWS)
    tables = "--dsn", managed.dsn, "--text-column", "body"
    for arguments, words in [
        (["link", "f.csv", "--linker", "none"], "pgentity train-linker none"),
        (["link", "--text", "Lyon", "--linker", "f.csv"], "is not a linker"),
        (["link", "f.csv", "--linker", linker], "--text-column: id, body"),
        (["link", "--text", "Lyon", "--linker", linker, "--top", 0], "top must be from 1"),
        (["link", "--text", "Lyon", "--linker", linker, "--into", "links"], "needs the texts in a table"),
        (["link", "news", "--linker", linker, *tables, "--into", "aliases"], "did not make it"),
        (["train-linker", "new", "--entities", "f.csv"], 'file "f.csv" has no column "title"'),
        (["train-linker", "f.csv", "--entities", "entities"], "did not make it"),
        (["train-linker", "new", "--entities", "f.csv", "--mentions", "f.csv"], "needs --documents"),
    ]:
        assert words in pgentity.error(*arguments)


def test_a_cell_of_types_may_be_written_in_any_usual_way():
    for cell in ("a b, c", "a b; c", "a b|c", '{"a b",c}', '["a b", "c"]', "['a b', 'c']", ["a b", "c"]):
        assert _members(cell) == ["a b", "c"]
    assert _members("") == _members("{}") == []
