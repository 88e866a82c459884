"""How `auto` compares with the best peer for each set, and how well its scores are calibrated.

    python -m bench.matching.quality RANKERS [SET ...] [--thin SHARE]

RANKERS is a folder from bench.training.
Each set is ranked by weights that saw no set of its family.
With --thin, only that share of each set's entities keep their matches.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path

import numpy as np

from bench.datasets import Dataset, baselines, load
from bench.harness import print_header, print_row
from bench.matching.direct import all_pairs, task_of
from bench.training.scenarios import held_out_ranker, thinned, with_entities
from pgentity_engine.core.job import Job
from pgentity_engine.matching.pairs import Pairs

_FAMILIES = ("amazon_google", "walmart_amazon", "dblp_acm")


def _block(dataset: Dataset, ranker: Path, k: int, methods: list[str]) -> Pairs:
    job = Job()
    job.settings["ranker"] = str(ranker)
    return all_pairs(task_of(dataset.left, dataset.right, job, k=k, methods=methods))


def _calibration_error(scores: np.ndarray, hits: np.ndarray) -> float:
    """Expected calibration error in ten bins. Scores below 0.1 are left out, as they would flatter it."""
    kept = scores >= 0.1
    gaps = np.bincount((scores[kept] * 10).astype(int).clip(max=9), scores[kept] - hits[kept])
    return np.abs(gaps).sum() / kept.sum()


def _mean(ratios: list[float]) -> float:
    return float(np.exp(np.log(ratios).mean()))


def _thin(names: list[str], rankers: Path, share: float) -> None:
    print_header("set", "true pairs", "precision", "recall", "F1", "ECE")
    for name in names:
        left, right = thinned(random.Random(0), share, *with_entities(load(name)))
        tables, other = Dataset(name, left.table, right and right.table, np.empty((0, 2))), right or left
        pairs = _block(tables, held_out_ranker(rankers, name), 10, ["auto"])
        hits, likely = left.entities[pairs.left] == other.entities[pairs.right], pairs.score >= 0.5
        true = np.bincount(other.entities, minlength=left.entities.max() + 1)[left.entities].sum()
        true, found = true if right else (true - len(left.entities)) // 2, hits[likely].sum()
        shares = found / max(likely.sum(), 1), found / true, 2 * found / (likely.sum() + true)
        print_row(
            name, true, *(f"{figure:.2f}" for figure in (*shares, _calibration_error(pairs.score, hits)))
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rankers", type=Path)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--thin", type=float)
    args = parser.parse_intermixed_args()
    if args.thin:
        _thin(args.sets or [*baselines()], args.rankers, args.thin)
        return
    experts, fewer_misses, fewer_pairs = baselines(), defaultdict(list), []
    titles = ("recall at 5", "expert", "fewer misses", "recall at 10", "expert", "fewer pairs", "F1", "ECE")
    print_header("set", *titles)
    for name in args.sets or experts:
        dataset, expert = load(name), experts[name]
        pairs = _block(dataset, held_out_ranker(args.rankers, name), 10, args.method.split("+"))
        hits, matches = dataset.is_match(pairs.left, pairs.right), len(dataset.matches)
        ours = {k: 100 * (hits & (pairs.rank <= k)).sum() / matches for k in (5, 10)}
        theirs = {k: float(expert[f"recall_at_{k}"]) for k in (5, 10)}
        misses = ""
        if dataset.right and theirs[5] < 99.9:
            reachable = 100 * np.bincount(dataset.matches[:, 0]).clip(max=5).sum() / matches
            # No misses at all counts as one.
            ratio = (reachable - theirs[5]) / max(reachable - ours[5], 100 / matches)
            fewer_misses[next((family for family in _FAMILIES if name.startswith(family)), name)].append(
                ratio
            )
            misses = f"{ratio:.2f}×"
        # The expert's recall is given to two places. If ours never reaches it, all our pairs count.
        running = 100 * hits[np.argsort(-pairs.score, kind="stable")].cumsum() / matches
        fewer_pairs.append(int(expert["pairs_at_10"]) / (np.searchsorted(running, theirs[10] - 0.005) + 1))
        reached = f"{fewer_pairs[-1]:.1f}×" if ours[10] >= theirs[10] - 0.005 else "not reached"
        f1 = 2 * hits[pairs.score >= 0.5].sum() / ((pairs.score >= 0.5).sum() + matches)
        recalls = [[f"{ours[k]:.2f}", f"{theirs[k]:.2f}"] for k in (5, 10)]
        error = _calibration_error(pairs.score, hits)
        print_row(name, *recalls[0], misses, *recalls[1], reached, f"{f1:.3f}", f"{error:.2f}")
    if fewer_misses:
        print(f"\nFewer misses at k = 5, over families: {_mean([*map(_mean, fewer_misses.values())]):.2f}×")
    print(f"Fewer pairs for the expert's recall at k = 10: {_mean(fewer_pairs):.2f}×")


if __name__ == "__main__":
    main()
