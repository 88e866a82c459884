"""Values come to one spelling, and keep what tells them apart."""

import math
from datetime import date

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgentity_engine.matching.columns.kinds import BY_NAME
from pgentity_engine.matching.columns.nicknames import are_nicknames, nickname_pairs
from pgentity_engine.matching.columns.reading import read_words
from pgentity_engine.matching.columns.schema import Column
from pgentity_engine.matching.columns.words import ALPHABET, Vocabulary, split
from pgentity_engine.protocol.kinds import KINDS
from pgentity_engine.protocol.wire import SEPARATOR


def read(kind, *values, **fields):
    return read_words(values, [Column("sex" if kind == "category" else "c", kind, **fields)])


def spelt(words, value=0):
    letters = ALPHABET.ljust(64, "?")
    return " ".join(
        "".join(letters[code] for code in words.text[words.starts[word] : words.starts[word + 1]])
        for word in range(words.values[value], words.values[value + 1])
    )


def test_every_kind_is_declared():
    assert sorted(BY_NAME) == sorted(KINDS)


SPELLINGS = [
    ("title", "pike and gannet", ["Pike & Gannet", "Pike + Gannet", "Pike &amp; Gannet", "Pike und Gannet"]),
    ("text", "moller nyeki", [r"M{\"o}ller Ny{\'e}ki", r"M\"{o}ller Ny\'eki", "M&ouml;ller Ny&#233;ki"]),
    ("text", "francois strasse", [r"Fran\c{c}ois Stra{\ss}e", r"Fran{\c c}ois \emph{Straße}"]),
    ("title", "falcon 3", ["Falcon III", "Falcon Three", "Falcon 3rd", "Falcon drei"]),
    ("title", "rocky 5 1990", ["Rocky V (1990)"]),
    ("title", "part 1 of 21", ["Part I of twenty-one"]),
    ("title", "i mix li di", ["I Mix Li Di"]),
    ("title", "you and i", ["You & I"]),
    ("title", "no one", ["No One"]),
    ("text", "john v smith vi lam", ["John V. Smith, Vi Lam"]),
    ("title", "oil 1500 ml", ["Oil 1.5L", "Oil 1,5 Litres", "Oil 150cl", "Oil 1,500 ml"]),
    ("title", "rice 5000 g", ["Rice 5kg", "Rice 5000g", "Rice 5 kilos"]),
    ("title", "6 x 330 ml", ["6x330ml", "6 x 33 cl"]),
    ("title", "card 16 gb", ["Card 16GB", "Card 16 gigabytes"]),
    ("title", "3m kx 100l ts208w", ["3M KX-100L TS208W"]),
    ("text", "okafor 2020 03 05 late", ["Okafor 5 March 2020 late", "Okafor, Mar 5th, 2020 (late)"]),
    ("text", "12 marathon 2020", ["12 Marathon 2020"]),
    ("organisation", "zefir spzoo", ["ZEFIR Sp. z o.o.", "Zefir spółka z ograniczoną odpowiedzialnością"]),
    ("organisation", "kolb gmbh", ["Kolb G.m.b.H.", "Kolb Gesellschaft mit beschränkter Haftung"]),
    ("organisation", "lune sa", ["Lune S.A.", "Lune société anonyme"]),
    ("organisation", "s a hill brothers international ltd", ["S. A. Hill Bros Intl Limited"]),
    ("address", "815 n 31 st", ["815 North 31st Street", "815 N. Thirty-First St."]),
    ("address", "haupt str 12 a", ["Hauptstraße 12A", "Hauptstr. 12 a", "Haupt-Strasse 12a"]),
    ("address", "4 elm rd apt 2", ["4 Elm Road #2", "4 Elm Rd, Flat 2", "4 Elm Rd Apt. #2"]),
    ("address", "lipova 1 brno", ["Lipová I, Brno"]),
    ("person_name", "ann lee jr", ["Dr. Ann Lee Junior", "Prof. Dr. Ann Lee, Jr."]),
    ("person_name", "ann i lee", ["Lee, Mrs Ann I", "Ann I. Lee"]),
    ("family_name", "null", ["Null"]),
    ("given_name", "na", ["Na"]),
    ("locality", "na", ["NA"]),
    ("phone", "4155550134", ["(415) 555-0134", "+1 415.555.0134 x12", "001-415-555-0134", "14155550134"]),
    (
        "phone",
        "2079460958",
        ["020 7946 0958", "+44 (0)20 7946 0958", "Tel: 0044 20 7946 0958", "442079460958"],
    ),
    ("phone", "612345670", ["06 12 34 56 70", "+33 6 12 34 56 70", "33612345670"]),
    ("phone", "861234570", ["086 123 4570", "+353 86 123 4570"]),
    ("phone", "ask at desk 4", ["ask at desk 4"]),
    ("email", "ann lee example org", ["mailto:Ann.Lee+news@Example.org"]),
    ("identifier", "gb123456780", ["GB 123 4567 80", "gb-123.456.780"]),
    ("postcode", "ls82qp", ["LS8 2QP", "ls82qp"]),
    ("postcode", "10211 1234", ["10211-1234"]),
    ("date", "2020 03 05", ["5 März 2020", "Thu, 5 Mar 2020", "3/5/20", "20200305", "2020年3月5日"]),
    ("date", "2020 03 05", ["5 de marzo de 2020", "05-MAR-20", "2020/3/5", "2020-03-05T00:00:00Z"]),
    ("date", "2020 03 25 14 30", ["25.03.2020 14:30", "March 25, 2020 2:30 PM", "2020-03-25T14:30"]),
    ("date", "2019 12 01", ["1 December 2019", "1 de diciembre de 2019", "1st of December 2019"]),
    ("date", "13 13 2020", ["13/13/2020"]),
    ("birth_date", "1945 03 05", ["3/5/45"]),
    ("amount", "1299 5", ["$1,299.50", "1.299,50 €", "£1299.5", "CHF 1'299.50", "1 299,50 zł", "¥1299.50"]),
    ("amount", "two hours", ["two hours"]),
    ("amount", "0", ["0.00"]),
    ("category", "f", ["Female", "F", "weiblich", "W"]),
    ("category", "0", ["0"]),
]


@pytest.mark.parametrize(("kind", "expected", "values"), SPELLINGS)
def test_spellings(kind, expected, values):
    words = read(kind, *values)
    assert [spelt(words, at) for at in range(len(values))] == [expected] * len(values)
    assert len(set(words.wholes)) == 1


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("text", ["N/A", "unknown", "None", "-", "?", "tbd", "Keine Angabe"]),
        ("phone", ["000-000-0000", "999999999", "123-456-7890", "+1", "none"]),
        ("email", ["test@test.com", "NoEmail@acme.org", "n/a"]),
        ("identifier", ["000-00-0000", "123456789", "0"]),
        ("birth_date", ["1900-01-01", "1 Jan 1900", "9999-12-31", "0000-00-00", "1900-01-01 00:00:00"]),
        ("coordinate", ["0", "0.0", "0,0", "0.0, 0.0"]),
        ("ignore", ["anything", "王"]),
    ],
)
def test_listed_placeholders(kind, values):
    words = read(kind, *values)
    assert not len(words.text) and not words.wholes.any() and not words.ideographs.any()
    assert np.isnan(words.numbers).all()


def test_a_found_placeholder_is_blank_in_any_spelling_and_only_in_its_column():
    columns = [Column("home", "phone", ("(415) 555-0100",)), Column("work", "phone")]
    words = read_words([SEPARATOR.join(["+1 415 555 0100"] * 2)], columns)
    assert [spelt(words, 0), spelt(words, 1)] == ["", "4155550100"]


@pytest.mark.parametrize(
    ("kind", "value", "number"),
    [
        ("amount", "(12.40)", -12.4),
        ("amount", "-$12.40", -12.4),
        ("amount", "12.40-", -12.4),
        ("amount", "12,-", 12),
        ("amount", "$.50", 0.5),
        ("amount", "Rs. 1,23,456", 123456),
        ("amount", "1,250", 1250),
        ("amount", "12345678.91", 12345678.91),
        ("number", "3:12", 192),
        ("number", "3m 12sec", 192),
        ("number", "8.60 %", 8.6),
        ("number", "2 kg", 2000),
        ("coordinate", "-77,616", -77.616),
        ("coordinate", "40°26'24\"S", -40.44),
        ("coordinate", "77.5 W", -77.5),
        ("date", "1971", 546),
        ("date", "1970-01-02 06:00", 1.25),
        ("date", "soon", math.nan),
    ],
)
def test_numbers(kind, value, number):
    assert read(kind, value).numbers[0] == pytest.approx(number, nan_ok=True, rel=1e-12)


def test_conventions():
    assert read("amount", "1.250", "1,250", decimal_comma=True).numbers.tolist() == [1250, 1.25]
    assert spelt(read("date", "03/04/2020", day_first=True)) == "2020 04 03"


def test_wholes_tell_apart():
    assert len(set(read("amount", "-64.5", "64.5", "645", "6.45", "0").wholes) - {0}) == 5
    assert len(set(read("address", "1 23 Elm", "12 3 Elm").wholes)) == 2


def test_homophones_differ_in_their_ideographs():
    words = read("person_name", "张丽", "章莉", "Zhang Li", "丽张")
    assert words.wholes[0] == words.wholes[1] == words.wholes[2]
    assert words.ideographs[3] == words.ideographs[0] != words.ideographs[1] and not words.ideographs[2]


def test_nicknames():
    words = split(["william", "bill", "will", "mary"], 1)
    words = Vocabulary.of(words).number(words)
    check = numba.njit(lambda pairs, words, one, other: are_nicknames(pairs, words, one, words, other))
    found = {(a, b) for a in range(4) for b in range(4) if check(nickname_pairs(), words, a, b)}
    assert {(0, 1), (1, 0), (0, 2)} <= found and not found & {(0, 0), (0, 3), (1, 3)}


def test_a_record_of_the_wrong_width_is_refused():
    with pytest.raises(ValueError, match="each column"):
        read("text", f"a{SEPARATOR}b")


PIECES = [
    *" .,-/:+()#&@$%{}\\\"'\n\0x0129iwm",
    *["00", "12", "2020", "999999999", "mar", "kg", " ml", "ii", "mr", "ltd", "n/a", "&#31;", "&amp;", "str"],
    *["ext", "t", "eur", "deg", "é", "王", "€", "\U00013000", "ꟓ", "2020-03-05", "pm", "noemail@"],
]
VALUES = st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text(
    st.characters(exclude_characters=SEPARATOR), max_size=12
)


@given(st.lists(st.lists(VALUES, min_size=3, max_size=3), max_size=6), st.booleans())
def test_a_value_reads_the_same_in_any_company(rows, flag):
    for at in range(0, len(KINDS), 3):
        columns = [Column("sex", kind, (), flag, flag) for kind in KINDS[at : at + 3]]
        together = read_words([SEPARATOR.join(row) for row in rows], columns)
        assert together.records == len(rows)
        for place, value in enumerate(value for row in rows for value in row):
            alone = read_words([value], [columns[place % 3]])
            assert spelt(alone) == spelt(together, place)
            assert bool(alone.wholes[0]) == bool(spelt(alone))
            for field in ("numbers", "wholes", "ideographs", "initials"):
                np.testing.assert_equal(getattr(alone, field)[0], getattr(together, field)[place])


@given(VALUES)
def test_wordy_kinds_agree(value):
    assert len({spelt(read(kind, value)) for kind in ("text", "title", "free_text", "organisation")}) == 1


@given(
    st.dates(date(1901, 1, 1), date(2098, 1, 1)), st.sampled_from(["%F", "%d/%m/%Y", "%b %d, %Y", "%Y%m%d"])
)
def test_any_date(day, form):
    assert read("birth_date", day.strftime(form), day_first=True).numbers[0] == (day - date(1970, 1, 1)).days


@given(st.integers(-(10**12), 10**12), st.booleans())
def test_any_amount(cents, comma):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", ".,") if comma else {})
    assert read("amount", text).numbers[0] == pytest.approx(cents / 100, rel=1e-14)
