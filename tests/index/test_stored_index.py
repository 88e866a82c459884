"""The stored form of a block index. Users' databases hold these names, so none may change."""

from dataclasses import replace

import pytest

from invented import firms
from pgentity_engine.core.stored import Stored
from pgentity_engine.matching.direct import direct_call
from pgentity_engine.matching.index.building import fit_for_index
from pgentity_engine.matching.index.segments import write_index
from pgentity_engine.matching.matcher import read_matcher, write_matcher
from pgentity_engine.matching.task import Task
from pgentity_engine.protocol.errors import Error
from pgentity_engine.protocol.wire import SEPARATOR

FORMAT_2 = """terms rarity term_counts query_weights row_weights fields residual_information values
    value_counts quantiles column_features corrections ranker records keys bounds"""


@pytest.fixture(scope="module")
def stored():
    records = [SEPARATOR.join([name, town, f"{key % 28 + 1}/3/2020"]) for key, name, town in firms(60)[0]]
    task = Task(direct_call([], records, left={"columns": ["0", "1", "2"], "named": False}, methods=[]))
    task.call.input.write_strings("right.locator", map(str, range(len(records))))
    return Stored.from_bytes(write_index(fit_for_index(task), task.right).to_bytes())


def test_the_names_are_those_of_format_2(stored):
    assert stored.format == 2
    assert set(stored.tensors) == set(FORMAT_2.split())
    assert set(stored.description) == {"query_columns", "row_columns", "rarest", "short", "rows"}


def test_a_matcher_loses_nothing_on_its_way_through(stored):
    matcher = read_matcher(stored)
    assert (matcher.schema.right[2].kind, matcher.schema.right[2].day_first) == ("date", True)
    rest = {
        name: tensor for name, tensor in stored.tensors.items() if name not in ("records", "keys", "bounds")
    }
    assert write_matcher(matcher).to_bytes() == replace(stored, tensors=rest).to_bytes()


def test_a_later_format_is_refused(stored):
    with pytest.raises(Error, match="format 3, which is newer"):
        read_matcher(replace(stored, format=3))
