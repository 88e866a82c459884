"""Whatever a parser of ours is given, it gives a result or a worded error. The examples are hard cases."""

import json
import socket
import struct
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import psycopg
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from psycopg import sql

from commands import as_csv
from invented import load_firms
from pgentity import passwords
from pgentity.local import linker_calls
from pgentity.local.delimited import DelimitedReader
from pgentity_engine.core.job import Job
from pgentity_engine.core.stored import Stored, pack_strings
from pgentity_engine.matching.columns.reading import read_words
from pgentity_engine.matching.columns.schema import Column
from pgentity_engine.protocol import settings, wire
from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.methods import TRAINED
from pgentity_engine.protocol.option_checks import parse_options
from pgentity_engine.protocol.options import Recipe, parse_recipe
from servers import Database

TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"))


def made_of(*pieces):
    """Text that is mostly the parser's own tokens."""
    return st.lists(st.sampled_from(pieces) | TEXT.map(lambda text: text[:2]), max_size=14).map("".join)


AWKWARD = made_of(*""" ,;'"\\(){}[]%$@+.\n""", "NULL", "é", "$1", "%s", "1", "id", "name", "lexical")
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | AWKWARD,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["name", "town", "ID"]) | TEXT, inner, max_size=3)
    ),
    max_leaves=6,
)


@given(st.sampled_from([*settings.defaults()]), AWKWARD | JSON.map(json.dumps))
@example("allowed_models", "[" * 100_000)
def test_settings(name, value):
    with suppress(Error):
        assert type(settings.parse(name, value)) is type(settings.defaults()[name])


@given(st.sampled_from([*TRAINED]), st.dictionaries(st.sampled_from([*vars(Recipe())]), JSON, max_size=3))
def test_options(method, options):
    with suppress(Error):
        recipe = parse_recipe(method, options)
        assert {name: getattr(recipe, name) for name in options} == options


@dataclass
class Nested:
    groups: list[list[str]] = field(default_factory=list)
    limits: dict[str, float | str] = field(default_factory=dict)
    kinds: dict[str, Literal["date", "name"]] | None = None


def test_options_may_be_lists_and_objects():
    given = {"groups": [["email", "name"], []], "limits": {"day": 5, "sum": "1%"}, "kinds": {"born": "date"}}
    assert vars(parse_options(Nested, given)) == given


@pytest.mark.parametrize(
    ("name", "value", "wanted"),
    [
        ("groups", ["email"], "a list in which each value is a list in which each value is a string"),
        ("groups", {}, "a list in which each value is a list in which each value is a string"),
        ("limits", {"day": True}, "an object in which each value is a number or a string"),
        ("limits", None, "an object in which each value is a number or a string"),
        ("kinds", {"born": "day"}, 'an object in which each value is one of "date", "name" or null'),
    ],
)
def test_each_value_in_a_list_or_an_object_is_checked(name, value, wanted):
    with pytest.raises(Error) as raised:
        parse_options(Nested, {name: value})
    assert str(raised.value) == f'option "{name}" must be {wanted}, not {json.dumps(value)}'


@given(st.binary() | JSON.map(lambda value: json.dumps(value).encode()), st.integers(-2, 2))
@example(b'\0\0\0\x8c{"error": ', 0)
def test_messages(body, misstated):
    sender, receiver = socket.socketpair()
    with sender, receiver, suppress(ConnectionError):
        sender.sendall(struct.pack("!I", max(len(body) + misstated, 0)) + body)
        sender.shutdown(socket.SHUT_WR)
        assert wire.receive(receiver)[0] == json.loads(body[: len(body) + misstated])


@given(st.integers(0, 400), st.binary(max_size=8), st.integers(0, 8))
def test_stored_models(at, junk, lost):
    whole = Stored({"kind": "trial"}, {"weights": np.arange(6.0).reshape(2, 3)}, format=1).to_bytes()
    with suppress(Error):
        opened = Stored.from_bytes(whole[:at] + junk + whole[at + lost :])
        assert sum(tensor.nbytes for tensor in opened.tensors.values()) == 48


@given(
    st.lists(made_of(*"-./, ", "0", "1", "12", "31", "1999", "2020", "mar", "March", "th", "of", "e9", "٣"))
)
def test_dates_and_words(values):
    values = [value.replace(wire.SEPARATOR, " ") for value in values]
    for kind in ("date", "text"):
        assert read_words(values, [Column("day", kind, day_first=True)]).records == len(values)


@given(made_of("2 2\n", "1 1\n", "acme", "ACME", " ", "\n", "0.5", "1e99", "nan", "-", "\r"))
def test_word_vectors(tmp_path, text):
    from pgentity_engine.embedders.word_vectors import check_word_vectors, open_word_vectors

    (tmp_path / "words.vec").write_text(text)
    job = Job(settings.defaults() | {"word_vectors": [str(tmp_path / "words.vec")]})
    with suppress(Error):
        tensors = {"fingerprint": pack_strings([check_word_vectors("words.vec", job)])}
        assert np.isfinite(open_word_vectors("words.vec", tensors, job).vectors(["acme", "other"])).all()


def read(path):
    with closing(DelimitedReader(str(path), None, None, "id", lambda notice: None)) as reader:
        columns = range(len(reader.names))
        return [row for batch in reader.batches() for row in zip(*map(batch.raw, columns), strict=True)]


@given(made_of(*',;\t|" \r\n\0\x1a\ufeff', "id", "name", "sep=", "\r\n", "1").map(str.encode) | st.binary())
def test_any_file(tmp_path, data):
    (tmp_path / "file.csv").write_bytes(data)
    with suppress(Error):
        assert len({*map(len, read(tmp_path / "file.csv"))}) <= 1


@given(st.lists(AWKWARD, min_size=1, max_size=5), st.sampled_from(",;\t|"))
@example(["Boise, ID", "Nampa, ID"], ";")
@example(["Boise, Ada, ID"], "|")
def test_a_well_formed_file_is_read_as_written(tmp_path, values, delimiter):
    rows = [(str(number), value) for number, value in enumerate(values)]
    text = as_csv([("id", "name"), *rows], delimiter=delimiter, lineterminator="\r\n")
    (tmp_path / "file.csv").write_bytes(text.encode())
    assert read(tmp_path / "file.csv") == rows


@given(AWKWARD)
def test_lists_in_cells(cell):
    assert all(name and name == name.strip() for name in linker_calls._members(cell))


@given(
    st.sampled_from(["postgresql://me:{}secret{}@host/db", "host=h password={}secret{}"]), AWKWARD, AWKWARD
)
def test_a_connection_string_is_refused_or_keeps_its_password_apart(form, before, after):
    with suppress(Error):
        passwords.require_well_formed(dsn := form.format(before, after))
        parts = psycopg.conninfo.conninfo_to_dict(dsn)
        assert not any("secret" in str(value) for name, value in parts.items() if name != "password")


@pytest.fixture(scope="module")
def firms(server):
    db = Database.create(server)
    load_firms(db, 8)
    db.execute("SELECT create_block_index('ix', 'b'), block_into('pairs', 'a', 'b')")
    yield db
    db.drop()


def survives(db, query, *parameters):
    try:
        with db.connection.transaction(force_rollback=True):
            db.execute(query, *parameters)
    except psycopg.Error as error:
        assert error.sqlstate[:2] in ("22", "3F") and "Traceback" not in str(error), error


@pytest.mark.parametrize(
    "call",
    [
        "block_tables('a', 'b', method => %s)",
        "block_tables('a', 'b', key => %s)",
        "block_into(%s, 'a', 'b', method => 'lexical')",
        "block_lookup(%s, 'acme')",
        "block_lookup('ix', %s::text)",
    ],
)
@given(text=AWKWARD)
def test_arguments(firms, call, text):
    survives(firms, f"SELECT {call}", text)


@given(JSON.map(json.dumps))
@example("[" * 2000 + "]" * 2000)
def test_records_and_options_as_json(firms, value):
    survives(firms, "SELECT block_lookup('ix', %s::jsonb)", value)
    survives(firms, "SELECT block_tables('a', 'b', options => %s::jsonb)", value)


@given(
    st.dictionaries(
        st.sampled_from(["left_table", "right_table", "key", "columns", "method", "k", "options", "labels"]),
        JSON,
    )
    | JSON
)
def test_the_comment_on_a_kept_table(firms, noted):
    comment = sql.Literal(f"Kept by pgentity's block_into. {json.dumps(noted)}")
    firms.execute(sql.SQL("COMMENT ON TABLE pairs IS {}").format(comment))
    survives(firms, "SELECT cluster_pairs('pairs', true)")
    survives(firms, "SELECT evaluate_blocking('pairs', 'pairs', false)")
    survives(firms, "SELECT explain_pairs('pairs', 'a', 'b')")


@pytest.mark.parametrize("encoding", ["UTF8", "LATIN1"])
def test_any_name_and_any_key_make_the_round_trip(new_database, encoding):
    db = new_database(encoding=encoding)
    texts = (
        AWKWARD
        if encoding == "UTF8"
        else AWKWARD.map(lambda text: text.encode("latin1", "ignore").decode("latin1"))
    )

    @given(
        texts.map(lambda text: f"t{text}".encode()[:40].decode(errors="ignore")),
        st.sets(texts, min_size=2, max_size=4),
    )
    def check(name, keys):
        table = sql.Identifier(name)
        with db.connection.transaction(force_rollback=True):
            made = """CREATE TABLE {0} ({0} text PRIMARY KEY, name text);
                      INSERT INTO {0} SELECT unnest({1}::text[]), 'Acme'"""
            db.execute(sql.SQL(made).format(table, list(keys)))
            pairs = db.rows("SELECT left_id, right_id FROM dedupe_table(%s)", table.as_string(db.connection))
            assert {key for pair in pairs for key in pair} == keys

    check()
