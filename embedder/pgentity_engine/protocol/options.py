"""The keys of `options` that the engine reads, with their types, ranges and defaults."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pgentity_engine.protocol.errors import InputError
from pgentity_engine.protocol.kinds import KINDS
from pgentity_engine.protocol.methods import LEXICAL, TRAINED, is_scored, require_trained
from pgentity_engine.protocol.option_checks import declared_types, parse_options, require_known
from pgentity_engine.protocol.settings import DEFAULT_ENCODER


@dataclass(frozen=True)
class Distribution:
    #: Whether the job runs on Ray. None leaves it to the size of the job.
    distribute: bool | None = None


@dataclass(frozen=True)
class Sharding(Distribution):
    #: None is as few as fit the nodes of the cluster.
    shards: Annotated[int | None, (1, 4096)] = None


@dataclass(frozen=True)
class ColumnOptions:
    #: For some columns by name, the kind that takes the place of the detected one.
    kinds: dict[str, Literal[KINDS]] = field(default_factory=dict)  # type: ignore[valid-type]


@dataclass(frozen=True)
class SearchOptions:
    """All but `exact` are for the dense methods."""

    metric: Literal["cosine", "euclidean"] = "cosine"
    pairing: Literal["top_k", "lsh", "lsh_top_k"] = "top_k"
    #: Forbids any approximate search.
    exact: bool = False
    hash_tables: Annotated[int, (1, 256)] = 64
    #: The length of a bucket's key. None fits it to the number of rows.
    hash_bits: Annotated[int | None, (1, 32)] = None


@dataclass(frozen=True)
class Recipe:
    """What a user may choose about an embedder."""

    seed: Annotated[int, (0, 2**31 - 1)] = 0
    sample_rows: Annotated[int, (100, 200_000)] = 20_000
    #: None leaves the limit to each training task, and 0 keeps the initial weights.
    max_steps: Annotated[int | None, (0, 1_000_000)] = None
    #: 2,000 is the most that pgvector can index.
    dimensions: Annotated[int, (16, 2000)] = 256
    #: A file in the `word_vectors` setting, or an allowed model. None learns them from the tables.
    word_vectors: str | None = None
    #: How much of a word's vector is its spelling. The rest is fastText's.
    spelling: Annotated[float | None, (0, 1)] = None
    #: Scales the penalty on distorting cosines. 0 leaves the paper's losses alone.
    geometry: Annotated[float, (0, 100)] = 1.0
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
    layers: Annotated[int | None, (1, 48)] = None
    types: bool = True
    relations: bool = True
    masking: bool = True
    #: Whether a name that a labelled document leaves unmarked is an example of what not to link.
    complete_labels: bool = True
    #: Whether training makes weak labels.
    refine: bool = True
    #: How many altered copies of each text refinement and guiding learn from.
    swaps: Annotated[int | None, (0, 20)] = None
    epochs: Annotated[int | None, (1, 100)] = None
    #: Bounds the time and memory of training. Labels beyond it still count towards the prior.
    max_words: Annotated[int, (1000, 20_000_000)] = 600_000
    examples: Annotated[int | None, (0, 200_000)] = None
    seed: Annotated[int, (0, 2**31 - 1)] = 0


@dataclass(frozen=True)
class MatchOptions(Sharding):
    search: SearchOptions = SearchOptions()
    #: For each method that trains an embedder.
    recipes: dict[str, Recipe] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)


def parse_match_options(methods: list[str], given: dict[str, Any]) -> MatchOptions:
    """Which keys there are depends on the methods."""
    known: list[str] = []
    for method in methods:
        known += declared_types(Recipe) if method in TRAINED else []
        known += ["exact"] if method in LEXICAL else declared_types(SearchOptions)
    known += declared_types(ColumnOptions) if is_scored(methods) or {*methods} <= {*LEXICAL} else []
    require_known(given, [*dict.fromkeys(known), *declared_types(Sharding)])

    def part(declared: type) -> dict[str, Any]:
        return {name: given[name] for name in declared_types(declared) if name in given}

    recipes, trained = {}, [method for method in methods if method in TRAINED]
    for method in trained:
        # In a union, an option may be meant for another member.
        others = set().union(*(TRAINED[other] for other in trained)) - TRAINED[method]
        recipes[method] = parse_recipe(
            method, {name: given[name] for name in part(Recipe) if name not in others}
        )
    sharding = parse_options(Sharding, part(Sharding))
    search = parse_options(SearchOptions, part(SearchOptions))
    kinds = parse_options(ColumnOptions, part(ColumnOptions)).kinds
    return MatchOptions(sharding.distribute, sharding.shards, search, recipes, kinds)


def parse_recipe(method: str, given: dict[str, Any]) -> Recipe:
    require_trained(method)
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
