"""Small tables that are easy to get wrong, in a folder for each kind of fault.

All values are invented, and the right answers are model-labelled. Some cases hold no true pair, so a change
that matches nothing passes them: run them all.
"""

from pathlib import Path

import pytest

CASES = sorted(Path(__file__).with_name("cases").glob("*/*.sql"))


def test_there_are_cases():
    assert CASES


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}/{case.stem}")
def test_the_last_statement_is_true(db, case):
    script = case.read_text("utf-8")
    results = db.execute(script)
    while results.nextset():
        pass
    assert results.fetchall() == [(True,)], script.partition("\nCREATE")[0]
