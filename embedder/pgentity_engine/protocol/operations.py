"""Everything that a caller can ask of the engine. mypy holds both ends to the types given here."""

from pgentity_engine.protocol import requests
from pgentity_engine.protocol.requests import Facts, Operation

BLOCK = Operation[requests.MatchRequest, None]("block")
TALLY_RANKS = Operation[requests.MatchRequest, requests.RankTally]("tally_ranks")
EXPLAIN = Operation[requests.MatchRequest, list[requests.ColumnExplanation]]("explain")
CLUSTER = Operation[requests.ClusterRequest, requests.ClusterSummary]("cluster")
BUILD_INDEX = Operation[requests.BuildIndexRequest, requests.IndexSummary]("build_index")
PROPOSE_ROWS = Operation[requests.LookupRequest, None]("propose_rows")
SCORE_ROWS = Operation[requests.ScoreRequest, requests.ScoreSummary]("score_rows")
TRAIN_EMBEDDER = Operation[requests.TrainEmbedderRequest, Facts]("train_embedder")
#: The summary tells whether any record had words.
EMBED = Operation[requests.EmbedRequest, bool]("embed")
TRAIN_LINKER = Operation[requests.TrainLinkerRequest, Facts]("train_linker")
TUNE_LINKER = Operation[requests.LinkerRequest, Facts]("tune_linker")
EXTEND_LINKER = Operation[requests.LinkerRequest, Facts]("extend_linker")
COMPRESS_LINKER = Operation[requests.CompressRequest, Facts]("compress_linker")
LINK = Operation[requests.LinkRequest, None]("link")
WEAK_LABELS = Operation[requests.LinkerRequest, None]("weak_labels")
EVALUATE_LINKER = Operation[requests.EvaluateLinkerRequest, None]("evaluate_linker")
LINKER_ERRORS = Operation[requests.EvaluateLinkerRequest, None]("linker_errors")
LINKER_REPORT = Operation[requests.EvaluateLinkerRequest, Facts]("linker_report")
EMBED_ENTITIES = Operation[requests.EntityVectorsRequest, Facts]("embed_entities")
EMBED_MENTIONS = Operation[requests.LinkRequest, None]("embed_mentions")
DESCRIBE = Operation[dict[str, object], Facts]("describe")
