"""Small tables that are easy to get wrong, in a folder for each kind of fault.

All values are invented, and the right answers are model-labelled. Some cases hold no true pair, so a change
that matches nothing passes them: run them all.
"""

from pathlib import Path

import pytest

CASES = sorted(Path(__file__).with_name("cases").glob("*/*.sql"))
#: The shipped ranker still gets these wrong. The README lists their kind among what it is bad at.
UNSOLVED = ("one_shared_word", "other_species")


def test_there_are_cases():
    assert CASES


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}/{case.stem}")
def test_the_last_statement_is_true(db, case, request):
    request.applymarker(pytest.mark.xfail(case.stem in UNSOLVED, reason="a lone word misleads the ranker"))
    script = case.read_text("utf-8")
    results = db.execute(script)
    while results.nextset():
        pass
    assert results.fetchall() == [(True,)], script.partition("\nCREATE")[0]
