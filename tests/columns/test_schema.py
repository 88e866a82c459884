"""Kinds, the order of day and month, and placeholders are found from the tables."""

import json
import random
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgentity_engine.matching.columns.reading import read_words
from pgentity_engine.matching.columns.schema import Column, detect_schema, read_columns, write_columns
from pgentity_engine.protocol.kinds import KINDS
from pgentity_engine.protocol.wire import SEPARATOR

GIVEN = ["James", "Maria", "Jürgen", "Priya", "Susan", "Piotr", "Helen", "Ahmed", "Laura", "Thomas"]


def word(r):
    return "".join(r.choice("bdgkprz") + r.choice("aeou") for _ in range(4)).title()


def day(r, first, years):
    return date(first, 1, 1) + timedelta(r.randrange(365 * years))


MAKERS = {
    "email": lambda r: f"{word(r)}@{word(r)}.org",
    "phone": lambda r: f"({r.randint(201, 989)}) {r.randint(201, 989)}-{r.randint(1000, 9999)}",
    "date": lambda r: day(r, 2021, 4).strftime("%d %b %Y"),
    "birth_date": lambda r: str(day(r, 1940, 60)),
    "coordinate": lambda r: f"{r.uniform(40, 55):.5f}",
    "amount": lambda r: f"{r.uniform(1, 900):.2f} €".replace(".", ","),
    "number": lambda r: str(r.randint(1, 4000)),
    "identifier": lambda r: f"GB{r.randint(10**8, 10**9)}",
    "postcode": lambda r: f"LS{r.randint(1, 20)} {r.randint(1, 9)}QP",
    "category": lambda r: r.choice(["open", "closed", "late"]),
    "address": lambda r: f"{word(r)}{r.choice(['straße', 'weg', ' Road'])} {r.randint(1, 90)}",
    "organisation": lambda r: f"{word(r)} {r.choice(['GmbH', 'Ltd', 'S.A.', 'Foods'])}",
    "person_name": lambda r: f"{r.choice(GIVEN)} {word(r)}",
    "given_name": lambda r: r.choice(GIVEN),
    "title": lambda r: " ".join(word(r) for _ in range(5)),
    "free_text": lambda r: " ".join(word(r) for _ in range(40)),
    "text": word,
}


def made(kind, count=200):
    r = random.Random(kind)
    return [MAKERS[kind](r) for _ in range(count)]


def table(**columns):
    return list(columns), [SEPARATOR.join(map(str, row)) for row in zip(*columns.values(), strict=True)]


def detect(**columns):
    return detect_schema(*table(**columns), None, None, {}).left


@pytest.mark.parametrize("kind", MAKERS)
def test_from_values_alone(kind):
    assert detect(c=made(kind))[0].kind == kind


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("lastName", made("text"), "family_name"),
        ("Prénom", made("text"), "given_name"),
        ("Geburtsdatum", made("date"), "birth_date"),
        ("birth_place", made("text"), "locality"),
        ("birth_year", [1950, 1984, 1962], "birth_date"),
        ("birth_day", [3, 30, 17], "category"),
        ("Kundennummer", [48211, 90377, 11873], "identifier"),
        ("PLZ", [2000, 2010, 2031], "postcode"),
        ("house_number", ["1", "12A", "7"], "address"),
        ("createdAt", made("date"), "bookkeeping"),
        ("c", range(1, 201), "bookkeeping"),
        ("authors", made("person_name"), "text"),
        ("name", made("person_name"), "person_name"),
        ("name", ["王建华", "李志军", "张丽"], "person_name"),
        ("name", made("organisation"), "organisation"),
        ("name", made("text"), "title"),
        ("phone", made("email"), "email"),
        ("email", made("phone"), "phone"),
        ("date", made("text"), "text"),
        ("email", ["", "n/a"], "email"),
    ],
)
def test_values_confirm_or_veto_a_name(name, values, kind):
    assert detect(**{name: values})[0].kind == kind


def test_a_name_beside_a_given_name_is_the_family_name():
    assert [c.kind for c in detect(Vorname=made("given_name"), Name=made("text"))] == [
        "given_name",
        "family_name",
    ]


def test_one_name_has_one_kind_and_overrides_hold():
    left, right = table(c=["", ""], d=["x", "y"]), table(c=made("email"), e=made("phone"))
    schema = detect_schema(*left, *right, {"d": "phone", "e": "ignore"})
    assert [c.kind for c in schema.left + schema.right] == ["email", "phone", "email", "ignore"]


def test_decimal_commas():
    assert detect(Betrag=["12,50", "1.250"])[0].decimal_comma
    assert not detect(amount=["12.50", "1,250"])[0].decimal_comma


@pytest.mark.parametrize("day_first", [True, False])
@pytest.mark.parametrize("swapped", [True, False])
def test_rows_in_common_settle_the_order_of_day_and_month(day_first, swapped):
    days = [date(2026, month, day) for month in range(1, 13) for day in range(1, 13)]
    amounts = [100 + at if at % 5 == 0 else "" for at in range(len(days))]
    form = "%d/%m/%Y" if day_first else "%m/%d/%Y"
    typed, plain = table(on=[d.strftime(form) for d in days], amount=amounts), table(day=days, sum=amounts)
    schema = detect_schema(*plain, *typed, {}) if swapped else detect_schema(*typed, *plain, {})
    assert schema[swapped][0].day_first == day_first


def test_other_signs_of_the_order():
    typed, plain = table(on=["03/04/2020", "01/02/2021"]), table(on=["2020-04-03", "2021-02-01"])
    assert detect_schema(*typed, *plain, {}).left[0].day_first
    assert detect(on=["03/04/2020", "25/04/2020"])[0].day_first
    assert detect(on=["03/04/2020"], until=["25/04/2020"])[0].day_first
    assert detect(on=["03.04.2020"])[0].day_first
    assert not detect(on=["03/04/2020"])[0].day_first


def test_a_value_that_strangers_share_is_a_placeholder():
    emails = ["desk@shop.org"] * 8 + ["N/A"] + made("email")[9:]
    phones = ["(415) 555-0100"] * 8 + made("phone")[8:]
    found = detect(name=made("person_name"), email=emails, phone=phones)
    assert [c.placeholders for c in found] == [(), ("desk@shop.org", "N/A"), ("(415) 555-0100",)]


def test_an_exported_null_is_a_placeholder_and_a_name_is_not():
    for spelling, placeholders in ("NULL", ("NULL",)), ("Null", ()):
        assert detect(title=[spelling, "Copper Falcon", "Night Ferry"])[0].placeholders == placeholders


def test_a_value_that_a_household_shares_is_none():
    people = [f"{name} Okafor" for name in GIVEN[:8]] + made("person_name")[8:]
    assert not detect(name=people, email=["okafors@home.org"] * 8 + made("email")[8:])[1].placeholders


def test_the_stored_form():
    columns = (Column("a", "date", ("?",), day_first=True), Column("b", "amount", decimal_comma=True))
    assert read_columns(json.loads(json.dumps(write_columns(columns)))) == columns


VALUES = st.text(st.characters(exclude_characters=SEPARATOR), max_size=8) | st.sampled_from(
    ["", "n/a", "1", "03/04/2020", "2020-04-03", "1,5", "王", *(made(kind, 1)[0] for kind in MAKERS)]
)
NAMES = st.lists(st.sampled_from([*KINDS, "", "name", "id", "名"]), min_size=2, max_size=2, unique=True)
RECORDS = st.lists(st.tuples(VALUES, VALUES).map(SEPARATOR.join), max_size=12, unique=True)


@given(NAMES, RECORDS, NAMES, RECORDS)
def test_any_tables_in_any_order(left_names, left, right_names, right):
    schema = detect_schema(left_names, left, right_names, right, {})
    assert schema == detect_schema(left_names, left[::-1], right_names, right[::-1], {})
    assert read_words(left, schema.left).records == len(left)
