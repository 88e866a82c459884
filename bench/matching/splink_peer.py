"""Splink, with the rules, comparisons and training that its documentation gives for each of three sets.

Splink is by the UK Ministry of Justice. The settings follow its DuckDB examples of the same names.
"""

import logging
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from bench.datasets import Dataset, Table

SETS = ("febrl3", "febrl4", "historical_50k")
THRESHOLDS = (0.2, 0.5, 0.8, 0.9, 0.95, 0.99, 0.999)


@dataclass
class _Recipe:
    #: A rule is SQL, or columns between semicolons that must all agree.
    blocking: list[str]
    comparisons: list[Any]
    sure_rules: list[str]
    sure_recall: float
    random_pairs: float
    training: list[str]
    without_frequencies: bool
    #: Where its example clusters. That of febrl3 does not, and gets the one from Splink's README.
    threshold: float


def _recipe(name: str) -> _Recipe:
    import splink.comparison_library as library

    def frequent(comparison: Any) -> Any:
        return comparison.configure(term_frequency_adjustments=True)

    swapped = "l.given_name = r.surname AND l.surname = r.given_name"
    names = [library.NameComparison(column) for column in ("given_name", "surname")]
    born = {"col_name": "date_of_birth", "input_is_string": True, "datetime_format": "%Y%m%d"}
    street, sure = (
        frequent(library.ExactMatch("street_number")),
        ["soc_sec_id", "given_name;surname;date_of_birth"],
    )
    if name == "febrl3":
        return _Recipe(
            ["soc_sec_id", "given_name", "surname", "date_of_birth", "postcode"],
            [
                *names,
                library.DateOfBirthComparison(**born),
                library.DamerauLevenshteinAtThresholds("soc_sec_id", [2]),
                street,
                frequent(library.ExactMatch("postcode")),
            ],
            [*sure, f"{swapped} AND l.date_of_birth = r.date_of_birth"],
            sure_recall=0.9,
            random_pairs=1e6,
            training=["date_of_birth", "postcode"],
            without_frequencies=False,
            threshold=0.95,
        )
    if name == "febrl4":
        addresses = ["state;address_1", "street_number;address_1", "postcode"]
        return _Recipe(
            ["given_name;surname", swapped, "date_of_birth", "soc_sec_id", *addresses],
            [
                *map(frequent, names),
                library.DateOfBirthComparison(**born, invalid_dates_as_null=True),
                library.DamerauLevenshteinAtThresholds("soc_sec_id", [1, 2]),
                street,
                frequent(library.DamerauLevenshteinAtThresholds("postcode", [1, 2])),
            ],
            sure,
            sure_recall=0.8,
            random_pairs=1e6,
            training=["date_of_birth", "postcode"],
            without_frequencies=True,
            threshold=0.99,
        )
    return _Recipe(
        [
            "left(first_name, 3);left(surname, 4)",
            "left(first_name, 2);left(surname, 2);left(dob, 4)",
            *(f"dob;{column}" for column in ("first_name", "surname", "birth_place")),
            *(f"postcode_fake;{column}" for column in ("first_name", "surname")),
            *(f"left(postcode_fake, 3);{column}" for column in ("dob", "first_name", "surname")),
        ],
        [
            library.ForenameSurnameComparison(
                "first_name", "surname", forename_surname_concat_col_name="both_names"
            ),
            library.DateOfBirthComparison("dob", input_is_string=True),
            library.PostcodeComparison("postcode_fake"),
            *(frequent(library.ExactMatch(column)) for column in ("birth_place", "occupation")),
        ],
        ["first_name;surname;dob", "left(first_name, 2);surname;left(postcode_fake, 2)", "dob;postcode_fake"],
        sure_recall=0.6,
        random_pairs=5e6,
        training=["first_name;surname", "dob"],
        without_frequencies=True,
        threshold=0.95,
    )


def _arrow(table: Table, first: int) -> Any:
    import pyarrow

    columns: dict[str, Any] = {
        name: [row[at] or None for row in table.rows] for at, name in enumerate(table.columns)
    }
    if "first_name" in columns:
        names = zip(columns["first_name"], columns["surname"], strict=True)
        columns["both_names"] = [one and other and f"{one} {other}" for one, other in names]
    return pyarrow.table({"unique_id": np.arange(len(table.rows)) + first, **columns})


def run(dataset: Dataset) -> tuple[dict[float, np.ndarray], float, float]:
    """A label for each row, left and then right, at each threshold; the documented threshold; its seconds."""
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on

    def rules(texts: list[str]) -> list[Any]:
        return [rule if "=" in rule else block_on(*rule.split(";")) for rule in texts]

    recipe, database = _recipe(dataset.name), DuckDBAPI()
    tables = [
        _arrow(dataset.left, 0),
        *([_arrow(dataset.right, len(dataset.left.rows))] if dataset.right else []),
    ]
    frames = [database.register(table) for table in tables]
    started = perf_counter()
    settings = SettingsCreator(
        link_type="link_only" if dataset.right else "dedupe_only",
        blocking_rules_to_generate_predictions=rules(recipe.blocking),
        comparisons=recipe.comparisons,
    )
    linker = Linker(frames, settings, log_level=logging.ERROR)
    linker.training.estimate_probability_two_random_records_match(
        rules(recipe.sure_rules), recipe.sure_recall
    )
    linker.training.estimate_u_using_random_sampling(max_pairs=recipe.random_pairs, seed=0)
    for rule in rules(recipe.training):
        linker.training.estimate_parameters_using_expectation_maximisation(
            rule, estimate_without_term_frequencies=recipe.without_frequencies
        )
    pairs = linker.inference.predict(threshold_match_probability=min(THRESHOLDS))

    def labels(threshold: float) -> np.ndarray:
        clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, threshold)
        rows = clusters.as_duckdbpyrelation().order("unique_id").select("cluster_id").fetchall()
        return np.unique([str(it) for (it,) in rows], return_inverse=True)[1]

    found = {recipe.threshold: labels(recipe.threshold)}
    seconds = perf_counter() - started
    return (
        found | {threshold: labels(threshold) for threshold in THRESHOLDS if threshold not in found},
        recipe.threshold,
        seconds,
    )
