"""Everything that a caller can ask of the engine. mypy holds both ends to the types given here."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pgentity_engine.protocol import requests
    from pgentity_engine.protocol.requests import Facts, Operation
else:
    Operation = str

BLOCK: Operation[requests.MatchRequest, None] = Operation("block")
TALLY_RANKS: Operation[requests.MatchRequest, requests.RankTally] = Operation("tally_ranks")
EXPLAIN: Operation[requests.MatchRequest, list[requests.ColumnExplanation]] = Operation("explain")
#: Takes the pairs as `pairs.left_id` and `pairs.right_id`, and returns the rows of the SQL function.
EXPLAIN_PAIRS: Operation[requests.MatchRequest, None] = Operation("explain_pairs")
DESCRIBE_COLUMNS: Operation[requests.MatchRequest, list[requests.ColumnDescription]] = Operation(
    "describe_columns"
)
CLUSTER: Operation[requests.ClusterRequest, requests.ClusterSummary] = Operation("cluster")
BUILD_INDEX: Operation[requests.BuildIndexRequest, requests.IndexSummary] = Operation("build_index")
PROPOSE_ROWS: Operation[requests.LookupRequest, None] = Operation("propose_rows")
SCORE_ROWS: Operation[requests.ScoreRequest, requests.ScoreSummary] = Operation("score_rows")
TRAIN_EMBEDDER: Operation[requests.TrainEmbedderRequest, Facts] = Operation("train_embedder")
#: The summary tells whether any record had words.
EMBED: Operation[requests.EmbedRequest, bool] = Operation("embed")
TRAIN_LINKER: Operation[requests.TrainLinkerRequest, Facts] = Operation("train_linker")
TUNE_LINKER: Operation[requests.LinkerRequest, Facts] = Operation("tune_linker")
EXTEND_LINKER: Operation[requests.LinkerRequest, Facts] = Operation("extend_linker")
COMPRESS_LINKER: Operation[requests.CompressRequest, Facts] = Operation("compress_linker")
LINK: Operation[requests.LinkRequest, None] = Operation("link")
WEAK_LABELS: Operation[requests.LinkerRequest, None] = Operation("weak_labels")
EVALUATE_LINKER: Operation[requests.EvaluateLinkerRequest, None] = Operation("evaluate_linker")
LINKER_ERRORS: Operation[requests.EvaluateLinkerRequest, None] = Operation("linker_errors")
LINKER_REPORT: Operation[requests.EvaluateLinkerRequest, Facts] = Operation("linker_report")
EMBED_ENTITIES: Operation[requests.EntityVectorsRequest, Facts] = Operation("embed_entities")
EMBED_MENTIONS: Operation[requests.LinkRequest, None] = Operation("embed_mentions")
DESCRIBE: Operation[dict[str, object], Facts] = Operation("describe")
