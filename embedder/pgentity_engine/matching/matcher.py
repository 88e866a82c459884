"""All that is learned about two tables, and the form in which a block index stores it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pgentity_engine.core.stored import Stored
from pgentity_engine.matching.columns.words import Vocabulary
from pgentity_engine.matching.retrieval.candidates import Retrievers, SearchPlan
from pgentity_engine.matching.retrieval.text_index import ColumnWeights, TermStatistics
from pgentity_engine.matching.scoring.evidence import Evidence
from pgentity_engine.matching.scoring.network import Ranker, read_ranker, write_ranker
from pgentity_engine.matching.scoring.pair_scorer import NO_CUTOFF, Cutoff, PairScorer


@dataclass(frozen=True)
class Matcher:
    """Made by `fitting.fit`. It serves batches, shards, block indexes, explanations and training."""

    column_weights: ColumnWeights
    #: For the left and for the right table, the columns of dates, and whether the day comes first in each.
    dates: tuple[dict[int, bool], dict[int, bool]]
    #: Of the tables that it was fitted on. A shard counts its own words.
    terms: TermStatistics
    #: Pairs of a left column and the right column that corresponds to it, the most telling first.
    alignment: np.ndarray
    evidence: Evidence
    ranker: Ranker
    # The rest says how a job searches. A block index has its own way, and does not store it.
    retrievers: Retrievers = field(default_factory=Retrievers)
    #: None if words are not searched.
    plan: SearchPlan | None = None
    cutoff: Cutoff = NO_CUTOFF

    @cached_property
    def pair_scorer(self) -> PairScorer:
        return PairScorer(self.ranker.pair, self.alignment, self.evidence, self.cutoff)


def write_matcher(matcher: Matcher) -> Stored:
    terms, evidence = matcher.terms, matcher.evidence
    dates = [list(side.items()) for side in matcher.dates]
    tensors = {
        "terms": terms.vocabulary.hashes,
        "rarity": terms.idf,
        "query_weights": matcher.column_weights.left,
        "row_weights": matcher.column_weights.right,
        "fields": matcher.alignment,
        "ranker": np.frombuffer(write_ranker(matcher.ranker), np.uint8),
        "evidence._kinds": evidence.groups,
        "evidence._table": evidence.match_weights,
        "evidence._usual": evidence.shortfalls,
        "evidence._cosine": np.array([evidence.usual_cosine]),
    }
    return Stored({"rarest": terms.max_idf, "short": terms.short_records, "dates": dates}, tensors, format=1)


def read_matcher(stored: Stored) -> Matcher:
    stored.require_format(1)
    about, tensors = stored.description, stored.tensors
    return Matcher(
        column_weights=ColumnWeights(tensors["query_weights"], tensors["row_weights"]),
        dates=(dict(about["dates"][0]), dict(about["dates"][1])),
        terms=TermStatistics(
            Vocabulary(tensors["terms"]), tensors["rarity"], about["rarest"], about["short"]
        ),
        alignment=tensors["fields"],
        evidence=Evidence(
            groups=tensors["evidence._kinds"],
            match_weights=tensors["evidence._table"],
            shortfalls=tensors["evidence._usual"],
            usual_cosine=tensors["evidence._cosine"].item(),
        ),
        ranker=read_ranker(tensors["ranker"].tobytes()),
    )
