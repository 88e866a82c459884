"""The inputs of the networks, by name. The order of each list is the layout of its array.

Amounts with no bound are softened to about 1. A change here needs the shipped weights to be trained again.
"""

from collections import namedtuple
from typing import Any

from pgentity_engine.core.compiled import step
from pgentity_engine.protocol.kinds import KINDS


def _layout(names: str) -> Any:
    """Gives each name its place, as an attribute that numba compiles into kernels as a constant."""
    listed = names.split()
    return namedtuple("Layout", listed)(*range(len(listed)))


def _each(prefixes: str, layout: Any) -> list[str]:
    return [f"{prefix}_{name}" for prefix in prefixes.split() for name in layout._fields]


@step
def soften(amount: float) -> float:
    return amount / (amount + 2)


#: Of the 3-grams, or of the terms: their cosine, how much of each record is shared, and the weights involved.
VECTOR = _layout("cosine query_shared candidate_shared shared_weight query_norm candidate_norm")
#: Of one record's words, by weight: those that the other has, exactly or nearly, and those that it lacks.
#: A number is all digits, and a code has digits and letters.
WORDS = _layout("""exact_share near_share shared_weight missing_weight heaviest_shared heaviest_missing
    shared_numbers missing_numbers shared_code near_code missing_codes missing_first_words""")
#: Of a pair as a whole. `surplus` is how far its fields' agreement goes beyond what singles out one row.
RECORD_FEATURES = [
    "cosine",
    *_each("grams terms", VECTOR),
    *_each("query candidate", WORDS),
    *("surplus", "right_rows", "one_table"),
]
COSINE, SURPLUS, RIGHT_ROWS, ONE_TABLE = map(
    RECORD_FEATURES.index, ["cosine", "surplus", "right_rows", "one_table"]
)

#: Of the two values of a field. Each value is measured, and `low` and `high` are the lower and the higher
#: measure. So a word that only one value adds raises `missing_high`, and a contradiction `missing_low` too.
#: `information` is that of an equal value in this table, and `new_information` what other fields leave of it.
#: `within` is the share of the shorter value's words that are in the other value itself.
#: A word is established if other rows have it too, as a slip seldom is.
FIELD = _layout("""equal information new_information crowd
    letters_low letters_high sounds_low sounds_high prefix length edits_low edits_high other_ideographs within
    words_low exact_share_high share_low share_high shared_weight shared_information rarest_shared
    shared_code missing_low missing_high
    heaviest_missing_low heaviest_missing_high missing_text_low missing_text_high
    established_low established_high worst_word_high
    first_word_low first_word_high last_word_high shared_numbers missing_numbers_low missing_numbers_high
    missing_letters_low missing_letters_high relative_gap absolute_gap nearness""")

#: The outcome of comparing a field. The first two are unknown, the next two contradict, and the rest agree
#: by degree. In a conflict much agrees, but for a number or a given name.
LEVEL = _layout("empty one_sided unlike conflict faint partial alike close contained equal")

#: What the job says of a field at one level: how often it shows among likely matches, among their rivals,
#: and among the pairs whose cosine stands clear of their rivals', whatever their score.
LEVEL_STATISTICS = _layout("""among_matches among_rivals among_clear matches_equal matches_contradict
    matches_seen clear_share""")
COLUMN_FEATURES = [
    *KINDS,
    *("unpaired", "part", "weight", "filled", "distinct", "information", "words"),
    # The kinds of the table's other fields, which tell people from payments.
    *(f"beside_{kind}" for kind in KINDS),
    "fields",
    *LEVEL._fields,
    "by_chance",
    *LEVEL_STATISTICS._fields,
]

#: A pair beside its rivals: the query's other candidates, and the candidate's other queries.
RIVALS = _layout("""cosine logit top_similarity
    rival_logit_1 rival_logit_2 rival_logit_3 claim_logit_1 claim_logit_2 claim_logit_3
    rival_cosine_1 rival_cosine_2 rival_cosine_3 claim_cosine_1 claim_cosine_2 claim_cosine_3
    unclaimed_odds one_to_one_odds one_match_odds other_matches other_claims
    logit_over_rival logit_over_claim cosine_over_rival cosine_over_claim
    like_a_sure_rival rival_is_sure nearer_to_rival""")
#: For each table: the share of its rows that have a match, and of those the shares with a sure one and with a
#: second. Then, around a pair's own logit, how many rows have their best candidate there, and how many more
#: than have their second best. Where most rows have one match, second bests show what look-alikes reach.
SHARES = _layout("matched sure twice surely_twice best_above best_to_second best_to_second_above valley")
#: `clear` are the left rows whose best cosine stands clear: their share, and how they score.
PRIOR_FEATURES = [*_each("left right", SHARES), "clear", "clear_matched", "clear_logit", "known", "one_table"]
CONTEXT_FEATURES = [*RIVALS._fields, *PRIOR_FEATURES]
