"""The messages between a backend, the pool and a worker. Backends import this only to check types."""

from typing import NotRequired, TypedDict


class Settings(TypedDict):
    """settings.py has their defaults and their ranges."""

    threads: int
    workers: int
    memory_mb: int
    spool_mb: int
    max_k: int
    max_columns: int
    max_text_length: int
    max_pairs: int
    device: str
    ranker: str
    allowed_models: list[str]
    model_folder: str
    word_vectors: list[str]
    ray_address: str
    ray_token_file: str
    ray_min_rows: int


class ErrorFields(TypedDict):
    message: str
    hint: str | None
    sqlstate: str


class Origin(TypedDict):
    """Who asked for a job, as pgentity.jobs shows it."""

    function: str
    pid: int | None
    database: str
    role: int


class Submission(TypedDict):
    """From a backend to the pool, and on to a worker. The spools of the input and the output go with it."""

    operation: str
    #: Whether the job is over in a moment, once its worker is warm.
    quick: bool
    #: The digests of the models that it may fetch.
    models: list[str]
    settings: Settings
    origin: Origin
    version: str
    #: The pool adds this.
    low_priority: NotRequired[bool]


class Progress(TypedDict, total=False):
    activity: str
    done: int
    total: int


class JobStatus(Origin, Progress):
    """A row of pgentity.jobs."""

    queued_at: float
    started_at: float | None
    memory_mb: int | None


class ToCaller(TypedDict, total=False):
    """To a backend. Each message has one of these, and the last has `done`, `error` or `jobs`."""

    notice: str
    #: The digest of a model to add to the input. The worker waits for any answer.
    fetch: str
    done: bool
    error: ErrorFields
    jobs: list[JobStatus]


class ToPool(TypedDict, total=False):
    """From a worker: `progress` or `on_exit` during a job, and the rest at its end."""

    progress: Progress
    #: What to tell the caller if the worker exits of its own accord.
    on_exit: ErrorFields
    outcome: ToCaller
    #: The digests of the models that it holds.
    models: list[str]
    retire: bool
