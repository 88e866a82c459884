"""Whether the default answer is right, and whether a score is a probability.

    python -m bench.matching.decisions [SET ...] [--rankers RANKERS] [--mistakes N] [--curve FILE]

The answer is the pairs that score 0.5 or more for two tables, and the pairs within clusters for one.
RANKERS is a folder from bench.training. Each set is then scored by weights that never saw its family.
"""

import argparse
from collections import defaultdict
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.datasets import Dataset, decisions, load
from bench.harness import print_header, print_row
from bench.matching.direct import all_pairs, task_of
from bench.training.scenarios import held_out_ranker
from pgentity_engine.clustering.linkage import Links, agglomerate
from pgentity_engine.core.job import Job
from pgentity_engine.matching.pairs import Pairs

_EDGES = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])


class Judged(NamedTuple):
    precision: float
    recall: float
    f1: float
    right_at_90: float
    #: Of the pairs, at the threshold that is best with hindsight.
    best_f1: float
    recall_at_10: float
    #: Between the edges: the pairs, the sum of their scores, and the true ones.
    bins: np.ndarray


def _is_judged(dataset: Dataset, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if dataset.labelled is None:
        return np.ones(len(left), bool)
    return np.isin(dataset.pair_keys(left, right), dataset.pair_keys(*dataset.labelled.T))


def _answer(dataset: Dataset, pairs: Pairs) -> np.ndarray:
    if dataset.right:
        return np.array(pairs.where(pairs.score >= 0.5)[:2])
    labels = agglomerate(
        Links.of(pairs.left, pairs.right, pairs.score, 0.5), len(dataset.left.rows), None, 0.5
    )
    clusters = defaultdict(list)
    for row, label in enumerate(labels.tolist()):
        clusters[label].append(row)
    return (
        np.array([pair for rows in clusters.values() for pair in combinations(rows, 2)], int).reshape(-1, 2).T
    )


def judge(dataset: Dataset, pairs: Pairs) -> Judged:
    answer, true = _answer(dataset, pairs), len(dataset.matches)
    right = dataset.is_match(*answer)[_is_judged(dataset, *answer)]
    kept = pairs.where(_is_judged(dataset, pairs.left, pairs.right))
    hits, bins = dataset.is_match(kept.left, kept.right), np.searchsorted(_EDGES, kept.score, "right")
    running = hits[np.argsort(-kept.score, kind="stable")].cumsum()
    return Judged(
        right.sum() / max(len(right), 1),
        right.sum() / true,
        2 * right.sum() / (len(right) + true),
        hits[kept.score >= 0.9].mean() if (kept.score >= 0.9).any() else np.nan,
        (2 * running / (np.arange(len(hits)) + 1 + true)).max(),
        dataset.recall(pairs.left, pairs.right),
        np.array([np.bincount(bins, weights, len(_EDGES) + 1) for weights in (None, kept.score, hits)]),
    )


def print_mistakes(dataset: Dataset, pairs: Pairs, count: int) -> None:
    """False pairs and missed ones, spread from the surest to the least sure."""
    pairs = pairs.where(np.argsort(-pairs.score, kind="stable"))
    hits, judged = dataset.is_match(pairs.left, pairs.right), _is_judged(dataset, pairs.left, pairs.right)
    for title, wrong in (
        ("false", ~hits & judged & (pairs.score >= 0.5)),
        ("missed", hits & (pairs.score < 0.5)),
    ):
        for at in np.flatnonzero(wrong)[:: wrong.sum() // count + 1]:
            rows = dataset.left.rows[pairs.left[at]], (dataset.right or dataset.left).rows[pairs.right[at]]
            print(
                f"{title} {pairs.score[at]:.3f}",
                *("|".join(value[:70] for value in row) for row in rows),
                sep="\n  ",
            )


def _draw_curve(bins: dict[str, np.ndarray], path: Path) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(5, 4.6), layout="constrained")
    axes.plot([0, 1], [0, 1], ":", color="black", label="a true probability")
    for nth, (pairs, scores, hits) in enumerate(bins.values()):
        axes.plot(scores / pairs, hits / pairs, color="lightgrey", label=None if nth else "one family")
    axes.plot(
        *np.nanmean([family[1:] / family[0] for family in bins.values()], axis=0),
        "o-",
        label="mean over families",
    )
    axes.set(xlabel="score", ylabel="share of pairs that are true")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--rankers", type=Path)
    parser.add_argument("--mistakes", type=int, default=0)
    parser.add_argument("--curve", type=Path)
    args = parser.parse_intermixed_args()
    known, families = decisions(), defaultdict(list)
    print_header(
        "set", "precision", "recall", "F1", "true at 0.9", "best F1", "recall at 10", "0.1.0", "peer"
    )
    for name in args.sets or known:
        dataset, job, before = load(name), Job(), known.get(name, defaultdict(str))
        job.settings["ranker"] = str(held_out_ranker(args.rankers, name)) if args.rankers else ""
        pairs = all_pairs(task_of(dataset.left, dataset.right, job))
        families[before["family"] or name].append(judged := judge(dataset, pairs))
        print_row(
            name,
            *(f"{figure:.3f}" for figure in judged[:5]),
            f"{judged.recall_at_10:.4f}",
            before["released_f1"],
            before["peer_f1"],
        )
        if args.mistakes:
            print_mistakes(dataset, pairs, args.mistakes)
    means = np.nanmean(
        [np.nanmean([each[:-1] for each in sets], axis=0) for sets in families.values()], axis=0
    )
    print_row("mean over families", *(f"{figure:.3f}" for figure in means), "", "")
    if args.curve:
        # Each set of a family counts the same.
        _draw_curve(
            {
                name: sum(each.bins / each.bins[0, 1:].sum() for each in sets)
                for name, sets in families.items()
            },
            args.curve,
        )


if __name__ == "__main__":
    main()
