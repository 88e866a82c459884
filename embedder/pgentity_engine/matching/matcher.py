"""All that is learned about two tables, and the form in which a block index stores it."""

from dataclasses import dataclass, field

import numpy as np

from pgentity_engine.core.stored import Stored
from pgentity_engine.matching.columns.schema import Schema, read_columns, write_columns
from pgentity_engine.matching.columns.words import Vocabulary
from pgentity_engine.matching.retrieval.candidates import Retrievers, SearchPlan
from pgentity_engine.matching.retrieval.text_index import ColumnWeights, TermStatistics
from pgentity_engine.matching.scoring.fields import Fields, Frequencies
from pgentity_engine.matching.scoring.network import read_ranker, write_ranker
from pgentity_engine.matching.scoring.pair_scorer import PairScorer

#: Format 1 has no Matcher that today's scorer can use. `index.migration` fits one from its records.
FORMAT = 2


@dataclass(frozen=True)
class Matcher:
    """Made by `fitting.fit`. It serves batches, shards, block indexes, explanations and training."""

    schema: Schema
    column_weights: ColumnWeights
    #: Of the tables that it was fitted on. A shard counts its own words.
    terms: TermStatistics
    scorer: PairScorer
    # The rest says how a job searches. A block index has its own way, and does not store it.
    retrievers: Retrievers = field(default_factory=Retrievers)
    #: None if words are not searched.
    plan: SearchPlan | None = None


def write_matcher(matcher: Matcher) -> Stored:
    terms, scorer = matcher.terms, matcher.scorer
    description = {
        "query_columns": write_columns(matcher.schema.left),
        "row_columns": write_columns(matcher.schema.right),
        "rarest": terms.max_idf,
        "short": terms.short_records,
        "rows": scorer.frequencies.rows,
    }
    tensors = {
        "terms": terms.vocabulary.hashes,
        "rarity": terms.idf,
        "term_counts": terms.counts,
        "query_weights": matcher.column_weights.left,
        "row_weights": matcher.column_weights.right,
        "fields": scorer.fields.columns,
        "residual_information": scorer.fields.residual,
        "values": scorer.frequencies.values.hashes,
        "value_counts": scorer.frequencies.counts,
        "quantiles": scorer.frequencies.quantiles,
        "column_features": scorer.columns,
        "corrections": scorer.corrections,
        "ranker": np.frombuffer(write_ranker(scorer.ranker), np.uint8),
    }
    return Stored(description, tensors, FORMAT)


def read_matcher(stored: Stored) -> Matcher:
    stored.require_format(FORMAT)
    about, tensors = stored.description, stored.tensors
    schema = Schema(read_columns(about["query_columns"]), read_columns(about["row_columns"]))
    return Matcher(
        schema=schema,
        column_weights=ColumnWeights(tensors["query_weights"], tensors["row_weights"]),
        terms=TermStatistics(
            Vocabulary(tensors["terms"]),
            tensors["rarity"],
            about["rarest"],
            tensors["term_counts"],
            about["short"],
        ),
        scorer=PairScorer(
            ranker=read_ranker(tensors["ranker"].tobytes()),
            fields=Fields.of(tensors["fields"], schema)._replace(residual=tensors["residual_information"]),
            frequencies=Frequencies(
                about["rows"], Vocabulary(tensors["values"]), tensors["value_counts"], tensors["quantiles"]
            ),
            one_table=False,
            columns=tensors["column_features"],
            corrections=tensors["corrections"],
        ),
    )
