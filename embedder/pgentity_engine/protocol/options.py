"""Every key of `options`, declared by dataclasses, and the checks of what a user gives."""

import json
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.methods import LEXICAL, TRAINED
from pgentity_engine.protocol.settings import DEFAULT_ENCODER

T = TypeVar("T")

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "a string"}


def bounded(default: Any, low: float, high: float) -> Any:
    """Declares a numeric option that must lie from `low` to `high`."""
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class Distribution:
    #: Whether the job runs on Ray. None leaves it to the size of the job.
    distribute: bool | None = None


@dataclass(frozen=True)
class Sharding(Distribution):
    #: None is as few as fit the nodes of the cluster.
    shards: int | None = bounded(None, 1, 4096)


@dataclass(frozen=True)
class SearchOptions:
    """All but `exact` are for the dense methods."""

    metric: Literal["cosine", "euclidean"] = "cosine"
    pairing: Literal["top_k", "lsh", "lsh_top_k"] = "top_k"
    #: Forbids any approximate search.
    exact: bool = False
    hash_tables: int = bounded(64, 1, 256)
    #: The length of a bucket's key. None fits it to the number of rows.
    hash_bits: int | None = bounded(None, 1, 32)


@dataclass(frozen=True)
class LookupOptions:
    """Those of block_tables with a block index."""

    index: str
    exact: bool = False


@dataclass(frozen=True)
class Recipe:
    """What a user may choose about an embedder."""

    seed: int = bounded(0, 0, 2**31 - 1)
    sample_rows: int = bounded(20_000, 100, 200_000)
    #: None leaves the limit to each training task, and 0 keeps the initial weights.
    max_steps: int | None = bounded(None, 0, 1_000_000)
    #: 2,000 is the most that pgvector can index.
    dimensions: int = bounded(256, 16, 2000)
    #: A file in the `word_vectors` setting, or an allowed model. None learns them from the tables.
    word_vectors: str | None = None
    #: How much of a word's vector is its spelling. The rest is fastText's.
    spelling: float | None = bounded(None, 0, 1)
    #: Scales the penalty on distorting cosines. 0 leaves the paper's losses alone.
    geometry: float = bounded(1.0, 0, 100)
    aggregator: Literal["sif", "average", "lstm"] = "sif"
    classifier: Literal["difference", "concatenation"] = "difference"
    model: str = DEFAULT_ENCODER
    fine_tune: bool = True

    @property
    def spelling_share(self) -> float:
        """Pretrained vectors know more than those from a table, and so are trusted further."""
        if self.spelling is not None:
            return self.spelling
        return 0.95 if self.word_vectors is None else 0.7


@dataclass
class LinkerOptions:
    """Those of train_linker."""

    model: Literal["bootleg", "ned_base"] = "bootleg"
    encoder: str = DEFAULT_ENCODER
    layers: int | None = bounded(None, 1, 48)
    types: bool = True
    relations: bool = True
    masking: bool = True
    #: Whether a name that a labelled document leaves unmarked is an example of what not to link.
    complete_labels: bool = True
    #: Whether training makes weak labels.
    refine: bool = True
    #: How many altered copies of each text refinement and guiding learn from.
    swaps: int | None = bounded(None, 0, 20)
    epochs: int | None = bounded(None, 1, 100)
    #: Bounds the time and memory of training. Labels beyond it still count towards the prior.
    max_words: int = bounded(600_000, 1000, 20_000_000)
    examples: int | None = bounded(None, 0, 200_000)
    seed: int = bounded(0, 0, 2**31 - 1)


@dataclass(frozen=True)
class MatchOptions(Sharding):
    search: SearchOptions = SearchOptions()
    #: For each method that trains an embedder.
    recipes: dict[str, Recipe] = field(default_factory=dict)


def parse_match_options(methods: list[str], given: dict[str, Any]) -> MatchOptions:
    """Which keys there are depends on the methods."""
    known: list[str] = []
    for method in methods:
        known += _names(Recipe) if method in TRAINED else []
        known += ["exact"] if method in LEXICAL else _names(SearchOptions)
    _require_known(given, [*dict.fromkeys(known), *_names(Sharding)])

    def part(declared: type) -> dict[str, Any]:
        return {name: given[name] for name in _names(declared) if name in given}

    recipes, trained = {}, [method for method in methods if method in TRAINED]
    for method in trained:
        # In a union, an option may be meant for another member.
        others = set().union(*(TRAINED[other] for other in trained)) - TRAINED[method]
        recipes[method] = parse_recipe(
            method, {name: given[name] for name in part(Recipe) if name not in others}
        )
    sharding = parse_options(Sharding, part(Sharding))
    return MatchOptions(
        sharding.distribute, sharding.shards, parse_options(SearchOptions, part(SearchOptions)), recipes
    )


def parse_recipe(method: str, given: dict[str, Any]) -> Recipe:
    if method not in TRAINED:
        raise InputError(f'unknown embedding method "{method}"', f"The methods are: {', '.join(TRAINED)}.")
    recipe = parse_options(Recipe, given)
    for name in sorted(given.keys() - TRAINED[method]):
        raise InputError(
            f'option "{name}" does not apply to method "{method}"',
            f"Its training options are: {', '.join(sorted(TRAINED[method]))}.",
        )
    if method == "sif" and recipe.aggregator == "lstm":
        raise InputError(
            'method "sif" trains nothing, so it cannot have an LSTM aggregator',
            "Use it with autoencoder, ctt, ctt_cosine or hybrid.",
        )
    return recipe


def parse_options(declared: type[T], given: dict[str, Any]) -> T:
    """A field may be a bool, int, float, str or Literal, a list or an object of those, or a union of any."""
    _require_known(given, _names(declared))
    hints = get_type_hints(declared) if given else {}
    ranges = {option.name: option.metadata.get("range") for option in fields(declared)}  # type: ignore[arg-type]
    for name, value in given.items():
        if not _fits(value, hints[name]):
            raise InputError(f'option "{name}" must be {_wanted(hints[name])}, not {json.dumps(value)}')
        if (limits := ranges[name]) and value is not None and not limits[0] <= value <= limits[1]:
            raise InputError(f'option "{name}" must be from {limits[0]} to {limits[1]}, not {value}')
    return declared(**given)


def _names(declared: type) -> list[str]:
    return [option.name for option in fields(declared)]


def _require_known(given: dict[str, Any], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise InputError(f'unknown option "{name}"', f"The options here are: {', '.join(known)}.")


def _fits(value: Any, hint: Any) -> bool:
    origin, members = get_origin(hint), get_args(hint)
    if origin is Literal:
        return value in members
    if origin in (list, dict):
        parts = value.values() if isinstance(value, dict) else value
        return type(value) is origin and all(_fits(part, members[-1]) for part in parts)
    if members:
        return any(_fits(value, member) for member in members)
    return type(value) is hint or (hint is float and type(value) is int)


def _wanted(hint: Any) -> str:
    origin, members = get_origin(hint), get_args(hint)
    if origin is Literal:
        return "one of " + ", ".join(map(json.dumps, members))
    if origin in (list, dict):
        return f"{'a list' if origin is list else 'an object'} in which each value is {_wanted(members[-1])}"
    return " or ".join(map(_wanted, members)) or _KINDS.get(hint, "null")
