"""What a caller asks of each operation of the engine, and the summaries that come back. All of it is JSON.

Rows go beside a request, in a spool. Backends import this only to check types.
"""

from collections.abc import Mapping
from typing import Any, Generic, Literal, NotRequired, TypedDict, TypeVar

Request = TypeVar("Request", bound=Mapping[str, object])
Summary = TypeVar("Summary")

#: As the user gave them. The engine checks them with options.py.
Options = dict[str, Any]
#: A summary that is shown to the user as it is, such as that of a trained model.
Facts = Mapping[str, Any]


class Operation(str, Generic[Request, Summary]):
    """The name of an operation, with the types of its request and its summary. operations.py lists them."""


class TableDescription(TypedDict):
    columns: list[str]
    #: Whether the user chose the columns.
    named: bool


class StoredEmbedder(TypedDict):
    digest: str
    #: The field of the spool with those of a table's own vectors that are still current.
    field: str


class MatchRequest(TypedDict):
    left: TableDescription
    #: With none, the left table is searched against itself.
    right: NotRequired[TableDescription]
    k: int
    #: With none, a Matcher can be fitted, but nothing is searched.
    methods: list[str]
    options: Options
    min_score: float | None
    #: Whether each pair is to come once, whichever of its rows found it.
    unordered: NotRequired[bool]
    embedders: NotRequired[dict[str, StoredEmbedder]]


class RankTally(TypedDict):
    """The pairs and the expected matches at each rank, and the matches that are expected beyond them all."""

    pairs: list[int]
    matches: list[float]
    beyond: float


class ColumnExplanation(TypedDict, total=False):
    left_column: str
    right_column: str
    left_value: str | None
    right_value: str | None
    similarity: float
    evidence: float
    left_weight: float
    right_weight: float


class ColumnDescription(TypedDict):
    #: One table has only a left side.
    side: Literal["left", "right"]
    column_name: str
    kind: str
    #: The column of the other table with which it is compared.
    counterpart: str | None
    #: The values that are read as unknown.
    placeholders: list[str]
    weight: float


class BuildIndexRequest(MatchRequest):
    #: Whether the left rows are the user's examples of queries.
    examples: bool
    #: The digest of an index whose Matcher stands.
    index: str | None


class IndexSummary(TypedDict, total=False):
    weights: dict[str, float]
    #: Free text is compared as this column.
    text_column: str


class LookupRequest(MatchRequest):
    index: str
    delta: str | None
    #: Whether the index was made with examples.
    examples: bool
    #: The options of create_block_index, and the columns that it indexed.
    index_options: Options
    index_columns: list[str]
    #: How many times deeper than usual the search goes.
    scale: int


class ScoreRequest(LookupRequest):
    #: The number of keys that were proposed.
    proposed: int
    #: The right rows that have no key of their own.
    bad_rows: list[int]


class ScoreSummary(TypedDict):
    #: The left rows that need a deeper search, and got no pairs.
    short: list[int]
    #: The `bad_rows` that may be a match.
    bad_matches: list[int]


class ClusterRequest(TypedDict):
    same_table: bool
    min_score: float
    one_to_one: bool


class ClusterSummary(TypedDict):
    #: The sizes of cluster that occur, and how many clusters there are of each.
    sizes: list[int]
    counts: list[int]


class TrainEmbedderRequest(TypedDict):
    method: str
    columns: list[str] | None
    options: Options
    rows: int


class EmbedRequest(TypedDict):
    digest: str
    rows: int
    options: Options


#: The columns of each input, by its role.
Tables = dict[str, list[str]]


class TrainLinkerRequest(TypedDict):
    tables: Tables
    options: Options
    #: The name of each labelling function, by its role.
    functions: dict[str, str]


class LinkerRequest(TypedDict):
    #: Its digest.
    linker: str
    tables: Tables


class LinkRequest(LinkerRequest):
    min_score: float | None
    top: int
    options: Options


class EvaluateLinkerRequest(LinkerRequest):
    min_score: float | None
    spans_given: bool


class CompressRequest(LinkerRequest):
    keep: float


class EntityVectorsRequest(LinkerRequest):
    start: int
    stop: int
