"""What a score means: evidence against chance in these tables, under a prior of their own."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from invented import firms, load_firms, load_names, misspell, word
from pgentity_engine.matching.columns.words import split
from pgentity_engine.matching.fitting.corrections import fit_corrections
from pgentity_engine.matching.scoring.features import LEVEL
from pgentity_engine.matching.scoring.fields import Frequencies, residual_information
from pgentity_engine.matching.scoring.pair_scorer import Scored
from pgentity_engine.matching.scoring.rivals import Rivals
from pgentity_engine.protocol.wire import SEPARATOR


@given(st.lists(st.tuples(st.sampled_from("abc "), st.sampled_from("ab")), min_size=1, max_size=30))
def test_a_value_is_counted_in_its_own_column(rows):
    words = split([*map(SEPARATOR.join, rows)], 2)
    holders = Frequencies.of(words).holders(words.wholes.reshape(-1, 2), np.arange(2))
    for row, counts in zip(rows, holders, strict=True):
        expected = [
            sum(other[at] == value for other in rows) if value != " " else 1 for at, value in enumerate(row)
        ]
        assert counts.tolist() == expected


def test_a_town_adds_nothing_to_its_street():
    rng = random.Random(0)
    streets = [(word(rng), f"town {number % 20}") for number in range(300)]
    rows = [(word(rng), *rng.choice(streets), f"trade {rng.randrange(20)}") for _ in range(2000)]
    residual = residual_information(split([*map(SEPARATOR.join, rows)], 4), np.arange(4))
    assert residual[1, 2] < 0.1
    assert residual[1, 3] == pytest.approx(np.log(20), abs=0.4)


@given(st.integers(1, 30), st.integers(1, 6), st.integers(0, 1000))
def test_the_prior_depends_on_no_order_or_batch(rows, width, seed):
    rng = np.random.default_rng(seed)
    records = np.array([rng.permutation(np.arange(-1, 8, dtype=np.int32))[:width] for _ in range(rows)])
    logits = rng.normal(0, 10, records.shape).astype(np.float32)
    cosines = (rng.random(records.shape) * (records >= 0)).astype(np.float32)
    scored = Scored(records, logits, cosines, cosines, np.full(rows, -1, np.int32))
    whole, apart = Rivals(8, one_table=False), Rivals(8, one_table=False)
    whole.add(scored)
    for row in rng.permutation(rows):
        apart.add(Scored(*(part[row : row + 1] for part in scored)))
    assert np.array_equal(whole.prior().table, apart.prior().table)
    assert (np.abs(whole.prior().table) < 3).all()


@given(st.integers(1, 4), st.integers(0, 1000))
def test_a_label_moves_its_pair_its_own_way(fields, seed):
    rng = np.random.default_rng(seed)
    levels, logits = rng.integers(len(LEVEL), size=(fields, 50)), rng.normal(0, 4, 50)
    labelled, nothing = np.arange(50) == 0, np.zeros(50, bool)
    for sign, labels in (1, (labelled, nothing)), (-1, (nothing, labelled)):
        assert sign * fit_corrections(levels, logits, *labels)[np.arange(fields), levels[:, 0]].sum() >= 0


def test_a_supplier_that_is_listed_twice_is_no_rival_to_itself(db):
    load_firms(db, 600)
    db.execute("INSERT INTO b SELECT id + 1000, upper(name) || ' Co', town FROM b WHERE id < 20")
    twice = """SELECT score FROM block_tables('a', 'b', 2)
               WHERE left_id::int < 20 AND mod(right_id::int, 1000) = left_id::int"""
    scores = [score for (score,) in db.rows(twice)]
    assert len(scores) == 40 and min(scores) > 0.5


def test_unrelated_rows_do_not_sink_a_plain_duplicate(db):
    rng, names = random.Random(1), [name for _, name, _ in firms(5000)[0]]
    twice, scores = [misspell(rng, name) for name in names[:5]], []
    for rows in (5, 100, 5000):
        load_names(db, f"t{rows}", twice + names[:rows])
        query = f"""SELECT score FROM dedupe_table('t{rows}')
                    WHERE abs(left_id::int - right_id::int) = 5 AND least(left_id::int, right_id::int) < 5"""
        scores += [score for (score,) in db.rows(query)]
    assert len(scores) == 15 and min(scores) > 0.5, scores


def test_a_common_value_counts_for_less_than_a_rare_one(db):
    rng = random.Random(2)
    rows = [(at, word(rng), "Smith" if at % 3 else word(rng), word(rng)) for at in range(900)]
    db.table("b", "id int, first_name text, last_name text, town text", rows)
    db.execute(
        "CREATE TABLE a AS SELECT id, left(first_name, 1) AS first_name, last_name FROM b WHERE id < 300"
    )
    query = "SELECT evidence FROM explain_pair('a', 'b', %s, %s) WHERE left_column = 'last_name'"
    assert db.value(query, "3", "3") > db.value(query, "4", "4") + 3


@pytest.mark.parametrize("kind", ["phone", "date", "amount", "address", "category", "email"])
def test_a_wrong_kind_falls_back_on_the_text(db, kind):
    load_firms(db, 300)
    query = """SELECT count(*) FROM block_tables('a', 'b', 1, options => jsonb_build_object('kinds',
               jsonb_build_object('name', %s::text))) WHERE left_id = right_id"""
    assert db.value(query, kind) >= 294


@pytest.mark.parametrize(
    ("kinds", "words"),
    [('{"nmae": "title"}', '"nmae"'), ('{"name": "firm"}', '"organisation"'), ('["name"]', "object")],
)
def test_bad_kinds_are_named(db, kinds, words):
    load_firms(db, 5)
    error = db.error("SELECT * FROM dedupe_table('a', options => %s)", f'{{"kinds": {kinds}}}')
    assert error.sqlstate == "22023" and words in str(error)
