"""The columns of each table function, and the arguments that several functions share."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from sqlalchemy import Column

from pgentity.sqlalchemy.calls import Count, Names, Source

if TYPE_CHECKING:
    from sqlalchemy import TypedColumns
else:
    TypedColumns = object  # SQLAlchemy 2.0 lacks it, and only a type checker needs it.

#: Text, unless the caller's model gives it a type.
Id = Any


class Pairs(TypedColumns):
    left_id: Column[Id]
    right_id: Column[Id]
    score: Column[float]
    rank: Column[int]


class Matches(TypedColumns):
    id: Column[Id]
    score: Column[float]
    rank: Column[int]


class Clusters(TypedColumns):
    side: Column[str]
    id: Column[Id]
    cluster_id: Column[str]
    cluster_size: Column[int]


class Recalls(TypedColumns):
    k: Column[int]
    pair_count: Column[Count]
    recall: Column[float]
    precision: Column[float]
    size_ratio: Column[float]
    match_count: Column[Count]


class Suggestion(TypedColumns):
    k: Column[int]
    estimated_recall: Column[float]
    pair_count: Column[Count]


class Descriptions(TypedColumns):
    side: Column[str]
    column_name: Column[str]
    kind: Column[str]
    counterpart: Column[str]
    placeholders: Column[Sequence[str]]
    weight: Column[float]


class Terms(TypedColumns):
    left_id: Column[Id]
    right_id: Column[Id]
    term: Column[str]
    left_value: Column[str]
    right_value: Column[str]
    evidence: Column[float]


class Evidence(TypedColumns):
    left_column: Column[str]
    right_column: Column[str]
    left_value: Column[str]
    right_value: Column[str]
    similarity: Column[float]
    evidence: Column[float]
    left_weight: Column[float]
    right_weight: Column[float]


# The columns of a class's last base come first.
class _OfSource(TypedColumns):
    source_id: Column[Id]


class _OfDocument(TypedColumns):
    document_id: Column[Id]


class Spans(TypedColumns):
    mention: Column[str]
    start_pos: Column[int]
    length: Column[int]


class Links(Spans):
    entity_id: Column[Id]
    title: Column[str]
    score: Column[float]
    rank: Column[int]


class SourceLinks(Links, _OfSource):
    pass


class LinkChanges(Spans, _OfSource):
    old_entity_id: Column[Id]
    old_title: Column[str]
    old_score: Column[float]
    new_entity_id: Column[Id]
    new_title: Column[str]
    new_score: Column[float]


class MentionVectors(Spans):
    entity_id: Column[Id]
    score: Column[float]
    embedding: Column[list[float]]
    version: Column[int]


class SourceMentionVectors(MentionVectors, _OfSource):
    pass


class PairChanges(TypedColumns):
    left_id: Column[Id]
    right_id: Column[Id]
    old_score: Column[float]
    old_rank: Column[int]
    new_score: Column[float]
    new_rank: Column[int]


class WeakLabels(Spans, _OfDocument):
    entity_id: Column[Id]
    title: Column[str]
    source: Column[str]


class LinkerErrors(Spans, _OfDocument):
    bucket: Column[str]
    entity_id: Column[Id]
    title: Column[str]
    linked_id: Column[Id]
    linked_title: Column[str]
    score: Column[float]
    in_slices: Column[Sequence[str]]


class StaleRows(TypedColumns):
    id: Column[Id]
    reason: Column[str]


class Slices(TypedColumns):
    slice: Column[str]
    mention_count: Column[Count]
    link_count: Column[Count]
    correct_count: Column[Count]
    precision: Column[float]
    recall: Column[float]
    f1: Column[float]


class OneTable(TypedDict, total=False):
    columns: Names | None
    key: Names | None
    partition_by: Names | None


class TwoTables(OneTable, total=False):
    right_columns: Names | None
    right_key: Names | None
    right_partition_by: Names | None


class Describing(TwoTables, total=False):
    options: Mapping[str, Any] | None


class Explaining(Describing, total=False):
    labels: Source | None


class Method(TypedDict, total=False):
    method: str | None
    options: Mapping[str, Any] | None


class Search(Method, total=False):
    min_score: float | None
    rule_pairs: Source | None
    labels: Source | None


class Deduping(OneTable, Search):
    pass


class Blocking(TwoTables, Search):
    pass


class Suggesting(TwoTables, Method, total=False):
    max_k: int | None


class Linking(TypedDict, total=False):
    min_score: float | None
    #: The catalogue, which gives the ids of entities their type.
    entities: Source | None


class LinkingTable(Linking, total=False):
    key: Names | None
    mentions: Source | None


class Judging(TypedDict, total=False):
    spans_given: bool | None
    min_score: float | None
    slices: Source | None
