"""The inputs of the three networks, by name. The order of each list is the layout of its array.

Amounts with no bound are softened to below 1. A change here needs the shipped weights to be trained again.
"""

from collections import namedtuple
from typing import Any


def _layout(names: str) -> Any:
    """Gives each name its place, as an attribute that numba compiles into kernels as a constant."""
    listed = names.split()
    return namedtuple("Layout", listed)(*range(len(listed)))


def _each(prefixes: str, layout: Any) -> list[str]:
    return [f"{prefix}_{name}" for prefix in prefixes.split() for name in layout._fields]


#: Of the 3-grams, or of the terms: their cosine, how much of each record is shared, and the weights involved.
VECTOR = _layout("cosine query_shared candidate_shared shared_weight query_norm candidate_norm")
#: Of one record's words, by weight: those that the other has, exactly or nearly, and those that it lacks.
#: A number is all digits, and a code has digits and letters.
WORDS = _layout("""exact_share near_share shared_weight missing_weight heaviest_shared heaviest_missing
    shared_numbers missing_numbers shared_code near_code missing_codes missing_first_words""")
#: Of two aligned values: their longest common subsequence as a share of each, by letter and by sound.
COLUMN = _layout("filled query_letters candidate_letters query_sounds candidate_sounds prefix length words")
#: The aligned columns that get those features.
LEADING_COLUMNS = 2
#: For each group of agreements, the sum and the lowest of their match weights. Then the sum of all, and how
#: far they and the cosine fall short of a usual match.
EVIDENCE = _layout("""left_sum left_lowest right_sum right_lowest text_sum text_lowest
    number_sum number_lowest total shortfall mean_shortfall cosine_shortfall""")
SIMILARITIES = [
    "cosine",
    *_each("grams terms", VECTOR),
    *_each("query candidate", WORDS),
    *_each("first second", COLUMN),
]
PAIR_FEATURES = [*SIMILARITIES, *EVIDENCE._fields]
COSINE = 0

#: A pair beside its rivals: the query's other candidates, and the candidate's other queries.
RIVALS = _layout("""cosine logit top_similarity
    rival_logit_1 rival_logit_2 rival_logit_3 claim_logit_1 claim_logit_2 claim_logit_3
    rival_cosine_1 rival_cosine_2 rival_cosine_3 claim_cosine_1 claim_cosine_2 claim_cosine_3
    unclaimed_odds one_to_one_odds one_match_odds other_matches other_claims
    logit_over_rival logit_over_claim cosine_over_rival cosine_over_claim
    like_a_sure_rival rival_is_sure nearer_to_rival""")
TABLE_FEATURES = ["left_matched", "left_twice", "right_matched", "right_twice", "usual_margin", "self_join"]
CONTEXT_FEATURES = [*RIVALS._fields, *TABLE_FEATURES]

#: How the pairs of the whole job are spread around one level of logit, or of cosine.
LEVEL = _layout("""second_to_best second_to_best_above best_above all_above best_slope_below
    best_slope_far_below best_slope_above all_slope_below all_slope_above best_valley all_valley""")
#: The row network sees a row's best pair, the levels around it, and its highest logits.
TOP_LOGITS = ["top_logit_1", "top_logit_2", "top_logit_3"]
ROW_FEATURES = [*RIVALS._fields, *_each("logit cosine", LEVEL), *TOP_LOGITS, "self_join"]
