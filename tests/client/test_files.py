"""`pgentity block` and `pgentity dedupe` on files, with no server."""

import bz2
import gzip
import io
import lzma
import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from commands import as_csv, pgentity_command, write_csv  # noqa: F401
from invented import firms
from pgentity.local import output

HEADER = ["id", "name", "town"]
ROWS = [
    ["001", "Acme Tools, Ltd", "Leeds"],
    ["002", "ACME Tool Co", "Leeds"],
    ["010", "Müller; Söhne", "Köln"],
    ["011", "Mueller Soehne", ""],
    ["100", 'The "Best" Bakery', "York"],
    ["101", "Best Bakery", "York"],
]
CLEAN = as_csv([HEADER, *ROWS])
SAVED = {
    "semicolons": as_csv([HEADER, *ROWS], delimiter=";"),
    "tabs": as_csv([HEADER, *ROWS], delimiter="\t"),
    "declared delimiter": "sep=:\n" + as_csv([HEADER, *ROWS], delimiter=":"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,\n\n \n"),
    "titles": 'Suppliers, "March\nID,2024-17,\n\n' + CLEAN,
    "padded title": "Suppliers;;\n" + as_csv([HEADER, *ROWS], delimiter=";"),
    "ID": CLEAN.replace("id,", " ID ,", 1),
    "a wrapped heading": CLEAN.replace("name", '"trading\nname"', 1),
    "spaces": as_csv([HEADER, *ROWS], delimiter="\x01", quoting=1).replace("\x01", ", "),
    "margins": as_csv(["", *row, ""] for row in [HEADER, *ROWS]),
    "an index": as_csv([["", *HEADER], *([number, *row] for number, row in enumerate(ROWS))]),
    "a short row": CLEAN.replace("Soehne,", "Soehne"),
    "joined files": as_csv([HEADER, *ROWS[3:], HEADER, *ROWS[:3]]),
}


@pytest.fixture
def clean(pgentity):
    Path("clean.csv").write_text(CLEAN, "utf-8")
    return pgentity.rows("dedupe", "clean.csv")


def test_files_as_people_save_them_give_the_clean_result(pgentity, clean):
    best = {frozenset(row[:2]) for row in clean if row[3] == "1"}
    assert best == {frozenset(pair) for pair in (("001", "002"), ("010", "011"), ("100", "101"))}
    for name, text in SAVED.items():
        Path("saved.csv").write_bytes(text.encode())
        assert pgentity.rows("dedupe", "saved.csv") == clean, name
    for name, module in [("saved.csv.gz", gzip), ("saved.csv.bz2", bz2), ("saved.CSV.XZ", lzma)]:
        Path(name).write_bytes(module.compress(CLEAN.encode()))
        assert pgentity.rows("block", name) == clean
    for encoding in ("cp1252", "utf-16"):
        Path("saved.csv").write_text(CLEAN, encoding)
        assert "--encoding saved.csv=cp1252" in pgentity.error("block", "clean.csv", "saved.csv")
        pairs = pgentity.rows(
            "block", "clean.csv", "saved.csv", "-k", 1, "--encoding", f"./saved.csv={encoding}"
        )
        assert {row[2] for row in pairs} == {"1.000000000"}
        assert pgentity.rows("dedupe", "saved.csv", "--encoding", encoding) == clean


def test_what_is_left_out_or_in_doubt_is_told(pgentity):
    Path("saved.csv").write_text(CLEAN + "Total,6,\n", "utf-8")
    pgentity("dedupe", "saved.csv", "--quiet")
    assert '"Total" on line 8' in pgentity.said
    for name, words in [
        ("titles", "header is on line 4"),
        ("an index", "no heading"),
        ("a short row", "line 5"),
    ]:
        Path("saved.csv").write_text(SAVED[name], "utf-8")
        pgentity("dedupe", "saved.csv", "--quiet")
        assert words in pgentity.said


@pytest.mark.parametrize(
    ("text", "arguments", "words"),
    [
        ("\n,,\n", [], '"f.csv" is empty'),
        ("name,state\nAcme,ID\n", [], 'no column "id". Its header has: name, state'),
        ("id,name\n1,Acme, Ltd\n", [], 'line 2 of file "f.csv" has 3 values'),
        ("id,name\n1,a,b,c,d\n2,a,b,c,d\n", [], 'line 2 of file "f.csv" has 5 values'),
        ('id,name\n1,a\n2,"Acme\n3,b\n', [], 'line 3 of file "f.csv" has a quote out of place'),
        ("id,name\n1,a\n\n,b\n", [], "key (id) is empty on line 4"),
        ('id,name\n7,"a\nb"\n07,b\n7,c\n', [], '"7" on line 2 of file "f.csv" and again on line 5'),
        ("id,name,ID \n1,a,2\n", ["--key", "Id"], '2 columns named "Id"'),
        ("id,name\n1,a\n", ["--columns", "name,city"], 'file "f.csv" has no column "city"'),
        ("id,name\n1,a\n", ["-k", "0"], "k must be from 1"),
        ("id,name\n1,a\n", ["--method", "mine"], 'unknown method "mine"'),
        ("id,name\n1,a\n", ["--options", '{"no": 1}'], 'unknown option "no"'),
        ("id,name\n1,a\n", ["--set", "threads=0"], 'setting "threads" must be'),
        ("id,name\n1,a\n", ["--encoding", "none"], 'unknown encoding "none"'),
        ("id,name\n1,a\n", ["--encoding", "g.csv=cp1252"], '"g.csv", which is not an input'),
        ("id,name\n1,a\n", ["--min-score", "nan"], "not a finite number"),
        ("id,name\n1,a\n", ["--right-key", "id"], "needs a second input"),
        ("id,name\n1,a\n", ["--into", "pairs"], "--into needs tables"),
        ("id,name\n1,a\n", ["-o", "./f.csv"], "both an input and the output"),
        ("id,name\n1,a\n", ["none.csv"], 'there is no file "none.csv"'),
        ("id,name\n1,a\n", ["suppliers"], "there is no server"),
        ("id,name\n1,a\n", ["f.parquet"], "as a Parquet file"),
        ("id,name\n1,a\n", ["f.xlsx"], "Save it as CSV"),
        ("id,name\n1,a\n", ["./"], "is a folder"),
        ("id,name\n1,a\n", ["-o", "pairs.csv.bz2"], "cannot write .bz2"),
    ],
)
def test_a_fault_is_named(pgentity, text, arguments, words):
    for name in ("f.csv", "f.parquet", "f.xlsx"):
        Path(name).write_text(text)
    assert words in pgentity.error("block", "f.csv", *arguments)


def test_a_file_of_another_kind_is_told_as_what_it_is(pgentity):
    text, json_line = CLEAN.encode(), b'{"id": "1", "name": "acme"}\n'
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("f.csv", text)
    for name, data, words in [
        ("f.csv", gzip.compress(text), "holds gzip data"),
        ("f.csv.gz", bz2.compress(text), "is not whole .gz data"),
        ("f.csv.bz2", text, "is not whole .bz2 data"),
        ("f.csv.xz", lzma.compress(text)[:-20], "is not whole .xz data"),
        ("f.csv", bz2.compress(text), "holds bzip2 data"),
        ("f.csv", pa.compress(text, "zstd", asbytes=True), "holds Zstandard data"),
        ("f.csv.zst", b"", "cannot read .zst files"),
        ("f.jsonl.gz", gzip.compress(json_line), "cannot read .jsonl files"),
        ("f.txt", json_line, "holds JSON"),
        ("f.gz", gzip.compress(b"[\n " + json_line + b"]"), "holds JSON"),
        ("f.csv", b"<!DOCTYPE html>\n<title>Sign in</title>", "holds HTML"),
        ("f.csv", zipped.getvalue(), "holds a zip archive or a workbook"),
        ("f.gz", gzip.compress(tarfile.TarInfo("f.csv").tobuf()), "holds a tar archive"),
        ("f.parquet.gzip", pd.DataFrame({"id": [1]}).to_parquet(), "holds Parquet data"),
    ]:
        Path(name).write_bytes(data)
        assert words in pgentity.error("dedupe", name)
    # In this encoding, any bytes are text.
    assert "holds Parquet data" in pgentity.error("dedupe", name, "--encoding", "latin-1")
    write_csv("f.csv", "PAR1,id", [("Acme", 1), ("Acme", 2)])
    assert len(pgentity.rows("dedupe", "f.csv")) == 1


def test_a_dash_is_standard_input(pgentity, clean):
    def piped(data, *arguments):
        done = subprocess.run([sys.executable, "-m", "pgentity", *arguments], input=data, capture_output=True)
        return (done.stdout or done.stderr).decode()

    assert piped(CLEAN.encode(), "dedupe", "-").endswith(as_csv(clean))
    assert "holds gzip data" in piped(gzip.compress(CLEAN.encode()), "dedupe", "-")
    assert "can be read only once" in piped(CLEAN.encode(), "block", "-", "/dev/stdin")


def test_an_index_from_pandas_is_compared_only_if_it_is_data(pgentity):
    frame = pd.DataFrame(ROWS, columns=HEADER).assign(id=range(10, 22, 2))
    frame.to_parquet("f.parquet", index=False)
    expected = pgentity.rows("dedupe", "f.parquet")
    numbers, words = [907, 15, 3311, 48, 620, 7], ["ant", "bee", "cod", "doe", "elk", "fox"]
    for name, indexed in {
        "numbers": frame.set_axis(numbers),
        "words": frame.set_axis(words),
        "two levels": frame.set_axis([numbers, words]),
        "named numbers": frame.set_axis(numbers).rename_axis("row"),
        "a named range": frame.rename_axis("row"),
        "the key": frame.set_index("id"),
        "the key as a range": frame.drop(columns="id").set_axis(pd.RangeIndex(10, 22, 2, name="id")),
        "a copy of the key": frame.set_index("id", drop=False),
        "data": frame.set_index("town"),
        "the key and data": frame.set_axis(numbers).set_index(["id", "town"], append=True),
    }.items():
        indexed.to_parquet("f.parquet")
        assert pgentity.rows("dedupe", "f.parquet") == expected, name
    assert pgentity.said.count('index "__index_level_0__" is not compared') == 1
    pq.write_table(pq.read_table("f.parquet").replace_schema_metadata(), "copied.parquet")
    assert pgentity.rows("dedupe", "copied.parquet") == expected
    by_index = pgentity.rows("dedupe", "f.parquet", "--key", "__index_level_0__", "--columns", "name")
    assert {int(key) for row in by_index for key in row[:2]} == set(numbers)


def test_a_file_with_no_key_can_be_numbered(pgentity):
    Path("f.csv").write_text(
        "Firms\nname;address\nAcme;1, High St, Leeds\nZed;Bath\nACME;1, High St, Leeds\n"
    )
    assert [row[:2] for row in pgentity.rows("dedupe", "f.csv", "--number-rows")] == [["1", "3"]]


def test_the_lines_of_a_long_value_are_not_taken_for_rows(pgentity):
    for lines in (5, 300):
        write_csv(
            "f.csv", "id,notes", [(key, "Fields:\n" + "name, id, town, phone, fax\n" * lines) for key in "ab"]
        )
        assert pgentity.rows("dedupe", "f.csv") == [["a", "b", "1.000000000", "1"]]


def test_no_row_pairs_with_itself_when_one_file_is_both_sides(pgentity, clean):
    for arguments in ([], ["--right-columns", "name"]):
        pairs = pgentity.rows("block", "clean.csv", "./clean.csv", *arguments)
        assert ["002", "001"] in [row[:2] for row in pairs]
        assert all(row[0] != row[1] for row in pairs)


def test_labels_and_rules_come_from_files_too(pgentity, clean):
    write_csv("rules.csv", "Left ID,Right ID", [("001", "101")])
    found = pgentity.rows("dedupe", "clean.csv", "-k", 1, "--rule-pairs", "rules.csv")
    assert found[-1] == ["001", "101", "", ""]
    write_csv("labels.csv", "left_id,right_id,is_match", [("001", "002", "maybe")])
    assert 'not "maybe", on line 2' in pgentity.error("dedupe", "clean.csv", "--labels", "labels.csv")
    write_csv("labels.csv", "left_id,right_id,is_match", [("001", "002", "No"), ("010", "011", "TRUE")])
    found = {
        frozenset(row[:2]): float(row[2])
        for row in pgentity.rows("dedupe", "clean.csv", "--labels", "labels.csv")
    }
    assert frozenset(("001", "002")) not in found
    assert found[frozenset(("010", "011"))] >= 0.999999


def test_parquet_keeps_the_types_of_keys(pgentity):
    left, right = firms(50)
    pq.write_table(pa.table(dict(zip(HEADER, zip(*left, strict=True), strict=True))), "a.parquet")
    write_csv("b.csv", "id,name,town", [(f"{key:03}", *rest) for key, *rest in right])
    pgentity("block", "a.parquet", "b.csv", "-k", 1, "-o", "pairs.parquet")
    pairs = pq.read_table("pairs.parquet").to_pydict()
    assert (pairs["left_id"], pairs["right_id"]) == ([*range(50)], [f"{key:03}" for key in range(50)])


@settings(max_examples=25)
@given(st.lists(st.text(st.sampled_from('a0 ,;"\\{}\r\n\té😀')).map("k{}k".format), min_size=2, unique=True))
def test_any_key_comes_back_as_it_went_in(pgentity, keys):
    write_csv("f.csv", "id,name", [(key, "Acme") for key in keys])
    assert {key for row in pgentity.rows("dedupe", "f.csv") for key in row[:2]} == set(keys)


def test_a_key_is_never_escaped_and_never_a_formula_unasked(pgentity):
    write_csv("f.csv", "id,name", [("-12", "Acme"), ("+44 20", "Acme")])
    assert pgentity.rows("dedupe", "f.csv")[0][:2] == ["+44 20", "-12"]
    for key in ("=1+1", "@SUM(A1)", "-2+3"):
        write_csv("f.csv", "id,name", [(key, "Acme"), ("z", "Acme")])
        assert f"would run the key '{key}'" in pgentity.error("dedupe", "f.csv")
        assert pgentity.rows("dedupe", "f.csv", "--verbatim")[0][0] == key


def test_only_its_own_unchanged_file_is_replaced(pgentity, clean, monkeypatch):
    pairs = Path("pairs.csv")
    pairs.write_text("left_id,right_id,score,rank\n")
    assert "did not make it" in pgentity.error("dedupe", "clean.csv", "-o", pairs)
    pairs.unlink()
    pgentity("dedupe", "clean.csv", "-o", pairs)
    pairs.chmod(0o600)
    pgentity("dedupe", "clean.csv", "-o", pairs, "-k", 1, "--bom")
    written = pairs.read_bytes()
    assert (written[:10], written.count(b"\n"), pairs.stat().st_mode & 0o777) == (
        b"\xef\xbb\xbfleft_id",
        4,
        0o600,
    )

    def fail(*arguments):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(output, "_values", fail)
        assert "No space" in pgentity.error("dedupe", "clean.csv", "-o", pairs)
    assert (pairs.read_bytes(), sorted(os.listdir())) == (written, ["clean.csv", "pairs.csv"])
    pairs.write_bytes(written + b"checked by Ann\n")
    assert "has changed since" in pgentity.error("dedupe", "clean.csv", "-o", pairs)


def test_a_terminal_gets_a_bar_and_a_log_does_not(pgentity, clean, monkeypatch):
    assert pgentity.said == f"Wrote {len(clean)} pairs to standard output.\n"
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert pgentity.rows("dedupe", "clean.csv") == clean
    assert "searching:   0%|" in pgentity.said
    pgentity("dedupe", "clean.csv", "--quiet")
    assert pgentity.said == ""
